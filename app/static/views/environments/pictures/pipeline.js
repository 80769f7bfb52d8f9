/** debugml: three dials on the pipeline, and the accuracy that comes out of it. */

import { h, loadStyles, svg } from "../../../lib/dom.js";
import { number, percent, signed } from "../../../lib/format.js";

await loadStyles(new URL("./pipeline.css", import.meta.url));

/**
 * @typedef {import("../../../lib/server-types.js").Observation & {accuracy: number, precision: number, recall: number, scaling: boolean,
 *   feature_count: number, test_split: number, model_type: string}} Seen
 */
/** @typedef {{name: string, turn: (seen: Seen) => number, text: (seen: Seen) => string, good: [number, number], ticks: number}} Dial */

const SWEEP = 240; // degrees, from one end of a dial to the other
const LOWEST = 0.4;

/** @type {Dial[]} A dial's turn, and its good range, run from 0 to 1. */
const DIALS = [
  {
    name: "Scaling",
    turn: (seen) => +seen.scaling,
    text: (seen) => (seen.scaling ? "On" : "Off"),
    good: [0.8, 1],
    ticks: 2,
  },
  {
    name: "Features",
    turn: (seen) => (seen.feature_count - 1) / 5,
    text: (seen) => String(seen.feature_count),
    good: [0.36, 0.84],
    ticks: 6,
  },
  {
    name: "Test split",
    turn: (seen) => seen.test_split,
    text: (seen) => percent(seen.test_split),
    good: [0.12, 0.28],
    ticks: 11,
  },
];

/** @param {number} turn */
const degrees = (turn) => (turn - 0.5) * SWEEP;

/** @param {number} radius @param {number} turn */
function onRim(radius, turn) {
  const angle = (degrees(turn) * Math.PI) / 180;
  return `${(radius * Math.sin(angle)).toFixed(2)} ${(-radius * Math.cos(angle)).toFixed(2)}`;
}

/** @param {number} radius */
const arc = (radius, from = 0, to = 1) =>
  `M${onRim(radius, from)}A${radius} ${radius} 0 ${+((to - from) * SWEEP > 180)} 1 ${onRim(radius, to)}`;

/** @param {number} count @param {number} inner @param {number} outer */
function tickMarks(count, inner, outer) {
  const turns = Array.from({ length: count }, (_, index) => index / (count - 1));
  return svg("path.ticks", { d: turns.map((turn) => `M${onRim(inner, turn)}L${onRim(outer, turn)}`).join("") });
}

/** @param {Seen} seen @param {Seen} before */
export function pipelinePicture(seen, before) {
  const readings = [`Accuracy ${number(seen.accuracy, 2)}`, ...DIALS.map(({ name, text }) => `${name}: ${text(seen)}`)];
  const drawing = svg(
    "svg.drawing",
    { viewBox: "0 0 280 268", role: "img", "aria-label": readings.join(". ") },
    svg("path.pipe", { d: "M48 190V172q0-12 12-12H220q12 0 12 12V190M140 190V132" }),
    gauge(seen, before),
    DIALS.map((dial, place) => knob(dial, 48 + 92 * place, seen, before)),
  );
  const figures = [
    ["Model", seen.model_type],
    ["Precision", number(seen.precision, 2)],
    ["Recall", number(seen.recall, 2)],
  ];
  const caption = h(
    "dl.figures.centred",
    figures.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
  return { scene: [drawing, caption] };
}

/** @param {Seen} seen @param {Seen} before */
function gauge({ accuracy }, before) {
  const turn = (/** @type {number} */ value) => (value - LOWEST) / (1 - LOWEST);
  const change = accuracy - before.accuracy;
  return svg(
    "g.gauge",
    { transform: "translate(140 90)" },
    tickMarks(13, 62, 66),
    svg("path.track", { d: arc(76) }),
    svg("path.level", {
      d: arc(76),
      pathLength: 1,
      style: { "--from": 1 - turn(before.accuracy), "--to": 1 - turn(accuracy) },
    }),
    svg("path.target", { d: `M${onRim(66, turn(0.9))}L${onRim(86, turn(0.9))}` }),
    svg("text.remark", { transform: `translate(${onRim(98, turn(0.9))})`, dy: 3 }, "0.9"),
    svg("text.remark", { y: -28 }, "Accuracy"),
    svg("text.reading", { y: 8 }, number(accuracy, 2)),
    change !== 0 && svg("text.name", { y: 28, class: change > 0 ? "gain" : "loss" }, signed(change, 3)),
  );
}

/** @param {Dial} dial @param {number} x @param {Seen} seen @param {Seen} before */
function knob({ name, turn, text, good, ticks }, x, seen, before) {
  const [from, to] = [turn(before), turn(seen)];
  return svg(
    "g.knob",
    { transform: `translate(${x} 206)`, class: to >= good[0] && to <= good[1] ? "sound" : "faulty" },
    svg("circle.plate", { r: 35 }),
    svg("path.track", { d: arc(31) }),
    svg("path.zone", { d: arc(31, ...good) }),
    tickMarks(ticks, 23.5, 26.5),
    svg("circle.face", { r: 20 }),
    svg("path.pointer", { d: "M0-7V-16", style: { "--from": `${degrees(from)}deg`, "--to": `${degrees(to)}deg` } }),
    svg("text.setting", { y: 41 }, text(seen)),
    svg("text.remark", { y: 56 }, name),
  );
}
