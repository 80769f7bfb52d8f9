/** Numbers, names and dates as the page shows them. Halves round away from zero, and a missing value is a dash. */

/** @typedef {number | null | undefined} Value */

export const MISSING = "–";

/** 1234.5 as "1,235", or "1,234.5" with one digit. @param {Value} value */
export function number(value, digits = 0) {
  return value == null
    ? MISSING
    : formatter(digits)
        .format(value)
        .replace(/^-(?=[0.]*$)/, "")
        .replace("-", "−");
}

/** @type {Intl.NumberFormat[]} */
const formatters = [];

/** @param {number} digits */
function formatter(digits) {
  formatters[digits] ??= new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return formatters[digits];
}

/** 0.714 as "71%". A share that is neither none nor all never rounds to 0% or 100%. @param {Value} share */
export function percent(share, digits = 0) {
  if (share == null) return MISSING;
  const step = 10 ** -digits;
  if (share > 0 && share * 100 < step / 2) return `<${number(step, digits)}%`;
  if (share < 1 && share * 100 >= 100 - step / 2) return `>${number(100 - step, digits)}%`;
  return `${number(share * 100, digits)}%`;
}

/** A bound as it was asked for: "5%", "0.5%". @param {number} share */
export const exactPercent = (share) => `${Number((share * 100).toPrecision(6))}%`;

/** A confidence, rounded down so that it never seems to reach a threshold that it missed. @param {Value} value */
export function confidence(value, digits = 2) {
  return value == null ? MISSING : number(Math.floor(value * 10 ** digits + 1e-9) / 10 ** digits, digits);
}

/** A threshold in full, with at least two digits: "0.80", "0.9975". @param {Value} value */
export function threshold(value) {
  return value?.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 20 }) ?? MISSING;
}

/** "+0.25", "−1.00". @param {number} value */
export const signed = (value, digits = 2) => `${value >= 0.5 * 10 ** -digits ? "+" : ""}${number(value, digits)}`;

/** A size: "64 kB", "2.1 MB". @param {number} count */
export function bytes(count) {
  return count < 999500 ? `${number(count / 1e3)} kB` : `${number(count / 1e6, count < 1e7 ? 1 : 0)} MB`;
}

/** An interval, as "62–80%". @param {Value} low @param {Value} high */
export function percentRange(low, high, digits = 0) {
  return low == null || high == null ? MISSING : `${number(low * 100, digits)}–${number(high * 100, digits)}%`;
}

/** A model's time: "0.4 ms", "38 ms", "1.25 s". @param {Value} ms */
export function milliseconds(ms) {
  if (ms == null) return MISSING;
  if (ms < 0.05) return "<0.1 ms";
  return ms < 999.5 ? `${number(ms, ms < 10 ? 1 : 0)} ms` : `${number(ms / 1000, ms < 10000 ? 2 : 1)} s`;
}

/** A wait: "8 s", "3 min", "1 h 20 min". @param {Value} seconds */
export function duration(seconds) {
  if (seconds == null) return MISSING;
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** 421000000 as "421M". @param {Value} value */
export function compact(value) {
  return value == null ? MISSING : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/** "1 case", "2,000 cases". @param {number} count @param {string} one */
export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** "base_model" as "Base model". @param {string} name */
export const sentenceCase = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** "A, B and C". @param {string[]} items */
export const list = (items) => new Intl.ListFormat("en-GB").format(items);

/** It may wrap only between the day and the time. @param {string | number} when ISO text, or seconds since 1970 */
export function dateTime(when) {
  const date = new Date(typeof when === "number" ? when * 1000 : when);
  const parts = [
    date.toLocaleString(undefined, { dateStyle: "medium" }),
    date.toLocaleString(undefined, { timeStyle: "short" }),
  ];
  return parts.map((part) => part.replaceAll(" ", "\u00a0")).join(", ");
}
