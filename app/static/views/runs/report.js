/** A report's parts, from its JSON alone. The page and the exported file both draw them, so nothing here calls the API. */

import { MEASURES } from "../../lib/decisions.js";
import { h } from "../../lib/dom.js";
import { dateTime, MISSING, number, plural } from "../../lib/format.js";
import { modelLabel, registerModels } from "../../lib/models.js";
import { notice, prose } from "../../ui/feedback.js";
import { card, table } from "../../ui/layout.js";
import { chartCards } from "./chart-cards.js";
import { contenders, modelsCard } from "./figures.js";
import { labelsCard } from "./labels.js";
import { slicesCard } from "./slices.js";

/** @import { ModelReport, RunSummary } from "../../lib/server-types.js" */
/** @import { OpenCases, Report } from "./types.js" */

/** @param {RunSummary} run */
export function nameModels({ names }) {
  registerModels(Object.entries(names).map(([key, name]) => ({ key, name })));
}

/** @param {RunSummary & Partial<Report>} run */
export function byline({ title, data, progress, names, created }) {
  const models = Object.keys(names).length;
  const file = data && data.name !== title && data.name;
  const parts = [
    file,
    progress && plural(progress.total, "case"),
    models && plural(models, "model"),
    dateTime(created),
  ];
  return parts.filter(Boolean).join(" · ");
}

/** @param {RunSummary} run */
export const howFar = ({ progress }) => progress && `${number(progress.done)} of ${plural(progress.total, "case")}`;

/** Everything that the verdict rests on. @param {Report} report @param {OpenCases} [open] */
export function evidence(report, open) {
  const keys = contenders(report);
  return [
    report.data.notes.length > 0 && notice("info", prose(report.data.notes.join(" "))),
    modelsCard(report, open),
    labelsCard(report, open),
    chartCards(report, open),
    slicesCard("question", report.questions, keys, open),
    slicesCard("tag", report.tags, keys, open),
  ];
}

/** @param {ModelReport} model */
const sent = ({ usage }) =>
  usage
    ? `${plural(usage.calls, "call")}, ${number(usage.input_tokens)} tokens in and ${number(usage.output_tokens)} out`
    : MISSING;

/** @param {Report} report */
export function provenance({ run_id, models, data, terms, versions }) {
  /** @param {string} label @param {(model: ModelReport) => string} text */
  const column = (label, text) => ({
    label,
    cell: (/** @type {string} */ key) => h("span.muted.truncate", text(models[key])),
  });
  const columns = [
    { label: "Model", cell: modelLabel },
    column("Revision", ({ identity }) => identity.revision.slice(0, 16)),
    column("Engine, precision, device", ({ identity, device }) =>
      [identity.engine, identity.precision, device].filter(Boolean).join(", "),
    ),
    column("Prompt", ({ identity }) => identity.prompt || MISSING),
    ...(Object.values(models).some(({ usage }) => usage) ? [column("Sent", sent)] : []),
  ];
  const measure = `confidence is ${MEASURES[terms.measure].toLowerCase()}`;
  const note = `Run ${run_id.slice(0, 10)} · data ${data.hash.slice(0, 12)} · ${measure} · DecisionLab ${versions.decisionlab}`;
  return card({ title: "What was tested", note, flush: true }, table("What was tested", columns, Object.keys(models)));
}
