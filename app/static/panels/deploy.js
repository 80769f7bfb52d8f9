/** From a run's verdict to a served policy, and the code that calls it. */

import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { dateTime } from "../lib/format.js";
import { href } from "../lib/router.js";
import { getStatus } from "../lib/status.js";
import { button, field, segmented, setBusy } from "../ui/controls.js";
import { badge, errorNotice, loading, notice, prose, showError } from "../ui/feedback.js";
import { card } from "../ui/layout.js";
import { cascadeCard } from "./cascade.js";
import { codeTabs, keepingFields, ruleView } from "./policy.js";

/** @import { Cascades, DescribedPolicy, PolicyList, Report } from "../lib/server-types.js" */

const HEAD = { title: "Deploy", note: "Serve this as a named policy that says act or defer on every answer." };
const KEEPS =
  "The lab counts a policy’s answers. It keeps the text of a random share of its calls, for audits, and of five times " +
  "that share of the deferred ones, to renew it. 0 keeps none, and then no alarm can tell you that its bound is broken.";

/**
 * Empty when there is nothing to chain or to deploy. `offerVerdict` goes to its form, with the single model chosen.
 * @param {Report} report
 */
export function deployPanel(report) {
  const panel = h("div.stack");
  let offered = false;
  const offerVerdict = () => {
    offered = true;
    /** @type {HTMLElement | null} */ (panel.querySelector("input[value=single]"))?.click();
    (panel.querySelector("form") ?? panel).scrollIntoView({ block: "center" });
    /** @type {HTMLElement | null} */ (panel.querySelector("input[name=name]"))?.focus({ preventScroll: true });
  };
  const show = async () => {
    fill(panel, loading("Looking for a cascade"));
    try {
      fill(panel, await cards(report));
      if (offered) offerVerdict();
    } catch (error) {
      fill(panel, errorNotice(error, show));
    }
  };
  if (report.verdict?.parts.length) show();
  return { element: panel, offerVerdict };
}

/** @param {Report} report */
async function cards(report) {
  const { env } = await getStatus();
  const search = `/api/runs/${encodeURIComponent(report.run_id)}/cascade?max_error=${report.terms.max_error}`;
  /** @type {[Cascades, DescribedPolicy[], PolicyList]} */
  const [{ parts, suggested_name }, policies, listed] = await Promise.all([
    get(search),
    !env.shared && get("/api/policies"),
    !env.shared && get("/api/policy-health"),
  ]);
  const charted = Object.keys(report.models).length > 1 && parts.some((part) => part.points.length);
  const chained = parts.some((part) => part.recommended);
  const elsewhere = env.keyed
    ? "Sign in to deploy a policy."
    : "A shared lab keeps nothing. Run DecisionLab on your own computer to deploy a policy.";
  return [
    charted && cascadeCard(parts),
    (chained || report.verdict?.qualifies) &&
      card(HEAD, env.shared ? notice("info", elsewhere) : deployer(report, chained, suggested_name, policies, listed)),
  ];
}

/**
 * @param {Report} report @param {boolean} chained whether a cascade is recommended @param {string} suggested
 * @param {DescribedPolicy[]} policies @param {PolicyList} listed
 */
function deployer({ run_id, terms, verdict }, chained, suggested, policies, listed) {
  const [problem, deployed] = [h("div"), h("div.stack.loose")];
  const draft = new Draft(`deploy.${run_id}`, { name: suggested });
  const name = draft.bind("name", h("input", { maxlength: 60, required: true, spellcheck: "false" }));
  const submit = h("button.button.primary", { type: "submit" }, "Deploy");
  const keeping = keepingFields(listed.keeping);
  let cascade = chained;

  const show = (/** @type {DescribedPolicy[]} */ all) =>
    fill(deployed, all.filter((policy) => policy.run_id === run_id).map(policyView));

  /** @param {boolean} replace */
  async function deploy(replace) {
    setBusy(submit, true);
    try {
      const asked = { run_id, name: name.value, cascade, max_error: terms.max_error, replace, ...keeping.values() };
      await post("/api/policies", asked);
      fill(problem);
      show(await get("/api/policies"));
    } catch (/** @type {any} */ error) {
      if (error.details?.place?.[0] === "replace") offerReplacing();
      else showError(problem, error, form);
    }
    setBusy(submit, false);
  }
  function offerReplacing() {
    const replace = button("Replace", () => deploy(true), { class: "small" });
    const text = "A policy of that name exists. Replacing it makes this its next version, which you can roll back.";
    fill(problem, notice("warning", h("p", text), h("div.row", replace)));
    replace.focus();
  }

  const kinds = /** @type {[string, string][]} */ ([
    ["cascade", "The cascade"],
    ["single", "One model"],
  ]);
  const choice = segmented("What to deploy", kinds, "cascade", (kind) => {
    cascade = kind === "cascade";
  });
  const form = h(
    "form.toolbar",
    field("Policy name", name),
    chained && verdict?.qualifies && choice,
    keeping.elements,
    submit,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    deploy(false);
  });
  name.addEventListener("input", () => fill(problem));
  show(policies);
  return h("div.stack", form, h("p.note", KEEPS), problem, deployed);
}

/** @param {DescribedPolicy} policy */
function policyView(policy) {
  const { name, version, created, alarm } = policy;
  const state = badge(`Version ${version}${alarm ? ", stopped" : ""}`, alarm ? "error" : "good");
  return h(
    "section.policy.stack",
    h(
      "div.row.between",
      h("div.row", h("h3.mono", name), state, h("span.note", dateTime(created))),
      h("a.button.small", { href: href(["policies", name]) }, `Open ${name}`),
    ),
    h("p.muted", prose(policy.description)),
    policy.rules.map(ruleView),
    codeTabs(policy),
  );
}
