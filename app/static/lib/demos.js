/** The built-in demos and their groups, fetched once. */

import { get } from "./api.js";
import { parseVerbatim } from "./json.js";

/** @typedef {{demos: import("./types.js").Demo[], groups: import("./types.js").Group[]}} Catalogue */

/** @type {Catalogue | undefined} */
let catalogue;

/** @param {import("./types.js").Demo} demo */
export const isFromEnvironments = ({ group }) =>
  catalogue?.groups.find(({ id }) => id === group)?.family === "environments";

/** Where a demo's references come from. @param {import("./types.js").Demo} demo */
export const referenceNote = (demo) =>
  isFromEnvironments(demo)
    ? "References follow from the environment’s rules."
    : "References are model-labelled readings, not ground truth.";

/** @returns {Promise<Catalogue>} */
export async function getDemos() {
  if (!catalogue) {
    const [demos, groups] = await Promise.all([get("/api/demos", { parse: parseVerbatim }), get("/api/groups")]);
    catalogue = { demos, groups };
  }
  return catalogue;
}
