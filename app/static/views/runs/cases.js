/** The cases behind a figure, in a drawer, a page at a time. */

import { get, isAbort } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { confidence, plural } from "../../lib/format.js";
import { modelLabel, modelName } from "../../lib/models.js";
import { href } from "../../lib/router.js";
import { button } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { badge, errorNotice, loading } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";

/** @import { Filter, Report } from "./types.js" */
/** @typedef {{error?: string, label: string, correct: boolean | null, confidence: number | null, flags: string[]}} Given */
/** @typedef {{case: number, id: string, text: string, question: string, reference: string | null, answers: Record<string, Given>}} Row */

/** @param {Report} report @param {string} title @param {Filter} filter */
export function openCases({ run_id, questions, labelled }, title, filter) {
  const [count, list, end] = [h("span"), h("ol.cases"), h("div")];
  const order = labelled ? ", its confident mistakes first" : "";
  openDialog({ title, note: [modelName(filter.model), count, order], drawer: true }, list, end);

  async function more() {
    fill(end, loading());
    const query = new URLSearchParams({ ...filter, offset: String(list.childElementCount) });
    try {
      const { total, rows } = await get(`/api/runs/${run_id}/cases?${query}`);
      fill(count, `: ${plural(total, "answer")}`);
      list.append(...rows.map((/** @type {Row} */ row) => caseItem(run_id, row, filter.model, questions.length > 1)));
      fill(end, total > list.childElementCount && button("Show more", more), !total && h("p.muted", "There are none."));
    } catch (error) {
      if (!isAbort(error)) fill(end, errorNotice(error, more));
    }
  }
  more();
}

/** @param {string} run @param {Row} row @param {string} first the model that is being looked at @param {boolean} nameQuestion */
function caseItem(run, row, first, nameQuestion) {
  const keys = Object.keys(row.answers).sort((a, b) => Number(b === first) - Number(a === first));
  const link = h("a.note", { href: href("decision", { run, case: row.case }) }, "Open ", row.id, icon("right"));
  return h(
    "li",
    h("p.case-text", row.text),
    h(
      "p.row.between",
      h(
        "span",
        nameQuestion && h("span.muted", `${row.question} · `),
        row.reference === null
          ? h("span.muted", "No label")
          : [h("span.muted", "Right label: "), h("strong", row.reference)],
      ),
      link,
    ),
    keys.map((key) => h("div.case-answer", modelLabel(key), answer(row.answers[key]))),
  );
}

/** @param {Given} given */
function answer({ error, label, correct, confidence: sure, flags }) {
  if (error) return h("span.text-error", error);
  const outcome = correct !== null && badge(correct ? "right" : "wrong", correct ? "good" : "error");
  return h(
    "span.row",
    label,
    h("span.muted.num", confidence(sure)),
    outcome,
    flags.map((flag) => h("span.text-warning", flag)),
  );
}
