/** The question that the models are asked: a form for one, and JSON for anything more. */

import { optionsOf } from "../../lib/decisions.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { asText, ordered } from "../../lib/json.js";
import { button, field } from "../../ui/controls.js";
import { badge } from "../../ui/feedback.js";
import { card, disclosure } from "../../ui/layout.js";

/** @import { Question } from "../../lib/types.js" */
/** @import { Preview } from "./reading.js" */
/** @typedef {(questions: string | undefined, redraw: boolean) => void} OnChange takes the questions as JSON text */

const KINDS = { choice: "One of these", score: "A scale, lowest first", noul: "Yes or no" };

/** @param {Preview} preview @param {OnChange} onChange */
export function questionEditor({ kind, questions, labels, label_column, error }, onChange) {
  if (kind === "cases" && !questions && !error) return null; // each case brings its own
  const json = h("textarea.mono", { rows: 10, spellcheck: "false", value: asText(questions, 2) });
  json.addEventListener("change", () => onChange(json.value.trim() || undefined, true));
  /** @param {Record<string, Question>} edited */
  const publish = (edited) => {
    json.value = asText(edited, 2);
    onChange(json.value, false);
  };
  const entries = Object.entries(questions ?? {});
  const form =
    entries.length === 1 ? describing(...entries[0], labels, publish) : !questions && !label_column && asking(publish);
  const asJson = [field("Questions as JSON", json), fileButton(onChange)];
  const note = "Models read this word for word. A few words on what each option means often help a lot.";
  return card({ title: "The question", note }, form, form ? disclosure("Edit as JSON", asJson) : asJson);
}

/**
 * The wording of a question whose options are given.
 * @param {string} name @param {Question} question @param {Preview["labels"]} labels
 * @param {(questions: Record<string, Question>) => void} publish
 */
function describing(name, question, labels, publish) {
  const options = optionsOf(question);
  const instructions = h("input", { value: asText(question.instructions) });
  const inputs = options.map(({ label, description }) =>
    h("input", { value: description, placeholder: "What it means", "aria-label": `What ${label} means` }),
  );
  const rows = options.map(({ key, label }, at) => {
    const count = labels.reduce((sum, one) => sum + (one.key === key ? one.count : 0), 0);
    return h("li", h("span", label, " ", labels.length > 0 && h("span.note.num", number(count))), inputs[at]);
  });

  function onchange() {
    const texts = inputs.map(({ value }) => value.trim());
    // A level keeps its label in front, by which the file's cells are matched to it.
    const levels = options.map(({ label }, at) => (texts[at] ? `${label}: ${texts[at]}` : label));
    const criteria =
      question.type === "score" ? levels : ordered(options.map(({ key }, at) => [key, texts[at] || null]));
    publish({ [name]: { ...question, instructions: instructions.value, criteria } });
  }

  return h(
    "div.stack",
    { onchange },
    field(["Ask ", badge(KINDS[question.type])], instructions),
    h("ul.described", { "aria-label": "Options" }, rows),
  );
}

/** A question for a file with no labels to make one from. @param {(questions: Record<string, Question>) => void} publish */
function asking(publish) {
  const instructions = h("input", { placeholder: "Which team should answer this?" });
  const options = h("textarea", { rows: 4 });

  function onchange() {
    const criteria = options.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    const kind = criteria.length ? { type: "choice", criteria } : { type: "noul" };
    publish({ answer: /** @type {Question} */ ({ ...kind, instructions: instructions.value }) });
  }

  return h(
    "div.stack",
    { onchange },
    field("Ask", instructions),
    field("Options", options, "One a line. Leave it empty for yes or no."),
  );
}

/** @param {OnChange} onChange */
function fileButton(onChange) {
  const input = h("input", { type: "file", accept: ".json", hidden: true, "aria-label": "Questions file" });
  input.addEventListener("change", async () => input.files?.length && onChange(await input.files[0].text(), true));
  return h(
    "div.row",
    button("Load from a file", () => input.click(), { class: "small", icon: "upload" }),
    input,
  );
}
