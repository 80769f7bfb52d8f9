/** Deleting a run or a model, after the user has seen what depends on it. */

import { get, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { confirmDialog } from "../ui/dialog.js";
import { prose } from "../ui/feedback.js";

/** Resolves to whether it was deleted. @param {string} path of the run or the model @param {string} title @param {string} text */
export async function confirmDeleting(path, title, text) {
  /** @type {import("../lib/server-types.js").Dependents} */
  const { dependents } = await get(`${path}/dependents`);
  const named = dependents.map((sentence) => [h("br"), h("br"), prose(sentence)]);
  const sure = await confirmDialog(title, [text, named], dependents.length ? "Delete anyway" : "Delete");
  if (sure) await remove(`${path}?force=${dependents.length > 0}`);
  return sure;
}
