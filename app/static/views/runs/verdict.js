/** The verdict: one sentence, a picture of who handles what, and the terms of its certificate. */

import { h, wrappable } from "../../lib/dom.js";
import { exactPercent, list, MISSING, number, percent, plural, threshold } from "../../lib/format.js";
import { modelClass, modelLabel } from "../../lib/models.js";
import { badge, notice, prose } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { disclosure, stat, table } from "../../ui/layout.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { PartVerdict, RepeatedText, Terms, Verdict } from "../../lib/server-types.js" */
/** @import { Report } from "./types.js" */

const OTHERS = "The other questions";

/**
 * @param {Report} report @param {Verdict} verdict
 * @param {{bound?: Child, resume?: Child, actions?: Child}} [controls] where there is a lab to ask
 */
export function verdictCard(report, verdict, { bound, resume, actions } = {}) {
  const { qualifies, summary, incomplete, next_step, warnings, caveat, cases_handled, parts } = verdict;
  const label = badge([icon(qualifies ? "good" : "warning"), "Verdict"], qualifies ? "good" : "warning");
  const [only] = parts.length === 1 ? parts : [];
  return h(
    "section.card.verdict",
    h("div.row.between", h("h2", label), bound),
    incomplete && notice("warning", h("div.row.between", h("span", prose(incomplete)), resume)),
    h("p.verdict-headline", { class: summary.length > 160 && "long" }, wrappable(summary)),
    next_step && parts.length < 2 && h("p.verdict-next", prose(next_step)),
    only?.model && [workload(only.coverage ?? 0, "on its own", only.model), figures(only, only.model, report.terms)],
    parts.length > 1 && [
      cases_handled > 0 && workload(cases_handled, "of cases need no person"),
      byQuestion(parts),
      nextSteps(parts),
    ],
    h("div.grid", thresholdsByLabel(parts, report), protections(parts)),
    warnings.length > 0 &&
      notice(
        "warning",
        warnings.map((warning) => h("p", prose(warning))),
      ),
    repeatedTexts(
      "Repeated texts that cost the most",
      parts.flatMap((part) => part.deciding_texts),
    ),
    repeatedTexts(
      "Texts with conflicting labels",
      parts.flatMap((part) => part.conflicting_texts),
    ),
    qualifies && h("p.note", prose(caveat)),
    actions && h("div.row", actions),
  );
}

/** @param {number} share @param {string} words @param {string} [model] */
function workload(share, words, model) {
  // The rest is worked out from the rounded share, so that the two add up.
  const rest = share > 0.995 || share < 0.005 ? 1 - share : 1 - Math.round(share * 100) / 100;
  return h(
    "div.workload",
    shareBar(share, model),
    h(
      "p.row.between",
      h("span", h("strong", percent(share)), ` ${words}`),
      h("span.muted", h("strong", percent(rest)), " to a person"),
    ),
  );
}

/** @param {number} share @param {string} [model] */
const shareBar = (share, model) =>
  h("div.share", { class: model && modelClass(model), style: { "--share": share } }, h("div"));

/** @param {PartVerdict} part @param {string} model @param {Terms} terms */
function figures(part, model, { max_error, level }) {
  const { acted, errors } = part.models[model];
  const below = Object.keys(part.by_label).length ? "Except for the answers below" : "Below that, a person decides";
  return h(
    "div.stats",
    stat("Model", modelLabel(model)),
    stat("Act at a confidence of", `${threshold(part.threshold)} or more`, below),
    stat(
      "Wrong when it acts",
      `${exactPercent(max_error)} at most`,
      `${number(errors)} of ${number(acted)} in this test`,
    ),
    stat("Evidence", plural(part.n, "label"), `${exactPercent(level)} confidence`),
  );
}

/** @param {PartVerdict[]} parts */
function byQuestion(parts) {
  return table(
    "The verdict on each question",
    [
      { label: "Question", cell: ({ question }) => question ?? OTHERS },
      { label: "Use", cell: ({ model }) => (model ? modelLabel(model) : h("span.muted", "None qualifies")) },
      { label: "At", numeric: true, cell: (part) => (part.model ? threshold(part.threshold) : MISSING) },
      {
        label: "Handles on its own",
        cell: ({ model, coverage }) =>
          model ? h("div.with-bar", percent(coverage), shareBar(coverage ?? 0, model)) : MISSING,
      },
    ],
    parts,
  );
}

/** @param {PartVerdict[]} parts */
function nextSteps(parts) {
  const lines = parts.flatMap((part) => (part.next_step ? h("p", within(parts, part, prose(part.next_step))) : []));
  return lines.length > 3 ? disclosure("What would help each question", lines) : lines;
}

/** Words, after their question where there are several. @param {PartVerdict[]} parts @param {PartVerdict} part @param {Child} words */
const within = (parts, { question }, words) => [parts.length > 1 && h("span.muted", `${question ?? OTHERS}: `), words];

/** The answers that have a threshold of their own. @param {PartVerdict[]} parts @param {Report} report */
function thresholdsByLabel(parts, { by_label: tables }) {
  const rows = parts.flatMap((part) => {
    const labels = tables
      .filter(({ question }) => question === (part.question ?? question))
      .flatMap(({ labels }) => labels);
    return Object.entries(part.model ? part.by_label : {}).map(([key, at]) => {
      return { answer: within(parts, part, labels.find((row) => row.key === key)?.label ?? key), at };
    });
  });
  /** @type {import("../../ui/layout.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    { label: "When it answers", cell: ({ answer }) => answer },
    { label: "It acts at", numeric: true, cell: ({ at }) => (at === null ? "Never" : `${threshold(at)} or more`) },
  ];
  return rows.length > 0 && table("Thresholds by answer", columns, rows);
}

/** @param {PartVerdict[]} parts */
function protections(parts) {
  const rows = parts.flatMap((part) => part.protections.map((protection) => ({ part, ...protection })));
  /** @type {import("../../ui/layout.js").Column<(typeof rows)[number]>[]} */
  const columns = [
    {
      label: "Protected",
      cell: (row) => [
        within(parts, row.part, list(row.labels)),
        row.default && h("p.note", "By default, since one label dominates"),
      ],
    },
    { label: "May miss", numeric: true, cell: ({ max_missed }) => exactPercent(max_missed) },
    {
      label: "Missed in this test",
      numeric: true,
      cell: ({ missed, rows }) =>
        missed === null ? `${MISSING} of ${number(rows)}` : `${number(missed)} of ${number(rows)}`,
    },
  ];
  return rows.length > 0 && table("Protected labels", columns, rows);
}

/** @param {string} title @param {RepeatedText[]} texts */
function repeatedTexts(title, texts) {
  const counts = (/** @type {RepeatedText} */ { labels }) =>
    Object.entries(labels)
      .map(([label, count]) => `${label} (${number(count)})`)
      .join(", ");
  /** @type {import("../../ui/layout.js").Column<RepeatedText>[]} */
  const columns = [
    { label: "Text", cell: ({ text }) => h("span.repeated-text", text) },
    { label: "Labelled", cell: counts },
    { label: "Rows", numeric: true, cell: ({ rows }) => number(rows) },
  ];
  return texts.length > 0 && disclosure(title, table(title, columns, texts));
}
