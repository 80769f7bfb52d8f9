/** A decision as the form holds it: lists that can be half filled in, and no loss on the way there and back. */

import { asText, isObject, ordered, parseVerbatim, withoutRepeats } from "../../lib/json.js";

/** @import { Decision, Question } from "../../lib/types.js" */
/** @typedef {{label: unknown, description: unknown}} OptionFields */
/**
 * @typedef {object} QuestionFields
 * @property {string} name
 * @property {Question["type"]} type
 * @property {unknown} instructions
 * @property {OptionFields[]} options of a choice or a score
 * @property {Record<string, OptionFields>} outcomes of a noul
 * @property {object} extra fields that the form does not show
 */
/** @typedef {{state: unknown, questions: QuestionFields[]}} Fields */

export const TYPES = { choice: "Choice", score: "Score", noul: "Yes or no" };

/** @returns {OptionFields} */
export const blankOption = () => ({ label: "", description: "" });

/** Typed text: a JSON object or list if it is one, else the text itself. @param {string} text @returns {unknown} */
export function fromText(text) {
  try {
    return /^\s*[[{]/.test(text) ? parseVerbatim(text) : text;
  } catch {
    return text;
  }
}

/** @param {any} decision @returns {Fields} */
export function toFields(decision) {
  if (!isObject(decision) || !isObject(decision.questions)) {
    throw new SyntaxError("A decision is an object with a “state” and an object of “questions”.");
  }
  const questions = Object.entries(decision.questions).map(([name, question]) => questionFields(name, question));
  return { state: decision.state ?? "", questions };
}

/** @param {string} name @param {any} question @returns {QuestionFields} */
export function questionFields(name, question) {
  const { type: given, instructions, criteria, labels, ...extra } = question ?? {};
  const type = /** @type {Question["type"]} */ (asText(given).trim().toLowerCase());
  if (!Object.hasOwn(TYPES, type)) throw new SyntaxError(`Question “${name}” needs a type: choice, score or noul.`);
  const isNoul = type === "noul";
  const outcome = (/** @type {string} */ key) => {
    return { label: inAnyCase(labels, key), description: inAnyCase(isNoul && criteria, key) };
  };
  const options = isNoul || !criteria ? [blankOption(), blankOption()] : optionFields(criteria);
  return { name, type, instructions, options, outcomes: { true: outcome("true"), false: outcome("false") }, extra };
}

/** @param {any} object @param {string} wanted */
const inAnyCase = (object, wanted) => Object.entries(object || {}).find(([key]) => key.toLowerCase() === wanted)?.[1];

/** @param {unknown} criteria @returns {OptionFields[]} */
function optionFields(criteria) {
  if (isObject(criteria)) return Object.entries(criteria).map(([label, description]) => ({ label, description }));
  return [criteria].flat().map((label) => ({ label, description: "" }));
}

/** @param {Fields} fields @returns {Decision} */
export function toDecision({ state, questions }) {
  return {
    state,
    questions: withoutRepeats(
      questions.map((one) => [one.name, toQuestion(one)]),
      "question name",
    ),
  };
}

/** @param {QuestionFields} question @returns {Question} */
function toQuestion({ type, instructions, options, outcomes, extra }) {
  const common = { type, instructions: instructions || undefined };
  if (type === "noul") {
    return { ...common, criteria: byOutcome(outcomes, "description"), labels: byOutcome(outcomes, "label"), ...extra };
  }
  const filled = options.filter(({ label, description }) => asText(label) || (type === "choice" && description));
  if (type === "score") return { ...common, criteria: filled.map(({ label }) => label), ...extra };
  const described = withoutRepeats(
    filled.map(({ label, description }) => [asText(label), description || null]),
    "label",
  );
  return {
    ...common,
    criteria: filled.some(({ description }) => description) ? described : Object.keys(described),
    ...extra,
  };
}

/** @param {QuestionFields["outcomes"]} outcomes @param {keyof OptionFields} part @returns {Record<string, any> | undefined} */
function byOutcome(outcomes, part) {
  const given = Object.entries(outcomes).filter(([, outcome]) => outcome[part]);
  return given.length ? ordered(given.map(([key, outcome]) => [key, outcome[part]])) : undefined;
}

/** Whether two decisions ask the same, however each is written. @param {Decision} a @param {Decision} b */
export function sameDecision(a, b) {
  const [first, second] = [a, b].map((decision) => JSON.stringify(toDecision(toFields(decision))));
  return first === second;
}
