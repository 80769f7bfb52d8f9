/** The page's entry: its views, and the masthead around them. */

import { startRouter } from "./lib/router.js";
import { fillMasthead } from "./ui/masthead.js";

/** @type {import("./lib/router.js").Route[]} The first is the home view. */
const ROUTES = [
  { name: "decision", title: "Decision", load: () => import("./views/decision/index.js") },
  { name: "scoreboard", title: "Scoreboard", load: () => import("./views/scoreboard/index.js") },
  { name: "data", title: "Your data", load: () => import("./views/data/index.js") },
  { name: "runs", title: "Runs", load: () => import("./views/runs/index.js") },
  { name: "environments", title: "Environments", load: () => import("./views/environments/index.js") },
  { name: "survey", title: "Survey", load: () => import("./views/survey/index.js") },
  { name: "setup", title: "Setup", load: () => import("./views/setup/index.js") },
];

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const masthead = /** @type {HTMLElement} */ (document.getElementById("masthead"));
startRouter(ROUTES, view, fillMasthead(masthead, ROUTES, view));
