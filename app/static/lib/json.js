/**
 * JSON that keeps key order. JavaScript lists integer-like keys first, which would reorder a question's options and so
 * change a model's answer.
 */

const STRING = /"([^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g;
const INTEGER = /^\d+$/;

/**
 * As `Object.fromEntries`, but `Object.keys`, `Object.entries` and `JSON.stringify` see the given order.
 * A copy made by spreading loses it.
 * @template T
 * @param {Iterable<readonly [string, T]>} entries
 * @returns {Record<string, T>}
 */
export function ordered(entries) {
  const pairs = [...entries];
  const object = Object.fromEntries(pairs);
  const keys = pairs.map(([key]) => key);
  if (!keys.some((key) => INTEGER.test(key))) return object;
  const ownKeys = () => [...new Set([...keys.filter((key) => Object.hasOwn(object, key)), ...Object.keys(object)])];
  return new Proxy(object, { ownKeys });
}

/**
 * Parse a reply from the lab, in order.
 * @param {string} text
 */
export function parseJson(text) {
  return /"\d+"\s*:/.test(text) ? parseInOrder(text, (value) => value) : JSON.parse(text);
}

/**
 * Parse text that a model will read. Numbers keep their spelling (`1.0`, a 20-digit id) when written out again.
 * @param {string} text
 */
export function parseVerbatim(text) {
  JSON.parse(text); // for an error that points into the text as it was typed
  const { rawJSON } = /** @type {any} */ (JSON);
  return parseInOrder(text, (value, source) => (source && source !== String(value) ? rawJSON(source) : value));
}

/**
 * Numbers every key, which makes it neither integer-like nor a repeat, and takes the numbers off after parsing.
 * @param {string} text
 * @param {(value: number, source?: string) => unknown} readNumber
 */
function parseInOrder(text, readNumber) {
  let count = 0;
  const numbered = text.replace(STRING, (whole, key, colon) => (colon ? `"${count++}:${key}":` : whole));
  return JSON.parse(numbered, (_, value, /** @type {{source?: string} | undefined} */ context = undefined) => {
    if (typeof value === "number") return readNumber(value, context?.source);
    if (!isObject(value)) return value;
    return withoutRepeats(Object.entries(value).map(([key, item]) => [key.slice(key.indexOf(":") + 1), item]));
  });
}

/**
 * As `ordered`, but a repeated key is an error instead of a lost entry.
 * @template T
 * @param {(readonly [string, T])[]} entries
 */
export function withoutRepeats(entries, what = "key") {
  const seen = new Set();
  for (const [key] of entries) {
    if (seen.has(key)) throw new SyntaxError(`The ${what} “${key}” is repeated.`);
    seen.add(key);
  }
  return ordered(entries);
}

/** @param {unknown} value @returns {value is Record<string, any>} */
export const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

/** A state, an instruction or a description as text. @param {unknown} value */
export function asText(value, indent = 0) {
  return typeof value === "string" ? value : value == null ? "" : JSON.stringify(value, null, indent);
}
