/** How often a model is right, against how sure it says it is. On the diagonal, its confidence means what it says. */

import { svg } from "../lib/dom.js";
import { percent, percentRange, plural } from "../lib/format.js";
import { modelClass, modelMarker, modelName } from "../lib/models.js";
import { hitArea, linePath, mark, plot } from "./basics.js";

/** @typedef {{low: number, high: number, n: number, confidence: number, accuracy: number}} Bin */

/**
 * @param {{key: string, bins: Bin[]}[]} models
 * @param {{width?: number, onSelect?: (key: string, bin: Bin) => void}} [options]
 */
export function reliabilityChart(models, { width, onSelect } = {}) {
  const filled = models.map(({ key, bins }) => ({ key, bins: bins.filter(({ n }) => n > 0) }));
  const most = Math.max(1, ...filled.flatMap(({ bins }) => bins.map(({ n }) => n)));
  /** @type {import("./basics.js").Span} */
  const domain = [0, 1];
  const frame = {
    label: "Accuracy against stated confidence",
    width,
    x: { domain, label: "Stated confidence", format: percent },
    y: { domain, label: "Right", format: percent },
  };
  return plot(frame, (x, y) => [
    svg("line.guide", { x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
    svg("text.halo", { x: x(0.03), y: y(0.9) }, "too modest"),
    svg("text.halo", { x: x(0.97), y: y(0.07), "text-anchor": "end" }, "too sure"),
    filled.map(({ key, bins }) => {
      const d = linePath(bins.map((bin) => [x(bin.confidence), y(bin.accuracy)]));
      return svg("path.line", { class: modelClass(key), d });
    }),
    filled.map(({ key, bins }) =>
      bins.map((bin) => {
        const [cx, cy] = [x(bin.confidence), y(bin.accuracy)];
        const about = { label: describe(key, bin), onSelect: onSelect && (() => onSelect(key, bin)) };
        const size = 0.7 + 0.9 * Math.sqrt(bin.n / most);
        return mark({ ...about, class: modelClass(key) }, hitArea(cx, cy), modelMarker(key, cx, cy, size));
      }),
    ),
  ]);
}

/** @param {string} key @param {Bin} bin */
const describe = (key, { low, high, n, accuracy }) =>
  `${modelName(key)}, when ${percentRange(low, high)} sure: right on ${percent(accuracy)} of ${plural(n, "answer")}`;
