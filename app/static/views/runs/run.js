/** One run in the page: its progress while it works, then its report and what can be done with it. */

import { get, isAbort, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { setQuery } from "../../lib/router.js";
import { deployPanel } from "../../panels/deploy.js";
import { runProbesPanel } from "../../panels/probes.js";
import { button, select } from "../../ui/controls.js";
import { errorNotice, notice, progressBar } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { followJob } from "../../ui/job.js";
import { pageHeader } from "../../ui/layout.js";
import { openCases } from "./cases.js";
import { addressOf } from "./history.js";
import { byline, evidence, howFar, nameModels, provenance } from "./report.js";
import { boundChoices, verdictCard } from "./verdict.js";

/** @import { Report } from "./types.js" */

const ELSEWHERE_POLL_MS = 2000;

/** @param {string} id @param {string | null} bound replaces the run's own @param {AbortSignal} signal */
export async function runView(id, bound, signal) {
  const [header, activity, body] = [h("div"), h("div"), h("div.stack.run")];
  const path = `/api/runs/${encodeURIComponent(id)}`;
  /** @returns {Promise<Report>} */
  const load = () => get(bound ? `${path}?max_error=${encodeURIComponent(bound)}` : path, { signal });
  const refresh = () => load().then(draw, complain);
  const complain = (/** @type {unknown} */ error) => isAbort(error) || fill(activity, errorNotice(error, refresh));
  const resume = () => post(`${path}/resume`).then(refresh, complain);

  /** @param {Report} report */
  function draw(report) {
    if (report.kind !== "compare") return location.replace(addressOf(report));
    nameModels(report);
    const job = report.job?.kind === "run" ? report.job : null;
    const working = job?.status === "running";
    fill(header, pageHeader(report.title, byline(report), !working && exportLinks(path, report)));
    fill(activity, !working && [job?.status === "failed" && errorNotice(job), unfinished(report, resume)]);
    fill(body, working ? waiting() : findings(report, rejudge, signal));
    // A failed job is in the next report, so either way that is what to show.
    if (working) followJob(activity, job, { signal }).then(refresh, refresh);
    else if (report.status === "running") setTimeout(refresh, ELSEWHERE_POLL_MS);
  }

  /** @param {string} chosen */
  async function rejudge(chosen) {
    bound = chosen;
    setQuery({ max_error: bound });
    await refresh();
    body.querySelector("select")?.focus();
  }

  draw(await load());
  return [header, activity, body];
}

const waiting = () =>
  h("p.note", "Answers are kept as they come. You can leave this page, and come back to this address.");

/** @param {string} path @param {Report} report */
function exportLinks(path, { terms }) {
  /** @param {string} format @param {string} label */
  const link = (format, label) =>
    h(
      "a.button",
      { href: `.${path}/export?format=${format}&max_error=${terms.max_error}`, download: "" },
      icon("download"),
      label,
    );
  return [link("html", "Export the report"), link("csv", "Answers as CSV"), link("json", "JSON")];
}

/** What is left to do, if anything. @param {Report} report @param {() => void} resume */
function unfinished(report, resume) {
  const { status, progress, models } = report;
  if (status === "running") {
    const bar = progressBar("Progress", progress ? progress.done / progress.total : null);
    return notice("info", h("p", `This run is going on in another process, and has reached ${howFar(report)}.`), bar);
  }
  if (status === "stopped") {
    const text = `Stopped after ${howFar(report)}. The verdict comes when all are answered.`;
    return notice(
      "warning",
      h("div.row.between", text, button("Resume", resume, { class: "primary small", icon: "play" })),
    );
  }
  const failed = Object.values(models).reduce((sum, model) => sum + model.failed, 0);
  const retry = button("Try them again", resume, { class: "small", icon: "retry" });
  return (
    failed > 0 &&
    notice("warning", h("div.row.between", `${plural(failed, "answer")} failed, and count as deferred.`, retry))
  );
}

/** @param {Report} report @param {(bound: string) => void} rejudge @param {AbortSignal} signal */
function findings(report, rejudge, signal) {
  const { verdict, terms, labelled } = report;
  const bounds = select(boundChoices(terms.max_error), String(terms.max_error), rejudge);
  const deploy = verdict && labelled > 0 ? deployPanel(report) : null;
  const toDeploy = () => {
    deploy?.scrollIntoView({ block: "end" });
    deploy?.querySelector("input")?.focus();
  };
  const controls = h(
    "div.row",
    h("label.row.note", "Mistakes you can accept", bounds),
    verdict?.qualifies && button("Deploy this", toDeploy, { class: "primary" }),
  );
  return [
    verdict && verdictCard(verdict, terms, labelled > 0 && controls),
    evidence(report, (title, filter) => openCases(report, title, filter)),
    verdict && runProbesPanel(report, signal),
    deploy,
    provenance(report),
  ];
}
