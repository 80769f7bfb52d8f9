/** Where the decision on screen comes from: a demo, a stored case, a link, or the user's own draft. */

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { parseVerbatim } from "../../lib/json.js";
import { navigate } from "../../lib/router.js";
import { recall, remember } from "../../lib/storage.js";
import { iconButton } from "../../ui/controls.js";
import { ruleQuery } from "../../ui/rule.js";
import { sameDecision } from "./draft.js";

/** @import { Catalogue } from "../../lib/demos.js" */
/** @import { Case, Decision } from "../../lib/types.js" */

/**
 * @typedef {object} Source
 * @property {string} key under which its edits are kept
 * @property {Case} original
 * @property {boolean} [isBlank]
 * @property {Record<string, string>} [id] what the server knows it by, which is also its address
 * @property {string} [title] of a stored case
 * @property {Decision} [edited] what the user has made of it
 */

/** @type {Decision} */
const BLANK = { state: "", questions: { question_1: { type: "choice" } } };

/** @type {Record<string, string> | undefined} */
let lastAddress;
/** The control that opened this demo. Its successor takes the focus, so that a keyboard can step on. */
let refocus = "";

/** @param {URLSearchParams} query @param {Catalogue} catalogue @param {AbortSignal} signal */
export async function openSource(query, { demos }, signal) {
  const named = Object.fromEntries(
    [...query].filter(([name]) => ["demo", "run", "case", "json", "new"].includes(name)),
  );
  const address = Object.keys(named).length ? named : (lastAddress ?? { demo: demos[0].id });
  const key = `edit.${JSON.stringify(address)}`;
  const kept = recall(key, "sessionStorage");
  /** @type {Source} */
  const source = { ...(await load(address, demos, signal)), key, edited: kept ? parseVerbatim(kept) : undefined };
  lastAddress = address;
  return { source, address };
}

/** Edits last as long as the tab, through reloads and other views. @param {Source} source @param {Decision} decision */
export function keepEdit(source, decision) {
  source.edited = sameDecision(decision, source.original) ? undefined : decision;
  remember(source.key, source.edited ? JSON.stringify(source.edited) : null, "sessionStorage");
}

/** @param {Record<string, string>} address @param {Catalogue["demos"]} demos @param {AbortSignal} signal @returns {Promise<Omit<Source, "key">>} */
async function load({ demo, run, case: number = "0", json }, demos, signal) {
  if (demo) {
    const original = demos.find(({ id }) => id === demo);
    if (!original) throw new Error(`There is no demo “${demo}”.`);
    return { original, id: { demo } };
  }
  if (run) {
    const path = `/api/runs/${encodeURIComponent(run)}/cases/${encodeURIComponent(number)}`;
    const original = await get(path, { signal, parse: parseVerbatim });
    return { original, id: { run, case: number }, title: original.title };
  }
  if (!json) return { original: BLANK, isBlank: true };
  const { state, questions } = parseVerbatim(json) ?? {};
  return { original: { state, questions } };
}

/** Picks a demo by group, or steps through them. @param {Catalogue} catalogue @param {Source} source */
export function demoPicker({ demos, groups }, { id }) {
  const open = (/** @type {string} */ demo, /** @type {string} */ from) => {
    refocus = from;
    navigate("decision", { demo, ...ruleQuery() });
  };
  const options = groups.map(({ id, label }) => {
    return h(
      "optgroup",
      { label },
      demos.filter(({ group }) => group === id).map((demo) => h("option", { value: demo.id }, demo.title)),
    );
  });
  const own = !id?.demo && h("option", { value: "", disabled: true }, "Your own decision");
  const menu = h(
    "select.demo-menu",
    { id: "demo", value: id?.demo ?? "", onchange: () => open(menu.value, "menu") },
    own,
    options,
  );
  const at = demos.findIndex((demo) => demo.id === id?.demo);
  const controls = {
    menu,
    left: iconButton("left", "Previous demo", () => open(demos[(at > 0 ? at : demos.length) - 1].id, "left")),
    right: iconButton("right", "Next demo", () => open(demos[(at + 1) % demos.length].id, "right")),
  };
  const used = Object.entries(controls).find(([name]) => name === refocus)?.[1];
  refocus = "";
  requestAnimationFrame(() => used?.focus());
  return h("div.demo-picker", h("label.note", { for: menu.id }, "Demo"), Object.values(controls));
}
