/** A policy on every row of a file, and the table back with its answers. */

import { post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { policyPath } from "../../panels/policy.js";
import { field, select } from "../../ui/controls.js";
import { notice } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { jobPanel } from "../../ui/job.js";
import { card } from "../../ui/layout.js";
import { fileButton, upload } from "./parts.js";

/** @import { AppliedTable } from "../../lib/server-types.js" */

/** @type {import("../../ui/controls.js").Choices} */
const FORMATS = [
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["xlsx", "Excel"],
  ["parquet", "Parquet"],
  ["jsonl", "JSON Lines"],
];
/** @type {Record<string, string>} */
const BY_ENDING = { xls: "xlsx", ods: "xlsx", json: "jsonl", ndjson: "jsonl" };

/** @param {string} name @param {() => void} onAnswered @param {AbortSignal} signal */
export function applyCard(name, onAnswered, signal) {
  /** @type {File | undefined} */
  let file;
  const format = select(FORMATS, "csv", () => {}, { name: "format" });
  const column = h("input", { name: "text_column", placeholder: "Found from the file", spellcheck: "false" });
  const submit = h("button.button.primary", { type: "submit" }, "Apply");
  const chosen = h("span.muted.truncate");
  const job = jobPanel({
    name: `apply.${name}`,
    signal,
    button: submit,
    onEnd({ result }) {
      fill(job.element, result ? outcome(result) : notice("info", "Stopped. Applying it again carries on from there."));
      onAnswered();
    },
  });
  const choose = (/** @type {File} */ given) => {
    file = given;
    const ending = given.name.split(".").at(-1)?.toLowerCase() ?? "";
    format.value = BY_ENDING[ending] ?? (FORMATS.some(([kind]) => kind === ending) ? ending : "csv");
    fill(chosen, given.name);
    rest.hidden = false;
    submit.focus();
  };
  const rest = h("div.toolbar", { hidden: true }, field("Text column", column), field("Save as", format), submit);
  const form = h("form.stack", h("div.row", fileButton("Choose a file", "File to answer", choose), chosen), rest);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!file) return;
    const asked = { format: format.value, text_column: column.value.trim() || null };
    const started = upload(file).then((id) => post(policyPath(name, "apply"), { upload: id, ...asked }));
    job.start(started, `Applying ${name} to ${file.name}`);
  });
  const note = "Your table back as it was, with the answer, confidence, action and reason for every row.";
  return card({ title: "Apply it to a file", note }, form, job.element);
}

/** @param {AppliedTable} table */
function outcome({ applied: { sentence, warning, failed, notes }, address }) {
  return notice(
    warning || failed ? "warning" : "good",
    h("p", sentence, warning && ` It defers everything. ${warning}`),
    h("p.muted", notes.join(" ")),
    h("div.row", h("a.button.small", { href: `.${address}`, download: true }, icon("download"), "Download the table")),
  );
}
