/** The built-in demos and their groups, fetched once. */

import { get } from "./api.js";
import { parseVerbatim } from "./json.js";

/** @typedef {{demos: import("./types.js").Demo[], groups: import("./types.js").Group[]}} Catalogue */

/** @type {Catalogue | undefined} */
let catalogue;

/** @returns {Promise<Catalogue>} */
export async function getDemos() {
  if (!catalogue) {
    const [demos, groups] = await Promise.all([get("/api/demos", { parse: parseVerbatim }), get("/api/groups")]);
    catalogue = { demos, groups };
  }
  return catalogue;
}
