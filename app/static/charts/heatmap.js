/** A grid of values on one scale, darker for higher, in a model's colour. */

import { svg } from "../lib/dom.js";
import { canvas, mark } from "./basics.js";

/** @typedef {{value: number, text: string, label: string}} Cell */

const ROW = 32;
const HEAD_ROW = 22;
const NARROWEST_COLUMN = 58;
const LETTER = 6.6;
const LONGEST_NAME = 22;

/** @param {string} text @param {number} letters */
const clip = (text, letters) => (text.length > letters ? `${text.slice(0, Math.max(letters - 1, 1))}…` : text);

/**
 * @param {{rows: string[], columns: string[][], cells: Cell[][]}} grid each column is named by a path, outermost first
 * @param {{label: string, width: number, domain: [number, number], colour: string}} options `colour` is a model's class
 */
export function heatMap({ rows, columns, cells }, { label, width, domain: [low, high], colour }) {
  const left = Math.min(Math.max(...rows.map((row) => row.length)), LONGEST_NAME) * LETTER + 16;
  const step = Math.max((width - left) / columns.length, NARROWEST_COLUMN);
  const depth = Math.max(...columns.map((path) => path.length));
  const top = depth * HEAD_ROW + 4;

  const heads = spans(columns, depth).map(({ text, level, from, count }) => {
    const [x, y] = [left + from * step, level * HEAD_ROW + 13];
    return [
      svg("text", { x: x + (count * step) / 2, y, "text-anchor": "middle" }, clip(text, (count * step) / LETTER + 1.5)),
      level < depth - 1 && svg("line.axis", { x1: x + 4, x2: x + count * step - 4, y1: y + 7, y2: y + 7 }),
    ];
  });
  const body = rows.map((name, row) => {
    const y = top + row * ROW;
    const marks = cells[row].map(({ value, text, label }, column) => {
      const [x, share] = [left + column * step, (value - low) / (high - low || 1)];
      const box = { x: x + 1, y: y + 1, width: step - 2, height: ROW - 2, rx: 4, "fill-opacity": 0.05 + 0.55 * share };
      const at = { x: x + step / 2, y: y + ROW / 2, dy: "0.32em", "text-anchor": "middle" };
      return mark({ label, class: colour }, svg("rect.solid", box), svg("text.strong", at, text));
    });
    return [svg("text", { x: 0, y: y + ROW / 2, dy: "0.32em" }, clip(name, LONGEST_NAME)), marks];
  });
  const size = /** @type {const} */ ([left + columns.length * step, top + rows.length * ROW]);
  return canvas(label, ...size, svg("g", { "aria-hidden": true }, heads), body);
}

/** At each level, the runs of neighbouring columns whose paths agree so far. @param {string[][]} columns @param {number} depth */
function spans(columns, depth) {
  const found = [];
  for (let level = 0; level < depth; level++) {
    const paths = columns.map((path) => path.slice(0, level + 1).join("\n"));
    for (const [from, path] of paths.entries()) {
      if (path === paths[from - 1]) found[found.length - 1].count++;
      else found.push({ text: columns[from][level] ?? "", level, from, count: 1 });
    }
  }
  return found;
}
