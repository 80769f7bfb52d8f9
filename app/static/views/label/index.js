/** Label: from a file with no labels to a certificate. `#/label` starts a job, and `#/label/ID` is one. */

import { loadStyles } from "../../lib/dom.js";
import { jobView } from "./job.js";
import { startView } from "./start.js";

await loadStyles(new URL("./label.css", import.meta.url));

/** @param {import("../../lib/router.js").Visit} visit */
export const render = ({ path, query, signal }) => (path[0] ? jobView(path[0], signal) : startView(query, signal));
