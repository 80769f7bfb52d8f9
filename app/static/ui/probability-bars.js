/** For every option, a probability bar a model. */

import { h, wrappable } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { modelClass, modelName, modelSwatch } from "../lib/models.js";
import { icon } from "./icons.js";

/** @typedef {{key: string, label?: string, description?: string}} Option */
/** @typedef {{key: string, probs?: Record<string, number>, choice?: string}} Series a model; without `probs` it is still to answer */

const SHOWN_IN_FULL = 8;
const LEADING = 5;

/**
 * Of many options, those that any model favours show first, in their order; the rest fold away.
 * @param {Option[]} options as `optionsOf(question)` gives them @param {Series[]} series
 * @param {{reference?: string, referenceLabel?: string}} [marks]
 */
export function probabilityBars(options, series, { reference, referenceLabel = "Reference" } = {}) {
  const rows = (/** @type {Option[]} */ some) => {
    return h(
      "ul.bars",
      some.map((option) => optionRow(option, series, option.key === reference && referenceLabel)),
    );
  };
  if (options.length <= SHOWN_IN_FULL) return h("div", rows(options));
  const best = (/** @type {Option} */ { key }) => Math.max(0, ...series.map(({ probs }) => probs?.[key] ?? 0));
  const likeliest = options.toSorted((a, b) => best(b) - best(a)).slice(0, LEADING);
  const leading = new Set([reference, ...series.map(({ choice }) => choice), ...likeliest.map(({ key }) => key)]);
  const rest = options.filter(({ key }) => !leading.has(key));
  const summary = h(
    "summary",
    `${rest.length} more, none above ${percent(Math.ceil(Math.max(...rest.map(best)) * 100) / 100)}`,
  );
  const folded = h("details.disclosure.more-bars", summary);
  folded.addEventListener("toggle", () => folded.append(rows(rest)), { once: true });
  return h("div", rows(options.filter(({ key }) => leading.has(key))), rest.length > 0 && folded);
}

/** @param {Option} option @param {Series[]} series @param {string | false} referenceLabel */
function optionRow({ key, label = key, description }, series, referenceLabel) {
  const name = h(
    "div.option-name",
    h("span", wrappable(label)),
    referenceLabel && h("span.badge.good", icon("check"), referenceLabel),
  );
  return h(
    "li.option",
    h("div.option-text", name, description && h("p.note", { title: description }, description)),
    h(
      "div",
      series.map((one) => bar(one, key)),
    ),
  );
}

/** @param {Series} series @param {string} option */
function bar({ key, probs, choice }, option) {
  const share = probs?.[option];
  const text = `${modelName(key)}: ${probs ? percent(share, 1) : "no answer yet"}`;
  return h(
    "div.bar",
    { class: [modelClass(key), choice === option && "chosen"], role: "img", "aria-label": text, title: text },
    modelSwatch(key),
    h("span.bar-track", h("span.bar-fill", { style: { "--share": share ?? 0 } })),
    h("span.bar-value", percent(share)),
  );
}
