/** What the files of this view pass to each other. */

/** @import * as server from "../../lib/server-types.js" */
/** @import { Question } from "../../lib/types.js" */

/** @typedef {Omit<server.Preview, "questions"> & {questions: Record<string, Question> | null}} Preview */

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
