/** What the files of this view pass to each other. */

/**
 * @typedef {object} Preview
 * @property {string} name
 * @property {"table" | "cases"} kind
 * @property {number} rows
 * @property {number} labelled
 * @property {number[]} sample
 * @property {{name: string, cells: string[]}[]} columns
 * @property {string[]} text_columns
 * @property {string[]} label_columns
 * @property {string[]} tag_columns
 * @property {string | null} date_column
 * @property {Record<string, string>} labels
 * @property {Record<string, import("../../lib/types.js").Question> | null} questions
 * @property {Record<string, Record<string, number>>} counts
 * @property {string[]} notes
 * @property {string | null} error
 * @property {"text_column" | "label_column" | null} unclear
 * @property {{columns: string[], values: string[]}[]} candidates
 */

/**
 * How the user wants the file read. What is null is left to the lab.
 * @typedef {object} Choices
 * @property {string[] | null} text_column
 * @property {string[] | "none" | null} label_column
 * @property {string | null} date_column
 * @property {string | null} questions as JSON text
 * @property {string[]} out_of_scope
 * @property {boolean} keep_missing
 * @property {string | null} encoding
 * @property {string | null} separator
 * @property {number | null} header_row
 * @property {string | null} sheet
 */

/** @typedef {(changes: Partial<Choices>) => void} OnChange */

export {};
