/** Every policy with its true state, and importing one. */

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { exactPercent, list, percent, plural } from "../../lib/format.js";
import { href, navigate } from "../../lib/router.js";
import { button } from "../../ui/controls.js";
import { emptyState, errorNotice, loading, prose } from "../../ui/feedback.js";
import { fileButton, postFile } from "../../ui/files.js";
import { pageHeader } from "../../ui/layout.js";
import { conditionBadge } from "./condition.js";

/** @import { PolicyHealth, PolicyList } from "../../lib/server-types.js" */

/** @param {AbortSignal} signal */
export async function policyList(signal) {
  /** @type {PolicyList} */
  const { policies } = await get("/api/policy-health", { signal });
  const problem = h("div");

  /** @param {File} file */
  async function bring(file, replace = false) {
    fill(problem, loading(`Checking ${file.name}`));
    try {
      navigate(["policies", (await postFile(`/api/policies/import?replace=${replace}`, file)).name]);
    } catch (/** @type {any} */ error) {
      const isTaken = error.details?.place?.[0] === "replace";
      const again = isTaken && button("Make it the next version", () => bring(file, true), { class: "small" });
      fill(problem, errorNotice(error, null, again));
    }
  }

  const lede = "What this lab serves, and whether each promise still holds.";
  const none = emptyState(
    "No policies yet",
    "Deploy a run’s verdict, or import a policy that another lab exported.",
    h("a.button.primary", { href: href("runs") }, "Go to the runs"),
  );
  return [
    pageHeader("Policies", lede, fileButton("Import", "Policy file", bring)),
    problem,
    policies.length ? h("ol.card.policy-list", policies.map(entry)) : none,
  ];
}

/** @param {PolicyHealth} health */
function entry(health) {
  const { name, problem, warnings, in_use, audits_waiting } = health;
  const current = health.versions.find(({ version }) => version === in_use);
  const answers = current ? current.acted + current.deferred : 0;
  const about = [
    current && `Version ${current.version}`,
    current?.max_error && `${list(current.models)}, bound ${exactPercent(current.max_error)}`,
    current && answers
      ? `acted on ${percent(current.acted / answers)} of ${plural(answers, "answer")}`
      : "no answers yet",
  ];
  return h(
    "li",
    h(
      "div.stack.tight",
      h("p.row", h("a.mono", { href: href(["policies", name]) }, name), conditionBadge(health)),
      h("p.muted", about.filter(Boolean).join(" · ")),
      problem ? h("p.text-error", prose(problem)) : warnings.length > 0 && h("p.text-warning", prose(warnings[0])),
    ),
    audits_waiting > 0 &&
      h("a.button.small", { href: href(["policies", name, "audits"]) }, `Label ${plural(audits_waiting, "audit")}`),
  );
}
