/** The rarer choices in reading a file: its encoding, separator, header, sheet and dates, and its marks for missing. */

import { h, uniqueId } from "../../lib/dom.js";
import { checkbox, field, select } from "../../ui/controls.js";

/** @import { Choices, OnChange, Preview } from "./types.js" */

const ENCODINGS = {
  "utf-8": "Unicode",
  "utf-16": "Unicode",
  cp1252: "Western",
  cp1250: "Central European",
  cp1251: "Cyrillic",
  cp1253: "Greek",
  cp1254: "Turkish",
  cp932: "Japanese",
  gb18030: "Chinese",
  cp949: "Korean",
  "mac-roman": "Western, on a Mac",
};
const SEPARATORS = {
  "": "Automatic",
  comma: "Comma",
  semicolon: "Semicolon",
  tab: "Tab",
  bar: "Bar",
  space: "The first space",
  none: "None: a line is a text",
};
/** These make it another table, in which the chosen columns may not exist. */
const COLUMNS_AFRESH = { text_column: null, label_column: null, date_column: null, out_of_scope: [] };

/** @param {Choices} choices @param {Preview | null} preview null if the file could not be read @param {OnChange} onChange */
export function formatFields(choices, preview, onChange) {
  /** @param {"encoding" | "sheet" | "header_row"} name @param {import("../../lib/dom.js").Props} props */
  function typed(name, props) {
    const input = h("input", { name, value: choices[name] ?? "", placeholder: "Automatic", ...props });
    input.addEventListener("change", () => {
      const value = input.value.trim() ? (name === "header_row" ? input.valueAsNumber : input.value) : null;
      if (input.reportValidity()) onChange({ [name]: value, ...(name !== "encoding" && COLUMNS_AFRESH) });
    });
    return input;
  }

  const encodings = h(
    "datalist",
    { id: uniqueId() },
    Object.entries(ENCODINGS).map(([value, script]) => h("option", { value }, script)),
  );
  const separator = select(Object.entries(SEPARATORS), choices.separator ?? "", (name) =>
    onChange({ separator: name || null, ...COLUMNS_AFRESH }),
  );
  /** @type {[string, string][]} */
  const columns = (preview?.columns ?? []).map(({ name }) => [name, name]);
  const date = select([["none", "No dates"], ...columns], preview?.date_column ?? "none", (date_column) =>
    onChange({ date_column }),
  );
  return [
    h(
      "div.format-fields",
      field("Encoding", typed("encoding", { list: encodings.id })),
      field("Separator", separator),
      field("Header row", typed("header_row", { type: "number", min: 0, step: 1 }), "0 if there is none."),
      field("Sheet", typed("sheet", {}), "Or a file in a zip archive."),
      preview && field("Dates are in", date),
    ),
    encodings,
    checkbox("Keep marks such as n/a as labels", choices.keep_missing, (keep_missing) => onChange({ keep_missing })),
  ];
}
