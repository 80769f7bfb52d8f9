/** How often each probe changed each model's answer. The exported report draws this too, so it calls no API. */

import { h } from "../lib/dom.js";
import { MISSING, number, percent, percentRange } from "../lib/format.js";
import { modelLabel } from "../lib/models.js";
import { badge } from "../ui/feedback.js";
import { table } from "../ui/layout.js";

/** @import { ProbeCount, Probed } from "../lib/server-types.js" */

/** @param {Probed} probed */
export function probeResults({ cases, probes }) {
  const outcome = cases === 1 ? changes : rate;
  const columns = probes.map(({ label, models }) => ({
    label,
    cell: (/** @type {string} */ key) => [models[key].compared ? outcome(models[key]) : MISSING, failures(models[key])],
  }));
  return table("Changed answers", [{ label: "Model", cell: modelLabel }, ...columns], Object.keys(probes[0].models));
}

/** @param {ProbeCount} count */
function changes({ compared, changed, examples }) {
  if (!changed) return badge("Same answer", "good");
  const lines = examples.map(({ question, from, to }) => h("p.note", `${question}: ${from} → ${to}`));
  return [badge(compared > 1 ? `Changed ${changed} of ${compared}` : "Changed", "error"), lines];
}

/** @param {ProbeCount} count */
function rate({ compared, changed, rate: share, interval }) {
  const detail = ` ${number(changed)} of ${number(compared)} (${percentRange(interval?.[0], interval?.[1])})`;
  return [h("strong.num", percent(share)), h("span.note.num", detail)];
}

/** @param {ProbeCount} count */
const failures = ({ failed, error }) => failed > 0 && h("p.note", `${number(failed)} not answered: ${error}`);
