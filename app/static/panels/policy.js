/** What the Deploy card and the Policies view both show of a policy: its rules, its code, and what it keeps. */

import { h, loadStyles } from "../lib/dom.js";
import { exactPercent, percent, plural } from "../lib/format.js";
import { copyButton, field, tabs } from "../ui/controls.js";
import { scroller } from "../ui/layout.js";
import { chainLabel } from "./cascade.js";

/** @import { DescribedPolicy, Keeping, Rule } from "../lib/server-types.js" */

await loadStyles(new URL("./deploy.css", import.meta.url));

const WAYS = { python: "Python", http: "Python over HTTP", curl: "curl" };

/** @param {string} name @param {string} [route] */
export const policyPath = (name, route = "") => `/api/policies/${encodeURIComponent(name)}${route && `/${route}`}`;

/** @param {Rule} rule */
export function ruleView({ scope, questions, steps, coverage }) {
  const asked = scope === "pooled" ? `A mix of ${plural(questions.length, "question")}` : questions[0].name;
  return h("div.row", h("code", asked), chainLabel(steps), h("span.note", `(${percent(coverage)} need no person)`));
}

/** @param {DescribedPolicy} policy */
export function codeTabs({ name, code }) {
  const ways = Object.entries(WAYS).filter(([id]) => code[id]);
  const draw = (/** @type {string} */ id, /** @type {string} */ label) =>
    h(
      "div.snippet",
      scroller(`${label} code for ${name}`, h("pre", h("code", code[id]))),
      copyButton("Copy", () => code[id]),
    );
  return tabs(
    `Code for ${name}`,
    ways.map(([id, label]) => ({ label, draw: () => draw(id, label) })),
  );
}

/** The audit rate and the retention as fields of a form. @param {Keeping} keeping */
export function keepingFields({ rate, days }) {
  const common = { type: "number", min: 0, step: "any", required: true };
  const share = h("input", { ...common, name: "audit_rate", max: 100, value: exactPercent(rate).replace("%", "") });
  const kept = h("input", { ...common, name: "audit_days", value: days });
  return {
    elements: [field("Calls audited, in %", share), field("Days that texts are kept", kept)],
    values: () => ({ audit_rate: Number((share.valueAsNumber / 100).toPrecision(6)), audit_days: kept.valueAsNumber }),
  };
}
