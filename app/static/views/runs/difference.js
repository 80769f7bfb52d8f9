/** Two runs on the rows that they have in common: which answers the second fixed, and which it broke. */

import { get } from "../../lib/api.js";
import { fill, h, wrappable } from "../../lib/dom.js";
import { dateTime, number, percent, plural } from "../../lib/format.js";
import { href, navigate } from "../../lib/router.js";
import { field, select } from "../../ui/controls.js";
import { notice } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { card, pageHeader, stat } from "../../ui/layout.js";

/** @import { ChangedAnswer, RunDifference, RunSummary } from "../../lib/server-types.js" */

/** @param {RunSummary} run */
export const isComparable = ({ kind, status }) => kind === "compare" && status === "done";

/** The earlier run comes first. @param {RunSummary[]} pair */
export function openDifference(pair) {
  const [a, b] = pair.toSorted((x, y) => x.created.localeCompare(y.created));
  navigate(["runs", a.run_id, "compare", b.run_id]);
}

/** "Compare with…", once the history has another run to offer. @param {string} id @param {AbortSignal} signal */
export function compareMenu(id, signal) {
  const place = h("span", { hidden: true });
  get("/api/runs", { signal }).then(
    (/** @type {RunSummary[]} */ all) => {
      const runs = all.filter(isComparable).reverse(); // oldest first, for runs of the same second
      const others = runs.filter(({ run_id }) => run_id !== id).reverse();
      /** @type {[string, string][]} */
      const choices = others.map((run) => [run.run_id, `${run.title}, ${dateTime(run.created)}`]);
      const onChange = (/** @type {string} */ other) =>
        other && openDifference(runs.filter(({ run_id }) => [id, other].includes(run_id)));
      fill(
        place,
        select([["", "Compare with…"], ...choices], "", onChange, {
          class: "compare-menu",
          "aria-label": "Compare with",
        }),
      );
      place.hidden = !others.length || others.length === runs.length;
    },
    () => {}, // the run itself says when the lab does not answer
  );
  return place;
}

/** @param {string} a @param {string} b @param {URLSearchParams} query @param {AbortSignal} signal */
export async function differenceView(a, b, query, signal) {
  const path = `/api/runs/${encodeURIComponent(a)}/compare/${encodeURIComponent(b)}`;
  /** @type {RunDifference} */
  const found = await get(`${path}?${query}`, { signal });
  const models = { model_a: found.a.model, model_b: found.b.model };

  /** @param {"a" | "b"} which @param {string} label */
  function side(which, label) {
    const { run_id, title, model, names, accuracy } = found[which];
    const choose = (/** @type {string} */ key) =>
      navigate(["runs", a, "compare", b], { ...models, [`model_${which}`]: key });
    return h(
      "div.stack.tight",
      stat([`${label}: `, h("a", { href: href(["runs", run_id]) }, title)], `${percent(accuracy, 1)} right`),
      field(`Model of the ${label.toLowerCase()}`, select(Object.entries(names), model, choose)),
    );
  }

  const swap = h(
    "a.button",
    { href: href(["runs", b, "compare", a], { model_a: found.b.model, model_b: found.a.model }) },
    "Swap",
  );
  const relabelled = `${plural(found.relabelled, "label")} changed between the runs.`;
  return [
    pageHeader("Two runs", "On the rows that they have in common, judged by the second run’s labels.", swap),
    card(
      {},
      h("h2.headline", found.sentence),
      h("div.grid.narrow.run-sides", side("a", "First run"), side("b", "Second run")),
      found.relabelled > 0 && notice("info", relabelled),
    ),
    h(
      "div.grid.run-changes",
      changes("Broken", "Right in the first run, and wrong in the second.", found.broken, found.broken_answers, b),
      changes("Fixed", "Wrong in the first run, and right in the second.", found.fixed, found.fixed_answers, b),
    ),
  ];
}

/** @param {string} title @param {string} meaning @param {number} count @param {ChangedAnswer[]} answers @param {string} run */
function changes(title, meaning, count, answers, run) {
  const isOfSeveral = new Set(answers.map(({ question }) => question)).size > 1;
  const items = answers.map((answer) => {
    const link = h("a.note", { href: href("decision", { run, case: answer.case }) }, "Open ", answer.id, icon("right"));
    const change = h(
      "span",
      isOfSeveral && h("span.muted", `${answer.question} · `),
      h("span.muted", wrappable(`${answer.before}, then `)),
      h("strong", wrappable(answer.after)),
    );
    return h("li", h("p.case-text", answer.text), h("p.row.between", change, link));
  });
  const note = count > answers.length ? `${meaning} The ${number(answers.length)} most confident are shown.` : meaning;
  return card(
    { title: `${title}: ${number(count)}`, note },
    count ? h("ol.cases", items) : h("p.muted", "There are none."),
  );
}
