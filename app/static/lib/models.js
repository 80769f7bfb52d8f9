/** One name, colour and marker shape a model, everywhere. The shape tells models apart where colour cannot. */

import { h, svg, wrappable } from "./dom.js";

const COLOURS = 9; // .m0 to .m8 in base.css

/** Outlines about 10 wide, around the origin. */
const SHAPES = [
  "M0-5.2 5.2 4.2H-5.2Z",
  "M0-5.5 5.5 0 0 5.5-5.5 0Z",
  "M0 5.2 5.2-4.2H-5.2Z",
  "M-1.8-5h3.6v3.2H5v3.6H1.8V5h-3.6V1.8H-5v-3.6h3.2Z",
  "M-4.6 0a4.6 4.6 0 1 0 9.2 0a4.6 4.6 0 1 0-9.2 0Z",
  "M-4.1-4.1h8.2v8.2h-8.2Z",
  "M0-5.6 1.7-2 5.5-1.5 2.7 1.2 3.4 5 0 3.2-3.4 5-2.7 1.2-5.5-1.5-1.7-2Z",
  "M5.2 0-4.2 5.2V-5.2Z",
];

/** @type {Map<string, {name: string, slot: number, baseline: boolean}>} */
const known = new Map();

/**
 * Name models, in comparison order. A model keeps the colour that it got first.
 * @param {{key: string, name?: string, baseline?: boolean}[]} models a scripted baseline is grey and hollow, and uses up no colour
 */
export function registerModels(models) {
  for (const { key, name, baseline } of models) look(key, baseline).name = name ?? look(key, baseline).name;
}

/** @param {string} key */
function look(key, baseline = false) {
  let found = known.get(key);
  if (!found) {
    found = { name: key, slot: [...known.values()].filter((other) => other.baseline === baseline).length, baseline };
    known.set(key, found);
  }
  return found;
}

/** @param {string} key */
export const modelName = (key) => look(key).name;

/** The class that sets `--model` to this model's colour. @param {string} key */
export const modelClass = (key) => (look(key).baseline ? "scripted" : `m${look(key).slot % COLOURS}`);

/** The model's marker, for a chart. @param {string} key */
export function modelMarker(key, x = 0, y = 0, size = 1) {
  const transform = `translate(${x} ${y}) scale(${size})`;
  return svg("path.marker", { class: modelClass(key), d: SHAPES[look(key).slot % SHAPES.length], transform });
}

/** The model's marker, for a line of text. @param {string} key */
export const modelSwatch = (key) =>
  svg("svg.swatch", { viewBox: "-6 -6 12 12", "aria-hidden": true }, modelMarker(key));

/** Marker and name. @param {string} key */
export const modelLabel = (key) => h("span.model", modelSwatch(key), h("span.model-name", wrappable(modelName(key))));
