/** The message at the foot of the window that offers to undo the last removal. */

import { fill, h } from "../lib/dom.js";
import { button, iconButton } from "./controls.js";

const toast = h("div.toast", { role: "status" });
document.body.append(toast);

const viewOf = (/** @type {string} */ url) => new URL(url).hash.split("?")[0];
addEventListener("hashchange", ({ oldURL, newURL }) => {
  if (oldURL && viewOf(oldURL) !== viewOf(newURL)) toast.replaceChildren();
});

/** The offer stands until it is taken, dismissed or replaced, or the view is left. @param {string} message @param {() => unknown} undo */
export function offerUndo(message, undo) {
  const close = () => {
    if (toast.contains(document.activeElement)) document.querySelector("main")?.focus({ preventScroll: true });
    toast.replaceChildren();
  };
  const accept = () => {
    close();
    undo();
  };
  fill(toast, h("span", message), button("Undo", accept, { class: "small" }), iconButton("cross", "Dismiss", close));
}
