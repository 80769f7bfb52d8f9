/** Renewing a policy: a labelling job on what it has collected, then old against new, and the next version. */

import { get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { number, percent, plural } from "../../lib/format.js";
import { href, navigate, redraw } from "../../lib/router.js";
import { policyPath } from "../../panels/policy.js";
import { button, field, setBusy } from "../../ui/controls.js";
import { errorNotice, notice, prose, showError } from "../../ui/feedback.js";
import { fileButton, uploadFile } from "../../ui/files.js";
import { jobPanel } from "../../ui/job.js";
import { card, disclosure, table } from "../../ui/layout.js";

/** @import { DescribedPolicy, OldAgainstNew, Renewal, Side } from "../../lib/server-types.js" */

/** @param {DescribedPolicy} policy @param {AbortSignal} signal */
export async function renewCard(policy, signal) {
  /** @type {Renewal} */
  const { job_id, run_id, sentence } = await get(policyPath(policy.name, "renewal"), { signal });
  const note = "Teach a new model on what was collected, prove it on fresh calls, and deploy it as the next version.";
  const [kept, start] = [h("p.muted", prose(sentence)), startForm(policy.name)];
  if (!job_id) return card({ title: "Renew", note }, kept, start);
  const carryOn = h("a.button.primary", { href: href(["label", job_id]) }, "Carry on labelling");
  return card(
    { title: "Renew", note },
    run_id ? comparison(policy.name, signal) : h("div.row", carryOn, h("span.muted", "A renewal is under way.")),
    kept,
    disclosure("Start again", start),
  );
}

/** @param {string} name */
function startForm(name) {
  /** @type {File | undefined} */
  let file;
  const [problem, chosen] = [h("div"), h("span.muted.truncate")];
  const draft = new Draft(`renewal.${name}`, { new_labels: "" });
  const labels = draft.bind("new_labels", h("input", { placeholder: "lost card, refund", spellcheck: "false" }));
  const submit = h("button.button", { type: "submit" }, "Start labelling");
  const choose = (/** @type {File} */ given) => {
    file = given;
    fill(chosen, given.name);
  };
  const form = h(
    "form.toolbar",
    field("New labels, if any", labels),
    h("div.row", fileButton("Add labelled rows", "File to teach with", choose), chosen),
    submit,
  );
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    setBusy(submit, true);
    try {
      const new_labels = labels.value.split(",").filter((label) => label.trim());
      const { job_id } = await post(policyPath(name, "renewal"), {
        new_labels,
        upload: file && (await uploadFile(file)),
      });
      draft.clear();
      navigate(["label", job_id]);
    } catch (error) {
      showError(problem, error, form);
    }
    setBusy(submit, false);
  });
  return [form, problem];
}

/** @param {string} name @param {AbortSignal} signal */
function comparison(name, signal) {
  const compare = () => job.start(post(policyPath(name, "renewal/compare")), `Comparing the versions of ${name}`);
  const job = jobPanel({
    name: `renewal.${name}`,
    signal,
    onEnd: ({ result }) =>
      fill(job.element, result ? oldAgainstNew(name, result) : h("div", button("Compare", compare))),
  });
  if (!job.resumed) compare();
  return job.element;
}

/** @param {string} name @param {OldAgainstNew} compared */
function oldAgainstNew(name, { run_id, rows, old, new: next, sentence }) {
  const problem = h("div");
  const deploy = button(
    "Deploy the next version",
    () => {
      setBusy(deploy, true);
      post("/api/policies", { run_id, name, replace: true }).then(redraw, (error) => {
        setBusy(deploy, false);
        fill(problem, errorNotice(error));
      });
    },
    { class: "primary" },
  );
  /** @type {import("../../ui/layout.js").Column<Side>[]} */
  const columns = [
    { label: `On ${plural(rows, "fresh call")}`, cell: (side) => side.name },
    { label: "Handles", cell: ({ coverage }) => percent(coverage), numeric: true },
    { label: "Checked", cell: ({ checked }) => number(checked), numeric: true },
    { label: "Wrong", cell: ({ wrong }) => number(wrong), numeric: true },
    { label: "Error", cell: ({ error }) => percent(error, 1), numeric: true },
  ];
  return h(
    "div.stack",
    notice("good", h("p", sentence)),
    table("Old against new", columns, [old, next]),
    h("div.row", deploy, h("a.button.quiet", { href: href(["runs", run_id]) }, "See its run")),
    problem,
  );
}
