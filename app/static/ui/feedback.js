/** What the page says about itself: notices, badges, progress, and empty, loading and error states. */

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "../lib/dom.js" */

/** @param {"info" | "good" | "warning" | "error"} tone @param {...Child} content */
export function notice(tone, ...content) {
  return h(
    "div.notice",
    { class: tone, role: tone === "error" ? "alert" : null },
    icon(tone),
    h("div.notice-body", content),
  );
}

/** An error's cause and remedy. @param {any} error an Error, or a failed job @param {() => void} [retry] */
export function errorNotice(error, retry) {
  return notice(
    "error",
    h("p", withCode(error.message ?? error.error ?? String(error))),
    error.remedy && h("p.muted", withCode(error.remedy)),
    retry && h("button.button.small", { type: "button", onclick: retry }, "Try again"),
  );
}

/** The lab's messages mark commands and settings with backticks. @param {string} text */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

/** @param {Child} text @param {"" | "good" | "warning" | "error" | "info" | "solid" | "outline"} [tone] */
export const badge = (text, tone = "") => h("span.badge", { class: tone }, text);

/** @param {string} title @param {Child} [text] @param {...Child} actions */
export function emptyState(title, text, ...actions) {
  return h(
    "div.empty",
    h("p.empty-title", title),
    text && h("p.muted", text),
    actions.length > 0 && h("div.row", actions),
  );
}

export const spinner = () => h("span.spinner", { "aria-hidden": true });

export const loading = (text = "Loading") => h("div.loading", { role: "status" }, spinner(), text);

/** @param {string} label @param {number | null} [share] null while it is not known */
export function progressBar(label, share = null) {
  const bar = h("div.progress", { role: "progressbar", "aria-label": label }, h("div"));
  setProgress(bar, share);
  return bar;
}

/** @param {HTMLElement} bar @param {number | null} share */
export function setProgress(bar, share) {
  if (share === null) bar.removeAttribute("aria-valuenow");
  else bar.setAttribute("aria-valuenow", String(Math.round(share * 100)));
  bar.style.setProperty("--share", String(share ?? 0));
}
