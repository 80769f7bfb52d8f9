/** Error when acting, against the share acted on, as the threshold falls. Lower and further right is better. */

import { svg } from "../lib/dom.js";
import { exactPercent, percent, threshold } from "../lib/format.js";
import { modelClass, modelMarker, modelName } from "../lib/models.js";
import { hitArea, linePath, mark, niceDomain, plot } from "./basics.js";

/** @typedef {{threshold: number, coverage: number, error: number | null}} Point */
/** @typedef {{key: string, points: Point[], at?: Point | null}} Curve `at` is the marked threshold */

const WIDEST_STEP = 0.15;

/**
 * @param {Curve[]} curves
 * @param {{width?: number, height?: number, maxError?: number, onSelect?: (key: string) => void}} [options]
 */
export function coverageChart(curves, { width, height, maxError, onSelect } = {}) {
  const errors = curves.flatMap(({ points }) => points.map(({ error }) => error ?? 0));
  const worst = errors.reduce((most, error) => Math.max(most, error), Math.max(0.1, (maxError ?? 0) * 1.2));
  const frame = {
    label: "Error when acting, against share acted on",
    width,
    height,
    x: { domain: niceDomain([0, 1]), label: "Share acted on", format: percent },
    y: { domain: niceDomain([0, worst]), label: "Error when acting", format: percent },
  };
  return plot(frame, (x, y) => [
    maxError !== undefined && [
      svg("line.guide", { x1: x(0), x2: x(1), y1: y(maxError), y2: y(maxError) }),
      svg("text.halo", { x: x(0) + 4, y: y(maxError) - 6 }, `${exactPercent(maxError)} allowed`),
    ],
    curves.map(({ key, points }) => {
      const acting = points.filter(({ coverage }) => coverage > 0).sort((a, b) => a.coverage - b.coverage);
      const through = (/** @type {Point[]} */ some) =>
        linePath(some.map(({ coverage, error }) => [x(coverage), y(error ?? 0)]));
      const stretches = unbroken(acting);
      return svg(
        "g",
        { class: modelClass(key) },
        stretches.length > 1 && svg("path.line.unreachable", { d: through(acting) }),
        svg("path.line", { d: stretches.map(through).join("") }),
      );
    }),
    curves.map(({ key, at }) => {
      if (!at?.coverage || at.error === null) return null;
      const [cx, cy] = [x(at.coverage), y(at.error)];
      return mark(
        { label: describe(key, at), class: modelClass(key), onSelect: onSelect && (() => onSelect(key)) },
        hitArea(cx, cy),
        modelMarker(key, cx, cy, 1.35),
      );
    }),
  ]);
}

/** Tied confidences make the coverage jump, and no threshold gives what lies between. @param {Point[]} points */
function unbroken(points) {
  const starts = [...points.keys()].filter((at) => !at || points[at].coverage - points[at - 1].coverage > WIDEST_STEP);
  return starts.map((start, at) => points.slice(start, starts[at + 1]));
}

/** @param {string} key @param {Point} point */
function describe(key, { threshold: at, coverage, error }) {
  return `${modelName(key)} at ${threshold(at)}: acts on ${percent(coverage)}, and is wrong on ${percent(error)} of those`;
}
