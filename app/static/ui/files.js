/** Choosing a file, sending it to the lab, and the formats in which a table comes back. */

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { getStatus } from "../lib/status.js";
import { button } from "./controls.js";

/** @import { Props } from "../lib/dom.js" */

/** @type {import("./controls.js").Choices} */
export const TABLE_FORMATS = [
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["xlsx", "Excel"],
  ["parquet", "Parquet"],
  ["jsonl", "JSON Lines"],
];
/** @type {Record<string, string>} */
const NEAREST_FORMAT = { xls: "xlsx", ods: "xlsx", json: "jsonl", ndjson: "jsonl" };

/** The one of `TABLE_FORMATS` that is nearest to a file's own. @param {string} fileName */
export function formatOf(fileName) {
  const ending = fileName.split(".").at(-1)?.toLowerCase() ?? "";
  return TABLE_FORMATS.find(([format]) => format === ending || format === NEAREST_FORMAT[ending])?.[0] ?? "csv";
}

/**
 * A button that asks for a file.
 * @param {string} label @param {string} name of the file, for screen readers @param {(file: File) => unknown} onFile
 * @param {Props & {accept?: string}} [props] the button's, and the endings to offer
 */
export function fileButton(label, name, onFile, { accept, ...props } = {}) {
  const input = h("input", { type: "file", accept, hidden: true, "aria-label": name });
  input.addEventListener("change", () => {
    if (input.files?.length) onFile(input.files[0]);
    input.value = ""; // so that a file can be mended and chosen again
  });
  return [button(label, () => input.click(), { icon: "upload", ...props }), input];
}

/** Post a file that is within the lab's limit. @param {string} path @param {File} file @param {AbortSignal} [signal] */
export async function postFile(path, file, signal) {
  const limit = (await getStatus()).env.limits.upload_bytes;
  if (file.size > limit) throw new Error(`${file.name} is larger than ${bytes(limit)}, this lab’s limit.`);
  return post(path, file, { signal });
}

/** @param {File} file @param {AbortSignal} [signal] @returns {Promise<string>} the upload's id */
export const uploadFile = async (file, signal) =>
  (await postFile(`/api/uploads?name=${encodeURIComponent(file.name)}`, file, signal)).upload;
