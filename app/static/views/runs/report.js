/** A report's parts, from its JSON alone. The page and the exported file both draw them, so nothing here calls the API. */

import { MEASURES } from "../../lib/decisions.js";
import { h } from "../../lib/dom.js";
import { dateTime, MISSING, number, plural } from "../../lib/format.js";
import { modelLabel, registerModels } from "../../lib/models.js";
import { notice } from "../../ui/feedback.js";
import { card, table } from "../../ui/layout.js";
import { chartCards } from "./chart-cards.js";
import { modelsCard } from "./figures.js";
import { slicesCard } from "./slices.js";

/** @import { OpenCases, Report, Summary } from "./types.js" */

/** @param {Summary} run */
export function nameModels({ names }) {
  registerModels(Object.entries(names).map(([key, name]) => ({ key, name })));
}

/** @param {Summary} run */
export function byline({ progress, names, created }) {
  const models = Object.keys(names).length;
  const parts = [progress && plural(progress.total, "case"), models && plural(models, "model"), dateTime(created)];
  return parts.filter(Boolean).join(" · ");
}

/** @param {Summary} run */
export const howFar = ({ progress }) => progress && `${number(progress.done)} of ${plural(progress.total, "case")}`;

/** Everything that the verdict rests on. @param {Report} report @param {OpenCases} [open] */
export function evidence(report, open) {
  const keys = Object.keys(report.models);
  return [
    report.data.notes.length > 0 && notice("info", report.data.notes.join(" ")),
    modelsCard(report, open),
    chartCards(report, open),
    slicesCard("question", report.questions, keys, open),
    slicesCard("tag", report.tags, keys, open),
  ];
}

/** @param {Report} report */
export function provenance({ run_id, models, data, terms, versions }) {
  /** @param {string} label @param {(model: any) => string} text */
  const column = (label, text) => ({ label, cell: (/** @type {string} */ key) => h("span.muted", text(models[key])) });
  const columns = [
    { label: "Model", cell: modelLabel },
    column("Revision", ({ identity }) => identity.revision.slice(0, 16)),
    column("Engine, precision, device", ({ identity, device }) =>
      [identity.engine, identity.precision, device].filter(Boolean).join(", "),
    ),
    column("Prompt", ({ identity }) => identity.prompt || MISSING),
  ];
  const measure = `confidence is ${MEASURES[terms.measure].toLowerCase()}`;
  const note = `Run ${run_id.slice(0, 10)} · data ${data.hash.slice(0, 12)} · ${measure} · DecisionLab ${versions.decisionlab}`;
  return card({ title: "What was tested", note, flush: true }, table("What was tested", columns, Object.keys(models)));
}
