/** The foot of every view: a link to the next step of the user's path. */

import { fill, h } from "../lib/dom.js";
import { lastAddress } from "../lib/router.js";
import { icon } from "./icons.js";

/** @import { Route } from "../lib/router.js" */

/** @param {Route[]} routes */
export function nextStep(routes) {
  const path = routes.filter(({ step }) => step);
  const element = h("footer.next-step");
  /** A view off the path leads where the first step does. @param {Route} [current] */
  function showAfter(current) {
    const next = path[(current?.step ? path.indexOf(current) : 0) + 1];
    const text = next && h("span", h("strong", `Next: ${next.title}`), h("span.note", next.step));
    fill(element, next && h("a", { href: lastAddress(next.name) }, text, icon("right")));
  }
  return { element, showAfter };
}
