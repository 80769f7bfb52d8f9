/** Accuracy, with its interval, against the time of one decision. Higher and further left is better. */

import { svg } from "../lib/dom.js";
import { milliseconds, number, percent, percentRange } from "../lib/format.js";
import { modelClass, modelMarker, modelName } from "../lib/models.js";
import { hitArea, mark, niceDomain, plot } from "./basics.js";

/** @typedef {{key: string, ms: number, accuracy: number, interval: number[]}} Point */

const QUICKEST_MS = 0.01;

/**
 * @param {Point[]} points
 * @param {{width?: number, baseline?: number | null, onSelect?: (key: string) => void}} [options]
 */
export function speedChart(points, { width, baseline, onSelect } = {}) {
  const powers = points.map(({ ms }) => Math.log10(Math.max(ms, QUICKEST_MS)));
  const shares = [...points.flatMap(({ interval }) => interval), ...(baseline == null ? [] : [baseline])];
  /** @type {import("./basics.js").Span} */
  const times = [10 ** Math.floor(Math.min(...powers) - 0.1), 10 ** Math.ceil(Math.max(...powers) + 0.1)];
  const accuracies = niceDomain([Math.max(0, Math.min(...shares) - 0.05), Math.min(1, Math.max(...shares) + 0.05)]);
  const decades = Math.round(Math.log10(times[1] / times[0]));
  const ticks = Array.from({ length: decades + 1 }, (_, step) => times[0] * 10 ** step);
  const frame = {
    label: "Accuracy against the time of one decision",
    width,
    x: { domain: times, log: true, ticks, label: "Time of one decision", format: tick },
    y: { domain: accuracies, label: "Accuracy", format: percent },
  };
  return plot(frame, (x, y) => [
    baseline != null && [
      svg("line.guide", { x1: x(times[0]), x2: x(times[1]), y1: y(baseline), y2: y(baseline) }),
      svg("text.halo", { x: x(times[1]), y: y(baseline) - 6, "text-anchor": "end" }, "guessing"),
    ],
    points.map(({ key, ms, accuracy, interval: [low, high] }) => {
      const [cx, cy] = [x(ms), y(accuracy)];
      const label = `${modelName(key)}: ${percent(accuracy)} right (${percentRange(low, high)}), in ${milliseconds(ms)}`;
      return mark(
        { label, class: modelClass(key), onSelect: onSelect && (() => onSelect(key)) },
        svg("line.whisker", { x1: cx, x2: cx, y1: y(low), y2: y(high) }),
        hitArea(cx, cy),
        modelMarker(key, cx, cy, 1.35),
      );
    }),
  ]);
}

/** @param {number} ms */
const tick = (ms) => (ms < 1000 ? `${Number(ms.toPrecision(1))} ms` : `${number(ms / 1000)} s`);
