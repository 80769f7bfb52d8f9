/** Preferences and drafts, kept in the browser where it allows that. */

/** @typedef {"localStorage" | "sessionStorage"} Area */

/** @param {string} name @param {Area} [area] @returns {any} */
export function recall(name, area = "localStorage") {
  try {
    return JSON.parse(window[area].getItem(`decisionlab.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value @param {Area} [area] */
export function remember(name, value, area = "localStorage") {
  try {
    window[area].setItem(`decisionlab.${name}`, JSON.stringify(value));
  } catch {
    // Storage is full or blocked, as in some frames. The page works without it.
  }
}
