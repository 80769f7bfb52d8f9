/** The threshold and the confidence measure. The address holds them, and one that names neither means the defaults. */

import { MEASURES } from "../lib/decisions.js";
import { setQuery } from "../lib/router.js";
import { field, select, slider } from "./controls.js";

/** @import { Rule } from "../lib/decisions.js" */
/** @import { Measure } from "../lib/types.js" */

/** @type {Readonly<Rule>} */
const DEFAULT = { threshold: 0.8, measure: "top_prob" };

/** @type {Rule} */
export const rule = { ...DEFAULT };

/** What the view on show starts from. */
let usual = DEFAULT;

/** The rule as part of an address, which leaves the defaults out. */
export function ruleQuery() {
  const given = (/** @type {keyof Rule} */ part) =>
    rule[part] === DEFAULT[part] && rule[part] === usual[part] ? null : rule[part];
  return { threshold: given("threshold"), measure: given("measure") };
}

/** @param {URLSearchParams} query @param {() => void} onChange @param {Rule} [start] replaces the defaults */
export function ruleControls(query, onChange, start = DEFAULT) {
  const threshold = Number.parseFloat(query.get("threshold") ?? "");
  const measure = query.get("measure") ?? "";
  usual = start;
  rule.threshold = Math.round((threshold >= 0 && threshold <= 1 ? threshold : start.threshold) * 100) / 100;
  rule.measure = Object.hasOwn(MEASURES, measure) ? /** @type {Measure} */ (measure) : start.measure;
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
