/** Policies: all of them, one of them, or its audits to label. */

import { h, loadStyles } from "../../lib/dom.js";
import { getStatus } from "../../lib/status.js";
import { emptyState } from "../../ui/feedback.js";
import { pageHeader } from "../../ui/layout.js";
import { policyList } from "./list.js";
import { policyView } from "./policy.js";

await loadStyles(new URL("./policies.css", import.meta.url));

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ path: [name, part], signal }) {
  const { env } = await getStatus();
  if (env.shared) {
    const why =
      "A policy serves a verdict, and its audits show whether the promise holds. Only a lab’s owner sees them.";
    const title = env.keyed ? "Sign in to see the policies" : "A shared lab shows no policies";
    return [pageHeader("Policies"), h("div", emptyState(title, why))];
  }
  if (part === "audits") return (await import("./audits.js")).auditsView(name, signal);
  return name ? policyView(name, signal) : policyList(signal);
}
