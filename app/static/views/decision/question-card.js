/** The verdicts on one question: each model's answer, whether it acts, and the probabilities behind it. */

import { acts, optionLabel, optionsOf } from "../../lib/decisions.js";
import { fill, h } from "../../lib/dom.js";
import { confidence, milliseconds, number } from "../../lib/format.js";
import { asText } from "../../lib/json.js";
import { modelClass, modelLabel } from "../../lib/models.js";
import { badge, spinner } from "../../ui/feedback.js";
import { card } from "../../ui/layout.js";
import { probabilityBars } from "../../ui/probability-bars.js";
import { rule } from "../../ui/rule.js";
import { actBadge, answerText, flagNotes } from "../../ui/verdict.js";
import { TYPES } from "./draft.js";

/** @import { Answer, Case, Question, Result } from "../../lib/types.js" */
/** @typedef {{key: string, result?: Result, answer?: Answer}} Row a model; without a result it is still to answer */

/** @param {string} name @param {Case} asked */
export function questionCard(name, { questions, references = {}, high_stakes = [] }) {
  const question = questions[name];
  const reference = Object.hasOwn(references, name) ? references[name] : undefined;
  const agreement = h("span.note");
  const answers = h("tbody");
  const bars = h("div.verdict-bars");
  /** @type {Row[]} */
  let rows = [];

  const rescore = () =>
    fill(
      answers,
      rows.map((row) => answerRow(row, question, reference)),
    );

  /** @param {Map<string, Result | undefined>} results */
  function update(results) {
    rows = [...results]
      .filter(([, result]) => !result?.error)
      .map(([key, result]) => ({ key, result, answer: result?.answers?.[name] }));
    const series = rows.map(({ key, answer }) => ({ key, probs: answer?.probs, choice: answer?.choice }));
    fill(bars, probabilityBars(optionsOf(question), series, { reference }));
    fill(agreement, agreementText(rows.flatMap(({ answer }) => answer?.choice ?? [])));
    element.hidden = !rows.length;
    rescore();
  }

  const heads = ["Model", "Answer", "Confidence", "Time", "Verdict"].map((label) => h("th", { scope: "col" }, label));
  const element = card(
    {
      level: 3,
      flush: true,
      title: [
        asText(question.instructions) || name,
        " ",
        h("span.note.question-kind", `${name} · ${TYPES[question.type]}`),
      ],
      actions: [high_stakes.includes(name) && badge("High stakes", "warning"), agreement],
    },
    h("table.table.answers", { "aria-label": `Answers to ${name}` }, h("thead", h("tr", heads)), answers),
    bars,
  );
  element.classList.add("verdict-card");
  return { element, update, rescore };
}

/** @param {string[]} choices */
function agreementText(choices) {
  if (choices.length < 2) return "";
  const most = Math.max(...choices.map((choice) => choices.filter((other) => other === choice).length));
  if (most === 1) return choices.length === 2 ? "The two disagree" : "No two agree";
  return `${most} of ${choices.length} agree`;
}

/** @param {Row} row @param {Question} question @param {string} [reference] */
function answerRow({ key, result, answer }, question, reference) {
  const model = h("th", { scope: "row" }, modelLabel(key));
  if (!answer) return h("tr", model, h("td", { colspan: 4 }, h("span.row.muted", spinner(), "Deciding")));
  const level = answer.expected_level;
  const mean =
    level !== undefined &&
    h("span.note.level", { title: "The expected level, counting from 0" }, `Mean level ${number(level, 1)}`);
  return h(
    "tr",
    { class: modelClass(key) },
    model,
    h(
      "td",
      answerText(
        [optionLabel(question, answer.choice), mean],
        reference === undefined ? null : answer.choice === reference,
      ),
      flagNotes(answer.flags),
    ),
    h("td", meter(answer[rule.measure])),
    h("td.num.muted", milliseconds(result?.ms), result?.network && h("span.network", "with network")),
    h("td", actBadge(acts(answer, rule))),
  );
}

/** A confidence, with a tick at the threshold. @param {number | null} value */
function meter(value) {
  const gauge = h("span.meter-track", { style: { "--share": value ?? 0, "--threshold": rule.threshold } });
  return h("span.meter", h("span.num", confidence(value, 3)), value !== null && gauge);
}
