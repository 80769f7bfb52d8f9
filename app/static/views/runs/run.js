/** One run in the page: its progress while it works, then its report and what can be done with it. */

import { get, isAbort, newestOnly, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { sentenceCase } from "../../lib/format.js";
import { href, setQuery } from "../../lib/router.js";
import { deployPanel } from "../../panels/deploy.js";
import { runProbesPanel } from "../../panels/probes.js";
import { boundChoices, button, select } from "../../ui/controls.js";
import { errorNotice, notice, progressBar } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { jobPanel } from "../../ui/job.js";
import { pageHeader } from "../../ui/layout.js";
import { openCases, reopenCases } from "./cases.js";
import { compareMenu } from "./difference.js";
import { leadingModel } from "./figures.js";
import { addressOf } from "./history.js";
import { byline, evidence, howFar, nameModels, provenance } from "./report.js";
import { verdictCard } from "./verdict.js";

/** @import { Report } from "./types.js" */

const ELSEWHERE_POLL_MS = 2000;
const WAITING = "Answers are kept as they come. You can leave this page, and come back to this address.";

/** @param {string} id @param {URLSearchParams} query its `max_error` replaces the run's own bound @param {AbortSignal} signal */
export async function runView(id, query, signal) {
  const path = `/api/runs/${encodeURIComponent(id)}`;
  let bound = query.get("max_error");
  const nextLoad = newestOnly(signal);
  /** @returns {Promise<Report>} */
  const load = () => get(bound ? `${path}?max_error=${encodeURIComponent(bound)}` : path, { signal: nextLoad() });
  const first = await load();
  if (first.kind !== "compare") return void location.replace(addressOf(first));

  const [header, state, body] = [h("div"), h("div"), h("div.stack")];
  const job = jobPanel({ name: `run.${id}`, signal, onEnd: () => {} });
  const others = compareMenu(id, signal);
  const refresh = () => load().then(draw, (error) => isAbort(error) || fill(state, errorNotice(error, refresh)));

  /** @param {Report} report @param {Promise<unknown>} working */
  function waitFor(report, working) {
    fill(header, pageHeader(report.title, byline(report)));
    fill(state);
    fill(body, h("p.note", WAITING));
    working.then(refresh);
  }

  /** @param {Report} report */
  function draw(report) {
    const [title, own] = [`Run: ${report.title}`, report.job?.kind === "run" ? report.job : null];
    if (own?.status === "running") return waitFor(report, job.start(own, title));
    const resume = button("Resume", () => waitFor(report, job.start(post(`${path}/resume`), title)), {
      class: "primary small",
      icon: "play",
    });
    const failure = own?.status === "failed" && !job.element.hasChildNodes() && errorNotice(own);
    fill(header, pageHeader(report.title, byline(report), others, exportLinks(path, report)));
    fill(state, failure, unfinished(report, resume));
    fill(body, findings(report, resume, rejudge, signal));
    if (report.status === "running") setTimeout(refresh, ELSEWHERE_POLL_MS);
  }

  /** @param {string} chosen */
  function rejudge(chosen) {
    bound = chosen;
    setQuery({ max_error: bound });
    refresh();
  }

  nameModels(first);
  if (job.resumed) waitFor(first, job.resumed);
  else draw(first);
  reopenCases(first, query, signal);
  return [header, job.element, state, body];
}

/** @param {string} path @param {Report} report */
function exportLinks(path, { terms }) {
  return Object.entries({ html: "Export the report", csv: "Answers as CSV", json: "JSON" }).map(([format, label]) => {
    const address = `.${path}/export?format=${format}&max_error=${terms.max_error}`;
    return h("a.button", { href: address, download: "" }, icon("download"), label);
  });
}

/** Why there is no verdict yet. @param {Report} report @param {HTMLElement} resume */
function unfinished(report, resume) {
  const { status, progress } = report;
  if (status === "running") {
    const bar = progressBar("Progress", progress ? progress.done / progress.total : null);
    return notice("info", h("p", `This run is going on in another process, and has reached ${howFar(report)}.`), bar);
  }
  const text = `Stopped after ${howFar(report)}. The verdict comes when all are answered.`;
  return status === "stopped" && notice("warning", h("div.row.between", text, resume));
}

/** @param {Report} report @param {HTMLElement} resume @param {(bound: string) => void} rejudge @param {AbortSignal} signal */
function findings(report, resume, rejudge, signal) {
  const { verdict, terms, labelled, proof } = report;
  /** @type {NonNullable<import("./types.js").OpenCases>} */
  const open = (title, filter) => openCases(report, title, filter, signal);
  if (!verdict) return [evidence(report, open), provenance(report)];

  const deploy = labelled > 0 ? deployPanel(report) : null;
  const model = leadingModel(report);
  const actsWrongly = verdict.parts.some((part) => part.models[model].errors);
  const kind = actsWrongly ? "confident mistakes" : "mistakes";
  const toMistakes = () => open(sentenceCase(kind), { model, only: "wrong", action: actsWrongly ? "act" : "" });
  const bounds = select(boundChoices(terms.max_error), String(terms.max_error), rejudge);
  const controls = labelled > 0 && {
    bound: proof
      ? h("a.note", { href: href(["label", proof.job]) }, "Label more, or download your file")
      : h("label.row.note", "Mistakes you can accept", bounds),
    actions: [
      deploy && verdict.qualifies && button("Deploy this", deploy.offerVerdict, { class: "primary" }),
      button(`See its ${kind}`, toMistakes),
    ],
  };
  return [
    verdictCard(report, verdict, { ...controls, resume }),
    evidence(report, open),
    runProbesPanel(report, signal),
    deploy?.element,
    provenance(report),
  ];
}
