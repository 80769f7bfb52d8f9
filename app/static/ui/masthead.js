/** The bar above every view: navigation, the state of the models, and the theme. */

import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { href, lastAddress } from "../lib/router.js";
import { getStatus, keysThatAre, watchConnection, watchStatus } from "../lib/status.js";
import { remember } from "../lib/storage.js";
import { button, iconButton } from "./controls.js";
import { spinner } from "./feedback.js";
import { signInButton } from "./sign-in.js";

/** @import { Route } from "../lib/router.js" */

/**
 * @param {HTMLElement} masthead @param {Route[]} routes @param {HTMLElement} view
 * @returns {(current?: Route) => void} marks the view on show
 */
export function fillMasthead(masthead, routes, view) {
  const links = routes.map(({ name, title, step }) => h("a", { href: href(name), title: step }, title));
  const steps = links.filter((_, index) => routes[index].step);
  masthead.prepend(button("Skip to the content", () => view.focus(), { class: "skip" }));
  masthead.append(
    h(
      "nav",
      { "aria-label": "Views" },
      h(
        "ol",
        steps.map((link) => h("li", link)),
      ),
      h(
        "div",
        links.filter((link) => !steps.includes(link)),
      ),
    ),
    h(
      "div.masthead-end",
      modelsSummary(),
      signInButton(),
      iconButton("theme", "Switch between light and dark", switchTheme),
    ),
  );
  return (current) => {
    for (const [index, link] of links.entries()) {
      const isCurrent = routes[index] === current;
      link.ariaCurrent = isCurrent ? "page" : null;
      link.href = (isCurrent ? href : lastAddress)(routes[index].name);
    }
  };
}

function modelsSummary() {
  const link = h("a.models-summary", { href: href("setup") });
  const lost = h("span.badge.error", { role: "alert", hidden: true }, "The lab does not answer");
  watchStatus((status) => {
    const [ready, loading] = ["ready", "loading"].map((state) => keysThatAre(status, state).length);
    if (loading) fill(link, spinner(), `${ready} ready, ${loading} loading`);
    else fill(link, h("span.dot", { class: ready ? "good" : "error" }), `${plural(ready, "model")} ready`);
    link.hidden = false;
  });
  watchConnection((reachable) => {
    link.hidden = !reachable;
    lost.hidden = reachable;
  });
  link.hidden = !link.hasChildNodes();
  getStatus().catch(() => {}); // `lost` says so
  return [link, lost];
}

/** Going back to the system's own theme follows the system again. */
function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  remember("theme", root.dataset.theme);
}
