/** Runs: the history, or one run. */

import { loadStyles } from "../../lib/dom.js";
import { getStatus } from "../../lib/status.js";
import { history } from "./history.js";
import { runView } from "./run.js";

await loadStyles(new URL("./runs.css", import.meta.url));

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ path: [id], query, signal }) {
  const { env } = await getStatus();
  return id ? runView(id, query.get("max_error"), signal) : history(env.shared, signal);
}
