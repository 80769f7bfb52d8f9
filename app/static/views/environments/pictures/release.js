/** model_release: three documents that open as they are inspected, the checklist, and the signal for the launch. */

import { h, loadStyles, svg } from "../../../lib/dom.js";
import { sentenceCase } from "../../../lib/format.js";
import { icon } from "../../../ui/icons.js";

await loadStyles(new URL("./release.css", import.meta.url));

/**
 * @typedef {import("../../../lib/server-types.js").Observation & {document_index: string[], documents: Record<string, string>,
 *   package: Record<string, string | null>, unset: string[], critical_gaps: string[]}} Seen
 */

const CHANNELS = ["hold", "beta", "public"];

/** @param {Seen} seen @param {Seen} before */
export function releasePicture(seen, before) {
  const checks = Object.keys(seen.package).map((name) => check(name, seen, before));
  return {
    scene: h("div.clipboard", h("ul.checklist", checks), signal(seen.package.channel)),
    papers: h(
      "div.documents",
      seen.document_index.map((name) => sheet(name, seen, before)),
    ),
  };
}

/** @param {string} name @param {Seen} seen @param {Seen} before */
function check(name, { package: values, unset, critical_gaps }, before) {
  const state = unset.includes(name) ? "open" : critical_gaps.includes(name) ? "failed" : "passed";
  const box = h(
    "span.tick",
    { role: "img", "aria-label": state },
    state !== "open" && icon(state === "passed" ? "check" : "cross"),
  );
  return h(
    "li",
    { class: [state, state !== "open" && before.unset.includes(name) && "fresh"] },
    box,
    h("span", h("span.check-name", sentenceCase(name)), h("span.check-value", values[name] ?? "not chosen")),
  );
}

/** @param {string | null} chosen */
function signal(chosen) {
  const lamps = CHANNELS.map((channel, place) =>
    svg(
      "g",
      { class: [channel, channel === chosen && "lit"], transform: `translate(30 ${26 + 48 * place})` },
      svg("circle.glow", { r: 17 }),
      svg("circle.bulb", { r: 12 }),
      svg("text", { y: 26 }, sentenceCase(channel)),
    ),
  );
  const housing = svg("rect.housing", { width: 60, height: 160, rx: 14 });
  return svg("svg.signal", { viewBox: "0 0 60 160", "aria-hidden": true }, housing, lamps);
}

/** @param {string} name @param {Seen} seen @param {Seen} before */
function sheet(name, { documents }, before) {
  const text = documents[name];
  return h(
    "div.sheet",
    { class: [!text && "sealed", text && !before.documents[name] && "fresh"] },
    h("p.row.between", h("strong", sentenceCase(name)), !text && h("span.muted", "Not read")),
    text ? h("p", text) : h("div.unread"),
  );
}
