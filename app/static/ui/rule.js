/** The threshold and the confidence measure. They follow the user from view to view, and stand in the address. */

import { MEASURES } from "../lib/decisions.js";
import { setQuery } from "../lib/router.js";
import { field, select, slider } from "./controls.js";

/** @import { Rule } from "../lib/decisions.js" */
/** @import { Measure } from "../lib/types.js" */

/** @type {Readonly<Rule>} */
const DEFAULT = { threshold: 0.8, measure: "top_prob" };

/** @type {Rule} */
export const rule = { ...DEFAULT };

/** The rule as part of an address, which leaves the defaults out. */
export function ruleQuery() {
  return {
    threshold: rule.threshold === DEFAULT.threshold ? null : rule.threshold,
    measure: rule.measure === DEFAULT.measure ? null : rule.measure,
  };
}

/** @param {URLSearchParams} query @param {() => void} onChange */
export function ruleControls(query, onChange) {
  const threshold = Number.parseFloat(query.get("threshold") ?? "");
  const measure = query.get("measure") ?? "";
  if (threshold >= 0 && threshold <= 1) rule.threshold = Math.round(threshold * 100) / 100;
  if (Object.hasOwn(MEASURES, measure)) rule.measure = /** @type {Measure} */ (measure);
  const record = () => setQuery(ruleQuery());
  record();

  const onInput = (/** @type {number} */ value) => {
    rule.threshold = value;
    onChange();
  };
  const onMeasure = (/** @type {string} */ value) => {
    rule.measure = /** @type {Measure} */ (value);
    record();
    onChange();
  };
  return [
    slider({ label: "Threshold", value: rule.threshold, onInput, onChange: record }),
    field("Confidence means", select(Object.entries(MEASURES), rule.measure, onMeasure)),
  ];
}
