/** A trial's results under the current threshold and measure. Drawing them makes no request. */

import { legend, responsive } from "../../charts/basics.js";
import { coverageChart } from "../../charts/coverage.js";
import { actedOn, hasReference } from "../../lib/agentic.js";
import { confidenceOf } from "../../lib/decisions.js";
import { referenceNote } from "../../lib/demos.js";
import { fill, h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { modelName } from "../../lib/models.js";
import { notice, withCode } from "../../ui/feedback.js";
import { card } from "../../ui/layout.js";
import { rule, ruleControls } from "../../ui/rule.js";
import { openAnswers } from "./answers.js";
import { breakdownTable } from "./breakdown.js";
import { firstPlaceWarning, headline, rank, rankingList } from "./ranking.js";

/** @import { Item } from "../../lib/agentic.js" */
/** @import { Group } from "../../lib/types.js" */
/** @import { Evidence } from "./trial.js" */

/** @param {Group[]} groups @param {URLSearchParams} query */
export function board(groups, query) {
  /** @type {Evidence} */
  let evidence = { demos: [], models: [], summary: undefined };
  const [title, basis, warning] = [h("h2.headline"), h("p.note"), h("div")];
  const [failures, standings, key, table] = [h("div.stack.tight"), h("div"), h("div"), h("div")];
  const chart = responsive((width) => coverage(evidence, width));
  const scores = h(
    "div.scores",
    card(
      { level: 3, title: "Agentic Use Score", note: "Out of 100, with its 95% interval and its five parts" },
      standings,
    ),
    card(
      {
        level: 3,
        title: "Error against coverage",
        note: "Lower and further right is better. A marker is at your threshold.",
      },
      chart,
      key,
    ),
  );

  function draw() {
    if (!evidence.demos.length) return;
    const ranking = rank(evidence);
    const references = ranking[0].items.filter(hasReference).length;
    scores.hidden = !references;
    fill(title, references ? headline(ranking, evidence) : "No score: these demos have no references");
    fill(basis, basisText(evidence, references));
    fill(warning, firstPlaceWarning(ranking));
    fill(standings, rankingList(ranking));
    fill(table, breakdownTable({ ...evidence, models: references ? ranking : evidence.models }, groups));
    chart.redraw();
  }

  const element = h(
    "div.stack",
    { hidden: true },
    h("div.board-head", h("div", title, basis), h("div.toolbar", ruleControls(query, draw))),
    failures,
    warning,
    scores,
    card(
      { level: 3, title: "In detail", note: "Plain counts. Select one to see the answers behind it.", flush: true },
      table,
    ),
  );

  /** @param {Evidence} latest */
  function show(latest) {
    evidence = latest;
    element.hidden = !evidence.demos.length;
    fill(failures, evidence.models.map(failureNotice));
    fill(key, legend(evidence.models.map((model) => model.key)));
    draw();
  }

  return { element, show };
}

/** @param {Evidence} evidence @param {number} references */
function basisText({ demos }, references) {
  if (!references)
    return `${plural(demos.length, "demo")}. The table shows what each model would act on, and how quickly.`;
  return `${plural(demos.length, "demo")}, ${plural(references, "reference")}. ${referenceNote(demos[0])}`;
}

/** @param {Evidence["models"][number]} model */
function failureNotice({ key, items }) {
  const failed = items.filter(({ answer }) => !answer);
  const count = `${modelName(key)} failed to answer ${failed.length} of ${plural(items.length, "question")}. `;
  return failed.length > 0 && notice("warning", h("strong", count), withCode(failed[0].result.error ?? ""));
}

/** @param {Evidence} evidence @param {number} width */
function coverage({ models, demos }, width) {
  const scored = new Map(models.map(({ key, items }) => [key, items.filter(hasReference)]));
  const curves = [...scored].map(([key, items]) => {
    const thresholds = new Set(items.flatMap(({ answer }) => (answer && confidenceOf(answer, rule.measure)) ?? []));
    return {
      key,
      points: [...thresholds].map((threshold) => pointAt(items, threshold)),
      at: pointAt(items, rule.threshold),
    };
  });
  const onSelect = (/** @type {string} */ key) => {
    openAnswers(`${modelName(key)} · Acted on`, scored.get(key)?.filter((item) => actedOn(item, rule)) ?? [], demos);
  };
  return coverageChart(curves, {
    width,
    height: Math.min(width * 1.1, 50 + 95 * Math.max(2, models.length)),
    onSelect,
  });
}

/** @param {Item[]} items @param {number} threshold */
function pointAt(items, threshold) {
  const acted = items.filter((item) => actedOn(item, { ...rule, threshold }));
  const error = acted.length ? acted.filter(({ right }) => !right).length / acted.length : null;
  return { threshold, coverage: acted.length / items.length, error };
}
