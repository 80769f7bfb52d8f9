/** The report's charts. Every mark leads to the cases behind it. */

import { legend, responsive } from "../../charts/basics.js";
import { confusionChart, mistakes } from "../../charts/confusion.js";
import { coverageChart } from "../../charts/coverage.js";
import { reliabilityChart } from "../../charts/reliability.js";
import { speedChart } from "../../charts/speed.js";
import { fill, h } from "../../lib/dom.js";
import { number, percentRange } from "../../lib/format.js";
import { modelName } from "../../lib/models.js";
import { select } from "../../ui/controls.js";
import { card, table } from "../../ui/layout.js";
import { contenders, leadingModel, opener } from "./figures.js";

/** @import { Confusion } from "../../lib/server-types.js" */
/** @import { OpenCases, Report } from "./types.js" */

const LISTED_MISTAKES = 8;

/** @param {Report} report @param {OpenCases} open */
export function chartCards(report, open) {
  const keys = contenders(report).filter((key) => report.models[key].accuracy !== null);
  if (!keys.length) return null;
  const charts = [coverageCard, reliabilityCard, speedCard].map((draw) => draw(report, keys, open));
  return [h("div.grid.run-charts", charts), confusionCard(report, keys, open)];
}

/** @param {Report} report @param {string[]} keys @param {OpenCases} open */
function coverageCard({ models, verdict, terms }, keys, open) {
  const cuts = verdict?.parts.length === 1 ? verdict.parts[0].models : {};
  const curves = keys.map((key) => {
    const { threshold, coverage, acted, errors } = cuts[key] ?? {};
    const at = threshold == null ? null : { threshold, coverage, error: errors / acted };
    return { key, points: models[key].risk.map((point) => ({ ...point, coverage: point.coverage ?? 0 })), at };
  });
  const onSelect = (/** @type {string} */ model) => open?.("Acted on", { model, action: "act" });
  const marked = curves.some(({ at }) => at) ? " A mark is a certified threshold." : "";
  return card(
    { title: "The more it handles, the more it errs", note: `Lower and further right is better.${marked}` },
    responsive((width) => coverageChart(curves, { width, maxError: terms.max_error, onSelect: open && onSelect })),
    legend(keys),
  );
}

/** @param {Report} report @param {string[]} keys @param {OpenCases} open */
function reliabilityCard({ models }, keys, open) {
  const series = keys.map((key) => ({
    key,
    bins: models[key].reliability.map((bin) => ({
      ...bin,
      confidence: bin.confidence ?? 0,
      accuracy: bin.accuracy ?? 0,
    })),
  }));
  /** @type {(key: string, bin: {low: number, high: number}) => void} */
  const onSelect = (model, { low, high }) => open?.(`When ${percentRange(low, high)} sure`, { model, low, high });
  return card(
    { title: "Does confidence mean what it says?", note: "On the diagonal it does. Larger marks hold more answers." },
    responsive((width) => reliabilityChart(series, { width, onSelect: open && onSelect })),
    legend(keys),
  );
}

/** @param {Report} report @param {string[]} keys @param {OpenCases} open */
function speedCard({ models, baseline }, keys, open) {
  const points = keys.map((key) => {
    const { accuracy, interval, ms_alone, ms } = models[key];
    return { key, ms: ms_alone ?? ms ?? 0, accuracy: accuracy ?? 0, interval: interval ?? [0, 1] };
  });
  const onSelect = open && ((/** @type {string} */ model) => open("Answers", { model }));
  return card(
    { title: "Accuracy against speed", note: "Higher and further left is better. Bars are 95% intervals." },
    responsive((width) => speedChart(points, { width, baseline, onSelect })),
    legend(keys),
  );
}

/** @param {Report} report @param {string[]} keys @param {OpenCases} open */
function confusionCard(report, keys, open) {
  const all = report.confusion;
  if (!all.length) return null;
  const size = (/** @type {Confusion} */ { models }) => models[keys[0]].reduce((sum, [, , count]) => sum + count, 0);
  const confusion = all.toSorted((a, b) => size(b) - size(a));
  let [shown, model] = [confusion[0], leadingModel(report)];
  const body = h("div.confusion");
  const draw = () => fill(body, confusionOf(shown, model, open));
  const questions = select(
    confusion.map(({ question }, at) => [String(at), question]),
    "0",
    (at) => {
      shown = confusion[Number(at)];
      draw();
    },
    { "aria-label": "Question", hidden: confusion.length < 2 },
  );
  const models = select(
    keys.map((key) => [key, modelName(key)]),
    model,
    (key) => {
      model = key;
      draw();
    },
    { "aria-label": "Model", hidden: keys.length < 2 },
  );
  return card({ title: "What it mixes up", actions: [questions, models] }, draw());
}

/** @param {Confusion} confusion @param {string} model @param {OpenCases} open */
function confusionOf({ question, options, labels, models }, model, open) {
  const cells = models[model];
  if (!cells.length) return h("p.muted", "It gave no answer to this question.");
  /** @param {number} right @param {number} given @returns {[string, import("./types.js").Filter]} */
  const cases = (right, given) => [
    `${labels[right]}, answered as ${labels[given]}`,
    { model, question, reference: options[right], choice: options[given] },
  ];
  /** @type {(right: number, given: number) => void} */
  const onSelect = (right, given) => open?.(...cases(right, given));
  const commonest = mistakes(cells).slice(0, LISTED_MISTAKES);
  return [
    responsive((width) => confusionChart(labels, cells, { width, onSelect: open && onSelect })),
    commonest.length > 0 &&
      table(
        "Commonest mistakes",
        [
          { label: "Right label", cell: ([right]) => labels[right] },
          { label: "The model said", cell: ([, given]) => labels[given] },
          {
            label: "Cases",
            numeric: true,
            cell: ([right, given, n]) => opener(open, number(n), ...cases(right, given)),
          },
        ],
        commonest,
      ),
  ];
}
