/** Where the decision on screen comes from: a demo, a stored case or a link, and the user's draft of it. */

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { parseJson, parseVerbatim } from "../../lib/json.js";
import { navigate, setQuery } from "../../lib/router.js";
import { iconButton } from "../../ui/controls.js";
import { ruleQuery } from "../../ui/rule.js";
import { toFields } from "./fields.js";

/** @import { Catalogue } from "../../lib/demos.js" */
/** @import { Case, Decision, StoredCase } from "../../lib/types.js" */
/** @import { Typed } from "./editor.js" */

/** @type {Decision} */
const BLANK = { state: "", questions: { question_1: { type: "choice" } } };
const ADDRESS_NAMES = ["demo", "run", "case", "max_error", "json", "new"];
const TITLE_CHARS = 50;

/** @type {Draft<Record<string, {title: string, address: Record<string, string>}>>} Every draft of this tab, by its id. */
const index = new Draft("decisions", {});
const draftOf = (/** @type {string} */ id) =>
  new Draft(`decision.${id}`, { typed: /** @type {Typed | null} */ (null) });

/** A decision, and its draft. A draft has an address of its own, so that the decision's address still shows the original. */
export class Source {
  /** @param {Record<string, string>} address @param {Case & Partial<StoredCase>} original @param {string | null} draftId */
  constructor(address, original, draftId) {
    const { demo, run, case: number = "0" } = address;
    this.address = address;
    this.original = original;
    /** @type {Record<string, string> | undefined} What the server knows it by. */
    this.id = demo ? { demo } : run ? { run, case: number } : undefined;
    this.isBlank = original === BLANK;
    this.draftId = draftId && draftOf(draftId).isChanged ? draftId : null;
    this.isDraftElsewhere = draftId !== this.draftId;
  }

  /** @param {URLSearchParams} query @param {Catalogue} catalogue @param {AbortSignal} signal */
  static async open(query, { demos }, signal) {
    const named = [...query].filter(([name]) => ADDRESS_NAMES.includes(name));
    const address = named.length ? Object.fromEntries(named) : { demo: demos[0].id };
    const source = new Source(address, await load(address, demos, signal), query.get("draft"));
    signal.throwIfAborted();
    setQuery({ ...address, draft: source.draftId });
    return source;
  }

  /** What the editor starts with. @returns {Typed} */
  get typed() {
    return (this.draftId && draftOf(this.draftId).value.typed) ?? toFields(this.original);
  }

  /** @param {Typed} typed */
  keep(typed) {
    if (!this.draftId) {
      this.draftId = Math.random().toString(36).slice(2, 8);
      setQuery({ draft: this.draftId });
    }
    const state = typeof typed === "string" ? typed.replace(/^[{\s]*"state":\s*/, "") : typed.state;
    const text = typeof state === "string" ? state : JSON.stringify(state);
    const title = text.slice(0, TITLE_CHARS).trim() || "No state yet";
    draftOf(this.draftId).update({ typed });
    index.update({ [this.draftId]: { title, address: { ...this.address, draft: this.draftId } } });
  }

  /** Go back to the original. */
  reset() {
    if (!this.draftId) return;
    const [draft, id] = [draftOf(this.draftId), this.draftId];
    const show = () => navigate("decision", { ...this.address, draft: draft.isChanged ? id : null, ...ruleQuery() });
    draft.discard("Your edits were removed.", show);
  }
}

/** @param {Record<string, string>} address @param {Catalogue["demos"]} demos @param {AbortSignal} signal @returns {Promise<Case>} */
async function load({ demo, run, case: number = "0", max_error, json }, demos, signal) {
  if (demo) {
    const found = demos.find(({ id }) => id === demo);
    if (!found) throw new Error(`There is no demo “${demo}”.`);
    return found;
  }
  if (run) {
    const path = `/api/runs/${encodeURIComponent(run)}/cases/${encodeURIComponent(number)}`;
    // The state keeps its spelling, and the figures are plain numbers.
    const parse = (/** @type {string} */ text) => {
      const { state, questions } = parseVerbatim(text);
      return { ...parseJson(text), state, questions };
    };
    return get(max_error ? `${path}?${new URLSearchParams({ max_error })}` : path, { signal, parse });
  }
  if (!json) return BLANK;
  try {
    const { state, questions } = parseVerbatim(json) ?? {};
    toFields({ state, questions });
    return { state, questions };
  } catch (error) {
    throw new Error(
      `This link holds no decision, and may have been cut short. ${/** @type {Error} */ (error).message}`,
    );
  }
}

/** The control that opened this decision. Its successor takes the focus, so that a keyboard can step on. */
let refocus = "";

/** Picks a draft or a demo, or steps through the demos. `refresh` follows an edit. @param {Catalogue} catalogue @param {Source} source */
export function decisionPicker({ demos, groups }, source) {
  const open = (/** @type {string} */ id, /** @type {string} */ from) => {
    refocus = from;
    navigate("decision", { ...(index.value[id]?.address ?? { demo: id }), ...ruleQuery() });
  };
  const own = h("optgroup", { label: "Your own" });
  const byGroup = groups.map(({ id, label }) => {
    const members = demos.filter(({ group }) => group === id);
    return h(
      "optgroup",
      { label },
      members.map((demo) => h("option", { value: demo.id }, demo.title)),
    );
  });
  const menu = h("select.demo-menu", { id: "demo", onchange: () => open(menu.value, "menu") }, own, byGroup);
  function refresh() {
    const drafts = Object.entries(index.value).filter(([id]) => draftOf(id).isChanged);
    const chosen = source.draftId ?? source.id?.demo ?? "";
    const options = drafts.map(([value, { title }]) => h("option", { value }, `Draft: ${title}`));
    fill(own, !chosen && h("option", { value: "", disabled: true }, "Your own decision"), options);
    own.hidden = !own.hasChildNodes();
    menu.value = chosen;
  }
  refresh();
  const at = demos.findIndex((demo) => demo.id === source.id?.demo);
  const controls = {
    menu,
    left: iconButton("left", "Previous demo", () => open(demos[(at > 0 ? at : demos.length) - 1].id, "left")),
    right: iconButton("right", "Next demo", () => open(demos[(at + 1) % demos.length].id, "right")),
  };
  const used = Object.entries(controls).find(([name]) => name === refocus)?.[1];
  refocus = "";
  requestAnimationFrame(() => used?.focus());
  const element = h("div.demo-picker", h("label.note", { for: menu.id }, "Demo"), Object.values(controls));
  return { element, refresh };
}
