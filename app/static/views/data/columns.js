/** Which columns hold the text and the labels: the menus, the lab's question where it cannot tell, and some rows. */

import { h, wrappable } from "../../lib/dom.js";
import { list } from "../../lib/format.js";
import { button, field, select } from "../../ui/controls.js";
import { badge, notice } from "../../ui/feedback.js";
import { table } from "../../ui/layout.js";
import { addMenu, picked, without } from "./picks.js";

/** @import { OnChange, Preview } from "./types.js" */

const SHOWN_ROWS = 5;
const SHOWN_COLUMNS = 8;
const PARTS = {
  text_column: { label: "The models read", adding: "Add a text column", holds: "the text that the models read" },
  label_column: { label: "The right answer is in", adding: "Add a label column", holds: "the right answer" },
};

/** @param {Preview} preview @param {OnChange} onChange */
function choosers({ text_columns, label_columns, unclear }, onChange) {
  // The other choice is sent too, or making one could move the guess for it.
  const text = text_columns.length ? text_columns : null;
  const labels = label_columns.length ? label_columns : null;
  return {
    text_column: (/** @type {string[]} */ names) =>
      onChange({ text_column: names, ...(labels && !unclear && { label_column: labels }) }),
    label_column: (/** @type {string[]} */ names) =>
      onChange({ text_column: text, label_column: names.length ? names : "none", out_of_scope: [] }),
  };
}

/** @param {Preview} preview @param {OnChange} onChange */
export function columnPickers(preview, onChange) {
  const { columns, text_columns, label_columns, unclear } = preview;
  const all = columns.map(({ name }) => name);
  const free = without(all, ...text_columns, ...label_columns);
  const choose = choosers(preview, onChange);

  /** @param {keyof typeof PARTS} part @param {string[]} chosen @param {string | false} ifNone */
  function picker(part, chosen, ifNone) {
    const [{ label, adding }, onPick] = [PARTS[part], choose[part]];
    const [first = "", ...more] = chosen;
    /** @type {[string, string][]} */
    const names = all.map((name) => [name, name]);
    const main = select(ifNone ? [["", ifNone], ...names] : names, first, (name) =>
      onPick(name ? [name, ...without(more, name)] : []),
    );
    const add = (/** @type {string} */ name) => onPick([...chosen, name]);
    return h(
      "div.stack.tight",
      field(label, main),
      h(
        "div.row",
        picked(more, (name) => onPick(without(chosen, name))),
        first && free.length > 0 && addMenu("Add a column", free, add, { class: "add", "aria-label": adding }),
      ),
    );
  }

  return h(
    "div.column-pickers",
    picker("text_column", text_columns, !text_columns.length && "Not chosen yet"),
    picker("label_column", label_columns, unclear ? "Not chosen yet" : "No labels"),
  );
}

/** @param {Preview} preview @param {OnChange} onChange */
export function columnQuestion(preview, onChange) {
  const { unclear, candidates } = preview;
  if (!unclear) return null;
  const choose = choosers(preview, onChange)[unclear];
  /** @param {string} name @param {string[]} columns @param {string} example */
  const answer = (name, columns, example) =>
    h(
      "li",
      button(name, () => choose(columns), { class: "small" }),
      h("span.muted", example),
    );
  return notice(
    "warning",
    h("p", `Which column holds ${PARTS[unclear].holds}? You can add more afterwards.`),
    h(
      "ul.candidates",
      candidates.map(({ columns, values }) => answer(list(columns), columns, values.join(" · "))),
      unclear === "label_column" && answer("None of them", [], "The file has no labels"),
    ),
  );
}

/** @param {Preview} preview */
export function sampleTable({ columns, sample, text_columns, label_columns, tag_columns, date_column }) {
  const roles = Object.entries({ text: text_columns, label: label_columns, tag: tag_columns, date: [date_column] });
  const role = (/** @type {string} */ name) => roles.find(([, names]) => names.includes(name))?.[0] ?? "";
  const used = columns.filter(({ name }) => role(name));
  const others = columns.filter(({ name }) => !role(name)).slice(0, Math.max(0, SHOWN_COLUMNS - used.length));
  const cells = [...used, ...others].map(({ name, cells }) => ({
    label: [name, " ", role(name) && badge(role(name), ["text", "label"].includes(role(name)) ? "info" : "")],
    cell: (/** @type {number} */ _, /** @type {number} */ at) =>
      h("span.sample-cell", { class: role(name) || "muted" }, wrappable(cells[at])),
  }));
  return table(
    "Some rows",
    [{ label: "Row", cell: (row) => h("span.muted.num", row) }, ...cells],
    sample.slice(0, SHOWN_ROWS),
  );
}
