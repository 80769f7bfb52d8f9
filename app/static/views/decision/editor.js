/** One decision, edited as a form or as JSON. */

import { fill, h } from "../../lib/dom.js";
import { parseVerbatim } from "../../lib/json.js";
import { field, segmented } from "../../ui/controls.js";
import { toDecision, toFields } from "./fields.js";
import { decisionForm } from "./form.js";

/** @import { Decision } from "../../lib/types.js" */
/** @typedef {import("./fields.js").Fields | string} Typed the form's fields or the JSON's text, valid or not */

/**
 * @param {Typed} initial
 * @param {(problem: unknown) => void} onProblem hears why a switch between the two was refused, and null when it was not
 * @returns {{body: HTMLElement, switcher: HTMLElement, typed: () => Typed, read: () => Decision}} `read` throws if there is no decision
 */
export function decisionEditor(initial, onProblem) {
  const body = h("div.stack");
  let current = typeof initial === "string" ? jsonEditor(initial) : formEditor(initial);

  /** @param {string} mode */
  function switchTo(mode) {
    try {
      const decision = current.read();
      current = mode === "json" ? jsonEditor(JSON.stringify(decision, null, 2)) : formEditor(toFields(decision));
      fill(body, current.content);
      onProblem(null);
    } catch (problem) {
      for (const radio of switcher.querySelectorAll("input")) radio.checked = radio.value !== mode;
      onProblem(problem);
    }
  }

  const mode = typeof initial === "string" ? "json" : "form";
  const switcher = segmented("Edit as", Object.entries({ form: "Form", json: "JSON" }), mode, switchTo);
  return { body: fill(body, current.content), switcher, typed: () => current.typed(), read: () => current.read() };
}

/** @param {import("./fields.js").Fields} fields */
function formEditor(fields) {
  return { content: decisionForm(fields), typed: () => fields, read: () => toDecision(fields) };
}

/** @param {string} value */
function jsonEditor(value) {
  const input = h("textarea.mono.json", { rows: 24, spellcheck: "false", value });
  const read = () => {
    const typed = parseVerbatim(input.value);
    toFields(typed); // refuses what has not the shape of a decision
    return { state: typed.state, questions: typed.questions };
  };
  const content = [field("Decision as JSON", input, "As the body of POST /api/decide")];
  return { content, typed: () => input.value, read };
}
