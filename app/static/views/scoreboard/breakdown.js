/** The table behind the score: a row a measure, a column a model. A cell opens the answers that it counts. */

import { actedOn, hasReference, medianMs } from "../../lib/agentic.js";
import { h } from "../../lib/dom.js";
import { MISSING, milliseconds, percent, percentRange } from "../../lib/format.js";
import { modelLabel, modelName } from "../../lib/models.js";
import { badge } from "../../ui/feedback.js";
import { scroller } from "../../ui/layout.js";
import { rule } from "../../ui/rule.js";
import { openAnswers } from "./answers.js";
import { tied } from "./ranking.js";

/** @import { Item } from "../../lib/agentic.js" */
/** @import { Group } from "../../lib/types.js" */
/** @import { Evidence } from "./trial.js" */
/** @typedef {{value: number | null, text: string, detail?: string, items: Item[]}} Cell */
/**
 * @typedef {object} Row
 * @property {string} label
 * @property {string} [hint]
 * @property {(items: Item[], key: string) => Cell} cell
 * @property {1 | -1} [better] whether more or less leads; without it no leader is marked
 */
/** @typedef {{title?: string, only: (item: Item) => boolean, rows: Row[]}} Section */

const acted = (/** @type {Item} */ item) => actedOn(item, rule);
const right = (/** @type {Item} */ item) => item.right;

/** @param {Item[]} among @param {(item: Item) => boolean} test @returns {Cell} */
function share(among, test) {
  const count = among.filter(test).length;
  const value = among.length ? count / among.length : null;
  return { value, text: percent(value), detail: value === null ? "" : `${count} of ${among.length}`, items: among };
}

/** @param {Item[]} items @returns {Cell} */
const tally = (items) => ({ value: items.length, text: String(items.length), items });

/** @type {Row} */
const MATCHES = {
  label: "Matches",
  hint: "The same answer as the reference",
  better: 1,
  cell: (items) => share(items, right),
};
/** @type {Row} */
const ACTED = {
  label: "Acted on",
  hint: "At or above the threshold",
  better: 1,
  cell: (items) => ({ ...share(items, acted), items: items.filter(acted) }),
};
/** @type {Row} */
const RIGHT = {
  label: "Right when acting",
  hint: "Matches among those acted on",
  better: 1,
  cell: (items) => share(items.filter(acted), right),
};
/** @type {Row} */
const MISTAKES = {
  label: "Confident mistakes",
  hint: "Acted on, and wrong",
  better: -1,
  cell: (items) => tally(items.filter((item) => acted(item) && !item.right)),
};
/** @type {Row} */
const DEFERRED = {
  label: "Mistakes deferred",
  hint: "Wrong, but handed on",
  better: 1,
  cell: (items) =>
    share(
      items.filter((item) => !item.right),
      (item) => !acted(item),
    ),
};
/** @type {Row} */
const TIME = {
  label: "Median time",
  hint: "For one demo",
  better: -1,
  cell: (items) => ({
    value: medianMs(items),
    text: milliseconds(medianMs(items)),
    detail: items.some(({ result }) => result.network) ? "with network" : "",
    items,
  }),
};
/** @type {Row} */
const FAILED = {
  label: "Failed to answer",
  hint: "Counts as wrong and deferred",
  cell: (items) => tally(items.filter(({ answer }) => !answer)),
};

/** @param {Evidence} evidence @returns {Row} */
function agreement({ models }) {
  const agrees = (/** @type {Item} */ { index, name, answer }) => {
    const same = (/** @type {Item} */ other) =>
      other.index === index && other.name === name && other.answer?.choice === answer?.choice;
    return answer !== undefined && models.filter(({ items }) => items.some(same)).length > models.length / 2;
  };
  return { label: "Agreement", hint: "The same answer as most models", cell: (items) => share(items, agrees) };
}

