/** One policy: its state, its traffic and audits, its versions, and what can be done with it. */

import { get, isAbort, post, remove } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { dateTime, exactPercent, list, number } from "../../lib/format.js";
import { href, navigate, redraw } from "../../lib/router.js";
import { codeTabs, policyPath, ruleView } from "../../panels/policy.js";
import { button } from "../../ui/controls.js";
import { confirmDialog } from "../../ui/dialog.js";
import { badge, errorNotice, notice, prose } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { card, longTable, pageHeader } from "../../ui/layout.js";
import { applyCard } from "./apply.js";
import { conditionBadge } from "./condition.js";
import { renewCard } from "./renew.js";
import { auditsCard, trafficCard } from "./watch.js";

/** @import { PolicyDetail, PolicyHealth, Version } from "../../lib/server-types.js" */
/** @typedef {(title: string, text: string, action: string, work: () => Promise<unknown>) => Promise<void>} Change */

/** @param {string} name @param {AbortSignal} signal */
export async function policyView(name, signal) {
  /** @type {PolicyDetail} */
  const detail = await get(policyPath(name), { signal });
  const { health, policy } = detail;
  const [title, problem, figures, versions] = [h("span.row.policy-title"), h("div"), h("div.stack"), h("div")];

  /** @type {Change} */
  async function change(title, text, action, work) {
    if (!(await confirmDialog(title, text, action))) return;
    await work().catch((error) => fill(problem, errorNotice(error)).scrollIntoView({ block: "center" }));
  }
  const discard = () =>
    change(`Delete ${name}?`, "Calls to it will fail. Its versions, counts and kept texts go too.", "Delete", () =>
      remove(policyPath(name)).then(() => navigate("policies")),
    );

  const isOwnQuestions = policy?.rules.some(({ scope }) => scope === "question");

  /** What changes as it answers. @param {PolicyDetail} detail */
  async function drawCounts({ health, policy, activity }) {
    const renewal = policy && isOwnQuestions ? await renewCard(policy, signal) : null;
    fill(
      figures,
      health.problem && problemNotice(health, renewal, change),
      health.warnings.length > 0 && !health.problem && shiftNotice(health),
      policy && activity && [trafficCard(activity, policy), auditsCard(activity, policy, health)],
      renewal,
    );
    fill(title, name, conditionBadge(health));
    fill(versions, versionsCard(health, change));
  }
  const recount = () =>
    get(policyPath(name), { signal })
      .then(drawCounts)
      .catch((error) => isAbort(error) || fill(problem, errorNotice(error)));

  await drawCounts(detail);
  return [
    pageHeader(
      title,
      policy && !health.problem && prose(policy.description),
      policy && h("a.button", { href: `.${policyPath(name, "export")}`, download: true }, icon("download"), "Export"),
      button("Delete", discard, { icon: "trash", class: "quiet" }),
    ),
    problem,
    figures,
    policy && isOwnQuestions && applyCard(name, recount, signal),
    versions,
    policy && card({ title: "Call it" }, policy.rules.map(ruleView), codeTabs(policy)),
  ];
}

/** @param {PolicyHealth} health @param {HTMLElement | null} renewal @param {Change} change */
function problemNotice({ name, condition, problem }, renewal, change) {
  const resume = () =>
    change(`Resume ${name}?`, "It acts again as it is, although its audits show a broken bound.", "Resume", () =>
      post(policyPath(name, "resume")).then(redraw),
    );
  const toRenewal = () => {
    renewal?.scrollIntoView({ block: "center" });
    /** @type {HTMLElement | null | undefined} */ (renewal?.querySelector("input, .button"))?.focus();
  };
  const ways = [
    renewal && button("Renew it", toRenewal, { class: "small primary" }),
    button("Resume as it is", resume, { class: "small" }),
  ];
  return notice(
    "error",
    condition === "stopped" && h("p", h("strong", "It defers everything until you renew or resume it.")),
    h("p", prose(problem ?? "")),
    condition === "stopped" && h("div.row", ways),
  );
}

/** @param {PolicyHealth} health */
function shiftNotice({ warnings }) {
  return notice(
    "warning",
    h("p", h("strong", "Its traffic is unlike the sample that it was certified on.")),
    warnings.map((warning) => h("p", prose(warning))),
    h("p.muted", "Only audits can show whether its bound still holds."),
  );
}

/** @param {PolicyHealth} health @param {Change} change */
function versionsCard({ name, versions, in_use }, change) {
  /** @param {Version} one */
  function action({ version, created, stopped }) {
    if (version === in_use) return badge("In use", "solid");
    const verb = version < (in_use ?? 0) ? "Roll back" : "Use";
    const text = stopped
      ? "An alarm has stopped that version, so it defers everything."
      : "Its callers get it at once.";
    const use = () =>
      change(`Serve version ${version} of ${name}?`, text, verb, () =>
        post(policyPath(name, "rollback"), { version }).then(redraw),
      );
    return created && button(verb, use, { class: "small", "aria-label": `${verb}: version ${version}` });
  }
  /** @type {import("../../ui/layout.js").Column<Version>[]} */
  const columns = [
    { label: "Version", cell: (one) => h("span.row", one.version, one.stopped && badge("Stopped", "error")) },
    { label: "Deployed", cell: ({ created }) => (created ? dateTime(created) : badge("Damaged", "error")) },
    { label: "Models", cell: ({ models }) => list(models) },
    { label: "Bound", cell: ({ max_error }) => max_error && exactPercent(max_error), numeric: true },
    { label: "Acted", cell: ({ acted }) => number(acted), numeric: true },
    { label: "Deferred", cell: ({ deferred }) => number(deferred), numeric: true },
    { label: "Evidence", cell: ({ run_id }) => run_id && h("a", { href: href(["runs", run_id]) }, "Its run") },
    { label: h("span.visually-hidden", "Action"), cell: action, numeric: true },
  ];
  return card({ title: "Versions", flush: true }, longTable("Versions", columns, versions.toReversed()));
}
