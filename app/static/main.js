/** The page's entry: its views, and the frame around them. */

import { restoreJobs } from "./lib/jobs.js";
import { startRouter } from "./lib/router.js";
import { jobList } from "./ui/job-list.js";
import { fillMasthead } from "./ui/masthead.js";
import { nextStep } from "./ui/next-step.js";

/** @type {import("./lib/router.js").Route[]} Each is a folder in `views/`. Those with a `step` are the user's path, in order. */
const ROUTES = [
  { name: "decision", title: "Decision", step: "Try one decision on every model" },
  { name: "data", title: "Your data", step: "Bring a file of your own, with or without labels" },
  { name: "label", title: "Label", step: "No labels yet? Label just enough rows for a certificate" },
  { name: "runs", title: "Runs", step: "See which model may act, and how often it will be wrong" },
  { name: "policies", title: "Policies", step: "Serve a verdict, and watch that its promise holds" },
  { name: "scoreboard", title: "Scoreboard" },
  { name: "environments", title: "Environments" },
  { name: "survey", title: "Survey" },
  { name: "setup", title: "Setup" },
];

const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const masthead = /** @type {HTMLElement} */ (document.getElementById("masthead"));
const markCurrent = fillMasthead(masthead, ROUTES, view);
const next = nextStep(ROUTES);
restoreJobs();
masthead.after(jobList());
view.after(next.element);
startRouter(ROUTES, view, (route) => {
  markCurrent(route);
  next.showAfter(route);
});
