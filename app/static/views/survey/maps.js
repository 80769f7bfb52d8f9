/** A survey's result: for each model, a heat map of persona by scenario. */

import { responsive } from "../../charts/basics.js";
import { heatMap } from "../../charts/heatmap.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { modelClass, modelLabel, modelName, registerModels } from "../../lib/models.js";
import { notice } from "../../ui/feedback.js";
import { card, scroller } from "../../ui/layout.js";

/**
 * @typedef {{stamp: string, time: string, scenario_source: string, models: Record<string, {name: string}>,
 *   failures: Record<string, string>}} Manifest
 * @typedef {{mean: number, sd: number | null, answer: number}} Valuation
 * @typedef {{manifest: Manifest, personas: string[], labels: string[][], models: Record<string, Valuation[][]>}} Shown
 */

/** @param {Shown} shown */
export function heatMaps({ manifest, personas, labels, models }) {
  registerModels(Object.entries(manifest.models).map(([key, { name }]) => ({ key, name })));
  const rows = personas.map((name) => name.replace(/^persona_/, ""));
  const means = Object.values(models).flatMap((grid) => grid.flat().map(({ mean }) => mean));
  /** @type {[number, number]} */
  const domain = [Math.floor(Math.min(...means)), Math.ceil(Math.max(...means))];

  const maps = Object.entries(models).map(([key, grid]) => {
    const cells = grid.map((row, at) => row.map((value, column) => cell(value, [rows[at], ...labels[column]])));
    const options = { label: `${modelName(key)}: value by persona and scenario`, domain, colour: modelClass(key) };
    const chart = responsive((width) =>
      scroller(options.label, heatMap({ rows, columns: labels, cells }, { ...options, width })),
    );
    return card({ title: modelLabel(key) }, h("div.heat-map", chart));
  });
  const failures = Object.entries(manifest.failures).map(([key, reason]) => {
    return notice("warning", `${modelName(key)} was left out. ${reason}`);
  });
  const reading = `Each cell is the mean of the model's distribution, shaded from ${domain[0]} to ${domain[1]}. Columns go by the token's kind, whether the person owns it, and how their peers stand.`;
  return [failures, maps, h("p.note", reading)];
}

/** @param {Valuation} valuation @param {string[]} place */
function cell({ mean, sd, answer }, place) {
  const spread = sd === null ? "" : ` ± ${number(sd, 2)}`;
  const label = `${place.join(", ")}: ${number(mean, 2)}${spread}, most probably ${number(answer)}`;
  return { value: mean, text: number(mean, 1), label };
}
