/** ceo_brief: the request, four experts that light up as they are consulted, and the brief that they fill. */

import { h, loadStyles, svg } from "../../../lib/dom.js";
import { compact, number, percent, signed } from "../../../lib/format.js";
import { badge } from "../../../ui/feedback.js";

await loadStyles(new URL("./brief.css", import.meta.url));

/** @typedef {{lines: string[], figures: Record<string, any>, citations: Record<string, string>}} Report */
/**
 * @typedef {import("../../../lib/server-types.js").Observation & {request: string, reports: Record<string, Report>, summarized: boolean,
 *   filled_in: string[], needed: string[] | null}} Seen
 */

/** Glyphs about 20 wide, around the origin. */
const EXPERTS = [
  { key: "analyst", name: "Analyst", glyph: "M-8-7H8V7H-8ZM-8-2H8M-8 2.5H8M-2.5-2V7" },
  { key: "finance", name: "Finance", glyph: "M-8-8V8H8M-4 3l4-5 3 2.5 5-7" },
  { key: "strategy", name: "Strategy", glyph: "M-9 0a9 9 0 1 0 18 0a9 9 0 1 0-18 0M4-4 1.6 1.6-4 4-1.6-1.6Z" },
  { key: "hr", name: "HR", glyph: "M-9-6H9V7H-9ZM-9-6 0 2 9-6" },
];
const CHIEF = "M-3.5-3.5a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0M-7 7.5a7 5.5 0 0 1 14 0";
const REMARKS = { needless: "not needed", missed: "missed", netted: "safety net", lit: "", idle: "" };

/** @type {Record<string, [string, (value: any) => string]>} */
const FIGURES = {
  data_quality: ["Sound rows", percent],
  total_revenue: ["Revenue", (value) => `$${compact(value)}`],
  top_category: ["Top seller", String],
  projection: ["Next quarter", (value) => `$${compact(value)}`],
  variance_pct: ["On plan", (value) => `${signed(value, 1)}%`],
  break_even_units: ["Break-even", (value) => `${number(value)} units`],
};

/** @param {Seen} seen @param {Seen} before */
export function briefPicture(seen, before) {
  const states = EXPERTS.map(({ key, name }) => `${name}: ${seen.reports[key] ? "reported" : "not consulted"}`);
  const desk = svg(
    "svg.drawing",
    { viewBox: "0 0 280 142", role: "img", "aria-label": states.join(". ") },
    EXPERTS.map((expert, place) => expertNode(expert, 35 + 70 * place, seen)),
    svg("g.chief", { transform: "translate(140 20)" }, svg("circle", { r: 17 }), svg("path.glyph", { d: CHIEF })),
  );
  return { scene: [h("p.request", `“${seen.request}”`), desk], papers: paper(seen, before) };
}

/** @param {string} key @param {Seen} seen @returns {keyof typeof REMARKS} */
function stateOf(key, { reports, needed, filled_in }) {
  if (filled_in.includes(key)) return "netted";
  if (!reports[key]) return needed?.includes(key) ? "missed" : "idle";
  return needed && !needed.includes(key) ? "needless" : "lit";
}

/** @param {(typeof EXPERTS)[number]} expert @param {number} x @param {Seen} seen */
function expertNode({ key, name, glyph }, x, seen) {
  const state = stateOf(key, seen);
  return svg(
    "g.expert",
    { class: [state, seen.last_action === `consult ${key}` && "called"] },
    svg("path.wire", { d: `M140 37C140 62 ${x} 38 ${x} 68` }),
    svg(
      "g",
      { transform: `translate(${x} 89)` },
      svg("circle.glow", { r: 26 }),
      svg("circle.face", { r: 21 }),
      svg("path.glyph", { d: glyph }),
      svg("text.name", { y: 38 }, name),
      svg("text.remark", { y: 50 }, REMARKS[state]),
    ),
  );
}

/** @param {Seen} seen @param {Seen} before */
function paper({ reports, summarized, done, last_action }, before) {
  const written = EXPERTS.filter(({ key }) => reports[key]);
  const sections = written.map(({ key }) =>
    h("div.section", { class: !before.reports[key] && "fresh" }, section(key, reports[key])),
  );
  const ending = last_action === "submit" ? "Submitted" : "Out of steps";
  const stage = done ? ending : summarized ? "Summarized" : "Draft";
  return h(
    "div.paper",
    h("div.row.between", h("strong", "The brief"), badge(stage, done ? "solid" : "outline")),
    sections,
    !sections.length && h("p.note", done ? "It is empty." : "Reports appear here."),
  );
}

/** @param {string} key @param {Report} report */
function section(key, { lines, figures, citations }) {
  const tiles = Object.entries(figures).map(([name, value]) => {
    const [label, format] = FIGURES[name];
    return h("div", h("dt", label), h("dd", format(value)));
  });
  const prose =
    key === "strategy"
      ? h(
          "ol",
          lines.map((line) => h("li", line)),
        )
      : h(
          "div.memo",
          lines.map((line) => h("p", line)),
        );
  const sources = Object.entries(citations).map(([id, title]) => h("abbr", { title }, id));
  return [tiles.length ? h("dl.figures", tiles) : prose, sources.length > 0 && h("p.sources", "Cites", sources)];
}
