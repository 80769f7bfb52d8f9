/** The Agentic Use Score. Python has the same rules, and tests/data/agentic_score.json holds the two equal. */

import { acts } from "./decisions.js";

/** @import { Rule } from "./decisions.js" */
/** @import { Answer, Result } from "./types.js" */

/**
 * @typedef {object} Item One model on one question of one case.
 * @property {number} index the case's
 * @property {string} name the question's
 * @property {string} [reference]
 * @property {number} weight
 * @property {Result} result
 * @property {Answer} [answer] none if the model failed
 * @property {boolean} right
 */

export const PARTS = /** @type {const} */ ([
  { id: "right_when_acting", points: 35, label: "Right when it acts", short: "Right when it acts" },
  { id: "flags_mistakes", points: 25, label: "Flags its own mistakes", short: "Flags mistakes" },
  { id: "accuracy", points: 15, label: "Overall accuracy", short: "Accuracy" },
  { id: "handles", points: 15, label: "Handles on its own", short: "Handles" },
  { id: "speed", points: 10, label: "Speed", short: "Speed" },
]);

/** @typedef {{score: number, rates: Record<(typeof PARTS)[number]["id"], number>}} Score */

const FAST_MS = 50;
const SLOW_MS = 1000;

/**
 * @param {{questions?: object, references?: Record<string, string>, high_stakes?: string[]}[]} cases
 * @param {Result[]} results one a case
 * @returns {Item[]}
 */
export function itemsOf(cases, results) {
  return cases.flatMap(({ questions, references = {}, high_stakes = [] }, index) => {
    const result = results[index];
    return Object.keys(questions ?? references).map((name) => {
      const reference = Object.hasOwn(references, name) ? references[name] : undefined;
      const answer = result.answers?.[name];
      const right = reference !== undefined && answer?.choice === reference;
      return { index, name, reference, weight: high_stakes.includes(name) ? 2 : 1, result, answer, right };
    });
  });
}

/** @param {Item} item */
export const hasReference = (item) => item.reference !== undefined;

/** @param {Item} item @param {Rule} rule */
export const actedOn = ({ answer }, rule) => answer !== undefined && acts(answer, rule);

/** The median time of the cases that were answered, each counted once. @param {Item[]} items */
export function medianMs(items) {
  const byCase = new Map(items.filter(({ answer }) => answer).map(({ index, result }) => [index, result.ms ?? 0]));
  const times = [...byCase.values()].sort((a, b) => a - b);
  return times.length ? (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2 : null;
}

/** @param {Item[]} items @param {Rule} rule @returns {Score | null} null if nothing with a reference was answered */
export function agenticScore(items, rule) {
  const scored = items.filter(hasReference);
  const ms = medianMs(scored);
  if (ms === null) return null;
  const acted = scored.filter((item) => actedOn(item, rule));
  const wrong = scored.filter((item) => !item.right);
  const rates = {
    right_when_acting: (weigh(acted.filter((item) => item.right)) + 1) / (weigh(acted) + 2),
    flags_mistakes: wrong.length ? weigh(wrong.filter((item) => !actedOn(item, rule))) / weigh(wrong) : 1,
    accuracy: 1 - weigh(wrong) / weigh(scored),
    handles: weigh(acted) / weigh(scored),
    speed: Math.min(1, Math.max(0, Math.log(SLOW_MS / ms) / Math.log(SLOW_MS / FAST_MS))),
  };
  return { score: PARTS.reduce((sum, { id, points }) => sum + points * rates[id], 0), rates };
}

/** @param {Item[]} items */
const weigh = (items) => items.reduce((sum, { weight }) => sum + weight, 0);
