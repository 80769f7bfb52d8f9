/** Drafts: what a user typed or chose, valid or not. A draft lasts through reloads and other views until the tab closes. */

import { offerUndo } from "../ui/toast.js";
import { parseVerbatim } from "./json.js";
import { recall, remember } from "./storage.js";

/** @template {object} T */
export class Draft {
  #key;
  #initial;

  /** @param {string} name unique in the page, such as `data.${upload}` @param {T} initial JSON values by field */
  constructor(name, initial) {
    this.#key = `draft.${name}`;
    this.#initial = initial;
  }

  /** @returns {Partial<T> | null} */
  get #changes() {
    return recall(this.#key, "sessionStorage", parseVerbatim);
  }

  /** A copy of the initial fields, with the user's changes. @returns {T} */
  get value() {
    return { ...this.#initial, ...this.#changes };
  }

  get isChanged() {
    return this.#changes !== null;
  }

  /** @param {Partial<T>} changes */
  update(changes) {
    remember(this.#key, { ...this.#changes, ...changes }, "sessionStorage");
  }

  /**
   * Tie a control to a field: text for most, a boolean for a tick box. The field also becomes the control's name.
   * @template {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} C
   * @param {keyof T & string} field @param {C} control
   */
  bind(field, control) {
    const property = control.type === "checkbox" ? "checked" : "value";
    Object.assign(control, { name: field, [property]: this.value[field] });
    const keep = () => this.update(/** @type {Partial<T>} */ ({ [field]: Reflect.get(control, property) }));
    control.addEventListener("input", keep);
    return control;
  }

  /** Forget the changes, once they have been saved elsewhere. */
  clear() {
    remember(this.#key, null, "sessionStorage");
  }

  /** Forget the changes, and offer to undo that. @param {string} message @param {() => void} onChange called after either */
  discard(message, onChange) {
    const changes = this.#changes;
    this.clear();
    onChange();
    offerUndo(message, () => {
      remember(this.#key, changes, "sessionStorage");
      onChange();
    });
  }
}
