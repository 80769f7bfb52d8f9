/** One run of the scoreboard: a set of demos, the chosen models, and their results as they arrive. */

import { itemsOf } from "../../lib/agentic.js";
import { isAbort, stream } from "../../lib/api.js";
import { recall, remember } from "../../lib/storage.js";

/** @import { Demo, Job, Measure, Result } from "../../lib/types.js" */
/** @typedef {[string, string][]} Ties pairs of models that are too close to call */
/**
 * @typedef {object} Summary The server's statistics, for every threshold from 0.00 to 1.00.
 * @property {Record<string, {value: number, interval: [number, number]}>} accuracy
 * @property {Ties} accuracy_ties
 * @property {Record<Measure, {intervals: Record<string, [number, number][]>, ties: Ties[]}>} measures
 */

export class Trial extends EventTarget {
  /** @type {Job["status"]} */
  status = "running";
  /** @type {Summary | undefined} */
  summary;
  /** @type {unknown} */
  error;
  #received = 0;
  #started = performance.now();
  #stop = new AbortController();

  /** @param {string} group @param {Demo[]} demos @param {string[]} models */
  constructor(group, demos, models) {
    super();
    this.group = group;
    this.demos = demos;
    this.models = models;
    /** @type {Map<string, Result>[]} by demo, then by model */
    this.results = demos.map(() => new Map());
  }

  /** The last trial of these demos that ran to its end in this tab. @param {string} group @param {Demo[]} demos */
  static lastComplete(group, demos) {
    const kept = recall(`scoreboard.${group}`, "sessionStorage");
    if (kept?.demos.join() !== demos.map(({ id }) => id).join()) return undefined;
    const results = kept.results.map((/** @type {[string, Result][]} */ pairs) => new Map(pairs));
    return Object.assign(new Trial(group, demos, kept.models), { status: "done", summary: kept.summary, results });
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

  async run() {
    const [demos, { models }] = [this.demos.map(({ id }) => id), this];
    const body = { decisions: demos.map((demo) => ({ demo })), models, score: true };
    try {
      for await (const line of stream("/api/stream", body, { signal: this.#stop.signal })) this.#take(line);
      if (!this.summary) throw new Error("The lab’s time limit ended this run. Tick fewer models, or run one group.");
      this.status = "done";
      const results = this.results.map((byModel) => [...byModel]);
      remember(`scoreboard.${this.group}`, { demos, models, summary: this.summary, results }, "sessionStorage");
    } catch (error) {
      this.status = isAbort(error) ? "cancelled" : "failed";
      this.error = error;
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {{summary: Summary} | {model: string, index: number, result: Result, stopped?: boolean}} line */
  #take(line) {
    if ("summary" in line) {
      this.summary = line.summary;
      return;
    }
    if (line.stopped) return; // never asked, so not a failure
    this.results[line.index].set(line.model, line.result);
    this.#received++;
    this.dispatchEvent(new Event("change"));
  }
}

/** @typedef {ReturnType<Trial["evidence"]>} Evidence */
