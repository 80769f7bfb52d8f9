/** One row and its options. One key labels it; typing finds an option among many. */

import { fill, h, loadStyles, uniqueId, wrappable } from "../lib/dom.js";
import { asText, isObject } from "../lib/json.js";
import { button } from "./controls.js";

await loadStyles(new URL("./labeller.css", import.meta.url));

/** @typedef {{key: string, label: string, description?: string}} Option */
/**
 * @typedef {object} Row
 * @property {unknown} state
 * @property {string} name the question's
 * @property {string} [instructions]
 * @property {Option[]} options
 * @property {string[]} [suggested] keys, likeliest first
 * @property {boolean} [canUndo]
 */

const DIGITS = [..."1234567890"];
const wordsOf = (/** @type {string} */ text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/**
 * While a handler's promise is pending, keys label nothing: the next row has not been seen yet.
 * @param {{onLabel: (key: string | null) => unknown, onSkip: () => unknown, onUndo: () => unknown, signal: AbortSignal}} handlers
 *   a key of null is "none of these"
 */
export function labeller({ onLabel, onSkip, onUndo, signal }) {
  /** @type {Row} */
  let row = { state: "", name: "", options: [] };
  /** @type {Option[]} */
  let listed = [];
  /** @type {Map<string, Option>} */
  let shortcuts = new Map();
  let [active, isBusy] = [-1, false];

  const text = h("div.labeller-state", { tabindex: 0, role: "group", "aria-label": "The row", "aria-live": "polite" });
  const asked = h("h2");
  const list = h("div.labeller-options", { id: uniqueId(), role: "listbox", "aria-label": "Options", tabindex: 0 });
  const search = h("input", {
    type: "text",
    role: "combobox",
    "aria-label": "Find an option",
    "aria-controls": list.id,
    "aria-expanded": true,
    placeholder: "Type to find an option",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => drawOptions(),
  });
  const undo = button([keyCap("←"), "Undo"], () => row.canUndo && act(onUndo), { class: "quiet" });
  const others = h(
    "div.row",
    button([keyCap("-"), "None of these"], () => choose(null)),
    button([keyCap("→"), "Skip"], () => act(onSkip)),
    h("span.grow"),
    undo,
  );
  const element = h("section.card.labeller", { tabindex: -1 }, text, h("div.row.between", asked, search), list, others);

  /** @param {() => unknown} handler */
  async function act(handler) {
    if (isBusy) return;
    isBusy = true;
    if (search.value) clearSearch();
    if (document.activeElement !== search) element.focus({ preventScroll: true });
    try {
      await handler();
    } finally {
      isBusy = false;
    }
  }

  const choose = (/** @type {string | null} */ key) => act(() => onLabel(key));

  function clearSearch() {
    search.value = "";
    drawOptions();
  }

  function drawOptions() {
    const { options, suggested = [] } = row;
    const first = suggested.flatMap((key) => options.find((option) => option.key === key) ?? []);
    const isMany = options.length > DIGITS.length;
    listed = search.value ? matching(options, search.value) : isMany ? [...new Set([...first, ...options])] : options;
    shortcuts = search.value ? new Map() : shortcutsOf(isMany ? first : options);
    const keys = new Map([...shortcuts].map(([key, option]) => [option, key]));
    const draw = (/** @type {Option} */ option) =>
      h(
        "div",
        { id: uniqueId(), role: "option", title: option.description || null, onclick: () => choose(option.key) },
        keys.has(option) && keyCap(keys.get(option) ?? ""),
        h("span", wrappable(option.label)),
      );
    fill(list, listed.map(draw));
    list.hidden = !listed.length;
    list.scrollTop = 0;
    activate(search.value ? 0 : listed.indexOf(first[0]));
  }

  /** Enter chooses the active option. @param {number} at */
  function activate(at) {
    active = at;
    for (const [index, item] of [...list.children].entries()) item.ariaSelected = String(index === at);
    for (const owner of [search, list]) owner.setAttribute("aria-activedescendant", list.children[at]?.id ?? "");
  }

  /** @param {number} step */
  function move(step) {
    activate((Math.max(active, step > 0 ? -1 : 0) + step + listed.length) % listed.length);
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  /** What a key does, if anything. @param {KeyboardEvent} event @returns {(() => unknown) | undefined} */
  function commandOf({ key, ctrlKey, metaKey, altKey, target }) {
    const isUndo = ctrlKey || metaKey ? key === "z" : key === "ArrowLeft" && !altKey;
    if (isUndo && !search.value) return () => undo.click();
    if (ctrlKey || metaKey || altKey) return;
    if (target !== text && (key === "ArrowDown" || key === "ArrowUp")) return () => move(key === "ArrowUp" ? -1 : 1);
    const isOnControl = target instanceof Element && target.closest("a, button, summary");
    if (key === "Enter" && !isOnControl && listed[active]) return () => choose(listed[active].key);
    if (key === "Escape") return clearSearch;
    if (search.value) return;
    const option = shortcuts.get(key.toLowerCase());
    if (option) return () => choose(option.key);
    return { "-": () => choose(null), ArrowRight: () => act(onSkip) }[key];
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const target = /** @type {Element} */ (event.target);
    const isElsewhere = target !== search && target.closest("input, select, textarea, dialog");
    if (isElsewhere || event.isComposing || !element.checkVisibility()) return;
    const command = commandOf(event);
    if (command) {
      event.preventDefault();
      if (!event.repeat || event.key === "ArrowDown" || event.key === "ArrowUp") command();
    } else if (/^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) search.focus({ preventScroll: true });
  }

  document.addEventListener("keydown", onKey, { signal });

  /** @param {Row} next */
  function show(next) {
    row = next;
    fill(text, stateOf(row.state));
    text.scrollTop = 0;
    fill(asked, row.instructions || row.name);
    undo.ariaDisabled = row.canUndo ? null : "true";
    drawOptions();
  }

  return { element, show };
}

const keyCap = (/** @type {string} */ key) => h("kbd", { "aria-hidden": true }, key);

/** Where every label is one digit, as on a scale, that digit is its key. @param {Option[]} options */
function shortcutsOf(options) {
  if (String(options.map(({ key }) => key)) === "true,false")
    return new Map(["1", "2", "y", "n"].map((key, at) => [key, options[at % 2]]));
  const areDigits = options.every(({ label }) => DIGITS.includes(label));
  return new Map(options.map((option, at) => [areDigits ? option.label : DIGITS[at], option]));
}

/** The whole name first, then those with words that begin so, shortest first. @param {Option[]} options @param {string} typed */
function matching(options, typed) {
  const wanted = wordsOf(typed);
  /** @param {Option} option */
  const rank = ({ label, description = "" }) => {
    const words = wordsOf(label);
    if (label.toLowerCase() === typed.trim().toLowerCase()) return 0;
    if (wanted.every((part) => words.some((word) => word.startsWith(part)))) return 1;
    return wanted.every((part) => `${label} ${description}`.toLowerCase().includes(part)) ? 2 : 3;
  };
  const ranked = options.map((option) => ({ option, rank: rank(option) })).filter(({ rank }) => rank < 3);
  ranked.sort((a, b) => a.rank - b.rank || a.option.label.length - b.option.label.length);
  return ranked.map(({ option }) => option);
}

/** @param {unknown} state */
function stateOf(state) {
  if (!isObject(state)) return h("p", { dir: "auto" }, asText(state, 2));
  const fields = Object.entries(state).map(([name, value]) => [
    h("dt.note", name),
    h("dd", { dir: "auto" }, asText(value, 2)),
  ]);
  return h("dl", fields);
}
