/** Small preferences, kept in the browser where it allows that. */

/** @param {string} name @returns {any} */
export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`decisionlab.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value */
export function remember(name, value) {
  try {
    localStorage.setItem(`decisionlab.${name}`, JSON.stringify(value));
  } catch {
    // Storage is blocked, as in some frames: the preference lasts until the page closes.
  }
}
