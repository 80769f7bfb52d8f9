/** What a model answered, against what was right. Of many options, it shows those that are mixed up most. */

import { svg } from "../lib/dom.js";
import { compact, plural } from "../lib/format.js";
import { canvas, mark } from "./basics.js";

/** @typedef {number[]} Cell the right option's place, the given one's, and how often */

const LETTER_WIDTH = 6.2;
const SMALLEST_CELL = 24;
const MOST_OPTIONS = 14;

/** The cells off the diagonal, largest first. @param {Cell[]} cells */
export const mistakes = (cells) => cells.filter(([right, given]) => right !== given).sort((a, b) => b[2] - a[2]);

/**
 * @param {string[]} options @param {Cell[]} cells
 * @param {{width?: number, onSelect?: (reference: number, choice: number) => void}} [settings]
 */
export function confusionChart(options, cells, { width = 520, onSelect } = {}) {
  const letters = Math.min(Math.max(...options.map(({ length }) => length)), Math.floor(width / 3 / LETTER_WIDTH));
  const left = Math.max(70, letters * LETTER_WIDTH + 10);
  const overhang = letters * LETTER_WIDTH * 0.55;
  const room = width - left - overhang;
  const shown = chosen(options, cells, Math.min(MOST_OPTIONS, Math.floor(room / SMALLEST_CELL)));
  const [side, top] = [Math.min(72, room / shown.length), letters * LETTER_WIDTH * 0.72 + 34];
  const row = Math.min(side, 44);
  const name = (/** @type {number} */ option) => [svg("title", options[option]), cut(options[option], letters)];
  const counts = new Map(cells.map(([right, given, count]) => [`${right} ${given}`, count]));
  const most = Math.max(...cells.map(([, , count]) => count));

  /** @param {number} right @param {number} given @param {number} x @param {number} y */
  function cell(right, given, x, y) {
    const count = counts.get(`${right} ${given}`);
    const box = { x: x + 1, y: y + 1, width: side - 2, height: row - 2, rx: 3 };
    if (!count) return svg("rect.cell", box);
    const label = `${options[right]}, answered as ${options[given]}: ${plural(count, "case")}`;
    const select = onSelect && (() => onSelect(right, given));
    const shade = svg("rect.cell", { ...box, style: { "--weight": Math.sqrt(count / most) } });
    const middle = { x: x + side / 2, y: y + row / 2, dy: "0.35em", "text-anchor": "middle" };
    return [
      mark({ label, class: right === given ? "right" : "wrong", onSelect: select }, shade),
      svg("text.count", { ...middle, "aria-hidden": true }, compact(count)),
    ];
  }

  const part = shown.length < options.length && `The ${shown.length} most mixed up of ${options.length} options`;
  return canvas(
    "Answers against the right labels",
    width,
    top + shown.length * row + (part ? 22 : 2),
    svg("text.axis-label", { x: left, y: 11 }, "The model said"),
    svg("text.axis-label", { x: left - 8, y: top - 8, "text-anchor": "end" }, "Right label"),
    shown.map((option, at) => [
      svg("text", { transform: `translate(${left + (at + 0.5) * side} ${top - 6}) rotate(-45)` }, name(option)),
      svg("text", { x: left - 8, y: top + (at + 0.5) * row, dy: "0.35em", "text-anchor": "end" }, name(option)),
      shown.map((given, column) => cell(option, given, left + column * side, top + at * row)),
    ]),
    part && svg("text", { x: 0, y: top + shown.length * row + 18 }, part),
  );
}

/** @param {string[]} options @param {Cell[]} cells @param {number} room */
function chosen(options, cells, room) {
  if (options.length <= room) return [...options.keys()];
  const worstFirst = [...mistakes(cells), ...cells].flatMap((cell) => cell.slice(0, 2));
  return [...new Set(worstFirst)].slice(0, Math.max(2, room));
}

/** @param {string} text @param {number} letters */
function cut(text, letters) {
  const half = Math.floor((letters - 1) / 2); // both ends, since labels often share a start
  return text.length > letters ? `${text.slice(0, letters - 1 - half)}…${text.slice(text.length - half)}` : text;
}
