/** Whether a chain of models beats the best one alone, with the trade-off as a chart. */

import { legend, responsive } from "../charts/basics.js";
import { cascadeChart } from "../charts/cascade.js";
import { h } from "../lib/dom.js";
import { milliseconds, number, percent, plural, threshold } from "../lib/format.js";
import { modelLabel } from "../lib/models.js";
import { tabs } from "../ui/controls.js";
import { badge, notice, prose } from "../ui/feedback.js";
import { card, table } from "../ui/layout.js";

/** @import { CascadePart, Step } from "../lib/server-types.js" */

/** @param {CascadePart[]} parts */
export function cascadeCard(parts) {
  const items = parts.map((part) => ({ label: part.question ?? "The other questions", draw: () => partView(part) }));
  return card(
    { title: "Cascade", note: "Each model acts where it is confident and passes the rest on. A person comes last." },
    parts.length > 1 ? tabs("Question", items) : partView(parts[0]),
  );
}

/** Who decides, in order. @param {Step[]} steps */
export function chainLabel(steps) {
  const models = steps.map((step) => {
    const others = Object.keys(step.by_label).length;
    const except = others > 0 && h("span.muted", `(${plural(others, "answer")} apart)`);
    return h("li", modelLabel(step.model), h("span.muted.num", `at ${threshold(step.threshold)}`), except);
  });
  return h("ol.steps", models, h("li", "a person"));
}

/** @param {CascadePart} part */
function partView(part) {
  const models = [...new Set(part.points.flatMap(({ steps }) => steps.map(({ model }) => model)))];
  const method = `Chosen on ${number(part.chosen_on)} cases; measured and certified on ${number(part.certified_on)} others.`;
  return h(
    "div.stack",
    notice(part.recommended ? "good" : "info", h("p", prose(part.sentence))),
    models.length > 0 && [
      responsive((width) => cascadeChart(part.points, width)),
      legend(models, h("span", "Ringed: certified. Dots: other chains tried.")),
    ],
    (part.cascade || part.single) && certifiedTable(part),
    h("p.note", method),
  );
}

/** @param {CascadePart} part */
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
