/** Any one figure, by question or by tag. */

import { fill, h } from "../../lib/dom.js";
import { MISSING, number, percent, percentRange } from "../../lib/format.js";
import { modelLabel } from "../../lib/models.js";
import { select } from "../../ui/controls.js";
import { card, longTable } from "../../ui/layout.js";
import { opener, SCORES } from "./figures.js";

/** @import { Slice } from "../../lib/server-types.js" */
/** @import { OpenCases } from "./types.js" */
/** @typedef {"question" | "tag"} Kind */
/** @typedef {"accuracy" | "failed" | "truncated" | (typeof SCORES)[number][0]} Figure */

const COUNTS = { failed: "Failed", truncated: "Cut short" };

/** @param {Kind} kind @param {Slice[]} slices @param {string[]} keys @param {OpenCases} open */
export function slicesCard(kind, slices, keys, open) {
  const rows = slices.filter(({ labelled }) => labelled).sort((a, b) => b.labelled - a.labelled);
  if (rows.length < 2) return null;
  const body = h("div");
  const draw = () =>
    fill(body, longTable(`By ${kind}`, columns(kind, keys, /** @type {Figure} */ (figure.value), open), rows));

  /** @type {HTMLSelectElement} */
  const figure = select(choices(rows, keys), "accuracy", draw, { "aria-label": `Figure by ${kind}` });
  return card({ title: `By ${kind}`, actions: figure, flush: true }, draw());
}

/** The figures that some row has. @param {Slice[]} rows @param {string[]} keys @returns {[string, string][]} */
function choices(rows, keys) {
  const others = [...SCORES, ...Object.entries(COUNTS)].filter(([name]) =>
    rows.some(({ models }) => keys.some((key) => models[key][/** @type {Figure} */ (name)])),
  );
  return [["accuracy", "Accuracy"], ...others].map(([name, label]) => [name, label]);
}

/** @param {Kind} kind @param {string[]} keys @param {Figure} figure @param {OpenCases} open */
function columns(kind, keys, figure, open) {
  /** @param {import("../../lib/dom.js").Child} label @param {(slice: Slice) => import("../../lib/dom.js").Child} cell */
  const column = (label, cell, numeric = true) => ({ label, cell, numeric });
  return [
    column(kind === "tag" ? "Tag" : "Question", ({ name }) => name, false),
    column("Labels", ({ labelled }) => number(labelled)),
    ...(figure === "accuracy" ? [column("Guessing", ({ baseline }) => h("span.muted", percent(baseline)))] : []),
    ...keys.map((model) =>
      column(modelLabel(model), ({ name, models }) => {
        const { [figure]: value, interval } = models[model];
        const filter = { model, [kind]: name, only: figure in COUNTS ? figure : "" };
        if (value === null) return MISSING;
        if (figure !== "accuracy") return opener(open, number(value, figure in COUNTS ? 0 : 3), name, filter);
        return [
          opener(open, percent(value), name, filter),
          h("span.note.range", percentRange(interval?.[0], interval?.[1])),
        ];
      }),
    ),
  ];
}
