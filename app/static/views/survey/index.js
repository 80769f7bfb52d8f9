/** The persona survey: start one, read its heat maps, and keep the stored ones. */

import { get, remove } from "../../lib/api.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { dateTime, list } from "../../lib/format.js";
import { href, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { iconButton } from "../../ui/controls.js";
import { confirmDialog } from "../../ui/dialog.js";
import { emptyState, errorNotice } from "../../ui/feedback.js";
import { card, pageHeader, table } from "../../ui/layout.js";
import { surveyForm } from "./form.js";
import { surveyName, surveyResult } from "./result.js";

/** @import { ListedSurvey } from "../../lib/server-types.js" */

await loadStyles(new URL("./survey.css", import.meta.url));

const LEDE = "How much, from 1 to 7, would this person value a token? See how each model’s judgement moves.";
const pathOf = (/** @type {string} */ id) => `/api/surveys/${encodeURIComponent(id)}`;

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ query, signal }) {
  const { env } = await getStatus();
  const [result, history, problem] = [h("div.stack"), h("div"), h("div")];
  let shown = query.get("bundle");

  /** @param {string | null} id */
  async function show(id) {
    const [stored, survey] = await Promise.all([get("/api/surveys", { signal }), id && get(pathOf(id), { signal })]);
    shown = id;
    setQuery({ bundle: id });
    const none = emptyState("No survey yet", "Five personas in twelve scenarios: 60 questions for each model.");
    fill(result, survey ? surveyResult(survey) : !stored.length && none);
    fill(history, stored.length > 0 && historyCard(stored, discard));
  }

  /** @param {ListedSurvey} survey */
  async function discard(survey) {
    if (!(await confirmDialog("Delete this survey?", `${surveyName(survey)} goes, with its tables.`, "Delete"))) return;
    try {
      await remove(pathOf(survey.id));
      await show(shown === survey.id ? null : shown);
      fill(problem);
    } catch (error) {
      fill(problem, errorNotice(error));
    }
  }

  await show(shown);
  const form = surveyForm(env.limits.body_bytes, show, signal);
  return h("div.stack", pageHeader("Survey", LEDE), form, result, problem, history);
}

/** @param {ListedSurvey[]} stored @param {(survey: ListedSurvey) => void} onDelete */
function historyCard(stored, onDelete) {
  /** @type {import("../../ui/layout.js").Column<ListedSurvey>[]} */
  const columns = [
    { label: "Survey", cell: (one) => h("a.link", { href: href("survey", { bundle: one.id }) }, surveyName(one)) },
    { label: "When", cell: ({ time }) => dateTime(time) },
    { label: "Models", cell: ({ models }) => list(Object.values(models).map(({ name }) => name)) },
    {
      label: h("span.visually-hidden", "Delete"),
      cell: (one) => iconButton("trash", `Delete ${surveyName(one)}`, () => onDelete(one)),
      numeric: true,
    },
  ];
  return card({ title: "Stored surveys", flush: true }, table("Stored surveys", columns, stored));
}
