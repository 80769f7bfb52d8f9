/** The Scoreboard view: runs the demos on the chosen models and ranks them. */

import { PARTS } from "../../lib/agentic.js";
import { getDemos, isFromEnvironments } from "../../lib/demos.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { forgetJob, reportJob, trackedJobs } from "../../lib/jobs.js";
import { href, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { button, field, select } from "../../ui/controls.js";
import { emptyState, errorNotice, notice } from "../../ui/feedback.js";
import { progressPanel } from "../../ui/job.js";
import { card, disclosure, pageHeader, table } from "../../ui/layout.js";
import { modelPicker, whyNoModels } from "../../ui/model-picker.js";
import { board } from "./board.js";
import { Trial } from "./trial.js";

/** @import { Catalogue } from "../../lib/demos.js" */

await loadStyles(new URL("./scoreboard.css", import.meta.url));

const REDRAW_MS = 400;

/** @type {Map<string, Trial>} The latest trial of each set of demos. It goes on, and stays, while the user looks elsewhere. */
const trials = new Map();

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ query, signal }) {
  const [catalogue] = await Promise.all([getDemos(), getStatus()]);
  signal.throwIfAborted();
  const sets = demoSets(catalogue);
  const wanted = query.get("group") ?? "";
  let group = sets.has(wanted) ? wanted : "";
  const results = board(catalogue.groups, query);
  const state = h("div.stack.tight");
  const progress = progressPanel(() => trials.get(group)?.cancel());
  const picker = modelPicker({ signal, onChange: () => draw() });
  const run = button("Run", start, { class: "primary", icon: "play" });
  const demosOf = (/** @type {string} */ id) => sets.get(id)?.demos ?? [];
  let drawnAt = 0;

  function start() {
    trials.get(group)?.cancel();
    const trial = new Trial(group, demosOf(group), picker.selected());
    trials.set(group, trial);
    listAsJob(trial);
    trial.run();
    follow();
  }

  function follow() {
    setQuery({ group: group || null });
    const trial = trials.get(group);
    trial?.addEventListener("change", onProgress, { signal });
    draw();
  }

  function onProgress() {
    const trial = trials.get(group);
    if (trial?.status !== "running" || performance.now() - drawnAt > REDRAW_MS) draw();
    else progress.update(trial.progress);
  }

  async function draw() {
    const trial = trials.get(group);
    drawnAt = performance.now();
    run.disabled = !picker.selected().length;
    const complete = trial?.status === "done" ? trial : Trial.lastComplete(group, demosOf(group));
    const shown = trial?.evidence().demos.length ? trial : complete;
    results.show(shown?.evidence() ?? { demos: [], models: [], summary: undefined });
    if (trial?.status === "running") {
      progress.update(trial.progress);
      if (!state.contains(progress.element)) fill(state, progress.element);
    } else if (trial) {
      for (const entry of trackedJobs()) if (entry.name === jobName(trial)) forgetJob(entry);
      const back = complete && shown !== complete && button("Show the last complete run", forget, { class: "small" });
      fill(state, ending(trial, back));
    } else if (complete) fill(state);
    else fill(state, run.disabled ? whyNoModels(await getStatus(), signal) : invitation(sets.get(group)));
  }

  function forget() {
    trials.delete(group);
    draw();
  }

  const onGroup = (/** @type {string} */ id) => {
    group = id;
    follow();
  };
  const menu = select(
    [...sets].map(([id, { label }]) => [id, label]),
    group,
    onGroup,
  );
  follow();
  return [
    pageHeader(
      "Scoreboard",
      "Run the demos on every model, and compare how often each acts, and how often it is then wrong.",
    ),
    card({}, h("div.toolbar.run-bar", field("Demos", menu), picker.element, run)),
    state,
    results.element,
    explanation(),
  ];
}

/** @param {Trial} trial */
const jobName = ({ group }) => `scoreboard.${group}`;

/** Show a trial among the page's jobs. @param {Trial} trial */
function listAsJob(trial) {
  const name = jobName(trial);
  const about = { name, title: "Scoreboard", address: href("scoreboard", { group: trial.group || null }) };
  const report = () => {
    if (trials.get(trial.group) !== trial) return;
    reportJob({ id: name, kind: "scoreboard", status: trial.status, ...trial.progress }, about, () => trial.cancel());
  };
  trial.addEventListener("change", report);
  report();
}

/** The lab's own demos together, then every group by itself. @param {Catalogue} catalogue */
function demoSets({ demos, groups }) {
  const own = demos.filter((demo) => !isFromEnvironments(demo));
  const sets = new Map([["", { label: `All ${own.length} demos`, description: "", demos: own }]]);
  for (const { id, label, description } of groups) {
    const members = demos.filter((demo) => demo.group === id);
    sets.set(id, { label: `${label} (${members.length})`, description, demos: members });
  }
  return sets;
}

/** @param {{description: string, demos: Catalogue["demos"]} | undefined} set */
function invitation({ description, demos } = { description: "", demos: [] }) {
  const count = (/** @type {"questions" | "references"} */ part) =>
    demos.flatMap((demo) => Object.keys(demo[part] ?? {})).length;
  const size = `${plural(count("questions"), "question")}, ${count("references") || "none"} with a reference`;
  return emptyState("No scores yet", `${description} Press Run to ask ${size}.`);
}

/** @param {Trial} trial @param {import("../../lib/dom.js").Child} back */
function ending(trial, back) {
  if (trial.status === "done") return h("p.visually-hidden", { role: "status" }, "The scoreboard is complete.");
  const done = trial.evidence().demos.length;
  const how = trial.status === "cancelled" ? "Cancelled" : "Stopped";
  const text = `${how} after ${done} of ${plural(trial.demos.length, "demo")}. Intervals need a whole run.`;
  return [
    trial.status === "failed" && errorNotice(trial.error),
    (done > 0 || trial.status === "cancelled") && notice("info", h("div.row.between", text, back)),
  ];
}

const RATES = {
  right_when_acting: "(right among those acted on + 1) / (acted on + 2)",
  flags_mistakes: "The share of its wrong answers that it defers; 1 if none is wrong",
  accuracy: "The share that matches the reference",
  handles: "The share that it acts on",
  speed: "1 at a median of 50 ms or less, 0 at 1 s or more, logarithmic between",
};

function explanation() {
  /** @type {import("../../ui/layout.js").Column<(typeof PARTS)[number]>[]} */
  const columns = [
    { label: "Part", cell: ({ label }) => label },
    { label: "Points", cell: ({ points }) => points, numeric: true },
    { label: "Rate", cell: ({ id }) => RATES[id] },
  ];
  return disclosure(
    "How the Agentic Use Score is worked out",
    h(
      "p.note",
      "Each part earns its points times its rate. Only questions with a reference count, and a high-stakes one counts twice in all but speed.",
    ),
    card({ flush: true }, table("The five parts", columns, [...PARTS])),
    h(
      "p.note",
      "So few references cannot tell you what to deploy. For that, run ",
      h("a", { href: href("data") }, "your own data"),
      ".",
    ),
  );
}
