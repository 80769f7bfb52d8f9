/** A job inside a view: its step, its progress, the time left and a cancel button. */

import { ApiError, isAbort } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, percent } from "../lib/format.js";
import { cancelJob, findOtherJobs, forgetJob, hasEnded, trackedJobs, trackJob, watchJobs } from "../lib/jobs.js";
import { button, setBusy } from "./controls.js";
import { progressBar, setProgress, showError, spinner } from "./feedback.js";

/** @import { Tracked } from "../lib/jobs.js" */
/** @import { Job } from "../lib/types.js" */

/** @param {() => unknown} onCancel */
export function progressPanel(onCancel) {
  const step = h("span.job-step", { role: "status" });
  const figures = h("span.note.num");
  const bar = progressBar("Progress");
  const cancel = button("Cancel", onCancel, { class: "small" });
  return {
    element: h("div.job", h("div.job-line", spinner(), step, figures, cancel), bar),
    /** @param {Pick<Job, "step" | "done" | "total" | "seconds_left">} progress */
    update({ step: text, done, total, seconds_left }) {
      if (step.textContent !== text) step.textContent = text;
      fill(
        figures,
        total > 0 && percent(done / total),
        seconds_left != null && ` · about ${duration(seconds_left)} left`,
      );
      setProgress(bar, total ? done / total : null);
    },
  };
}

/**
 * A view's place for one job. It shows the job's progress, also after a reload or a return to the view, and then its error
 * or calls `onEnd`, once. `element` may be filled with the result.
 * @param {{name: string, signal?: AbortSignal, button?: HTMLElement, onEnd: (job: Job) => unknown}} options
 *   `name` says what the job works on; `button` starts it, and is busy meanwhile; the job given to `onEnd` is done or cancelled
 */
export function jobPanel({ name, signal, button, onEnd }) {
  const element = h("div.stack.tight");

  /** @param {Promise<Tracked>} starting */
  async function follow(starting) {
    if (button) setBusy(button, true);
    fill(element);
    try {
      await onEnd(await showUntilEnd(element, await starting, signal));
    } catch (error) {
      if (error instanceof ApiError && error.status === 429) findOtherJobs();
      if (!isAbort(error)) showError(element, error, button?.closest("form"));
    }
    if (button) setBusy(button, false);
  }

  const earlier = trackedJobs().findLast((entry) => entry.name === name);
  return {
    element,
    /** Given if the panel took up an earlier job. It resolves when that has been shown to its end. */
    resumed: earlier && follow(Promise.resolve(earlier)),
    /** @param {Job | Promise<Job>} request @param {string} title @param {string} [address] of its result; by default this view */
    start(request, title, address = location.hash) {
      return follow(Promise.resolve(request).then((job) => trackJob(job, { name, title, address })));
    },
  };
}

/** Leaving the view stops the showing, not the job. A failed job is thrown. @param {HTMLElement} outlet @param {Tracked} entry @param {AbortSignal} [signal] */
async function showUntilEnd(outlet, entry, signal) {
  signal?.throwIfAborted();
  const panel = progressPanel(() => cancelJob(entry));
  const ended = new AbortController();
  fill(outlet, panel.element);
  await new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    watchJobs(() => (hasEnded(entry) ? resolve(null) : panel.update(progressOf(entry))), ended.signal);
  }).finally(() => ended.abort());
  if (outlet.contains(panel.element)) fill(outlet);
  forgetJob(entry);
  const { status, error = "The job failed.", remedy } = entry.job;
  if (status === "failed") throw new ApiError(error, { remedy });
  return entry.job;
}

/** @param {Tracked} entry */
export const progressOf = ({ job, cancelling }) =>
  cancelling ? { ...job, step: "Cancelling", seconds_left: null } : job;
