/** Trains an Arthur on the file that is on screen. The model joins the lab when it is done. */

import { get, isAbort, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { compact } from "../lib/format.js";
import { modelLabel, modelName } from "../lib/models.js";
import { keysThatAre, refreshStatus, watchStatus } from "../lib/status.js";
import { field, select } from "../ui/controls.js";
import { errorNotice, notice } from "../ui/feedback.js";
import { followJob } from "../ui/job.js";
import { card } from "../ui/layout.js";

/** @import { Job, Status } from "../lib/types.js" */

/** @type {[string, string][]} */
const TIERS = [
  ["base", "Base, up to 12M parameters"],
  ["small", "Small, up to 3M"],
  ["tiny", "Tiny, up to 0.5M"],
];

/** The job in progress, so that coming back to the view finds it again. @type {string | null} */
let running = null;

/** @param {{source: () => object, onTrained: (key: string) => void, signal?: AbortSignal}} options `source` names the upload and how to read it */
export function trainPanel({ source, onTrained, signal }) {
  const plan = { tier: "base", teacher: "" };
  const name = h("input", { maxlength: 60, required: true, spellcheck: "false" });
  const tier = select(TIERS, plan.tier, (chosen) => Object.assign(plan, { tier: chosen }));
  const teacher = select([], "", (chosen) => Object.assign(plan, { teacher: chosen }));
  const submit = h("button.button", { type: "submit" }, "Train");
  const outlet = h("div");

  /** @param {Promise<Job>} started */
  const follow = async (started) => {
    submit.disabled = true;
    try {
      const job = await started;
      running = job.id;
      const { status, result } = await followJob(outlet, job, { signal });
      if (status === "done") await announce(result);
      else fill(outlet, notice("info", "Cancelled. Nothing was saved."));
    } catch (error) {
      if (isAbort(error)) return;
      fill(outlet, errorNotice(error));
    }
    running = null;
    submit.disabled = false;
  };
  /** @param {{key: string, parameters: number, notes: string[]}} trained */
  const announce = async ({ key, parameters, notes }) => {
    await refreshStatus();
    const headline = h("p.row", modelLabel(key), `has joined the lab, with ${compact(parameters)} parameters.`);
    fill(outlet, notice("good", headline, h("p.muted", notes.join(" "))));
    onTrained(key);
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    follow(post("/api/train", { ...source(), ...plan, name: name.value }));
  };

  const fields = [field("Model name", name), field("Size", tier), field("Where a label is missing", teacher)];
  const form = h("form.stack", { onsubmit }, h("div.grid.narrow", fields), h("div.row", submit));
  const body = h("div.stack", form, outlet);
  watchStatus((status) => {
    if (status.env.shared)
      fill(body, notice("info", "A shared lab cannot train. Run DecisionLab on your own computer."));
    if (!name.value || Object.hasOwn(status.models, name.value)) name.value = freeName(status);
    fill(teacher, teacherOptions(status, plan.teacher));
    plan.teacher = teacher.value;
  }, signal);
  if (running) follow(get(`/api/jobs/${running}`));
  const note =
    "A small network that learns these labels on your CPU. Some rows are held back, and a run judges it on those.";
  return card({ title: "Train a model", note }, body);
}

/** @param {Status} status */
function freeName({ models }) {
  let count = 1;
  while (Object.hasOwn(models, `arthur_${count}`)) count++;
  return `arthur_${count}`;
}

/** @param {Status} status @param {string} chosen */
function teacherOptions(status, chosen) {
  const teachers = keysThatAre(status).map((key) => {
    const sends = status.models[key].remote ? " (sends the rows to it)" : "";
    return h("option", { value: key, selected: key === chosen }, `Learn from ${modelName(key)}${sends}`);
  });
  return [h("option", { value: "" }, "Skip the row"), teachers];
}
