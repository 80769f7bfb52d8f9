/** The shapes that the routes for environments send, for the type checker. */

/**
 * @typedef {object} Environment
 * @property {string} name
 * @property {string} title
 * @property {string} description
 * @property {{name: string, summary: string, max_steps: number}[]} tasks
 * @property {{name: string, title: string, description: string, default: boolean}[]} options
 * @property {string[]} policies the built-in ones
 */

/** @typedef {{env: string, tasks: string[], options: Record<string, boolean>, policies: string[], seeds: number}} Plan */
/** @typedef {"score" | "success_rate" | "steps" | "handoffs"} Figure */
/**
 * @typedef {Record<Figure, number> & {intervals: Record<Figure, [number, number] | null>, episodes: number,
 *   failed: number, error: string | null, cut_short: number, left_out?: boolean}} Figures
 */
/** @typedef {{threshold: number | null, headline: string, policies: Record<string, Figures>}} Standing at one threshold */
/** @typedef {Omit<Plan, "policies"> & Standing & {run_id: string, sweep: Standing[]}} Result */
/**
 * @typedef {object} Play A stored play.
 * @property {Plan} plan
 * @property {"running" | "stopped" | "done"} status
 * @property {number} kept episodes
 * @property {number} total
 * @property {string} sending what the rest will send to other machines, if anything
 * @property {Result | null} result
 */

/**
 * @typedef {object} Step
 * @property {string | null} action what was done; null when the policy failed
 * @property {string | null} choice what the policy wanted
 * @property {Record<string, number>} probs
 * @property {number | null} confidence
 * @property {{message: string}[]} flags
 * @property {boolean} handed_off
 * @property {number} reward
 * @property {string | null} error
 */

/** @typedef {{score: number, success: boolean, parts: Record<string, number>}} Grade */
/** @typedef {{last_action: string | null, done: boolean, steps_left: number, grade: Grade | null}} Observation */

/**
 * @typedef {object} Episode
 * @property {(number | null)[]} thresholds all that play it this way
 * @property {Step[]} steps
 * @property {{observation: Observation, decision: import("../../lib/types.js").Decision | null}[]} frames
 * @property {number} score
 * @property {boolean} success
 * @property {string | null} failure
 */

/** @typedef {Record<string, Episode[]>} Forks by policy, the ways that one seed was played */

export {};
