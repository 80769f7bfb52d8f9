/** What the page says about itself: notices, badges, progress, and empty, loading and error states. */

import { fill, h } from "../lib/dom.js";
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

/** The lab's messages name a flag, a setting or a wire type in parentheses, for its other interfaces. */
const ASIDE = / \((?:`?--[^()]{1,60}|`?[A-Z]+(?:_[A-Z]+)+`?|noul)\)/g;

/** A sentence of the lab's, as the page shows it. @param {string} text */
export const prose = (text) => withCode(text.replace(ASIDE, ""));

/**
 * An error's cause and remedy, and the ways on.
 * @param {any} error an Error, a failed job or a sentence @param {(() => void) | null} [retry] @param {...Child} actions
 */
export function errorNotice(error, retry, ...actions) {
  const again = retry && h("button.button.small", { type: "button", onclick: retry }, "Try again");
  return notice(
    "error",
    h("p", prose(error.message ?? error.error ?? String(error))),
    error.remedy && h("p.muted", withCode(error.remedy)),
    (again || actions.some(Boolean)) && h("div.row", again, actions),
  );
}

/**
 * Show why a form was refused. The control whose `name` is the error's place, as "limit" or "questions.team.criteria",
 * is marked and takes the focus, and its label stands for that name in the message.
 * @param {HTMLElement} outlet @param {any} error @param {Element | null} [form] @param {...Child} actions
 */
export function showError(outlet, error, form, ...actions) {
  const place = `${error.details?.place?.join(".")}.`;
  const controls = /** @type {HTMLInputElement[]} */ ([...(form?.querySelectorAll("[name]") ?? [])]);
  const control = controls.filter(({ name }) => place.startsWith(`${name}.`)).at(-1);
  const label = control?.labels?.[0]?.textContent;
  const prefix = `${place.slice(0, -1)}:`;
  const isNamed = label && error.message.startsWith(prefix);
  const shown = isNamed ? { ...error, message: `${label}:${error.message.slice(prefix.length)}` } : error;
  fill(outlet, errorNotice(shown, null, ...actions));
  if (!control) return;
  control.ariaInvalid = "true";
  form?.addEventListener("input", () => control.removeAttribute("aria-invalid"), { once: true });
  control.closest("details")?.setAttribute("open", "");
  control.focus();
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
