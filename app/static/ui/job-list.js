/** The list of jobs under the masthead: what is running, and what has ended unseen. */

import { fill, h } from "../lib/dom.js";
import { cancelJob, forgetJob, hasEnded, trackedJobs, watchJobs } from "../lib/jobs.js";
import { iconButton } from "./controls.js";
import { badge } from "./feedback.js";
import { progressOf, progressPanel } from "./job.js";

/** @import { Tracked } from "../lib/jobs.js" */

export function jobList() {
  const list = h("ul");
  const element = h("aside.job-list", { "aria-label": "Jobs" }, list);
  /** @type {Map<string, ReturnType<typeof progressPanel>>} */
  let panels = new Map();
  let drawn = "";
  watchJobs(() => {
    const entries = trackedJobs();
    const states = entries.map(({ job, title }) => [job.id, job.status, title]).join();
    if (states !== drawn) {
      drawn = states;
      panels = new Map(entries.map((entry) => [entry.job.id, progressPanel(() => cancelJob(entry))]));
      const rows = entries.map((entry) =>
        h("li", title(entry), hasEnded(entry) ? ending(entry) : panels.get(entry.job.id)?.element),
      );
      fill(list, rows);
    }
    for (const entry of entries) panels.get(entry.job.id)?.update(progressOf(entry));
    if (!entries.length && element.contains(document.activeElement)) document.querySelector("main")?.focus();
    element.hidden = !entries.length;
  });
  return element;
}

/** @param {Tracked} entry */
const title = ({ title, address }) => h(address ? "a.job-title.truncate" : "span.job-title", { href: address }, title);

/** @param {Tracked} entry */
function ending(entry) {
  const { job, address } = entry;
  const isDone = job.status === "done";
  const state = isDone
    ? badge("Done", "good")
    : job.status === "failed"
      ? badge("Failed", "error")
      : badge("Cancelled");
  // A view that shows the job forgets it itself; this covers the views that only show its result.
  const onclick = () => setTimeout(forgetJob, 3000, entry);
  return [
    h("span.grow", { role: "status" }, state, " ", h("span.muted", job.error)),
    address && h("a.button.small", { href: address, onclick }, isDone ? "See the result" : "Open"),
    iconButton("cross", `Dismiss ${entry.title}`, () => forgetJob(entry)),
  ];
}
