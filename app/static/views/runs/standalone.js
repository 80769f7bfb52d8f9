/** The entry of an exported report, whose JSON is in the file. */

import { fill, h } from "../../lib/dom.js";
import { parseJson } from "../../lib/json.js";
import { probeResults } from "../../panels/probe-results.js";
import { notice } from "../../ui/feedback.js";
import { card, pageHeader, table } from "../../ui/layout.js";
import { byline, evidence, howFar, nameModels, provenance } from "./report.js";
import { verdictCard } from "./verdict.js";

/** @param {import("./types.js").Report} report */
function comparison(report) {
  const unfinished = notice("warning", `This run has reached ${howFar(report)}, so it has no verdict yet.`);
  return [
    report.verdict ? verdictCard(report, report.verdict) : unfinished,
    evidence(report),
    report.probes && card({ title: "Does it change its mind?" }, probeResults(report.probes)),
    provenance(report),
  ];
}

/** Any other kind of run brings a table. @param {{headline: string, table: {columns: string[], rows: string[][]}}} run */
function summary({ headline, table: { columns, rows } }) {
  const cells = columns.map((label, at) => ({ label, cell: (/** @type {string[]} */ row) => row[at] }));
  return [h("p.headline", headline), card({ flush: true }, table("Results", cells, rows))];
}

const run = parseJson(document.getElementById("report")?.textContent ?? "");
nameModels(run);
fill(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  pageHeader(run.title, `A DecisionLab report · ${byline(run)}`),
  run.kind === "compare" ? comparison(run) : summary(run),
);
