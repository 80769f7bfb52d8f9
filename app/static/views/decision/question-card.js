/** The verdicts on one question: each model's answer, whether it acts, and the probabilities behind it. */

import { acts, meanLevel, optionsOf } from "../../lib/decisions.js";
import { fill, h, wrappable } from "../../lib/dom.js";
import { confidence, milliseconds, threshold } from "../../lib/format.js";
import { asText } from "../../lib/json.js";
import { modelClass, modelLabel } from "../../lib/models.js";
import { badge, spinner } from "../../ui/feedback.js";
import { card } from "../../ui/layout.js";
import { probabilityBars } from "../../ui/probability-bars.js";
import { rule } from "../../ui/rule.js";
import { actBadge, answerText, flagNotes } from "../../ui/verdict.js";
import { TYPES } from "./fields.js";

/** @import { Answer, Case, Measure, Question, Result, StoredCase } from "../../lib/types.js" */
/** @typedef {Partial<import("../../lib/server-types.js").CaseAction> & {measure: Measure}} Certified */
/**
 * @typedef {object} Row A model. Without a result it is still to answer.
 * @property {string} key
 * @property {Result} [result]
 * @property {Answer} [answer]
 * @property {Certified} [certified] given for a run's stored answer
 */

/** @param {string} name @param {Case} asked @param {StoredCase} [stored] its certificate replaces the page's threshold */
export function questionCard(name, { questions, references = {}, high_stakes = [] }, stored) {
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
      .map(([key, result]) => ({
        key,
        result,
        answer: result?.answers?.[name],
        certified: stored && { ...stored.actions[key]?.[name], measure: stored.measure },
      }));
    const series = rows.map(({ key, answer }) => ({ key, probs: answer?.probs, choice: answer?.choice }));
    fill(bars, probabilityBars(optionsIn(question, rows.find((row) => row.answer)?.answer), series, { reference }));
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

/** The lab writes a number in a list of options in its own way, 2.50 as "2.5", so those go by place. @param {Question} question @param {Answer} [answer] */
function optionsIn(question, answer) {
  const keys = Array.isArray(question.criteria) ? Object.keys(answer?.probs ?? {}) : [];
  return optionsOf(question).map((option, at) => ({ ...option, key: keys[at] ?? option.key }));
}

/** @param {string[]} choices */
function agreementText(choices) {
  if (choices.length < 2) return "";
  const most = Math.max(...choices.map((choice) => choices.filter((other) => other === choice).length));
  if (most === 1) return choices.length === 2 ? "The two disagree" : "No two agree";
  return `${most} of ${choices.length} agree`;
}

/** @param {Row} row @param {Question} question @param {string} [reference] */
function answerRow({ key, result, answer, certified }, question, reference) {
  const model = h("th", { scope: "row" }, modelLabel(key));
  if (!answer) return h("tr", model, h("td", { colspan: 4 }, h("span.row.muted", spinner(), "Deciding")));
  const label = optionsIn(question, answer).find((option) => option.key === answer.choice)?.label;
  const mean = answer.expected_level != null && h("span.note.level", meanLevel(question, answer));
  const { acted, tick, basis } = certified
    ? byCertificate(answer, certified)
    : { acted: acts(answer, rule), tick: rule.threshold, basis: "" };
  return h(
    "tr",
    { class: modelClass(key) },
    model,
    h(
      "td",
      answerText([label && wrappable(label), mean], reference === undefined ? null : answer.choice === reference),
      flagNotes(answer.flags),
    ),
    h("td", meter(answer[(certified ?? rule).measure], tick), basis && h("span.note.level", basis)),
    h("td.num.muted", milliseconds(result?.ms), result?.network && h("span.network", "with network")),
    h("td", actBadge(acted)),
  );
}

/** @param {Answer} answer @param {Certified} certified */
function byCertificate({ choice }, { act = false, step }) {
  const at = step && (Object.hasOwn(step.by_label, choice) ? step.by_label[choice] : step.threshold);
  const without = step ? "Never acted on" : "Not certified";
  return { acted: act, tick: at ?? undefined, basis: at == null ? without : `Certified at ${threshold(at)}` };
}

/** A confidence, with a tick at the threshold. @param {number | null} value @param {number} [tick] */
function meter(value, tick) {
  const style = { "--share": value ?? 0, "--threshold": tick };
  const gauge = h("span.meter-track", { class: tick !== undefined && "ticked", style });
  return h("span.meter", h("span.num", confidence(value, 3)), value !== null && gauge);
}
