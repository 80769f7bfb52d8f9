/** The pieces of one answer, shown alike wherever it appears. */

import { h } from "../lib/dom.js";
import { badge } from "./feedback.js";
import { icon } from "./icons.js";

/** @param {boolean} acted */
export const actBadge = (acted) => (acted ? badge("Act", "solid") : badge("Defer", "outline"));

/** An answer's words, marked as matching the reference or not. @param {import("../lib/dom.js").Child} label @param {boolean | null} right null without a reference */
export function answerText(label, right) {
  if (right === null) return h("span.answer", h("span", label));
  const meaning = right ? "Matches the reference" : "Differs from the reference";
  const sign = h(
    "span",
    { class: right ? "text-good" : "text-error", role: "img", "aria-label": meaning, title: meaning },
    icon(right ? "check" : "cross"),
  );
  return h("span.answer", sign, h("span", label));
}

/** Why an answer is deferred whatever its confidence. @param {{message: string}[]} flags */
export const flagNotes = (flags) =>
  flags.map(({ message }) => h("p.flag", icon("warning"), h("span", `Always deferred. ${message}`)));
