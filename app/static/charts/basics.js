/**
 * What every chart is made of: scales, a frame with axes, marks and a legend.
 * Charts are pure functions from data to SVG. Nothing here or in its imports calls the API: the exported report embeds it.
 */

import { fill, h, svg } from "../lib/dom.js";
import { modelLabel } from "../lib/models.js";

/** @import { Child } from "../lib/dom.js" */
/** @typedef {[number, number]} Span */
/** @typedef {(value: number) => number} Scale */
/** @typedef {{domain: Span, label?: string, format?: (value: number) => string, ticks?: number[], log?: boolean}} Axis */

const MARGIN = { top: 28, right: 18, bottom: 44, left: 44 };

/** @param {Span} domain @param {Span} range @returns {Scale} */
function linearScale([low, high], [from, to]) {
  return (value) => from + ((value - low) / (high - low || 1)) * (to - from);
}

/** @param {Span} domain @param {Span} range @returns {Scale} */
function logScale([low, high], range) {
  const scale = linearScale([Math.log(low), Math.log(high)], range);
  return (value) => scale(Math.log(Math.max(value, low)));
}

/** @param {Span} domain @param {number} count */
function roundStep([low, high], count) {
  const rough = (high - low || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.999) ?? 10);
}

/** About `count` round values within a domain. @param {Span} domain */
export function ticks([low, high], count = 5) {
  const step = roundStep([low, high], count);
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/** A domain widened to round values. @param {Span} domain @returns {Span} */
export function niceDomain([low, high], count = 5) {
  const step = roundStep([low, high], count);
  return [Math.floor(low / step + 1e-9) * step, Math.ceil(high / step - 1e-9) * step];
}

/** @param {Axis} axis @param {number} count */
function ticksOf({ domain, log, ticks: given }, count) {
  if (given || !log) return given ?? ticks(domain, count);
  const [low, high] = domain.map(Math.log10);
  const powers = Array.from({ length: Math.ceil(high) - Math.floor(low) + 1 }, (_, index) => Math.floor(low) + index);
  const values = powers.flatMap((power) => (high - low > 2 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  return values.filter((value) => value >= domain[0] && value <= domain[1]);
}

/**
 * A chart's frame, with its grid and axes. `draw` gets the two scales and returns the marks.
 * @param {{label: string, width?: number, height?: number, x: Axis, y: Axis, margin?: Partial<typeof MARGIN>}} frame
 * @param {(x: Scale, y: Scale) => Child} draw
 */
export function plot({ label, width = 520, height = 280, x: xAxis, y: yAxis, margin }, draw) {
  const { top, right, bottom, left } = { ...MARGIN, ...margin };
  const x = (xAxis.log ? logScale : linearScale)(xAxis.domain, [left, width - right]);
  const y = (yAxis.log ? logScale : linearScale)(yAxis.domain, [height - bottom, top]);
  const floor = height - bottom;
  const axes = svg(
    "g",
    { "aria-hidden": true },
    ticksOf(yAxis, 5).map((value) => [
      svg("line.gridline", { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value), dy: "0.32em", "text-anchor": "end" }, (yAxis.format ?? String)(value)),
    ]),
    ticksOf(xAxis, width < 300 ? 3 : 5).map((value) => {
      return svg("text", { x: x(value), y: floor + 18, "text-anchor": "middle" }, (xAxis.format ?? String)(value));
    }),
    svg("line.axis", { x1: left, x2: width - right, y1: floor, y2: floor }),
    svg("text.axis-label", { x: 0, y: 11 }, yAxis.label),
    svg("text.axis-label", { x: (left + width - right) / 2, y: height - 4, "text-anchor": "middle" }, xAxis.label),
  );
  return canvas(label, width, height, axes, draw(x, y));
}

/** An empty chart. Its clickable marks share one tab stop, and the arrow keys move between them. @param {string} label @param {number} width @param {number} height @param {...Child} content */
export function canvas(label, width, height, ...content) {
  const props = { viewBox: `0 0 ${width} ${height}`, width, height, role: "group", "aria-label": label };
  const chart = svg("svg.chart", props, content);
  const marks = [.../** @type {NodeListOf<SVGElement>} */ (chart.querySelectorAll(".mark.clickable"))];
  marks[0]?.setAttribute("tabindex", "0");
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    marks.at((marks.indexOf(/** @type {SVGElement} */ (event.target)) + step) % marks.length)?.focus();
  });
  return chart;
}

/**
 * Shapes that stand for one datum, with a tooltip. With `onSelect` they are a button.
 * @param {{label: string, onSelect?: (() => void) | null, class?: string}} about @param {...Child} shapes
 */
export function mark({ label, onSelect, class: classes }, ...shapes) {
  const content = [svg("title", label), shapes];
  if (!onSelect) return svg("g.mark", { class: classes, role: "img", "aria-label": label }, content);
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onSelect();
  };
  const props = { class: classes, role: "button", tabindex: -1, "aria-label": label };
  return svg("g.mark.clickable", { ...props, onclick: () => onSelect(), onkeydown }, content);
}

/** An unseen target around a small mark. @param {number} cx @param {number} cy */
export const hitArea = (cx, cy, r = 12) => svg("circle.hit", { cx, cy, r });

/** The `d` of a line through points, in pixels. @param {number[][]} points */
export const linePath = (points) =>
  points.map(([x, y], at) => `${at ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`).join("");

/** @param {string[]} keys models @param {...Child} more other entries */
export const legend = (keys, ...more) => h("div.legend", keys.map(modelLabel), more);

/**
 * Draws a chart at the width that it is given, so that its text keeps its size. Call `redraw` when its data changes.
 * @param {(width: number) => Child} draw
 */
export function responsive(draw) {
  const box = h("div.chart-box");
  let width = 0;
  const redraw = () => void (width && fill(box, draw(width)));
  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || Math.floor(contentRect.width) === width) return;
    width = Math.floor(contentRect.width);
    requestAnimationFrame(redraw);
  }).observe(box);
  return Object.assign(box, { redraw });
}
