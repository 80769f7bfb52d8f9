/** A policy on every row of a file, and the table back with its answers. */

import { post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { policyPath } from "../../panels/policy.js";
import { field, select } from "../../ui/controls.js";
import { notice, prose } from "../../ui/feedback.js";
import { fileButton, formatOf, TABLE_FORMATS, uploadFile } from "../../ui/files.js";
import { icon } from "../../ui/icons.js";
import { jobPanel } from "../../ui/job.js";
import { card } from "../../ui/layout.js";

/** @import { AppliedTable } from "../../lib/server-types.js" */

/** @param {string} name @param {() => void} onAnswered @param {AbortSignal} signal */
export function applyCard(name, onAnswered, signal) {
  /** @type {File | undefined} */
  let file;
  const format = select(TABLE_FORMATS);
  const draft = new Draft(`apply.${name}`, { text_column: "" });
  const column = draft.bind("text_column", h("input", { placeholder: "Found from the file", spellcheck: "false" }));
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
    format.value = formatOf(given.name);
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
    const started = uploadFile(file).then((id) => post(policyPath(name, "apply"), { upload: id, ...asked }));
    job.start(started, `Applying ${name} to ${file.name}`);
  });
  const note = "Your table back as it was, with the answer, confidence, action and reason for every row.";
  return card({ title: "Apply it to a file", note }, form, job.element);
}

/** @param {AppliedTable} table */
function outcome({ applied: { sentence, warning, failed, notes }, address }) {
  return notice(
    warning || failed ? "warning" : "good",
    h("p", sentence, warning && prose(` It defers everything. ${warning}`)),
    notes.length > 0 && h("p.muted", prose(notes.join(" "))),
    h("div.row", h("a.button.small", { href: `.${address}`, download: true }, icon("download"), "Download the table")),
  );
}
