/** The verdict: one sentence, and one picture of who handles what. */

import { h } from "../../lib/dom.js";
import { MISSING, number, percent, plural } from "../../lib/format.js";
import { modelClass, modelLabel } from "../../lib/models.js";
import { badge, withCode } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { stat, table } from "../../ui/layout.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { Part, Report, Verdict } from "./types.js" */

/** A bound as it was asked for: "5%", "0.5%". @param {number} share */
export const exactPercent = (share) => `${Number((share * 100).toPrecision(6))}%`;

/** Every digit that was certified. @param {number | null} at */
const exactThreshold = (at) =>
  at?.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 12 }) ?? MISSING;

/** @param {Verdict} verdict @param {Report["terms"]} terms @param {Child} [control] */
export function verdictCard({ qualifies, headline, next_step, caveat, parts }, terms, control) {
  const label = badge([icon(qualifies ? "good" : "warning"), "Verdict"], qualifies ? "good" : "warning");
  return h(
    "section.card.verdict",
    h("div.row.between", h("h2", label), control),
    // With several questions, the table says what the rest of the headline does.
    h("p.verdict-headline", parts.length > 1 ? headline.split(/(?<=\.) /)[0] : headline),
    next_step && parts.length < 2 && h("p.verdict-next", withCode(next_step)),
    parts.length > 1 ? byQuestion(parts) : qualifies && [split(parts[0]), figures(parts[0], terms)],
    qualifies && h("p.note", caveat),
  );
}

/** @param {Part} part */
function split({ model, coverage }) {
  const [own, rest] = [percent(coverage), percent(1 - coverage)];
  return h(
    "div.workload",
    shareBar(model ?? "", coverage),
    h("p.row.between", h("span", h("strong", own), " on its own"), h("span.muted", h("strong", rest), " to a person")),
  );
}

/** @param {string} key @param {number} share */
const shareBar = (key, share) => h("div.share", { class: modelClass(key), style: { "--share": share } }, h("div"));

/** @param {Part} part @param {Report["terms"]} terms */
function figures({ model, threshold, n, models }, { max_error, level }) {
  const { acted, errors } = models[model ?? ""];
  return h(
    "div.stats",
    stat("Model", h("span.verdict-model", modelLabel(model ?? ""))),
    stat("Act at a confidence of", `${exactThreshold(threshold)} or more`, "Below that, a person decides"),
    stat(
      "Wrong when it acts",
      `${exactPercent(max_error)} at most`,
      `${number(errors)} of ${number(acted)} in this test`,
    ),
    stat("Evidence", plural(n, "label"), `${exactPercent(level)} confidence`),
  );
}

/** @param {Part[]} parts */
function byQuestion(parts) {
  return table(
    "The verdict on each question",
    [
      { label: "Question", cell: ({ question }) => question ?? "The other questions" },
      { label: "Use", cell: ({ model }) => (model ? modelLabel(model) : h("span.muted", "None qualifies")) },
      { label: "At", numeric: true, cell: ({ threshold }) => exactThreshold(threshold) },
      {
        label: "Handles on its own",
        cell: ({ model, coverage, next_step }) =>
          model ? h("div.with-bar", percent(coverage), shareBar(model, coverage)) : h("span.muted", next_step),
      },
    ],
    parts,
  );
}

/** The usual bounds, and the one in use. @param {number} current @returns {[string, string][]} */
export function boundChoices(current) {
  const bounds = [...new Set([0.01, 0.02, 0.05, 0.1, 0.15, 0.2, current])].sort((a, b) => a - b);
  return bounds.map((bound) => [String(bound), exactPercent(bound)]);
}
