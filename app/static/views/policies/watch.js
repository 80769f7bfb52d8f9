/** A policy's answers over time and by label, and what its audits show. */

import { mark, niceDomain, plot, responsive, ticks } from "../../charts/basics.js";
import { post } from "../../lib/api.js";
import { h, svg } from "../../lib/dom.js";
import { compact, exactPercent, number, percent, percentRange, plural } from "../../lib/format.js";
import { href, redraw } from "../../lib/router.js";
import { keepingFields, policyPath } from "../../panels/policy.js";
import { badge, emptyState, showError } from "../../ui/feedback.js";
import { card, disclosure, longTable, stat, table } from "../../ui/layout.js";

/** @import { DescribedPolicy, Hour, LabelCount, PolicyActivity, PolicyHealth, Tally } from "../../lib/server-types.js" */

const [HOUR, DAY] = [3600, 86400];

/** @param {PolicyActivity} activity @param {DescribedPolicy} policy */
export function trafficCard({ hours, labels }, policy) {
  const head = { title: "Answers", note: "Served, in process and applied to files." };
  if (!hours.length && !labels.length)
    return card(head, emptyState("No answers yet", "Call it, or apply it to a file."));
  const sum = (/** @type {"acted" | "deferred"} */ kind) => labels.reduce((total, row) => total + row[kind], 0);
  const answers = sum("acted") + sum("deferred");
  const certified = policy.rules.reduce((total, { coverage }) => total + coverage, 0) / policy.rules.length;
  /** @type {import("../../ui/layout.js").Column<LabelCount>[]} */
  const columns = [
    {
      label: "Answer",
      cell: ({ question, label }) => [policy.rules.length > 1 && label && `${question}: `, label || question],
    },
    { label: "Acted", cell: ({ acted }) => number(acted), numeric: true },
    { label: "Deferred", cell: ({ deferred }) => number(deferred), numeric: true },
    { label: "Share", cell: ({ acted, deferred }) => percent((acted + deferred) / answers, 1), numeric: true },
  ];
  return card(
    head,
    h(
      "div.stats",
      stat(`By version ${policy.version}`, number(answers)),
      stat("Acted on", percent(answers ? sum("acted") / answers : null), `${percent(certified)} when certified`),
      stat("Deferred", number(sum("deferred"))),
    ),
    hours.length > 0 && [
      responsive((width) => trafficChart(hours, width)),
      h("div.legend", h("span.traffic-key.acted", "Acted on"), h("span.traffic-key.deferred", "Deferred")),
    ],
    labels.length > 0 && disclosure("By label", longTable("Answers by label", columns, labels)),
  );
}

/** Stacked bars up to now: by the hour for up to two days, and then by the day. @param {Hour[]} hours @param {number} width */
function trafficChart(hours, width) {
  const now = Date.now() / 1000;
  const step = now - hours[0].start > 2 * DAY ? DAY : HOUR;
  const shift = step === DAY ? new Date().getTimezoneOffset() * 60 : 0;
  const slot = (/** @type {number} */ time) => Math.floor((time - shift) / step) - Math.floor((now - shift) / step);
  /** @type {Intl.DateTimeFormatOptions} */
  const style = step === DAY ? { month: "short", day: "numeric" } : { hour: "numeric", minute: "2-digit" };
  const named = (/** @type {number} */ at) =>
    new Date(((Math.floor((now - shift) / step) + at) * step + shift) * 1000).toLocaleString(undefined, style);
  const bars = [...new Set(hours.map(({ start }) => slot(start)))].map((at) => {
    const own = hours.filter(({ start }) => slot(start) === at);
    const sum = (/** @type {"acted" | "deferred"} */ kind) => own.reduce((total, hour) => total + hour[kind], 0);
    return { at, acted: sum("acted"), all: sum("acted") + sum("deferred") };
  });
  const first = Math.min(bars[0].at, -23);
  const frame = {
    label: "Answers over time",
    width,
    height: 200,
    margin: { bottom: 26 },
    x: {
      domain: /** @type {[number, number]} */ ([first - 0.5, 0.5]),
      ticks: ticks([first, 0], width / 130),
      format: named,
    },
    y: {
      domain: niceDomain([0, Math.max(5, ...bars.map(({ all }) => all))]),
      label: `Answers ${step === DAY ? "a day" : "an hour"}`,
      format: compact,
    },
  };
  return plot(frame, (x, y) =>
    bars.map(({ at, acted, all }) => {
      const across = { x: x(at - 0.4), width: x(at + 0.4) - x(at - 0.4) };
      return mark(
        { label: `${named(at)}: ${number(acted)} acted on, ${number(all - acted)} deferred` },
        svg("rect.traffic-bar.acted", { ...across, y: y(acted), height: y(0) - y(acted) }),
        svg("rect.traffic-bar.deferred", { ...across, y: y(all), height: y(acted) - y(all) }),
      );
    }),
  );
}

/** @param {PolicyActivity} activity @param {DescribedPolicy} policy @param {PolicyHealth} health */
export function auditsCard({ audits, kept_texts }, { name, keeping }, { audits_waiting }) {
  const label = h("a.button", { href: href(["policies", name, "audits"]) }, `Label ${plural(audits_waiting, "audit")}`);
  const note = "A random sample of its calls, labelled without seeing its answers. Too many mistakes raise its alarm.";
  /** @type {import("../../ui/layout.js").Column<Tally>[]} */
  const columns = [
    {
      label: "Of",
      cell: ({ of, source }) => [of.charAt(0).toUpperCase() + of.slice(1), " ", badge(source)],
    },
    { label: "Labelled", cell: (tally) => number(tally.audits), numeric: true },
    { label: "Wrong", cell: ({ wrong }) => number(wrong), numeric: true },
    { label: "Skipped", cell: ({ unknown }) => number(unknown), numeric: true },
    { label: "Error, at 95%", cell: errorCell, numeric: true },
    { label: "Bound", cell: ({ limit }) => exactPercent(limit), numeric: true },
  ];
  return card(
    { title: "Audits", note, actions: audits_waiting > 0 && label },
    audits.length
      ? table("Audits", columns, audits)
      : h("p", "None has been labelled, so nothing shows yet that its bound holds in use."),
    h("p.note", keeping.sentence, ` It holds ${plural(kept_texts, "text")} now.`),
    disclosure("Change what is kept", keepingForm(name, keeping)),
  );
}

/** @param {Tally} tally */
function errorCell({ interval: [low, high], limit }) {
  return h("span", { class: low > limit ? "text-error" : high <= limit && "text-good" }, percentRange(low, high, 1));
}

/** @param {string} name @param {DescribedPolicy["keeping"]} keeping */
function keepingForm(name, keeping) {
  const [fields, problem] = [keepingFields(keeping), h("div")];
  const form = h("form.toolbar", fields.elements, h("button.button", { type: "submit" }, "Save"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    post(policyPath(name, "keeping"), fields.values()).then(redraw, (error) => showError(problem, error, form));
  });
  return [form, h("p.note", "Texts that are older go at once, and 0 deletes them all."), problem];
}
