/** One run of the scoreboard: a set of demos, the chosen models, and their results as they arrive. */

import { itemsOf } from "../../lib/agentic.js";
import { isAbort, stream } from "../../lib/api.js";

/** @import { Demo, Measure, Result } from "../../lib/types.js" */
/** @typedef {[string, string][]} Ties pairs of models that are too close to call */
/**
 * @typedef {object} Summary The server's statistics, for every threshold from 0.00 to 1.00.
 * @property {Record<string, {value: number, interval: [number, number]}>} accuracy
 * @property {Ties} accuracy_ties
 * @property {Record<Measure, {intervals: Record<string, [number, number][]>, ties: Ties[]}>} measures
 */

export class Trial extends EventTarget {
  /** @type {"running" | "done" | "cancelled" | "failed"} */
  status = "running";
  /** @type {Summary | undefined} */
  summary;
  /** @type {unknown} */
  error;
  #received = 0;
  #started = performance.now();
  #stop = new AbortController();

  /** @param {Demo[]} demos @param {string[]} models */
  constructor(demos, models) {
    super();
    this.demos = demos;
    this.models = models;
    /** @type {Map<string, Result>[]} by demo, then by model */
    this.results = demos.map(() => new Map());
    this.#run();
  }

  cancel() {
    this.#stop.abort();
  }

  get progress() {
    const [done, total] = [this.#received, this.demos.length * this.models.length];
    const seconds = (performance.now() - this.#started) / 1000;
    const at = Math.min(Math.floor(done / this.models.length), this.demos.length - 1);
    const step = `Demo ${at + 1} of ${this.demos.length}: ${this.demos[at].title}`;
    return { step, done, total, seconds_left: done >= this.models.length ? (seconds / done) * (total - done) : null };
  }

  /** The demos that every model has been through, and each model's answers to their questions. */
  evidence() {
    const whole = [...this.demos.keys()].filter((index) => this.results[index].size === this.models.length);
    const demos = whole.map((index) => this.demos[index]);
    const resultsOf = (/** @type {string} */ key) => whole.map((index) => this.results[index].get(key) ?? {});
    return {
      demos,
      summary: this.summary,
      models: this.models.map((key) => ({ key, items: itemsOf(demos, resultsOf(key)) })),
    };
  }

  async #run() {
    const body = { decisions: this.demos.map(({ id }) => ({ demo: id })), models: this.models, score: true };
    try {
      for await (const line of stream("/api/stream", body, { signal: this.#stop.signal })) this.#take(line);
      this.status = "done";
    } catch (error) {
      this.status = isAbort(error) ? "cancelled" : "failed";
      this.error = error;
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {{summary: Summary} | {model: string, index: number, result: Result}} line */
  #take(line) {
    if ("summary" in line) {
      this.summary = line.summary;
      return;
    }
    this.results[line.index].set(line.model, line.result);
    this.#received++;
    this.dispatchEvent(new Event("change"));
  }
}

/** @typedef {ReturnType<Trial["evidence"]>} Evidence */
