/** The blocks that views are made of. */

import { fill, h, wrappable } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button } from "./controls.js";

/** @import { Child } from "../lib/dom.js" */

/** A view's one h1, a line on what it is for, and its actions. @param {Child} title @param {Child} [lede] @param {...Child} actions */
export function pageHeader(title, lede, ...actions) {
  return h(
    "div.page-header",
    h("div", h("h1", title), lede && h("p.lede", lede)),
    actions.length > 0 && h("div.row", actions),
  );
}

/**
 * @param {{title?: Child, note?: Child, actions?: Child, flush?: boolean, level?: 2 | 3}} head `flush` lets a table reach the edges
 * @param {...Child} body
 */
export function card({ title, note, actions, flush = false, level = 2 }, ...body) {
  const heading = h("div", h(`h${level}`, title), note && h("p.note", note));
  return h(
    "section.card",
    title && h("div.card-header", heading, actions && h("div.row", actions)),
    h(flush ? "div.card-flush" : "div.card-body", body),
  );
}

/**
 * @template T
 * @typedef {{label: Child, cell: (row: T, index: number) => Child, numeric?: boolean}} Column
 */

/**
 * A table that scrolls sideways when it must. The first column heads its row.
 * @template T
 * @param {string} label names it for screen readers @param {Column<T>[]} columns @param {T[]} rows
 */
export function table(label, columns, rows) {
  const heads = columns.map((column) => h("th", { scope: "col", class: column.numeric && "num" }, column.label));
  const body = rows.map((row, index) => {
    const cells = columns.map(({ cell, numeric }, at) => {
      const content = [cell(row, index)].flat().map((part) => (typeof part === "string" ? wrappable(part) : part));
      return h(at ? "td" : "th", { scope: at ? null : "row", class: numeric && "num" }, content);
    });
    return h("tr", cells);
  });
  return scroller(label, h("table.table", h("thead", h("tr", heads)), h("tbody", body)));
}

const FIRST_ROWS = 10;
const MORE_ROWS = 100;

/**
 * A table for a flush card, which shows its first rows and the rest on request.
 * @template T
 * @param {string} label @param {Column<T>[]} columns @param {T[]} rows
 */
export function longTable(label, columns, rows) {
  const element = h("div");
  /** @param {number} count */
  function draw(count) {
    const more = button(`Show more of the ${number(rows.length)}`, () => draw(count + MORE_ROWS), {
      class: "quiet small",
    });
    return fill(
      element,
      table(label, columns, rows.slice(0, count)),
      rows.length > count && h("div.card-footer", more),
    );
  }
  return draw(rows.length > 1.5 * FIRST_ROWS ? FIRST_ROWS : rows.length);
}

/** Lets wide content scroll, by keyboard too. @param {string} label @param {...Child} content */
export const scroller = (label, ...content) =>
  h("div.scroller", { role: "group", "aria-label": label, tabindex: 0 }, content);

/** Names and their values. A pair without a value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** A headline figure. Put several in a `div.stats`. @param {Child} label @param {Child} value @param {Child} [note] */
export function stat(label, value, note) {
  return h("div.stat", h("span.stat-label", label), h("span.stat-value", value), note && h("span.note", note));
}

/** @param {Child} summary @param {...Child} content */
export const disclosure = (summary, ...content) =>
  h("details.disclosure", h("summary", summary), h("div.stack", content));
