/** One decision, edited as a form or as JSON. */

import { fill, h } from "../../lib/dom.js";
import { parseVerbatim } from "../../lib/json.js";
import { field, segmented } from "../../ui/controls.js";
import { toDecision, toDraft } from "./draft.js";
import { decisionForm } from "./form.js";

/** @import { Decision } from "../../lib/types.js" */

/**
 * @param {Decision} initial
 * @param {(problem: unknown) => void} onProblem hears why a switch between the two was refused, and null when it was not
 * @returns {{body: HTMLElement, switcher: HTMLElement, read: () => Decision}} `read` throws if there is no decision to read
 */
export function decisionEditor(initial, onProblem) {
  const body = h("div.stack");
  let current = formEditor(initial);

  /** @param {string} mode */
  function switchTo(mode) {
    try {
      current = (mode === "json" ? jsonEditor : formEditor)(current.read());
      fill(body, current.content);
      onProblem(null);
    } catch (problem) {
      for (const radio of switcher.querySelectorAll("input")) radio.checked = radio.value !== mode;
      onProblem(problem);
    }
  }

  const switcher = segmented("Edit as", Object.entries({ form: "Form", json: "JSON" }), "form", switchTo);
  return { body: fill(body, current.content), switcher, read: () => current.read() };
}

/** @param {Decision} decision */
function formEditor(decision) {
  const draft = toDraft(decision);
  return { content: decisionForm(draft), read: () => toDecision(draft) };
}

/** @param {Decision} decision */
function jsonEditor(decision) {
  const input = h("textarea.mono.json", { rows: 24, spellcheck: "false", value: JSON.stringify(decision, null, 2) });
  const read = () => {
    const typed = parseVerbatim(input.value);
    toDraft(typed); // refuses what has not the shape of a decision
    return { state: typed.state, questions: typed.questions };
  };
  return { content: [field("Decision as JSON", input, "As the body of POST /api/decide")], read };
}
