/** Score against hand-offs an episode, as the threshold rises. Higher and further left is better. */

import { svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { modelClass, modelMarker, modelName } from "../lib/models.js";
import { hitArea, linePath, mark, niceDomain, plot } from "./basics.js";

/** @import { PlayStanding } from "../lib/server-types.js" */

/** @param {PlayStanding[]} sweep by rising threshold @param {number} at the one to mark @param {number} width */
export function handoffChart(sweep, at, width) {
  const most = Math.max(1, ...sweep.flatMap(({ policies }) => Object.values(policies).map(({ handoffs }) => handoffs)));
  const [, right] = niceDomain([0, most]);
  const frame = {
    label: "Score against hand-offs, as the threshold moves",
    width,
    x: { domain: /** @type {[number, number]} */ ([-0.03 * right, right]), label: "Hand-offs an episode" },
    y: { domain: niceDomain([0, 1]), label: "Score", format: (/** @type {number} */ value) => number(value, 1) },
  };
  const marked = Object.entries(sweep[at].policies).filter(([, { left_out }]) => !left_out);
  return plot(frame, (x, y) => [
    marked.map(([key]) => {
      const points = sweep.map(({ policies }) => [x(policies[key].handoffs), y(policies[key].score)]);
      const dots = points.map(([cx, cy]) => svg("circle.solid", { cx, cy, r: 2 }));
      return svg("g", { class: modelClass(key) }, svg("path.line", { d: linePath(points) }), dots);
    }),
    marked.map(([key, { score, handoffs, intervals }]) => {
      const [cx, cy] = [x(handoffs), y(score)];
      const [y1, y2] = (intervals.score ?? [score, score]).map(y);
      const label = `${modelName(key)}: scores ${number(score, 2)} with ${number(handoffs, 1)} hand-offs an episode`;
      const whisker = svg("line.whisker", { x1: cx, x2: cx, y1, y2 });
      return mark({ label, class: modelClass(key) }, whisker, hitArea(cx, cy), modelMarker(key, cx, cy, 1.35));
    }),
  ]);
}
