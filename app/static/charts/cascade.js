/** What each chain of models handles, against its time a case. Higher and further left is better. */

import { svg } from "../lib/dom.js";
import { milliseconds, percent, threshold } from "../lib/format.js";
import { modelMarker, modelName } from "../lib/models.js";
import { hitArea, linePath, mark, plot } from "./basics.js";

/** @import { Chain } from "../lib/server-types.js" */

const QUICKEST_MS = 0.05;
const MARKER_GAP = 11;

/** A chain is drawn as its models' markers, in order, or as a dot if a quicker one handles as much.
 * @param {Chain[]} chains quickest first @param {number} [width] */
export function cascadeChart(chains, width) {
  const times = chains.map(({ ms }) => Math.max(ms, QUICKEST_MS));
  const frame = {
    label: "Share handled against time, for each chain",
    width,
    x: {
      domain: /** @type {[number, number]} */ ([Math.min(...times) / 2, Math.max(...times) * 2]),
      label: "Mean time a case",
      format: milliseconds,
      log: true,
    },
    y: { domain: /** @type {[number, number]} */ ([0, 1]), label: "Handled without a person", format: percent },
  };
  return plot(frame, (x, y) => {
    const at = (/** @type {Chain} */ chain) => [x(chain.ms), y(chain.coverage)];
    const certifiedOnTop = chains.toSorted((a, b) => Number(a.certified) - Number(b.certified));
    return [
      svg("path.guide", { d: linePath(chains.filter(({ frontier }) => frontier).map(at)) }),
      certifiedOnTop.map((chain) => chainMark(chain, at(chain))),
    ];
  });
}

/** @param {Chain} chain @param {number[]} place */
function chainMark(chain, [x, y]) {
  const plain = chain.steps.length > 1 && !chain.frontier && !chain.certified;
  if (plain)
    return mark(
      { label: describe(chain), class: "chain" },
      hitArea(x, y, 7),
      svg("circle.dot", { cx: x, cy: y, r: 2.5 }),
    );
  const span = (chain.steps.length - 1) * MARKER_GAP;
  const ring = { x: x - span / 2 - 10, y: y - 10, width: span + 20, height: 20, rx: 10 };
  return mark(
    { label: describe(chain), class: chain.certified ? "chain certified" : "chain" },
    chain.certified ? svg("rect.ring", ring) : hitArea(x, y),
    chain.steps.map(({ model }, step) => modelMarker(model, x - span / 2 + step * MARKER_GAP, y)),
  );
}

/** @param {Chain} chain */
function describe({ steps, coverage, error, ms, certified }) {
  const order = steps.map((step) => `${modelName(step.model)} at ${threshold(step.threshold)}`).join(", then ");
  const figures = `handles ${percent(coverage)}, is wrong on ${percent(error, 1)} of those, takes ${milliseconds(ms)}`;
  return `${order}: ${figures}${certified ? ". Certified." : ""}`;
}
