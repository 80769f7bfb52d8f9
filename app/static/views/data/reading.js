/** How a file is read: its columns and the questions made from its labels. Every choice is kept as a draft. */

import { isAbort, newestOnly, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { number, plural } from "../../lib/format.js";
import { button } from "../../ui/controls.js";
import { errorNotice, notice, prose } from "../../ui/feedback.js";
import { card, disclosure } from "../../ui/layout.js";
import { columnPickers, columnQuestion, sampleTable } from "./columns.js";
import { formatFields } from "./format.js";
import { questionEditor } from "./question.js";

/** @import { Choices, Preview } from "./types.js" */

/** @type {Choices} */
const GUESSES = {
  text_column: null,
  label_column: null,
  date_column: null,
  questions: null,
  out_of_scope: [],
  keep_missing: false,
  encoding: null,
  separator: null,
  header_row: null,
  sheet: null,
};

/** @param {string} upload @param {(preview: Preview | null) => void} onPreview @param {AbortSignal} signal */
export async function reading(upload, onPreview, signal) {
  const draft = new Draft(`data.${upload}`, GUESSES);
  /** @type {Draft<Record<string, string | null>>} by label columns */
  const wordings = new Draft(`data.${upload}.wordings`, {});
  const source = () => ({ upload, ...draft.value });
  const [title, counts, reset] = [h("span", "Your file"), h("span"), h("span")];
  const [columns, remarks, format, question] = [h("div.stack"), h("div.stack.tight"), h("div.stack"), h("div")];
  const more = disclosure("More on reading the file", format);
  const nextPreview = newestOnly(signal);
  /** @type {string[]} */
  let shownLabels = [];
  let outdated = true; // whether the question's form is to be drawn again, which would interrupt typing in it

  /** Where the typed questions are refused, the file is still shown, as it reads without them. */
  async function fetchPreview() {
    const signal = nextPreview();
    /** @type {(body: object) => Promise<Preview>} */
    const ask = (body) => post("/api/preview", body, { signal });
    try {
      return { preview: await ask(source()), error: null };
    } catch (/** @type {any} */ error) {
      if (isAbort(error) || error.status === 404) throw error;
      const preview = draft.value.questions ? await ask({ ...source(), questions: null }).catch(() => null) : null;
      signal.throwIfAborted();
      return { preview: preview && { ...preview, questions: null }, error };
    }
  }

  /** @param {{preview: Preview | null, error: unknown}} reply */
  function show({ preview, error }) {
    const problem = error ?? (preview?.unclear ? null : preview?.error);
    if (preview) fill(title, preview.name);
    fill(
      counts,
      preview && plural(preview.rows, "row"),
      preview && !preview.error && `, ${number(preview.labelled)} with labels`,
    );
    fill(reset, draft.isChanged && button("Reset", startOver, { class: "quiet small" }));
    fill(columns, preview && [columnQuestion(preview, change), columnPickers(preview, change), sampleTable(preview)]);
    const notes = preview?.notes.map((note) => h("p", prose(note))) ?? [];
    fill(
      remarks,
      problem ? errorNotice(problem, preview ? null : refresh) : null,
      notes.length > 0 && notice("info", notes),
    );
    fill(format, formatFields(draft.value, preview, change));
    more.open ||= !preview;
    if (outdated)
      fill(question, preview && !preview.unclear && questionEditor(preview, draft.value, { change, reword }));
    outdated = !preview;
    shownLabels = preview?.label_columns ?? shownLabels;
    onPreview(preview);
  }

  async function refresh() {
    element.ariaBusy = "true";
    try {
      show(await fetchPreview());
    } catch (error) {
      if (isAbort(error)) return;
      fill(remarks, errorNotice(error));
    }
    element.ariaBusy = null;
    question.inert = false;
  }

  function redraw() {
    outdated = true;
    refresh();
  }

  const startOver = () => draft.discard("Back to the lab’s own reading", redraw);

  /** Questions that were worded for other labels are set aside, and come back with those labels. @param {Partial<Choices>} changes */
  function change(changes) {
    const [from, to] = [shownLabels, changes.label_column];
    if (Array.isArray(to) && from.length > 0 && String(to) !== String(from)) {
      wordings.update({ [String(from)]: draft.value.questions });
      draft.update({ questions: wordings.value[String(to)] ?? null });
    }
    question.inert ||= String(to ?? from) !== String(from);
    draft.update(changes);
    redraw();
  }

  /** @param {string} questions @param {boolean} isDone whether the user has left the field */
  function reword(questions, isDone) {
    draft.update({ questions: questions.trim() || null });
    if (isDone) refresh();
  }

  const element = h("div.stack", card({ title, note: counts, actions: reset }, columns, remarks, more), question);
  show(await fetchPreview());
  return { element, source };
}
