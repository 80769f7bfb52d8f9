/** The models side by side. */

import { h } from "../../lib/dom.js";
import { exactPercent, MISSING, milliseconds, number, percent, percentRange, plural } from "../../lib/format.js";
import { modelClass, modelLabel, modelName } from "../../lib/models.js";
import { notice, prose } from "../../ui/feedback.js";
import { card, disclosure, facts, table } from "../../ui/layout.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { ModelReport, Pair } from "../../lib/server-types.js" */
/** @import { Filter, OpenCases, Report } from "./types.js" */

/** @type {["ece" | "brier" | "aurc" | "mae", string, string][]} */
export const SCORES = [
  ["ece", "ECE", "The mean gap between stated confidence and accuracy. 0 is best."],
  ["brier", "Brier", "The squared error of the probabilities, from 0 (best) to 2."],
  ["aurc", "AURC", "The error when acting, averaged over every threshold. 0 is best."],
  ["mae", "MAE", "For scores: how many levels off it is, on average."],
];

/** A figure that opens the cases behind it, where that can be done. @param {OpenCases} open @param {Child} text @param {string} title @param {Filter} filter */
export const opener = (open, text, title, filter) =>
  open ? h("button.link", { type: "button", onclick: () => open(title, filter) }, text) : text;

/** The models that answered something. The rest are left out of every comparison. @param {Report} report */
export const contenders = ({ models }) => Object.keys(models).filter((key) => models[key].answered);

/** The verdict's model, or else the most accurate. @param {Report} report */
export function leadingModel({ verdict, models }) {
  const [best] = Object.keys(models).sort((a, b) => (models[b].accuracy ?? -1) - (models[a].accuracy ?? -1));
  return verdict?.parts.find(({ model }) => model)?.model ?? best;
}

/** @param {Report} report @param {OpenCases} open */
export function modelsCard(report, open) {
  const { models, baseline, pairs, variants } = report;
  const guessing = `The dashed line is always guessing the commonest label, which scores ${percent(baseline)}.`;
  const note = baseline === null ? "With no labels, there is nothing to call right or wrong." : guessing;
  const remarks = [
    variants.map(({ sentence }) => h("p", prose(sentence))),
    pairs.map(pairLine),
    Object.keys(models).map((key) => failure(key, models[key])),
  ];
  return card(
    { title: "The models side by side", note, flush: true },
    table("Models", modelColumns(report, open), Object.keys(models)),
    h("div.card-footer.stack.tight", remarks, glossary(report)),
  );
}

/** Only the columns in which some model has a figure. @param {Report} report @param {OpenCases} open */
function modelColumns({ models, baseline, verdict, terms }, open) {
  const any = (/** @type {keyof ModelReport} */ name) => Object.values(models).some((model) => model[name] != null);
  const some = (/** @type {keyof ModelReport} */ name) => Object.values(models).some((model) => model[name]);
  /** @param {string} label @param {(model: ModelReport, key: string) => Child} cell */
  const column = (label, cell, numeric = true) => ({
    label,
    numeric,
    cell: (/** @type {string} */ key) =>
      models[key].answered || ["Model", "Failed"].includes(label) ? cell(models[key], key) : MISSING,
  });
  /** @param {string} label @param {"failed" | "flagged"} name @param {string} only */
  const count = (label, name, only) =>
    column(label, (model, key) => (model[name] ? opener(open, number(model[name]), label, { model: key, only }) : 0));
  const cuts = verdict?.qualifies && verdict.parts.length === 1 && verdict.parts[0].models;
  return [
    column("Model", (_, key) => modelLabel(key), false),
    any("accuracy") &&
      column("Accuracy, with its 95% interval", (model, key) => accuracyBar(key, model, baseline, open), false),
    !any("accuracy") &&
      column("Answered", (model, key) => opener(open, number(model.answered), "Answers", { model: key })),
    cuts &&
      column(`Handles within ${exactPercent(terms.max_error)}`, (_, key) =>
        cuts[key].threshold === null ? MISSING : percent(cuts[key].coverage),
      ),
    cuts &&
      column("Confident mistakes", (_, key) => {
        const { threshold, errors } = cuts[key];
        if (threshold === null) return MISSING;
        return (
          errors && opener(open, number(errors), "Confident mistakes", { model: key, only: "wrong", action: "act" })
        );
      }),
    any("agentic_use") && column("Agentic Use Score", (model) => number(model.agentic_use?.score, 1)),
    ...SCORES.map(([name, label]) => any(name) && column(label, (model) => number(model[name], 3))),
    any("ms_alone") &&
      column("One decision", (model) => [
        milliseconds(model.ms_alone),
        model.remote && " with network",
        model.contended && " while serving",
      ]),
    any("per_second") &&
      column("In batches", ({ per_second: rate }) => (rate ? `${number(rate, rate < 10 ? 1 : 0)} a second` : MISSING)),
    some("failed") && count("Failed", "failed", "failed"),
    some("flagged") && count("Always deferred", "flagged", "flagged"),
  ].filter((entry) => !!entry);
}

/** @param {string} key @param {ModelReport} figures @param {number | null} baseline @param {OpenCases} open */
function accuracyBar(key, { accuracy, interval }, baseline, open) {
  if (accuracy === null || !interval) return MISSING;
  const style = { "--value": accuracy, "--low": interval[0], "--high": interval[1], "--baseline": baseline };
  return h(
    "div.accuracy",
    h("strong", opener(open, percent(accuracy, 1), "Answers", { model: key })),
    h("div.interval", { class: modelClass(key), style }, h("div")),
    h("span.note", percentRange(interval[0], interval[1])),
  );
}

/** @param {Pair} pair */
function pairLine({ a, b, n, difference, interval, winner, agreement }) {
  const agree = h("span.muted", ` They agree on ${percent(agreement)} of answers.`);
  const both = `${modelName(a)} and ${modelName(b)}`;
  if (!n) return h("p", `${both}:`, agree);
  if (!winner || !interval || difference === null)
    return h("p", `${both} are `, h("strong", "too close to call"), " on accuracy.", agree);
  const [low, high] = interval.map((end) => Math.abs(end) * 100).sort((x, y) => x - y);
  const lead = `${number(Math.abs(difference) * 100, 1)} points (${number(low, 1)} to ${number(high, 1)})`;
  return h("p", h("strong", modelName(winner)), ` beats ${modelName(winner === a ? b : a)} by ${lead}.`, agree);
}

/** @param {string} key @param {ModelReport} model */
const failure = (key, { failed, first_error }) =>
  failed > 0 && notice("error", `${modelName(key)} failed on ${plural(failed, "answer")}. `, prose(first_error ?? ""));

/** @param {Report} report */
function glossary({ models }) {
  const used = SCORES.filter(([name]) => Object.values(models).some((model) => model[name] != null));
  /** @type {[string, string][]} */
  const others = [
    ["Confident mistakes", "Wrong answers that it would act on, at its certified thresholds."],
    ["One decision", "The median time of a case that is asked alone."],
    ["In batches", "Cases a second, when many are asked at once."],
    [
      "Always deferred",
      "The model did not read it all, found it unfamiliar, was not trained for the question, or gave no confidence.",
    ],
  ];
  const terms = facts([...used.map(([, label, text]) => /** @type {[string, string]} */ ([label, text])), ...others]);
  return disclosure("What the columns mean", h("div.glossary", terms));
}