/** @param {Evidence} evidence @param {Group[]} groups @returns {Section[]} */
function sectionsOf(evidence, groups) {
  const { demos, models, summary } = evidence;
  const all = models.flatMap(({ items }) => items);
  const failed = all.filter(({ answer }) => !answer);
  /** @type {Row} */
  const matches = {
    ...MATCHES,
    cell: (items, key) => withInterval(MATCHES.cell(items, key), summary?.accuracy[key]?.interval),
  };
  const scored = groups.filter(({ id }) => all.some((item) => hasReference(item) && demos[item.index].group === id));
  /** @param {Row} row @returns {Row[]} */
  const byGroup = (row) =>
    scored.map(({ id, label }) => ({
      label,
      cell: (items, key) =>
        row.cell(
          items.filter(({ index }) => demos[index].group === id),
          key,
        ),
    }));
  const unscored = [
    { ...ACTED, label: "Would act on", better: undefined },
    ...(models.length > 1 ? [agreement(evidence)] : []),
    { ...TIME, better: undefined },
  ];
  const sections = [
    {
      only: hasReference,
      rows: [matches, ACTED, RIGHT, MISTAKES, DEFERRED, TIME, ...(failed.some(hasReference) ? [FAILED] : [])],
    },
    { title: "Matches by group", only: hasReference, rows: scored.length > 1 ? byGroup(MATCHES) : [] },
    { title: "Confident mistakes by group", only: hasReference, rows: scored.length > 1 ? byGroup(MISTAKES) : [] },
    {
      title: "Without a reference, and not scored",
      only: (/** @type {Item} */ item) => !hasReference(item),
      rows: [...unscored, ...(failed.every(hasReference) ? [] : [{ ...FAILED, hint: "" }])],
    },
  ];
  return sections.filter(({ only, rows }) => rows.length && all.some(only));
}

/** @param {Cell} cell @param {[number, number]} [interval] */
const withInterval = (cell, interval) =>
  interval ? { ...cell, detail: `${cell.detail} (${percentRange(...interval)})` } : cell;

/** @param {Evidence} evidence its models in the order of the columns @param {Group[]} groups */
export function breakdownTable(evidence, groups) {
  const { models } = evidence;
  const heads = models.map(({ key }) => h("th", { scope: "col" }, modelLabel(key)));
  const bodies = sectionsOf(evidence, groups).map((section) => {
    const title =
      section.title && h("tr.section", h("th", { scope: "rowgroup", colspan: models.length + 1 }, section.title));
    return h(
      "tbody",
      title,
      section.rows.map((row) => tableRow(row, section, evidence)),
    );
  });
  const style = { "--models": models.length };
  return scroller(
    "Results by model",
    h("table.table.breakdown", { style }, h("thead", h("tr", h("th", { scope: "col" }, "Measure"), heads)), bodies),
  );
}

/** @param {Row} row @param {Section} section @param {Evidence} evidence */
function tableRow(row, section, { demos, models, summary }) {
  const cells = models.map(({ key, items }) => ({
    key,
    answered: items.some(({ answer }) => answer),
    ...row.cell(items.filter(section.only), key),
  }));
  const leaders = leadersOf(
    cells.filter(({ answered }) => answered),
    row.better,
  );
  const isTested = row.label === MATCHES.label && summary !== undefined;
  const isClose =
    isTested && models.some(({ key }) => leaders.some((leader) => tied(summary?.accuracy_ties, leader, key)));
  const title = section.title ? `${section.title}: ${row.label}` : row.label;
  const shown = cells.map(({ key, value, text, detail, items }) => {
    if (value === null) return h("td.muted", h("span.tally", MISSING));
    const leads = leaders.includes(key);
    const content = [
      h("span.tally-value", text),
      " ",
      detail && h("span.note", detail),
      leads && leaderBadge(isTested, isClose),
    ];
    const onclick = () => openAnswers(`${modelName(key)} · ${title}`, items, demos);
    return h(
      "td",
      { class: leads && "leader" },
      items.length ? h("button.tally", { type: "button", onclick }, content) : h("span.tally", content),
    );
  });
  return h("tr", h("th", { scope: "row" }, row.label, row.hint && h("span.note.hint", row.hint)), shown);
}

/** Only a lead that the statistics bear out is coloured. @param {boolean} isTested @param {boolean} isClose */
const leaderBadge = (isTested, isClose) =>
  badge(isClose ? "Too close to call" : "Leads", isTested && !isClose ? "good" : "");

/** The models with the best value as it is shown, unless all share it. @param {(Cell & {key: string})[]} cells @param {number} [better] */
function leadersOf(cells, better = 0) {
  const valued = cells.flatMap(({ key, value, text }) =>
    value === null ? [] : [{ key, text, merit: value * better }],
  );
  const best = valued.toSorted((a, b) => b.merit - a.merit)[0];
  const leaders = valued.filter(({ text }) => !better || text === best.text).map(({ key }) => key);
  return leaders.length < valued.length ? leaders : [];
}
