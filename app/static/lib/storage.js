/** Values kept in the browser: for good in `localStorage`, or until the tab closes in `sessionStorage`. */

import { parseJson } from "./json.js";

/** @typedef {"localStorage" | "sessionStorage"} Area */

/** @type {Map<string, string>} What the browser refused to store, as some frames do. It lasts until a reload. */
const refused = new Map();

/** @param {string} name @param {Area} [area] @param {(text: string) => any} [parse] @returns {any} null if nothing is kept */
export function recall(name, area = "localStorage", parse = parseJson) {
  try {
    return parse(refused.get(name) ?? window[area].getItem(`decisionlab.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value null forgets it @param {Area} [area] */
export function remember(name, value, area = "localStorage") {
  const text = JSON.stringify(value ?? null);
  try {
    if (value == null) window[area].removeItem(`decisionlab.${name}`);
    else window[area].setItem(`decisionlab.${name}`, text);
    refused.delete(name);
  } catch {
    refused.set(name, text);
  }
}
