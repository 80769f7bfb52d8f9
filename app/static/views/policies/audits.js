/** Labelling a policy's audits blind, one key each. */

import { get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { number, plural } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { policyPath } from "../../panels/policy.js";
import { field } from "../../ui/controls.js";
import { emptyState, errorNotice, notice } from "../../ui/feedback.js";
import { labeller } from "../../ui/labeller.js";
import { disclosure, pageHeader } from "../../ui/layout.js";

/** @import { Audit, AuditQueue, Receipt } from "../../lib/server-types.js" */

const LEDE = "Give the right answer for each call. The policy’s own is hidden, and a skipped call counts as a mistake.";

/** @param {string} name @param {AbortSignal} signal */
export async function auditsView(name, signal) {
  const [problem, alarm, body, count] = [h("div"), h("div"), h("div.stack"), h("p.note", { role: "status" })];
  const back = () => h("a.button", { href: href(["policies", name]) }, `Back to ${name}`);
  /** @type {Audit[]} those labelled here, for Undo */
  const done = [];
  /** @type {Set<string>} labels that the policy lacks */
  const added = new Set();
  /** @type {Audit | undefined} */
  let audit;
  /** @type {Record<string, string | null>} */
  let labels = {};
  let busy = false;

  const asked = (given = labels) =>
    Object.keys(audit?.questions ?? {}).find((question) => !Object.hasOwn(given, question));

  /** One thing at a time, so that a key cannot label a call that is not on show yet. @param {() => Promise<void>} work */
  async function step(work) {
    if (busy) return;
    busy = true;
    fill(problem);
    await work().catch((error) =>
      fill(
        problem,
        errorNotice(error, () => step(work)),
      ),
    );
    busy = false;
  }

  async function next() {
    /** @type {AuditQueue} */
    const { audits, waiting } = await get(policyPath(name, "audits?limit=1"), { signal });
    fill(count, `${number(done.length)} labelled here, ${plural(waiting, "audit")} waiting`);
    open(audits[0]);
  }

  /** @param {Audit | undefined} one */
  function open(one) {
    [audit, labels] = [one, {}];
    if (!one) fill(body, emptyState("No audits are waiting", "More are drawn as the policy answers.", back()));
    else if (!body.contains(widget.element)) fill(body, widget.element, adding);
    show();
  }

  function show() {
    const question = asked();
    if (!audit || !question) return;
    const { instructions, labels: words, open_ended } = audit.questions[question];
    const options = [...new Set([...words, ...(open_ended ? added : [])])].map((label) => ({ key: label, label }));
    const canUndo = done.length > 0 || Object.keys(labels).length > 0;
    adding.hidden = !open_ended;
    widget.show({ state: audit.state, name: question, instructions, options, suggested: [], canUndo });
  }

  /** @param {object} said */
  async function send(said) {
    if (!audit) return;
    /** @type {Receipt} */
    const receipt = await post(policyPath(name, "audits"), { audits: [{ id: audit.id, ...said }] });
    if (done.at(-1) !== audit) done.push(audit);
    if (receipt.alarm && !alarm.hasChildNodes()) {
      const stopped = h("strong", `${name} defers everything until you renew or resume it.`);
      fill(alarm, notice("error", h("p", stopped), h("p", receipt.alarm.reason)));
    }
    await next();
  }

  /** @param {string | null} word */
  const label = (word) =>
    step(async () => {
      const question = asked();
      if (!question) return;
      // The last label is not noted here, so that another key can replace it if the lab does not get it.
      const given = { ...labels, [question]: word };
      if (!asked(given)) return send({ labels: given });
      labels = given;
      show();
    });

  const widget = labeller({
    onLabel: label,
    onSkip: () => step(() => send({ skip: true })),
    onUndo: () => step(async () => open(Object.keys(labels).length || !done.length ? audit : done.pop())),
    signal,
  });
  const word = h("input", { required: true, pattern: ".*\\S.*", maxlength: 100, spellcheck: "false" });
  const form = h("form.toolbar", field("New label", word), h("button.button", { type: "submit" }, "Label it so"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    added.add(word.value.trim());
    label(word.value.trim());
    form.reset();
    adding.open = false;
  });
  const adding = disclosure("It needs a label that the policy lacks", form);

  await next();
  return [pageHeader(`Audits of ${name}`, LEDE, back()), alarm, problem, body, count];
}
