/** The ranking by Agentic Use Score: what it says in words, and each score's interval and five parts. */

import { actedOn, agenticScore, hasReference, PARTS } from "../../lib/agentic.js";
import { h } from "../../lib/dom.js";
import { number, percent } from "../../lib/format.js";
import { modelClass, modelLabel, modelName, modelSwatch } from "../../lib/models.js";
import { notice } from "../../ui/feedback.js";
import { rule } from "../../ui/rule.js";

/** @import { Item } from "../../lib/agentic.js" */
/** @import { Evidence, Ties } from "./trial.js" */
/** @typedef {ReturnType<typeof rank>} Ranking */

const RARELY = 0.25; // the share of answers below which the headline says how few a leader acts on

/** @param {Ties | undefined} ties @param {string} a @param {string} b */
export const tied = (ties, a, b) => a !== b && Boolean(ties?.some((pair) => pair.includes(a) && pair.includes(b)));

/** The models, best first. `close` marks those that cannot be told from the first. @param {Evidence} evidence */
export function rank({ models, summary }) {
  const step = Math.round(rule.threshold * 100);
  const statistics = summary?.measures[rule.measure];
  const scored = models.map((model) => ({ ...model, score: agenticScore(model.items, rule) }));
  scored.sort((a, b) => (b.score?.score ?? -1) - (a.score?.score ?? -1));
  const actedBy = (/** @type {Item[]} */ items) => items.filter((item) => hasReference(item) && actedOn(item, rule));
  return scored.map((model) => ({
    ...model,
    acted: actedBy(model.items).length,
    wrong: actedBy(model.items).filter(({ right }) => !right).length,
    asked: model.items.filter(hasReference).length,
    neverActing: agenticScore(model.items, { ...rule, threshold: Infinity })?.score,
    interval: statistics?.intervals[model.key]?.[step],
    close: tied(statistics?.ties[step], scored[0].key, model.key),
  }));
}

/** A leader is named only when the server's statistics set it apart. @param {Ranking} ranking @param {Evidence} evidence */
export function headline(ranking, { summary }) {
  const [first, second] = ranking;
  if (!first.score) return "No model answered, so none has a score";
  if (!summary) return "Standings so far";
  const but = first.acted < RARELY * first.asked ? `, but acts on only ${first.acted} of ${first.asked} answers` : "";
  if (!second?.score) return `${modelName(first.key)} scores ${number(first.score.score, 1)} of 100${but}`;
  const close = ranking.filter((model) => model.close);
  if (!close.length)
    return `${modelName(first.key)} leads, by ${number(first.score.score - second.score.score, 1)} points${but}`;
  return `Too close to call between ${close.length > 1 ? `${close.length + 1} models` : `${modelName(first.key)} and ${modelName(close[0].key)}`}`;
}

/** A warning where the first place would mislead: another model acts more often, and errs no more when it does. @param {Ranking} ranking */
export function firstPlaceWarning([first, ...others]) {
  const error = (/** @type {Ranking[number]} */ { wrong, acted }) => wrong / acted;
  const [better] = others
    .filter((other) => other.acted > first.acted && error(other) <= error(first))
    .sort((a, b) => b.acted - a.acted);
  if (!better) return null;
  return notice(
    "warning",
    h("strong", "The score also rewards deferring and speed. "),
    `${modelName(better.key)} ranks below ${modelName(first.key)}, but acts on more answers `,
    `(${better.acted} against ${first.acted}) and is wrong on no larger a share of them `,
    `(${percent(error(better))} against ${percent(error(first))}).`,
  );
}

/** @param {Ranking} ranking */
export const rankingList = (ranking) => h("ol.ranking", ranking.map(standing));

/** Shown over the first model's parts only. Each part names itself to a screen reader. */
function partNames() {
  const names = PARTS.map(({ short, label, points }) =>
    h("span", { title: `${label}: up to ${points} points` }, short),
  );
  return h("div.parts.part-names", { "aria-hidden": true }, names);
}

/** @param {Ranking[number]} model @param {number} place */
function standing({ key, score, interval, close, acted, wrong, asked, neverActing }, place) {
  const name = h("span.standing-name", modelLabel(key), close && h("span.badge", "Too close to call"));
  if (!score) return h("li", h("div.standing", name, h("span.note", "No score: it answered nothing")));
  const figure = h(
    "span.standing-score",
    interval && intervalGauge(key, score.score, interval),
    h("strong.score", number(score.score, 1)),
  );
  const parts = PARTS.map(({ id, label, short, points }) => {
    const earned = number(points * score.rates[id], 1);
    const text = `${label}: ${earned} of ${points}`;
    return h(
      "div.part",
      { role: "img", "aria-label": text, title: text },
      h("span.bar-track", h("span.bar-fill", { style: { "--share": score.rates[id] } })),
      h("span.part-name", short),
      h("span", earned, h("span.part-most", ` / ${points}`)),
    );
  });
  return h(
    "li",
    { class: modelClass(key) },
    h("div.standing", h("span.place", place + 1), name, figure),
    h(
      "p.note.standing-note",
      `Acts on ${acted} of ${asked} answers${acted ? `, and is wrong on ${wrong} of those` : ""}. Never acting would score ${number(neverActing, 1)}.`,
    ),
    place === 0 && partNames(),
    h("div.parts", parts),
  );
}

/** @param {string} key @param {number} score @param {[number, number]} interval */
function intervalGauge(key, score, [low, high]) {
  const style = { "--low": `${low}%`, "--high": `${high}%`, "--score": `${score}%` };
  return [
    h("span.score-interval", { style }, modelSwatch(key)),
    h(
      "span.note.num.score-range",
      { title: "95% interval" },
      h("span.visually-hidden", "95% interval "),
      `${number(low)}–${number(high)}`,
    ),
  ];
}
