/** Buttons and form controls, each with a label and usable by keyboard. */

import { fill, h, uniqueId } from "../lib/dom.js";
import { exactPercent, number } from "../lib/format.js";
import { icon } from "./icons.js";

/** @import { Child, Props } from "../lib/dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {[value: string, label: string][]} Choices */

/**
 * @param {Child} label @param {(event: MouseEvent) => unknown} onclick
 * @param {Props & {icon?: IconName}} [props] `class` may hold primary, quiet, danger and small
 */
export function button(label, onclick, { icon: name, ...props } = {}) {
  return h("button.button", { type: "button", onclick, ...props }, name && icon(name), label);
}

/** Make a button ignore presses. Unlike `disabled`, this leaves it the focus. @param {HTMLElement} element @param {boolean} busy */
export function setBusy(element, busy) {
  element.ariaDisabled = busy ? "true" : null;
  element.addEventListener("click", ignoreIfBusy, { capture: true });
}

/** @this {HTMLElement} @param {Event} event */
function ignoreIfBusy(event) {
  if (!this.ariaDisabled) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {IconName} name @param {string} label @param {(event: MouseEvent) => unknown} onclick @param {Props} [props] */
export function iconButton(name, label, onclick, props = {}) {
  return h(
    "button.button.quiet.square",
    { type: "button", "aria-label": label, title: label, onclick, ...props },
    icon(name),
  );
}

/**
 * Where the browser lends no clipboard, as over plain HTTP, the text appears beside the button, selected.
 * @param {string} label @param {() => string | undefined} getText undefined if there is nothing to copy @param {IconName} [name]
 */
export function copyButton(label, getText, name = "copy") {
  const box = h("textarea.mono", { readonly: true, rows: 3, "aria-label": "Text to copy" });
  const copy = async () => {
    const text = getText();
    if (text === undefined) return;
    try {
      await navigator.clipboard.writeText(text);
      fill(element, icon("check"), "Copied");
      setTimeout(() => fill(element, icon(name), label), 1500);
    } catch {
      element.after(Object.assign(box, { value: text }));
      box.focus();
      box.select();
    }
  };
  const element = button(label, copy, { icon: name, class: "quiet small", "aria-live": "polite" });
  return element;
}

/** A control under its label. @param {Child} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  control.id ||= uniqueId();
  const note = hint ? h("p.note", { id: uniqueId() }, hint) : null;
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** @param {Choices} choices @param {string} [value] @param {(value: string) => void} [onChange] @param {Props} [props] */
export function select(choices, value, onChange, props = {}) {
  const options = choices.map(([value, label]) => h("option", { value }, label));
  const element = h("select", { value, ...props }, options);
  element.addEventListener("change", () => onChange?.(element.value));
  return element;
}

/** The usual bounds on the error, and the one in use. @param {number} current @returns {Choices} */
export function boundChoices(current) {
  const bounds = [...new Set([0.01, 0.02, 0.05, 0.1, 0.15, 0.2, current])].sort((a, b) => a - b);
  return bounds.map((bound) => [String(bound), exactPercent(bound)]);
}

/** @param {Child} label @param {boolean} checked @param {(checked: boolean) => void} onChange */
export function checkbox(label, checked, onChange) {
  const input = h("input", { type: "checkbox", checked });
  input.addEventListener("change", () => onChange(input.checked));
  return h("label.checkbox", input, label);
}

/** One of a few, side by side. @param {string} label @param {Choices} choices @param {string} chosen @param {(value: string) => void} onChange */
export function segmented(label, choices, chosen, onChange) {
  const name = uniqueId();
  const segments = choices.map(([value, text]) => {
    const onchange = () => onChange(value);
    return h("label", h("input", { type: "radio", name, value, checked: value === chosen, onchange }), text);
  });
  return h("div.segmented", { role: "radiogroup", "aria-label": label }, segments);
}

/**
 * @param {{label: string, value: number, max?: number, step?: number, format?: (value: number) => string,
 *   onInput: (value: number) => void, onChange: () => void}} options `onChange` waits for the drag to end
 */
export function slider({ label, value, max = 1, step = 0.01, format = (at) => number(at, 2), onInput, onChange }) {
  const input = h("input", { type: "range", id: uniqueId(), min: 0, max, step, value });
  const shown = h("span.slider-value", { "aria-hidden": true });
  const show = () => {
    shown.textContent = input.ariaValueText = format(input.valueAsNumber);
    input.style.setProperty("--share", String(input.valueAsNumber / max));
  };
  input.addEventListener("input", show);
  input.addEventListener("input", () => onInput(input.valueAsNumber));
  input.addEventListener("change", onChange);
  show();
  return h("div.field", h("label", { for: input.id }, label), h("div.slider", input, shown));
}

/**
 * Panels, of which one shows at a time and is drawn when it is chosen.
 * @param {string} label @param {{label: Child, draw: () => Child}[]} items
 */
export function tabs(label, items) {
  const panel = h("div.stack", { role: "tabpanel", id: uniqueId() });
  const show = (/** @type {number} */ at) => {
    for (const [index, tab] of buttons.entries()) {
      tab.ariaSelected = String(index === at);
      tab.tabIndex = index === at ? 0 : -1;
    }
    panel.setAttribute("aria-labelledby", buttons[at].id);
    fill(panel, items[at].draw());
  };
  const choose = (/** @type {number} */ at) => {
    show(at);
    buttons[at].focus();
  };
  const buttons = items.map((item, at) => {
    const onkeydown = (/** @type {KeyboardEvent} */ { key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) choose((at + step + items.length) % items.length);
    };
    const props = { type: "button", role: "tab", id: uniqueId(), "aria-controls": panel.id };
    return h("button", { ...props, onclick: () => choose(at), onkeydown }, item.label);
  });
  show(0);
  return h("div.stack", h("div.tabs", { role: "tablist", "aria-label": label }, buttons), panel);
}
