/** One model's answers by the label that the rows truly have. */

import { fill, h } from "../../lib/dom.js";
import { MISSING, number, percent } from "../../lib/format.js";
import { modelName } from "../../lib/models.js";
import { select } from "../../ui/controls.js";
import { badge } from "../../ui/feedback.js";
import { card, longTable } from "../../ui/layout.js";
import { contenders, leadingModel, opener } from "./figures.js";

/** @import { LabelRow, LabelTable } from "../../lib/server-types.js" */
/** @import { OpenCases, Report } from "./types.js" */

/** @param {Report} report @param {OpenCases} open */
export function labelsCard(report, open) {
  const [tables, keys] = [report.by_label, contenders(report)];
  if (!tables.length || !keys.length) return null;
  const body = h("div");
  const draw = () => fill(body, labelTable(report, tables[questions.selectedIndex], models.value, open));
  /** @type {HTMLSelectElement} */
  const questions = select(
    tables.map(({ question }) => [question, question]),
    tables[0].question,
    draw,
    {
      "aria-label": "Question of the labels",
      hidden: tables.length < 2,
    },
  );
  /** @type {HTMLSelectElement} */
  const models = select(
    keys.map((key) => [key, modelName(key)]),
    leadingModel(report),
    draw,
    {
      "aria-label": "Model on the labels",
      hidden: keys.length < 2,
    },
  );
  const note = "An overall bound can hide a rare label. A row is missed when it is acted on as something else.";
  return card({ title: "By label", note, actions: [questions, models], flush: true }, draw());
}

/** @param {Report} report @param {LabelTable} labelled @param {string} model @param {OpenCases} open */
function labelTable({ verdict }, { question, labels }, model, open) {
  const part = [question, null].map((name) => verdict?.parts.find((one) => one.question === name)).find(Boolean);
  const isCertified = part?.models[model].threshold != null;
  const isProtected = (/** @type {LabelRow} */ { key }) =>
    part?.protections.some((one) => (key === null ? one.out_of_scope : one.keys.includes(key)));

  /** A count with its share of the label's rows. @param {LabelRow} row @param {number} count @param {string} what @param {object} filter */
  function share(row, count, what, filter) {
    /** @type {Record<string, string | boolean>} */
    const which = row.key === null ? { out_of_scope: true } : { reference: row.key };
    const text = count
      ? opener(open, number(count), `${row.label}: ${what}`, { model, question, ...which, ...filter })
      : "0";
    return [text, what !== "all rows" && h("span.note.range.short", percent(count / row.rows))];
  }
  /** @type {import("../../ui/layout.js").Column<LabelRow>[]} */
  const columns = [
    {
      label: "Right label",
      cell: (row) => [
        row.label,
        " ",
        row.key === null && badge("Out of scope"),
        " ",
        isProtected(row) && badge("Protected", "info"),
      ],
    },
    { label: "Rows", numeric: true, cell: (row) => share(row, row.rows, "all rows", {}) },
    {
      label: "Answered right",
      numeric: true,
      cell: (row) =>
        row.key === null ? MISSING : share(row, row.models[model].right, "answered right", { choice: row.key }),
    },
    {
      label: "Acted on",
      numeric: true,
      cell: (row) => share(row, row.models[model].acted, "acted on", { action: "act" }),
    },
    {
      label: "Missed",
      numeric: true,
      cell: (row) => share(row, row.models[model].missed, "missed", { action: "act", only: "wrong" }),
    },
  ];
  const missed = (/** @type {LabelRow} */ row) => row.models[model].missed / row.rows;
  const right = (/** @type {LabelRow} */ row) => row.models[model].right / row.rows;
  const worstFirst = labels.filter(({ rows }) => rows).sort((a, b) => missed(b) - missed(a) || right(a) - right(b));
  return longTable("By label", isCertified ? columns : columns.slice(0, 3), worstFirst);
}
