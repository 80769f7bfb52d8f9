/** Whether a chain of models beats the best one alone, with the trade-off as a chart. */

import { legend, responsive } from "../charts/basics.js";
import { cascadeChart } from "../charts/cascade.js";
import { h } from "../lib/dom.js";
import { milliseconds, number, percent } from "../lib/format.js";
import { modelLabel } from "../lib/models.js";
import { tabs } from "../ui/controls.js";
import { badge, notice } from "../ui/feedback.js";
import { card, table } from "../ui/layout.js";

/** @import { Chain, Step } from "../charts/cascade.js" */
/**
 * @typedef {{question: string | null, chosen_on: number, certified_on: number, recommended: boolean, sentence: string,
 *   cascade: Chain | null, single: Chain | null, points: Chain[]}} Part
 */

/** @param {Part[]} parts */
export function cascadeCard(parts) {
  const items = parts.map((part, at) => {
    return { id: String(at), label: part.question ?? "The other questions", draw: () => partView(part) };
  });
  return card(
    { title: "Cascade", note: "Each model acts where it is confident and passes the rest on. A person comes last." },
    parts.length > 1 ? tabs("Question", items) : partView(parts[0]),
  );
}

/** Who decides, in order. @param {Step[]} steps */
export function chainLabel(steps) {
  const models = steps.map(({ model, threshold }) =>
    h("li", modelLabel(model), h("span.muted.num", `at ${threshold}`)),
  );
  return h("ol.steps", models, h("li", "a person"));
}

/** @param {Part} part */
function partView(part) {
  const models = [...new Set(part.points.flatMap(({ steps }) => steps.map(({ model }) => model)))];
  const method = `Chosen on ${number(part.chosen_on)} cases; measured and certified on ${number(part.certified_on)} others.`;
  return h(
    "div.stack",
    notice(part.recommended ? "good" : "info", h("p", part.sentence)),
    models.length > 0 && [
      responsive((width) => cascadeChart(part.points, width)),
      legend(models, h("span", "Ringed: certified. Dots: other chains tried.")),
    ],
    (part.cascade || part.single) && certifiedTable(part),
    h("p.note", method),
  );
}

/** @param {Part} part */
function certifiedTable({ cascade, single, recommended }) {
  const best = recommended ? cascade : single;
  return table(
    "Certified chains",
    [
      {
        label: "Who decides",
        cell: (chain) => h("div.row", chainLabel(chain.steps), chain === best && badge("Best", "good")),
      },
      { label: "Handles", cell: (chain) => percent(chain.coverage), numeric: true },
      { label: "Wrong", cell: (chain) => percent(chain.error, 1), numeric: true },
      { label: "Time", cell: (chain) => milliseconds(chain.ms), numeric: true },
    ],
    [cascade, single].filter((chain) => chain !== null),
  );
}
