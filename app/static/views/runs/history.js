/** The stored runs, newest first. */

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { href } from "../../lib/router.js";
import { confirmDeleting } from "../../panels/deleting.js";
import { button, iconButton, setBusy } from "../../ui/controls.js";
import { badge, emptyState, errorNotice, prose } from "../../ui/feedback.js";
import { pageHeader } from "../../ui/layout.js";
import { isComparable, openDifference } from "./difference.js";
import { byline, howFar } from "./report.js";

/** @import { RunSummary } from "../../lib/server-types.js" */

/** Where a run of any kind is shown. @param {RunSummary} run */
export const addressOf = ({ kind, run_id }) => href([kind === "play" ? "environments" : "runs", run_id]);

/** @param {Record<string, any>} env @param {AbortSignal} signal */
export async function history({ shared, keyed }, signal) {
  const start = h("a.button.primary", { href: href("data") }, "Test your data");
  if (shared) {
    const why =
      "A run here lives in memory for a while, and only its own address opens it. Export what you want to keep.";
    return [
      pageHeader("Runs"),
      emptyState(keyed ? "Sign in to keep your runs" : "A shared lab keeps no history", why, start),
    ];
  }
  const [problem, list] = [h("div"), h("div")];

  /** @type {RunSummary[]} */
  let runs = [];
  const ticked = () => runs.filter(({ run_id }) => list.querySelector(`input[value="${CSS.escape(run_id)}"]:checked`));
  const compare = button("", () => openDifference(ticked().reverse()));
  const count = () => {
    setBusy(compare, ticked().length !== 2);
    fill(compare, ticked().length === 2 ? "Compare these two" : "Tick two runs to compare");
    compare.hidden = runs.filter(isComparable).length < 2;
  };
  list.addEventListener("change", count);

  async function draw() {
    runs = await get("/api/runs", { signal });
    const empty = emptyState(
      "No runs yet",
      "Give the lab a file of labelled examples, and it says which model to use.",
    );
    fill(
      list,
      runs.length
        ? h(
            "ol.card.history",
            runs.map((run) => entry(run, discard)),
          )
        : empty,
    );
    count();
  }

  /** @param {RunSummary} run */
  async function discard({ run_id, title }) {
    fill(problem);
    await confirmDeleting(`/api/runs/${run_id}`, "Delete this run?", `${title} goes, with its report.`).then(
      (isDeleted) => (isDeleted ? draw() : undefined),
      (error) => fill(problem, errorNotice(error)),
    );
  }

  await draw();
  return [
    pageHeader("Runs", "Every run on this computer, from the page, the command line or Python.", compare, start),
    problem,
    list,
  ];
}

/** @param {RunSummary} run @param {(run: RunSummary) => void} discard */
function entry(run, discard) {
  const state = { running: badge("Running", "info"), stopped: badge("Stopped", "warning"), done: null }[run.status];
  return h(
    "li",
    h("input", {
      type: "checkbox",
      value: run.run_id,
      disabled: !isComparable(run),
      "aria-label": `Compare ${run.title}`,
    }),
    h(
      "div",
      h("p.row", h("a", { href: addressOf(run) }, run.title), state, h("span.note", byline(run))),
      h("p.muted", run.headline ? prose(run.headline) : howFar(run)),
    ),
    iconButton("trash", `Delete the run of ${run.title}`, () => discard(run), { disabled: run.status === "running" }),
  );
}
