/** How the page reads questions and answers. */

import { number } from "./format.js";
import { asText } from "./json.js";

/** @import { Answer, Measure, Question } from "./types.js" */
/** @typedef {{threshold: number, measure: Measure}} Rule when to act on an answer */

/** @type {Record<Measure, string>} */
export const MEASURES = { top_prob: "Top probability", entropy_conf: "Entropy", laya_conf: "Laya’s mix" };

/** What a threshold is compared with; null for an answer that is always deferred. @param {Answer} answer @param {Measure} measure */
export const confidenceOf = (answer, measure) => (answer.flags.length ? null : answer[measure]);

/** @param {Answer} answer @param {Rule} rule */
export const acts = (answer, { threshold, measure }) => (confidenceOf(answer, measure) ?? -1) >= threshold;

/**
 * A question's options in order, each with its key in an answer and the words to show for it.
 * @param {Question} question
 * @returns {{key: string, label: string, description: string}[]}
 */
export function optionsOf({ type, criteria, labels }) {
  if (type === "noul") {
    return Object.entries({ true: "Yes", false: "No" }).map(([key, word]) => {
      return { key, label: labels?.[key] ?? word, description: asText(criteria?.[key]) };
    });
  }
  if (!Array.isArray(criteria)) {
    return Object.entries(criteria ?? {}).map(([key, text]) => ({ key, label: key, description: asText(text) }));
  }
  return criteria.map((item, level) => {
    return { key: type === "score" ? String(level) : asText(item), label: asText(item), description: "" };
  });
}

/**
 * A score's expected level, in the user's own numbers if its levels are numbers, else counting from 1.
 * @param {Question} question @param {Answer} answer
 */
export function meanLevel(question, { probs }) {
  const options = optionsOf(question);
  const numbers = options.map(({ label }) => Number(label));
  const isOwn = numbers.every(Number.isFinite);
  const mean = options.reduce((sum, { key }, at) => sum + probs[key] * (isOwn ? numbers[at] : at + 1), 0);
  const isFine = isOwn && !numbers.every(Number.isInteger);
  return isOwn ? `Mean ${number(mean, isFine ? 2 : 1)}` : `Mean level ${number(mean, 1)} of ${options.length}`;
}

/** The words for one option. @param {Question} question @param {string} key */
export const optionLabel = (question, key) => optionsOf(question).find((option) => option.key === key)?.label ?? key;
