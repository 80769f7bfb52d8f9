/** Starting a job on a file, and the jobs that can be taken up again. */

import { get, isAbort, newestOnly, post, remove } from "../../lib/api.js";
import { fill, h, wrappable } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { dateTime, number, plural } from "../../lib/format.js";
import { href, navigate, redraw, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { button, field, iconButton, setBusy } from "../../ui/controls.js";
import { confirmDialog } from "../../ui/dialog.js";
import { errorNotice, loading } from "../../ui/feedback.js";
import { uploadFile } from "../../ui/files.js";
import { card, disclosure, pageHeader, table } from "../../ui/layout.js";
import { columnPickers, columnQuestion, sampleTable } from "../data/columns.js";
import { dropZone } from "../data/drop-zone.js";
import { formatFields } from "../data/format.js";

/** @import { JobLine } from "../../lib/server-types.js" */
/** @import { Choices, Preview } from "../data/types.js" */

const LEDE =
  "Start from messages with no labels, or a few. You label the rows that teach a model most, then just enough random ones to certify it.";

/** @param {URLSearchParams} query @param {AbortSignal} signal */
export async function startView(query, signal) {
  const [{ env }, jobs] = await Promise.all([getStatus(), get("/api/labelling", { signal })]);
  const chosen = h("div");
  const nextFile = newestOnly(signal);
  const zone = dropZone(env.shared, choose);

  /** @param {File | string} file or the id of an upload */
  async function choose(file) {
    const signal = nextFile();
    fill(chosen, loading("Reading the file"));
    try {
      const upload = typeof file === "string" ? file : await uploadFile(file, signal);
      fill(chosen, await fileCard(upload, env.shared, signal));
      zone.classList.add("chosen");
      setQuery({ upload });
    } catch (error) {
      if (isAbort(error)) return;
      setQuery({ upload: null });
      fill(chosen, errorNotice(error));
    }
  }

  const earlier = query.get("upload");
  if (earlier) choose(earlier);
  return [pageHeader("Label", LEDE), zone, chosen, jobs.length > 0 && jobList(jobs)];
}

/** The choices are those made under Your data, if any were. @param {string} upload @param {boolean} shared @param {AbortSignal} signal */
async function fileCard(upload, shared, signal) {
  const draft = new Draft(`data.${upload}`, /** @type {Choices} */ ({}));
  const [title, note, columns, format, problem] = [
    h("span", "Your file"),
    h("span"),
    h("div.stack"),
    h("div.stack"),
    h("div"),
  ];
  const encoderDraft = new Draft(`label.start.${upload}`, { encoder: "" });
  const encoder = encoderDraft.bind("encoder", h("input", { placeholder: "Chosen by the language" }));
  const nextPreview = newestOnly(signal);
  const start = button("Start labelling", begin, { class: "primary" });

  async function show() {
    const signal = nextPreview();
    /** @type {Preview | null} */
    const preview = await post("/api/preview", { upload, ...draft.value }, { signal }).catch((error) => {
      if (isAbort(error) || error.status === 404) throw error;
      fill(problem, errorNotice(error));
      return null;
    });
    if (preview) fill(title, preview.name);
    fill(note, preview && `${plural(preview.rows, "row")}, ${number(preview.labelled)} with labels`);
    fill(columns, preview && [columnQuestion(preview, change), columnPickers(preview, change), sampleTable(preview)]);
    fill(format, formatFields(draft.value, preview, change));
  }

  /** @param {Partial<Choices>} changes */
  function change(changes) {
    draft.update(changes);
    fill(problem);
    show().catch((error) => isAbort(error) || fill(problem, errorNotice(error)));
  }

  async function begin() {
    setBusy(start, true);
    fill(problem, loading("Storing the rows"));
    try {
      const job = await post("/api/labelling", { upload, ...draft.value, encoder: encoder.value.trim() }, { signal });
      setQuery({ upload: null });
      navigate(["label", job.id]);
    } catch (error) {
      if (!isAbort(error)) fill(problem, errorNotice(error));
      setBusy(start, false);
    }
  }

  await show();
  const more = disclosure("More on reading the file", format, !shared && field("Sentence encoder", encoder));
  return card({ title, note }, columns, more, h("div.row", start), problem);
}

/** @param {JobLine[]} jobs */
function jobList(jobs) {
  const problem = h("div");
  /** @param {JobLine} job */
  async function discard({ id, name }) {
    const text = "Its labels are deleted with it. Its runs and models stay.";
    if (!(await confirmDialog(`Delete the job on ${name}?`, text, "Delete"))) return;
    remove(`/api/labelling/${id}`).then(redraw, (error) => fill(problem, errorNotice(error)));
  }
  const listed = table(
    "Jobs",
    [
      { label: "File", cell: ({ id, name }) => h("a", { href: href(["label", id]) }, wrappable(name)) },
      { label: "Started", cell: ({ created }) => dateTime(created) },
      { label: "Rows", cell: ({ rows }) => number(rows), numeric: true },
      { label: "Result", cell: ({ run_id }) => run_id && h("a", { href: href(["runs", run_id]) }, "Its run") },
      {
        label: h("span.visually-hidden", "Delete"),
        cell: (job) => iconButton("trash", `Delete the job on ${job.name}`, () => discard(job)),
        numeric: true,
      },
    ],
    jobs,
  );
  return [card({ title: "Carry on", flush: true }, listed), problem];
}
