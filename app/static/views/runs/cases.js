/** The cases behind a figure, in a drawer, a page at a time. */

import { get, isAbort } from "../../lib/api.js";
import { fill, h, wrappable } from "../../lib/dom.js";
import { confidence, plural } from "../../lib/format.js";
import { modelLabel, modelName } from "../../lib/models.js";
import { href, setQuery } from "../../lib/router.js";
import { button } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { badge, errorNotice, loading } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";

/** @import { CaseRow, ShownAnswer } from "../../lib/server-types.js" */
/** @import { Filter, Report } from "./types.js" */

/** Open the drawer that an address names, as on coming back from a case. @param {Report} report @param {URLSearchParams} query @param {AbortSignal} signal */
export function reopenCases(report, query, signal) {
  const { title, model, ...filter } = Object.fromEntries(new URLSearchParams(query.get("cases") ?? ""));
  if (Object.hasOwn(report.models, model)) openCases(report, title, { model, ...filter }, signal);
}

/** @param {Report} report @param {string} title @param {Filter} filter @param {AbortSignal} signal */
export function openCases(report, title, filter, signal) {
  const { run_id, labelled, terms } = report;
  const search = (/** @type {object} */ more) =>
    new URLSearchParams(Object.entries({ ...filter, ...more }).map(([name, value]) => [name, String(value)]));
  const [count, list, end] = [h("span"), h("ol.cases"), h("div")];
  const order = labelled ? ", its confident mistakes first" : "";
  const dialog = openDialog({ title, note: [modelName(filter.model), count, order], drawer: true }, list, end);
  setQuery({ cases: String(search({ title })) });
  dialog.addEventListener("close", () => setQuery({ cases: null }), { signal });

  async function more() {
    fill(end, loading());
    const query = search({ max_error: terms.max_error, offset: list.childElementCount });
    try {
      const { total, rows } = await get(`/api/runs/${run_id}/cases?${query}`, { signal });
      fill(count, `: ${plural(total, "answer")}`);
      const items = rows.map((/** @type {CaseRow} */ row) => caseItem(report, row, filter.model));
      list.append(...items);
      if (list.childElementCount > items.length) items[0]?.querySelector("a").focus();
      fill(end, total > list.childElementCount && button("Show more", more), !total && h("p.muted", "There are none."));
    } catch (error) {
      if (!isAbort(error)) fill(end, errorNotice(error, more));
    }
  }
  more();
}

/** @param {Report} report @param {CaseRow} row @param {string} first the model that is being looked at */
function caseItem({ run_id: run, questions, terms }, row, first) {
  const keys = Object.keys(row.answers).sort((a, b) => Number(b === first) - Number(a === first));
  const link = h(
    "a.note",
    { href: href("decision", { run, case: row.case, max_error: terms.max_error }) },
    "Open ",
    row.id,
    icon("right"),
  );
  return h(
    "li",
    h("p.case-text", row.text),
    h(
      "p.row.between",
      h(
        "span",
        questions.length > 1 && h("span.muted", `${row.question} · `),
        row.reference === null
          ? h("span.muted", "No label")
          : [h("span.muted", "Right label: "), h("strong", wrappable(row.reference))],
      ),
      link,
    ),
    keys.map((key) => h("div.case-answer", modelLabel(key), answer(row.answers[key]))),
  );
}

/** @param {ShownAnswer} given */
function answer({ error, label, correct, confidence: sure, flags }) {
  if (error) return h("span.text-error", error);
  const outcome = correct !== null && badge(correct ? "right" : "wrong", correct ? "good" : "error");
  return h(
    "span.row",
    label && h("span", wrappable(label)),
    h("span.muted.num", confidence(sure)),
    outcome,
    flags.map((flag) => h("span.text-warning", flag)),
  );
}
