/** What the list of policies and the view of one share. */

import { post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { bytes } from "../../lib/format.js";
import { getStatus } from "../../lib/status.js";
import { button } from "../../ui/controls.js";
import { badge } from "../../ui/feedback.js";

/** @import { PolicyHealth } from "../../lib/server-types.js" */

/** @type {Record<PolicyHealth["condition"], Parameters<typeof badge>>} */
const CONDITIONS = {
  acting: ["Acting", "good"],
  shifted: ["Acting, on shifted traffic", "warning"],
  stopped: ["Stopped by its alarm", "error"],
  withdrawn: ["Withdrawn", "error"],
  unusable: ["Cannot act", "error"],
  damaged: ["Damaged", "error"],
};

/** @param {PolicyHealth} health */
export const conditionBadge = ({ condition }) => badge(...CONDITIONS[condition]);

/** A button that asks for a file. @param {string} label @param {string} name of the file, for screen readers @param {(file: File) => unknown} onFile */
export function fileButton(label, name, onFile) {
  const input = h("input", { type: "file", hidden: true, "aria-label": name });
  input.addEventListener("change", () => {
    if (input.files?.length) onFile(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  });
  return [button(label, () => input.click(), { icon: "upload" }), input];
}

/** Post a file that is within the lab's limit. @param {string} path @param {File} file */
export async function postFile(path, file) {
  const limit = (await getStatus()).env.limits.upload_bytes;
  if (file.size > limit) throw new Error(`${file.name} is larger than ${bytes(limit)}, this lab’s limit.`);
  return post(path, file);
}

/** @param {File} file @returns {Promise<string>} */
export const upload = async (file) =>
  (await postFile(`/api/uploads?name=${encodeURIComponent(file.name)}`, file)).upload;
