/** Probes: changes that should not matter, tried on the decision on screen or on a run. */

import { isAbort, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { errorNotice, loading } from "../ui/feedback.js";
import { followJob } from "../ui/job.js";
import { card } from "../ui/layout.js";
import { probeResults } from "./probe-results.js";

/** @import { Probed } from "./probe-results.js" */

const HOW = "with the options reversed, a yes/no as a choice, and an irrelevant sentence added";

/** @param {() => string} getBody the decision and its models, as JSON text */
export function probesPanel(getBody) {
  return panel(`Asks again ${HOW}.`, null, (outlet) => {
    fill(outlet, loading("Asking again"));
    return post("/api/probes", new Blob([getBody()]));
  });
}

/** @param {import("../views/runs/types.js").Report} report @param {AbortSignal} signal */
export function runProbesPanel({ run_id, probes, job }, signal) {
  let running = job?.kind === "probes" && job.status === "running" ? job : null;
  return panel(`Asks a sample of the cases again ${HOW}.`, probes, probe, Boolean(running));

  /** @param {HTMLElement} outlet */
  async function probe(outlet) {
    const followed = running ?? (await post(`/api/runs/${run_id}/probes`));
    running = null;
    return (await followJob(outlet, followed, { signal })).result ?? probes;
  }
}

/** @param {string} note @param {Probed | null} earlier @param {(outlet: HTMLElement) => Promise<Probed | null>} probe */
function panel(note, earlier, probe, atOnce = false) {
  const outlet = h("div.stack.tight");
  const start = button("Run the probes", run, { class: "small" });

  /** @param {Probed | null} probed */
  function show(probed) {
    const sample =
      probed && probed.cases > 1 && `Answers that changed, on ${plural(probed.cases, "case")}, with 95% intervals.`;
    fill(outlet, probed && [probeResults(probed), sample && h("p.note", sample)]);
  }

  async function run() {
    start.disabled = true;
    await probe(outlet).then(show, (error) => isAbort(error) || fill(outlet, errorNotice(error)));
    start.disabled = false;
  }

  if (atOnce) run();
  else show(earlier);
  return card({ title: "Does it change its mind?", note, actions: start }, outlet);
}
