/** Runs: the history, one run, or two side by side. */

import { loadStyles } from "../../lib/dom.js";
import { getStatus } from "../../lib/status.js";
import { differenceView } from "./difference.js";
import { history } from "./history.js";
import { runView } from "./run.js";

await loadStyles(new URL("./runs.css", import.meta.url));

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ path: [id, action, other], query, signal }) {
  const { env } = await getStatus();
  if (action === "compare" && other) return differenceView(id, other, query, signal);
  return id ? runView(id, query, signal) : history(env, signal);
}
