/** The models' cards, kept fresh for every view by one gentle poll. */

import { get } from "./api.js";
import { registerModels } from "./models.js";

/** @typedef {import("./types.js").Status} Status */

const WHILE_LOADING_MS = 700;
const AT_REST_MS = 5000;

const changes = new EventTarget();
/** @type {Status | undefined} */
let latest;
/** @type {Promise<Status> | undefined} */
let first;
let timer = 0;
let reachable = true;

/** The latest status, fetched if there is none yet. @returns {Promise<Status>} */
export async function getStatus() {
  first ??= refreshStatus();
  return latest ?? first;
}

/**
 * Call back with the status now, if it is known, and whenever it changes.
 * @param {(status: Status) => void} listener @param {AbortSignal} [signal]
 */
export function watchStatus(listener, signal) {
  changes.addEventListener("status", () => latest && listener(latest), { signal });
  if (latest) listener(latest);
}

/** @param {(reachable: boolean) => void} listener */
export function watchConnection(listener) {
  changes.addEventListener("connection", () => listener(reachable));
}

/** The keys of the models in one state, in comparison order. @param {Status} status */
export const keysThatAre = (status, state = "ready") =>
  status.order.filter((key) => status.models[key].status === state);

/** Ask now, as after a reload or a deployment. @returns {Promise<Status>} */
export async function refreshStatus() {
  try {
    const status = await get("/api/status");
    setReachable(true);
    if (JSON.stringify(status) !== JSON.stringify(latest)) announce(status);
    return status;
  } catch (error) {
    setReachable(false);
    throw error;
  } finally {
    clearTimeout(timer);
    const busy = reachable && latest && keysThatAre(latest, "loading").length;
    timer = setTimeout(poll, busy ? WHILE_LOADING_MS : AT_REST_MS);
  }
}

/** @param {Status} status */
function announce(status) {
  latest = status;
  // Models that failed come last, so that they do not use up the clearest colours.
  const keys = new Set([...status.order.filter((key) => status.models[key].status !== "error"), ...status.order]);
  registerModels([...keys].map((key) => ({ key, name: status.models[key].name })));
  changes.dispatchEvent(new Event("status"));
}

/** @param {boolean} now */
function setReachable(now) {
  if (now === reachable) return;
  reachable = now;
  changes.dispatchEvent(new Event("connection"));
}

function poll() {
  if (!document.hidden) refreshStatus().catch(() => {}); // the masthead shows the lost connection
}

document.addEventListener("visibilitychange", poll);
