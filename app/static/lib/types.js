/** The shapes that the lab's API sends, for the type checker. */

/** @typedef {"top_prob" | "entropy_conf" | "laya_conf"} Measure */

/**
 * @typedef {object} Question
 * @property {"choice" | "score" | "noul"} type
 * @property {unknown} [instructions]
 * @property {any} [criteria]
 * @property {Record<string, string>} [labels]
 */

/** @typedef {{state: unknown, questions: Record<string, Question>}} Decision */
/** @typedef {Decision & {references?: Record<string, string>, high_stakes?: string[]}} Case */
/** @typedef {Case & {id: string, group: string, title: string}} Demo */
/** @typedef {Pick<import("./server-types.js").OpenedCase, "title" | "measure" | "actions"> & {results: Record<string, Result>}} StoredCase */
/** @typedef {{id: string, family: string, label: string, description: string}} Group */

/**
 * @typedef {object} Answer
 * @property {Question["type"]} type
 * @property {string} choice
 * @property {Record<string, number>} probs
 * @property {number | null} top_prob
 * @property {number | null} entropy_conf
 * @property {number | null} laya_conf
 * @property {number} [expected_level]
 * @property {{kind: string, message: string}[]} flags
 */

/**
 * @typedef {object} Result One model on one decision: `error`, or all the rest.
 * @property {string} [error]
 * @property {Record<string, Answer>} [answers]
 * @property {number} [ms]
 * @property {boolean} [network]
 * @property {string} [engine]
 * @property {string} [precision]
 */

/**
 * @typedef {object} Card
 * @property {"loading" | "ready" | "error"} status
 * @property {string} name
 * @property {string} family
 * @property {string} origin
 * @property {string} note
 * @property {boolean} remote
 * @property {string} [step]
 * @property {number | null} [progress]
 * @property {string} [error]
 * @property {string} [remedy]
 * @property {boolean} [skipped]
 * @property {string} [int8] the key of this model in int8, which joins the lab once it is named
 * @property {string} [parent] of a model in int8
 * @property {boolean} [connected] of a remote model, which is not contacted until it is named
 * @property {number} [wait_seconds] for its rate limit
 * @property {number} [load_seconds]
 * @property {number | null} [parameters]
 * @property {string} [revision]
 * @property {string} [device]
 * @property {string} [engine]
 * @property {string} [engine_note]
 * @property {string} [precision]
 * @property {number | null} [drift]
 * @property {string} [confidence]
 */

/** @typedef {{models: Record<string, Card>, order: string[], env: Record<string, any>}} Status `env.shared`: this caller is a visitor */

/** @typedef {import("./server-types.js").JobState} Job */

export {};
