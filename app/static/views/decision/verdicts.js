/** Verdicts: asks the chosen models, and shows each answer as soon as it is ready. */

import { isAbort, stream } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { modelName } from "../../lib/models.js";
import { notice, withCode } from "../../ui/feedback.js";
import { questionCard } from "./question-card.js";

/** @import { Case, Result, StoredCase } from "../../lib/types.js" */

/** @param {AbortSignal} leaving */
export function verdictsPanel(leaving) {
  const element = h("div.stack");
  const announcement = h("p.visually-hidden", { role: "status" });
  /** @type {ReturnType<typeof questionCard>[]} */
  let cards = [];
  let asking = new AbortController();

  /** Put something else in the verdicts' place, and stop any request. @param {...import("../../lib/dom.js").Child} content */
  function show(...content) {
    asking.abort();
    cards = [];
    fill(element, content);
  }

  /** Draw a card a question, and return the way to add a model's result. @param {Case} asked @param {string[]} models @param {StoredCase} [stored] */
  function begin(asked, models, stored) {
    const failures = h("div.stack.tight");
    /** @type {Map<string, Result | undefined>} */
    const results = new Map(models.map((key) => [key, undefined]));
    const made = Object.keys(asked.questions).map((name) => questionCard(name, asked, stored));
    show(
      failures,
      made.map((card) => card.element),
      announcement,
    );
    cards = made;
    for (const card of cards) card.update(results);
    return (/** @type {string} */ model, /** @type {Result} */ result) => {
      results.set(model, result);
      if (result.error)
        failures.append(notice("error", h("strong", `${modelName(model)} could not answer. `), withCode(result.error)));
      for (const card of cards) card.update(results);
    };
  }

  /** A run's own answers, judged by its certificate. @param {Case & StoredCase} stored */
  function showStored(stored) {
    const { results } = stored;
    const add = begin(stored, Object.keys(results), stored);
    for (const [model, result] of Object.entries(results)) add(model, result);
  }

  /**
   * @param {object} item how the stream is told of the decision @param {Case} asked @param {string[]} models
   * @returns {Promise<boolean>} false if something newer took its place; a refusal is thrown
   */
  async function ask(item, asked, models) {
    const add = begin(asked, models);
    asking = new AbortController();
    const signal = AbortSignal.any([asking.signal, leaving]);
    let answered = 0;
    fill(announcement, "Deciding");
    try {
      for await (const { model, result } of stream("/api/stream", { decisions: [item], models }, { signal })) {
        add(model, result);
        if (result.answers) answered++;
      }
    } catch (error) {
      if (isAbort(error)) return false;
      throw error;
    }
    fill(announcement, `${plural(answered, "model")} answered`);
    return true;
  }

  const rescore = () => {
    for (const card of cards) card.rescore();
  };
  return { element, show, showStored, ask, rescore };
}
