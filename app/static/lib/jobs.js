/** The jobs that this browser follows, whatever view is open. Each stays listed until its end has been seen. */

import { ApiError, get, post } from "./api.js";
import { sentenceCase } from "./format.js";
import { recall, remember } from "./storage.js";

/** @import { Job } from "./types.js" */
/**
 * @typedef {object} About
 * @property {string} name what it works on, such as `run.${id}`; a view finds the job by this
 * @property {string} title
 * @property {string} [address] of the view that shows its result
 */
/** @typedef {About & {job: Job, cancelling?: boolean, stop?: () => void}} Tracked `stop` ends work that this tab does itself */

const FIRST_POLL_MS = 100;
const SLOWEST_POLL_MS = 600;
/** @type {Record<string, string | undefined>} By a job's kind, the view that lists its result. */
const RESULTS_AT = { run: "#/runs", play: "#/runs", survey: "#/survey", train: "#/setup" };

/** @type {Map<string, Tracked>} by the job's id */
const tracked = new Map();
const changes = new EventTarget();
const announce = () => changes.dispatchEvent(new Event("change"));
const pathOf = (/** @type {string} */ id) => `/api/jobs/${encodeURIComponent(id)}`;

export const trackedJobs = () => [...tracked.values()];

/** Call back now, and whenever a job changes. @param {() => void} listener @param {AbortSignal} [signal] */
export function watchJobs(listener, signal) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

/** Follow a job of the server's, also after a reload. @param {Job} job as its POST gave it @param {About} about */
export function trackJob(job, about) {
  const known = tracked.get(job.id);
  const entry = Object.assign(known ?? { job }, about);
  for (const old of trackedJobs()) if (old !== entry && old.name === about.name && hasEnded(old)) forgetJob(old);
  tracked.set(job.id, entry);
  if (about.address) remember("jobs", { ...recall("jobs"), [job.id]: about });
  if (!known) poll(entry);
  announce();
  return entry;
}

/** List work that this tab does itself, or report its progress. @param {Job} job @param {About} about @param {() => void} stop */
export function reportJob(job, about, stop) {
  tracked.set(job.id, { ...about, job, stop });
  announce();
}

/** @param {Tracked} entry */
export const hasEnded = ({ job }) => job.status !== "running";

/** @param {Tracked} entry */
export async function cancelJob(entry) {
  if (entry.stop) return entry.stop();
  entry.cancelling = await post(`${pathOf(entry.job.id)}/cancel`).then(Boolean, () => false);
  announce();
}

/** @param {Tracked} entry */
export function forgetJob({ job }) {
  remember("jobs", { ...recall("jobs"), [job.id]: undefined });
  if (tracked.delete(job.id)) announce();
}

/** Take up the jobs that were started before the page loaded, and later those started while the user is elsewhere. */
export function restoreJobs() {
  for (const [id, about] of Object.entries(recall("jobs") ?? {})) {
    trackJob({ id, kind: "", status: "running", step: "Starting", done: 0, total: 0, seconds_left: null }, about);
  }
  findOtherJobs();
  addEventListener("focus", findOtherJobs);
}

/** List the jobs that a program or another browser started, since they count towards the lab's limit. */
export async function findOtherJobs() {
  /** @type {Job[]} */
  const running = await get("/api/jobs").catch(() => []);
  for (const job of running.filter(({ id }) => !tracked.has(id))) {
    const about = {
      name: job.id,
      title: `${sentenceCase(job.kind)}, started elsewhere`,
      address: RESULTS_AT[job.kind],
    };
    trackJob(job, recall("jobs")?.[job.id] ?? about);
  }
}

/** A poll that fails is made again. Only the lab's word that it has no such job ends the polling. @param {Tracked} entry */
async function poll(entry) {
  for (let wait = FIRST_POLL_MS; !hasEnded(entry); wait = Math.min(wait * 1.3, SLOWEST_POLL_MS)) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    try {
      entry.job = await get(pathOf(entry.job.id));
    } catch (error) {
      const isGone = error instanceof ApiError && error.status === 404;
      if (isGone) entry.job = { ...entry.job, status: "failed", error: error.message };
      else entry.job = { ...entry.job, step: "Waiting for the lab to answer", seconds_left: null };
    }
    announce();
  }
}
