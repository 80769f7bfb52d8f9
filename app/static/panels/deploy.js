/** From a run's verdict to a served policy, and the code that calls it. */

import { get, post, remove } from "../lib/api.js";
import { fill, h, loadStyles } from "../lib/dom.js";
import { dateTime, percent, plural } from "../lib/format.js";
import { getStatus } from "../lib/status.js";
import { button, copyButton, field, segmented, tabs } from "../ui/controls.js";
import { confirmDialog } from "../ui/dialog.js";
import { badge, errorNotice, loading, notice, withCode } from "../ui/feedback.js";
import { card, scroller } from "../ui/layout.js";
import { cascadeCard, chainLabel } from "./cascade.js";

/** @import { Step } from "../charts/cascade.js" */
/** @import { Part } from "./cascade.js" */
/** @typedef {{run_id: string, models: object, terms: {max_error: number}, verdict: {qualifies: boolean, parts: unknown[]} | null}} Report */
/** @typedef {{scope: string, questions: {name: string}[], steps: Step[], coverage: number}} Rule */
/** @typedef {{name: string, run_id: string, created: string, description: string, rules: Rule[], code: Record<string, string>}} Policy */

await loadStyles(new URL("./deploy.css", import.meta.url));

/** Empty when there is nothing to chain or to deploy. @param {Report} report */
export function deployPanel(report) {
  const panel = h("div.stack");
  const show = async () => {
    fill(panel, loading("Looking for a cascade"));
    try {
      fill(panel, await cards(report));
    } catch (error) {
      fill(panel, errorNotice(error, show));
    }
  };
  if (report.verdict?.parts.length) show();
  return panel;
}

/** @param {Report} report */
async function cards(report) {
  const search = `/api/runs/${encodeURIComponent(report.run_id)}/cascade?max_error=${report.terms.max_error}`;
  const [{ parts, suggested_name }, policies, status] = await Promise.all([
    get(search),
    get("/api/policies"),
    getStatus(),
  ]);
  const charted = Object.keys(report.models).length > 1 && parts.some((/** @type {Part} */ part) => part.points.length);
  const chained = parts.some((/** @type {Part} */ part) => part.recommended);
  const head = { title: "Deploy", note: "Serve this as a named policy that says act or defer on every answer." };
  const elsewhere = "A shared lab keeps nothing. Run DecisionLab on your own computer to deploy a policy.";
  return [
    charted && cascadeCard(parts),
    (chained || report.verdict?.qualifies) &&
      card(head, status.env.shared ? notice("info", elsewhere) : deployer(report, chained, suggested_name, policies)),
  ];
}

/** @param {Report} report @param {boolean} chained whether a cascade is recommended @param {string} suggested @param {Policy[]} policies */
function deployer(report, chained, suggested, policies) {
  const [problem, deployed] = [h("div"), h("div.stack.loose")];
  const name = h("input", { value: suggested, maxlength: 60, required: true, spellcheck: "false" });
  const submit = h("button.button.primary", { type: "submit" }, "Deploy");
  let cascade = chained;

  /** @param {() => Promise<unknown>} work */
  const change = async (work) => {
    fill(problem);
    submit.disabled = true;
    try {
      await work();
      show(await get("/api/policies"));
    } catch (error) {
      fill(problem, errorNotice(error));
    }
    submit.disabled = false;
  };
  const show = (/** @type {Policy[]} */ all) => {
    const own = all.filter(({ run_id }) => run_id === report.run_id);
    fill(
      deployed,
      own.map((policy) => policyView(policy, () => change(() => withdraw(policy.name)))),
    );
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    change(() => deploy(report, name.value, cascade));
  };
  const kinds = /** @type {[string, string][]} */ ([
    ["cascade", "The cascade"],
    ["single", "One model"],
  ]);
  const choice = segmented("What to deploy", kinds, "cascade", (kind) => {
    cascade = kind === "cascade";
  });
  show(policies);
  const form = h(
    "form.toolbar",
    { onsubmit },
    field("Policy name", name),
    chained && report.verdict?.qualifies && choice,
    submit,
  );
  return h("div.stack", form, problem, deployed);
}

/** @param {Report} report @param {string} name @param {boolean} cascade */
async function deploy({ run_id, terms }, name, cascade) {
  /** @type {Policy[]} */
  const policies = await get("/api/policies");
  const replace = policies.some((policy) => policy.name === name);
  if (replace && !(await confirmDialog(`Replace ${name}?`, "Its callers get the new policy at once.", "Replace")))
    return;
  await post("/api/policies", { run_id, name, cascade, max_error: terms.max_error, replace });
}

/** @param {string} name */
async function withdraw(name) {
  const sure = await confirmDialog(`Delete ${name}?`, "Calls to it will fail from now on.", "Delete");
  if (sure) await remove(`/api/policies/${encodeURIComponent(name)}`);
}

/** @param {Policy} policy @param {() => void} onDelete */
function policyView(policy, onDelete) {
  const languages = Object.entries({ python: "Python", curl: "curl" }).map(([id, label]) => {
    return { id, label, draw: () => codeView(`${label} code for ${policy.name}`, policy.code[id]) };
  });
  return h(
    "section.policy.stack",
    h(
      "div.row.between",
      h("div.row", h("h3.mono", policy.name), badge("Deployed", "good"), h("span.note", dateTime(policy.created))),
      button("Delete", onDelete, { class: "quiet small", "aria-label": `Delete ${policy.name}` }),
    ),
    h("p.muted", withCode(policy.description)),
    policy.rules.map(ruleView),
    tabs(`Code for ${policy.name}`, languages),
  );
}

/** @param {Rule} rule */
function ruleView({ scope, questions, steps, coverage }) {
  const asked = scope === "pooled" ? `A mix of ${plural(questions.length, "question")}` : questions[0].name;
  return h("div.row", h("code", asked), chainLabel(steps), h("span.note", `handles ${percent(coverage)}`));
}

/** @param {string} label @param {string} code */
function codeView(label, code) {
  return h(
    "div.snippet",
    scroller(label, h("pre", h("code", code))),
    copyButton("Copy", () => code),
  );
}
