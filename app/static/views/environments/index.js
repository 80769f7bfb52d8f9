/** Environments: choose a task and the policies, play, and watch them side by side. */

import { get, post } from "../../lib/api.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { number, plural } from "../../lib/format.js";
import { trackJob } from "../../lib/jobs.js";
import { registerModels } from "../../lib/models.js";
import { href, navigate, redraw, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { button, setBusy } from "../../ui/controls.js";
import { notice, showError } from "../../ui/feedback.js";
import { jobPanel } from "../../ui/job.js";
import { pageHeader } from "../../ui/layout.js";
import { episodePlayer } from "./episode-player.js";
import { planForm } from "./form.js";
import { results } from "./results.js";

/** @import { Visit } from "../../lib/router.js" */
/** @import { EnvironmentInfo, StoredPlay } from "../../lib/server-types.js" */
/** @import { Plan } from "./form.js" */

await Promise.all(
  ["environments.css", "pictures/pictures.css"].map((file) => loadStyles(new URL(file, import.meta.url))),
);

const LEDE = "One right answer is not a finished job. Let models play whole episodes, beside scripted baselines.";
const ELSEWHERE_POLL_MS = 2000;

/** @param {Visit} visit */
export async function render({ path: [runId], query, signal }) {
  const stored = runId ? get(`/api/plays/${encodeURIComponent(runId)}`, { signal }) : null;
  /** @type {[EnvironmentInfo[], StoredPlay | null, unknown]} */
  const [environments, play] = await Promise.all([get("/api/environments", { signal }), stored, getStatus()]);
  registerModels(environments.flatMap(({ policies }) => policies.map((key) => ({ key, baseline: true }))));
  const [problem, outcome] = [h("div"), h("div.stack")];
  /** @type {Draft<Partial<Plan>>} */
  const draft = new Draft(`play.${runId ?? "new"}`, play?.plan ?? {});

  /** @param {Plan} plan */
  async function start(plan) {
    setBusy(form.button, true);
    try {
      const job = await post("/api/plays", { ...plan, sweep: true });
      trackJob(job, { name: `run.${job.run_id}`, title: titleOf(plan), address: href(["environments", job.run_id]) });
      if (play) draft.clear(); // so that this play's address shows its own settings again
      if (job.run_id === runId) redraw();
      else if (!signal.aborted) navigate(["environments", job.run_id]);
    } catch (error) {
      showError(problem, error, form.element);
    }
    setBusy(form.button, false);
  }

  /** @param {Plan} plan */
  function preview({ env, tasks, options }) {
    setQuery({ env, task: tasks[0] });
    const player = episodePlayer(env, { signal, title: "A first look", note: "The scripted policies on seed 0." });
    player.load(post("/api/plays/preview", { env, tasks, options }, { signal }));
    fill(outcome, player.element);
  }

  /** @param {Plan} plan */
  const titleOf = (plan) => `Play: ${environments.find(({ name }) => name === plan.env)?.title}`;

  const form = planForm(environments, play ? draft.value : withAddress(draft.value, query), {
    signal,
    chosen: play ? draft.value.policies : undefined,
    onPlay: start,
    onChange: (plan) => draft.update(plan),
    onTask: (plan) => play || preview(plan),
  });
  if (play)
    fill(
      outcome,
      progressOf(runId, play, titleOf(play.plan), signal),
      play.result && results(play.result, environments, query, signal),
    );
  else preview(form.plan());
  return [pageHeader("Environments", LEDE), form.element, problem, outcome];
}

/** The address wins over the draft. @param {Partial<Plan>} plan @param {URLSearchParams} query */
function withAddress(plan, query) {
  const [env, task] = [query.get("env") ?? plan.env, query.get("task")];
  const kept = env === plan.env ? plan : { ...plan, env, tasks: [], options: {} };
  return task ? { ...kept, tasks: [task] } : kept;
}

/** A play's job, or what is left to do. @param {string} runId @param {StoredPlay} play @param {string} title @param {AbortSignal} signal */
function progressOf(runId, { status, kept, total, sending }, title, signal) {
  const state = h("div");
  const resume = button(
    "Resume",
    () => {
      fill(state, sending && notice("info", sending));
      job.start(post(`/api/runs/${encodeURIComponent(runId)}/resume`), title).then(() => signal.aborted || offer());
    },
    { class: "primary small", icon: "play" },
  );
  const job = jobPanel({ name: `run.${runId}`, signal, button: resume, onEnd: redraw });
  const text = `This play stopped with ${number(kept)} of ${plural(total, "episode")} finished and kept. ${sending}`;
  const offer = () => fill(state, notice("warning", h("div.row.between", text, resume)));
  if (job.resumed) {
    fill(state, sending && notice("info", sending));
    job.resumed.then(() => signal.aborted || offer());
  } else if (status === "stopped") offer();
  else if (status === "running") {
    fill(
      state,
      notice("info", `This play is going on elsewhere, with ${number(kept)} of ${plural(total, "episode")} finished.`),
    );
    const timer = setTimeout(redraw, ELSEWHERE_POLL_MS);
    signal.addEventListener("abort", () => clearTimeout(timer));
  }
  return [job.element, state];
}
