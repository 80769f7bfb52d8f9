/** Environments: choose a task and the policies, play, and watch them side by side. */

import { get, isAbort, post } from "../../lib/api.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { registerModels } from "../../lib/models.js";
import { navigate, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { button } from "../../ui/controls.js";
import { errorNotice, notice } from "../../ui/feedback.js";
import { followJob } from "../../ui/job.js";
import { pageHeader } from "../../ui/layout.js";
import { planForm } from "./form.js";
import { results } from "./results.js";
import { theatre } from "./theatre.js";

/** @import { Visit } from "../../lib/router.js" */
/** @import { Job } from "../../lib/types.js" */
/** @import { Environment, Plan, Result } from "./types.js" */

await Promise.all(
  ["environments.css", "pictures/pictures.css"].map((file) => loadStyles(new URL(file, import.meta.url))),
);

/** @param {Visit} visit */
export async function render({ path: [runId], query, signal }) {
  await getStatus();
  /** @type {Environment[]} */
  const environments = await get("/api/environments", { signal });
  registerModels(environments.flatMap(({ policies }) => policies.map((key) => ({ key, baseline: true }))));
  const run = runId && (await get(`/api/runs/${encodeURIComponent(runId)}`, { signal }));
  if (run && run.kind !== "play") throw new Error(`Run ${runId} is not a play.`);
  /** @type {Result | undefined} */
  const result = run?.policies ? run : undefined;
  const progress = h("div");
  const outcome = h("div.stack");

  /** @param {Promise<Job>} starting */
  async function follow(starting) {
    let played;
    form.setBusy(true);
    try {
      const started = await starting;
      setQuery({ job: started.id });
      const job = await followJob(progress, started, { signal });
      played = job.result?.run_id;
    } catch (error) {
      if (isAbort(error)) return;
      fill(progress, errorNotice(error));
    }
    setQuery({ job: null });
    form.setBusy(false);
    if (played && played === runId) location.reload();
    else if (played) navigate(["environments", played]);
  }

  /** @param {Plan} plan */
  function preview({ env, tasks, options }) {
    setQuery({ env, task: tasks[0] });
    const stage = theatre(env, { signal, title: "A first look", note: "The scripted policies on seed 0." });
    stage.load(post("/api/plays/preview", { env, tasks, options }, { signal }));
    fill(outcome, stage.element);
  }

  const form = planForm(environments, result ? planOf(result) : { env: query.get("env"), task: query.get("task") }, {
    signal,
    onPlay: (plan) => follow(post("/api/plays", { ...plan, sweep: true })),
    onTask: (plan) => runId || preview(plan),
  });
  const jobId = run?.job?.status === "running" ? run.job.id : query.get("job");
  const resume = () => follow(post(`/api/runs/${encodeURIComponent(runId)}/resume`));
  if (jobId) follow(get(`/api/jobs/${encodeURIComponent(jobId)}`, { signal }));
  if (result) fill(outcome, results(result, environments, query, signal));
  else if (!runId) preview(form.plan());
  else if (!jobId) fill(outcome, unfinished(run.status, resume));
  const lede = "One right answer is not a finished job. Let models play whole episodes, beside scripted baselines.";
  return [pageHeader("Environments", lede), form.element, progress, outcome];
}

/** @param {Result} result */
const planOf = ({ env, tasks, options, policies, seeds }) => {
  return { env, task: tasks[0], options, seeds, policies: Object.keys(policies) };
};

/** @param {string} status @param {() => void} resume */
function unfinished(status, resume) {
  if (status === "running") return notice("info", "This play is still in progress. Come back when it has finished.");
  return notice("info", h("p", "This play was broken off. Its episodes so far are kept."), button("Resume", resume));
}
