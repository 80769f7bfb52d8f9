/** A survey's result: its downloads, and for each model a heat map of persona by scenario. */

import { h } from "../../lib/dom.js";
import { dateTime, number, plural } from "../../lib/format.js";
import { modelClass, modelLabel, modelName, registerModels } from "../../lib/models.js";
import { notice } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { card, scroller } from "../../ui/layout.js";

/** @import { HeatCell, ShownSurvey, SurveyManifest } from "../../lib/server-types.js" */

/** @param {SurveyManifest} manifest */
export const surveyName = ({ name, personas, scenario_source }) =>
  name || `${plural(Object.keys(personas).length, "persona")}, ${scenario_source}`;

/** @param {ShownSurvey} shown */
export function surveyResult({ id, manifest, personas, labels, models }) {
  registerModels(Object.entries(manifest.models).map(([key, { name }]) => ({ key, name })));
  const names = personas.map((name) => name.replace(/^persona_/, ""));
  const means = Object.values(models).flatMap((grid) => grid.flat().map(({ mean }) => mean));
  const [low, high] = [Math.floor(Math.min(...means)), Math.ceil(Math.max(...means))];

  const maps = Object.entries(models).map(([key, grid]) => {
    const rows = grid.map((row, at) => {
      const cells = row.map((value, column) =>
        cell(value, (value.mean - low) / (high - low || 1), [names[at], ...labels[column]]),
      );
      return h("tr", h("th", { scope: "row" }, names[at]), cells);
    });
    const map = h("table.heat-map", { class: modelClass(key) }, h("thead", headings(labels)), h("tbody", rows));
    return card(
      { title: modelLabel(key), level: 3 },
      scroller(`${modelName(key)}: value by persona and scenario`, map),
    );
  });
  const failures = Object.entries(manifest.failures).map(([key, reason]) => {
    return notice("warning", `${modelName(key)} was left out. ${reason}`);
  });
  const downloads = Object.entries({ csv: "Table as CSV", parquet: "Parquet" }).map(([format, label]) => {
    const href = `./api/surveys/${encodeURIComponent(id)}/table?format=${format}`;
    return h("a.button", { href, download: "" }, icon("download"), label);
  });
  const title = h("div", h("h2.headline", surveyName(manifest)), h("p.note", dateTime(manifest.time)));
  const reading = `Each cell is the mean of the model’s distribution, shaded from ${low} to ${high}. Columns go by the token’s kind, whether the person owns it, and how their peers stand.`;
  return [h("div.page-header", title, h("div.row", downloads)), failures, maps, h("p.note", reading)];
}

/** A row a level. Neighbouring columns whose labels agree so far share a heading. @param {string[][]} labels outermost first */
function headings(labels) {
  const depth = Math.max(...labels.map(({ length }) => length));
  return Array.from({ length: depth }, (_, level) => {
    const paths = labels.map((label) => label.slice(0, level + 1).join("\n"));
    const starts = [...paths.keys()].filter((at) => paths[at] !== paths[at - 1]);
    const cells = starts.map((from, at) => {
      const [text, colspan] = [labels[from][level], (starts[at + 1] ?? paths.length) - from];
      return text ? h("th", { scope: "col", colspan }, text) : h("td", { colspan });
    });
    return h("tr", h("td"), cells);
  });
}

/** @param {HeatCell} valuation @param {number} share of the scale @param {string[]} place */
function cell({ mean, sd, answer }, share, place) {
  const spread = sd === null ? "" : ` ± ${number(sd, 2)}`;
  const title = `${place.join(", ")}: ${number(mean, 2)}${spread}, most probably ${number(answer)}`;
  return h("td", { title, style: { "--share": share } }, number(mean, 1));
}
