/** Any number of items from a list that may be long: a menu that adds one, and the chosen ones, each removable. */

import { h, wrappable } from "../../lib/dom.js";
import { iconButton, select } from "../../ui/controls.js";

/** @import { Child } from "../../lib/dom.js" */

/** @param {string} prompt @param {string[]} items @param {(item: string) => void} onAdd */
export function addMenu(prompt, items, onAdd, props = {}) {
  /** @type {[string, string][]} */
  const choices = items.map((item) => [item, item]);
  return select([["", prompt], ...choices], "", (item) => item && onAdd(item), props);
}

/** @param {string[]} items @param {(item: string) => void} onRemove @param {(item: string) => Child} [beside] */
export function picked(items, onRemove, beside) {
  const rows = items.map((item) =>
    h(
      "li",
      h("span", wrappable(item)),
      beside?.(item),
      iconButton("cross", `Remove ${item}`, () => onRemove(item)),
    ),
  );
  return items.length > 0 && h("ul.picked", rows);
}

/** @param {string[]} items @param {string[]} unwanted */
export const without = (items, ...unwanted) => items.filter((item) => !unwanted.includes(item));
