/** Long work, with its step, its progress, the time left and a cancel button. */

import { ApiError, get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { duration, percent } from "../lib/format.js";
import { button } from "./controls.js";
import { progressBar, setProgress, spinner } from "./feedback.js";

/** @import { Job } from "../lib/types.js" */

const FIRST_POLL_MS = 100;
const SLOWEST_POLL_MS = 600;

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
 * Show a server job in `outlet` until it ends, then empty the outlet. Leaving the view stops the watching, not the job.
 * @param {HTMLElement} outlet @param {Job} job as its POST or `GET /api/jobs/{id}` gave it
 * @param {{signal?: AbortSignal, onUpdate?: (job: Job) => void}} [options]
 * @returns {Promise<Job>} done or cancelled; a failed job is thrown, for `errorNotice`
 */
export async function followJob(outlet, job, { signal, onUpdate } = {}) {
  const path = `/api/jobs/${encodeURIComponent(job.id)}`;
  let cancelling = false;
  const panel = progressPanel(async () => {
    cancelling = await post(`${path}/cancel`).then(
      () => true,
      () => false,
    );
  });
  fill(outlet, panel.element);
  try {
    for (let wait = FIRST_POLL_MS; job.status === "running"; wait = Math.min(wait * 1.3, SLOWEST_POLL_MS)) {
      panel.update(cancelling ? { ...job, step: "Cancelling", seconds_left: null } : job);
      onUpdate?.(job);
      await new Promise((resolve) => setTimeout(resolve, wait));
      job = await get(path, { signal });
    }
  } finally {
    panel.element.remove();
  }
  if (job.status === "failed") throw new ApiError(job.error ?? "The job failed.", { remedy: job.remedy });
  return job;
}
