/** Probes: changes that should not matter, tried on the decision on screen or on a run. */

import { isAbort, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { button, setBusy } from "../ui/controls.js";
import { errorNotice, loading } from "../ui/feedback.js";
import { jobPanel } from "../ui/job.js";
import { card } from "../ui/layout.js";
import { probeResults } from "./probe-results.js";

/** @import { Probed } from "../lib/server-types.js" */

const HOW = "with the options reversed, a yes/no as a choice, and an irrelevant sentence added";

const TITLE = "Does it change its mind?";

/** @param {() => string} getBody the decision and its models, as JSON text */
export function probesPanel(getBody) {
  const outlet = h("div.stack.tight");
  const start = button("Run the probes", run, { class: "small" });
  async function run() {
    setBusy(start, true);
    fill(outlet, loading("Asking again"));
    await post("/api/probes", new Blob([getBody()])).then(
      (probed) => fill(outlet, probeResults(probed)),
      (error) => isAbort(error) || fill(outlet, errorNotice(error)),
    );
    setBusy(start, false);
  }
  return card({ title: TITLE, note: `Asks again ${HOW}.`, actions: start }, outlet);
}

/** @param {import("../lib/server-types.js").Report} report @param {AbortSignal} signal */
export function runProbesPanel({ run_id, title, probes }, signal) {
  const run = () => job.start(post(`/api/runs/${run_id}/probes`), `Probes: ${title}`);
  const start = button("Run the probes", run, { class: "small" });
  const job = jobPanel({
    name: `probes.${run_id}`,
    signal,
    button: start,
    onEnd: ({ result }) => show(result ?? probes),
  });

  /** @param {Probed | null} probed */
  function show(probed) {
    const sample = probed && `Answers that changed, on ${plural(probed.cases, "case")}, with 95% intervals.`;
    fill(job.element, probed && [probeResults(probed), probed.cases > 1 && h("p.note", sample)]);
  }

  if (!job.resumed) show(probes);
  return card({ title: TITLE, note: `Asks a sample of the cases again ${HOW}.`, actions: start }, job.element);
}
