/** How a file is read: its columns and the question made from its labels, both of which the user can correct. */

import { isAbort, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { number, plural } from "../../lib/format.js";
import { field, select } from "../../ui/controls.js";
import { badge, errorNotice, notice } from "../../ui/feedback.js";
import { card, table } from "../../ui/layout.js";
import { questionEditor } from "./question.js";

/**
 * @typedef {object} Preview
 * @property {"table" | "cases"} kind
 * @property {string} name
 * @property {number} rows
 * @property {number} labelled
 * @property {string[]} columns
 * @property {string} text_column
 * @property {string | null} label_column
 * @property {string[]} tag_columns
 * @property {{label: string, key: string | null, count: number}[]} labels
 * @property {Record<string, import("../../lib/types.js").Question> | null} questions
 * @property {{row: number, cells: string[]}[]} sample
 * @property {string[]} notes
 * @property {string | null} error
 */
/** @typedef {{upload: string, text_column?: string, label_column?: string, questions?: string}} Source */

const NO_LABELS = "none";
const SHOWN_ROWS = 5;
const SHOWN_COLUMNS = 8;

/** @param {string} upload @param {AbortSignal} signal */
export async function reading(upload, signal) {
  /** @type {Source} */
  let source = { upload };
  let latest = 0;
  let outdated = true; // whether the question's form is still to be drawn
  /** @type {Preview} */
  const first = await post("/api/preview", source, { signal });
  const [counts, rows, remarks, question] = [h("span"), h("div"), h("div.stack.tight"), h("div")];

  /** @param {Preview} preview */
  function show(preview) {
    fill(counts, plural(preview.rows, "row"), !preview.error && `, ${number(preview.labelled)} with labels`);
    fill(rows, sampleTable(preview));
    fill(
      remarks,
      preview.error && errorNotice(preview.error),
      preview.notes.length > 0 && notice("info", preview.notes.join(" ")),
    );
    if (outdated) fill(question, questionEditor(preview, reword));
    outdated = false;
  }

  /** @param {Partial<Source>} changes @param {boolean} newQuestion */
  async function change(changes, newQuestion) {
    source = { ...source, ...changes };
    outdated ||= newQuestion;
    question.inert = outdated;
    const turn = ++latest;
    try {
      const preview = await post("/api/preview", source, { signal });
      if (turn === latest) show(preview);
    } catch (error) {
      if (turn === latest && !isAbort(error)) fill(remarks, errorNotice(error));
    }
    if (turn === latest) question.inert = false;
  }

  /** @type {import("./question.js").OnChange} */
  const reword = (questions, redraw) => change({ questions }, redraw);
  show(first);
  const element = h(
    "div.stack",
    card({ title: first.name, note: counts }, first.kind === "table" && columnPickers(first, change), rows, remarks),
    question,
  );
  return { element, source: () => source };
}

/** @param {Preview} preview @param {(changes: Partial<Source>, newQuestion: boolean) => void} change */
function columnPickers({ columns, text_column, label_column }, change) {
  /** @type {[string, string][]} */
  const names = columns.map((name) => [name, name]);
  // Both are sent, or choosing one could move the guess for the other.
  const chosen = () => ({ text_column: text.value, label_column: label.value });
  /** @type {HTMLSelectElement} */
  const text = select(names, text_column, () => change(chosen(), false));
  /** @type {HTMLSelectElement} */
  const label = select([...names, [NO_LABELS, "No labels"]], label_column ?? NO_LABELS, (name) =>
    change(name === NO_LABELS ? chosen() : { ...chosen(), questions: undefined }, true),
  );
  return h("div.toolbar", field("The models read", text), field("The right answer is in", label));
}

/** @param {Preview} preview */
function sampleTable({ columns, sample, text_column, label_column, tag_columns }) {
  /** @param {string} name */
  const role = (name) =>
    name === text_column ? "text" : name === label_column ? "label" : tag_columns.includes(name) ? "tag" : "";
  const shown = [...columns.entries()].filter(([at, name]) => at < SHOWN_COLUMNS || role(name));
  const cells = shown.map(([at, name]) => ({
    label: [name, " ", role(name) && badge(role(name), role(name) === "tag" ? "" : "info")],
    cell: (/** @type {Preview["sample"][0]} */ { cells }) =>
      h("span.sample-cell", { class: role(name) || "muted" }, cells[at]),
  }));
  return table(
    "Some rows",
    [{ label: "Row", cell: ({ row }) => h("span.muted.num", row) }, ...cells],
    sample.slice(0, SHOWN_ROWS),
  );
}
