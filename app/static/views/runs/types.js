/** The shapes of a run's report, for the type checker. docs/runs.md describes them. */

/** @typedef {{threshold: number | null, coverage: number, acted: number, errors: number}} Cut */
/** @typedef {{accuracy: number | null, interval: number[] | null} & Record<string, any>} Figures */

/**
 * @typedef {object} Part The verdict on one question, or on all of them together.
 * @property {string | null} question
 * @property {number} n
 * @property {string | null} model
 * @property {number | null} threshold
 * @property {number} coverage
 * @property {number | null} error
 * @property {string} sentence
 * @property {string | null} next_step
 * @property {Record<string, Cut>} models
 */

/** @typedef {{qualifies: boolean, headline: string, next_step: string | null, caveat: string, parts: Part[]}} Verdict */
/** @typedef {{name: string, labelled: number, baseline: number | null, models: Record<string, Figures>}} Slice */
/** @typedef {{a: string, b: string, n: number, difference: number, interval: number[], winner: string | null, agreement: number | null}} Pair */
/** @typedef {{question: string, options: string[], labels: string[], models: Record<string, import("../../charts/confusion.js").Cell[]>}} Confusion */

/**
 * @typedef {object} Summary A run's line in the history.
 * @property {string} run_id
 * @property {string} kind
 * @property {string} title
 * @property {string} created
 * @property {"running" | "stopped" | "done"} status
 * @property {string} headline
 * @property {Record<string, string>} names of its models, by key
 * @property {{done: number, total: number}} [progress]
 */

/**
 * @typedef {object} Findings
 * @property {Verdict | null} verdict
 * @property {{max_error: number, level: number, measure: import("../../lib/types.js").Measure}} terms
 * @property {number} cases
 * @property {number} labelled
 * @property {number | null} baseline
 * @property {Record<string, Figures>} models
 * @property {Slice[]} questions
 * @property {Slice[]} tags
 * @property {Pair[]} pairs
 * @property {Confusion[]} confusion
 * @property {{hash: string, notes: string[]}} data
 * @property {Record<string, string>} versions
 * @property {import("../../panels/probe-results.js").Probed | null} probes
 * @property {import("../../lib/types.js").Job | null} [job]
 */

/** @typedef {Summary & Findings} Report */
/** @typedef {{model: string} & Record<string, string | number>} Filter which answers, as the cases route takes it */
/** @typedef {((title: string, filter: Filter) => void) | undefined} OpenCases undefined where there is no lab to ask */

export {};
