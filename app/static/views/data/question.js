/** The questions that the models are asked: a form for their wording, and JSON for anything more. */

import { optionsOf } from "../../lib/decisions.js";
import { h, wrappable } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { asText, ordered } from "../../lib/json.js";
import { field } from "../../ui/controls.js";
import { badge } from "../../ui/feedback.js";
import { fileButton } from "../../ui/files.js";
import { card, disclosure } from "../../ui/layout.js";
import { addMenu, picked, without } from "./picks.js";

/** @import { Question } from "../../lib/types.js" */
/** @import { Choices, OnChange, Preview } from "./types.js" */
/** @typedef {(question: Question, isDone: boolean) => void} Publish `isDone` once the user has left the field */

const KINDS = { choice: "One of these", score: "A scale, lowest first", noul: "Yes or no" };

/**
 * @param {Preview} preview @param {Choices} choices
 * @param {{change: OnChange, reword: (questions: string, isDone: boolean) => void}} handlers only `change` draws this again
 */
export function questionEditor(preview, choices, { change, reword }) {
  const { kind, questions, counts, label_columns, error } = preview;
  if (kind === "cases" && !questions && !error && !choices.questions) return null; // each case brings its own
  const json = h("textarea.mono", { rows: 10, spellcheck: "false", value: choices.questions ?? asText(questions, 2) });
  json.addEventListener("input", () => reword(json.value, false));
  json.addEventListener("change", () => change({ questions: json.value.trim() || null }));
  const current = new Map(Object.entries(questions ?? {}));
  /** @param {string} name @returns {Publish} */
  const publisher = (name) => (question, isDone) => {
    json.value = asText(ordered(current.set(name, question)), 2);
    reword(json.value, isDone);
  };
  const forms = [...current].map(([name, question]) =>
    describing(current.size > 1 ? name : "", question, counts[name], publisher(name)),
  );
  if (!forms.length && !label_columns.length && !choices.questions) forms.push(asking(publisher("answer")));
  const load = async (/** @type {File} */ file) => change({ questions: await file.text() });
  const fromFile = fileButton("Load from a file", "Questions file", load, { accept: ".json", class: "small" });
  const asJson = [field("Questions as JSON", json), h("div.row", fromFile)];
  const note = "Models read this word for word. A few words on what each option means often help a lot.";
  return card(
    { title: current.size > 1 ? "The questions" : "The question", note },
    forms,
    outOfScope(preview, choices, current, change),
    forms.length ? disclosure("Edit as JSON", asJson) : asJson,
  );
}

/**
 * The wording of a question whose options are given.
 * @param {string} name shown where there are several @param {Question} question
 * @param {Record<string, number> | undefined} counts @param {Publish} publish
 */
function describing(name, question, counts, publish) {
  const options = optionsOf(question).map((option) => (question.type === "score" ? splitLevel(option) : option));
  const instructions = h("input", { value: asText(question.instructions) });
  const inputs = options.map(({ label, description }) => {
    const about = `What ${label} means${name && ` for ${name}`}`;
    return h("input", { value: description, placeholder: "What it means", "aria-label": about });
  });
  const rows = options.map(({ key, label }, at) =>
    h("li", h("span", wrappable(label), " ", counts && h("span.note.num", number(counts[key] ?? 0))), inputs[at]),
  );

  /** @param {Event} event */
  function edited({ type }) {
    const texts = inputs.map(({ value }) => value.trim());
    const levels = options.map(({ label }, at) => (texts[at] ? `${label}: ${texts[at]}` : label));
    const criteria =
      question.type === "score" ? levels : ordered(options.map(({ key }, at) => [key, texts[at] || null]));
    publish({ ...question, instructions: instructions.value, criteria }, type === "change");
  }

  const described = h("ul.described", { "aria-label": `Options${name && ` of ${name}`}` }, rows);
  const isOneOfMany = name && question.type === "noul";
  const yes = isOneOfMany && counts && h("span.note.num", ` ${number(counts.true ?? 0)} yes`);
  return h(
    "div.stack",
    { oninput: edited, onchange: edited },
    field([name || "Ask", " ", badge(KINDS[question.type]), yes], instructions),
    !isOneOfMany && described,
  );
}

/** A level keeps its label in front, by which the file's cells are matched to it. @param {{key: string, label: string}} option */
export function splitLevel({ key, label: text }) {
  const [label, ...description] = text.split(": ");
  return { key, label, description: description.join(": ") };
}

/** @param {Preview} preview @param {Choices} choices @param {Map<string, Question>} questions @param {OnChange} change */
function outOfScope({ labels: askedBy }, { out_of_scope, questions: worded }, questions, change) {
  const others = without(Object.keys(askedBy), ...out_of_scope);
  if (others.length < 3 && !out_of_scope.length) return null;

  /** Questions that were worded meanwhile lack the label, and get it back as an option. @param {string} label */
  function remove(label) {
    const name = questions.size === 1 ? [...questions.keys()][0] : askedBy[label];
    const lacking = questions.get(name);
    if (worded && lacking?.type === "choice") {
      const criteria = ordered([...Object.entries(lacking.criteria ?? {}), [label, null]]);
      questions.set(name, { ...lacking, criteria });
    }
    const mended = worded && questions.size ? { questions: asText(ordered(questions), 2) } : {};
    change({ out_of_scope: without(out_of_scope, label), ...mended });
  }

  const menu = addMenu("Add a label", others, (label) => change({ out_of_scope: [...out_of_scope, label] }));
  const hint = "Such a label is no option, and acting on one of its rows counts as a mistake.";
  return h("div.stack.tight", field("Labels that mean “none of these”", menu, hint), picked(out_of_scope, remove));
}

/** A question for a file with no labels to make one from. @param {Publish} publish */
function asking(publish) {
  const instructions = h("input", { placeholder: "Which team should answer this?" });
  const options = h("textarea", { rows: 4 });

  /** @param {Event} event */
  function edited({ type }) {
    const criteria = options.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    const kind = criteria.length ? { type: "choice", criteria } : { type: "noul" };
    publish(/** @type {Question} */ ({ ...kind, instructions: instructions.value }), type === "change");
  }

  return h(
    "div.stack",
    { oninput: edited, onchange: edited },
    field("Ask", instructions),
    field("Options", options, "One a line. Leave it empty for yes or no."),
  );
}
