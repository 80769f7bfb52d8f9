/** One job: the row on show, and what surrounds it. The lab replies to every change with the job as it then stands. */

import { ApiError, get, isAbort, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { plural } from "../../lib/format.js";
import { href, navigate } from "../../lib/router.js";
import { refreshStatus } from "../../lib/status.js";
import { button, field, select, setBusy } from "../../ui/controls.js";
import { confirmDialog, openDialog } from "../../ui/dialog.js";
import { emptyState, errorNotice, loading, notice } from "../../ui/feedback.js";
import { formatOf, TABLE_FORMATS } from "../../ui/files.js";
import { labeller } from "../../ui/labeller.js";
import { card, pageHeader } from "../../ui/layout.js";
import { clustersCard, questionsEditor } from "./options.js";
import { progressPanel, proofDialog } from "./progress.js";

/** @import { JobView } from "../../lib/server-types.js" */

const POLL_MS = 400;
const IN_MEMORY =
  "This lab is shared, so it keeps your labels in memory only, until it restarts or needs the room. Keep this address, and download them before you leave.";

/** @param {string} id @param {AbortSignal} signal */
export async function jobView(id, signal) {
  const path = `/api/labelling/${encodeURIComponent(id)}`;
  /** @type {JobView} */
  let view = await get(path, { signal });
  let [turn, changing, timer, shownRow] = [0, 0, 0, ""];
  const [header, problem, body, waiting] = [h("div"), h("div"), h("div"), h("div")];
  const [last, working, failure] = [h("span", { role: "status" }), h("span"), h("div")];

  const about = () => ({ row: view.next?.row, question: view.next?.question });
  const undo = () => attempt("undo", { row: view.last?.row, question: view.last?.question });
  const row = labeller({
    onLabel: (key) => attempt("label", { ...about(), key }),
    onSkip: () => attempt("skip", about()),
    onUndo: undo,
    signal,
  });
  const toRow = () => row.element.focus({ preventScroll: true });
  const panel = progressPanel({
    prove: () => proofDialog(view, (terms) => change("prove", terms)).addEventListener("close", toRow),
    teach,
    finish,
  });
  const main = h("div.stack.tight", row.element, waiting, h("p.row.between.note", last, working));
  const desk = h("div.label-desk", main, panel.element);

  /** @param {string} action @param {object} [request] */
  async function change(action, request) {
    turn += 1;
    changing += 1;
    try {
      show(await post(`${path}/${action}`, request, { signal }));
      fill(problem);
    } finally {
      changing -= 1;
    }
  }

  /** After a refusal the job may have moved on, in another tab. @param {string} action @param {object} [request] */
  async function attempt(action, request) {
    try {
      await change(action, request);
      return true;
    } catch (error) {
      if (isAbort(error)) return false;
      fill(problem, errorNotice(error));
      if (error instanceof ApiError && error.status) await poll();
      return false;
    }
  }

  /** A reply that a change has overtaken is dropped. */
  async function poll() {
    const asked = turn;
    const latest = await get(path, { signal }).catch((error) => (isAbort(error) || error.status === 404 ? null : view));
    if (latest && asked === turn && !changing) show(latest);
    else if (latest) timer = setTimeout(poll, POLL_MS);
  }

  async function teach() {
    const text = "What it has certified stands. Its rows are then taught on, and a new proof takes more labels.";
    if (!view.proof?.labels || (await confirmDialog("End this proof?", text, "Teach more"))) await attempt("teach");
    toRow();
  }

  /** @param {MouseEvent} event */
  async function finish({ currentTarget }) {
    setBusy(/** @type {HTMLElement} */ (currentTarget), true);
    if (!(await attempt("finish"))) return show(view);
    refreshStatus();
    navigate(view.renews ? ["policies", view.renews] : ["runs", view.run_id]);
  }

  function editOptions() {
    const save = (/** @type {object[]} */ questions) => change("questions", { questions }).then(() => dialog.close());
    const ends = view.phase === "prove" && " Saving a change ends the proof.";
    const note = ["Options with the same name are merged, for good.", ends];
    const editor = questionsEditor(id, view.questions, "Save", save);
    const dialog = openDialog({ title: "Options", note, drawer: true }, editor.element);
    dialog.addEventListener("close", toRow);
  }

  function firstOptions() {
    const editor = questionsEditor(id, [], "Start teaching", (questions) => change("questions", { questions }));
    const note = "You can add, rename and merge options later.";
    const form = card({ title: "What should be decided?", note }, editor.element);
    return h("div.split", form, clustersCard(path, editor.addOption, signal));
  }

  /** @param {JobView} latest */
  function show(latest) {
    view = latest;
    clearTimeout(timer);
    if (view.working) timer = setTimeout(poll, POLL_MS);
    fill(failure, view.error && errorNotice(view.error, () => attempt("retry")));
    if (view.phase === "options") return void (body.hasChildNodes() || drawFrame(firstOptions()));
    if (!body.contains(desk)) drawFrame(desk);
    fill(last, view.last && `Last: ${view.last.label}`);
    fill(working, view.next && view.working);
    showRow();
    panel.show(view);
  }

  /** @param {Node} content */
  function drawFrame(content) {
    const actions = content === desk && [
      view.run_id && h("a.button", { href: href(["runs", view.run_id]) }, "Its run"),
      button("Options", editOptions),
      button("Download", () => downloadDialog(path, view), { icon: "download" }),
    ];
    fill(header, pageHeader(view.name, plural(view.rows, "row"), actions));
    fill(body, content);
  }

  /** Drawn only when it changes, so that a poll disturbs no search. A row keeps the first suggestions that it got. */
  function showRow() {
    const { next, questions } = view;
    const question = questions.find(({ name }) => name === next?.question);
    row.element.hidden = !question;
    fill(waiting, !question && !view.error && nothingToAsk());
    if (!next || !question) return;
    const options = question.options.map(({ key, label, description }) => ({ key: key ?? "", label, description }));
    const [{ name }, canUndo] = [question, Boolean(view.last)];
    const instructions = question.instructions || (questions.length > 1 ? name : "Which fits?");
    const drawn = JSON.stringify([next.row, name, instructions, options, canUndo, next.suggested.length]);
    if (drawn !== shownRow) row.show({ ...next, name, instructions, options, canUndo });
    shownRow = drawn;
  }

  function nothingToAsk() {
    if (view.working) return h("div.card", loading(view.working));
    const [title, text] =
      view.phase === "prove"
        ? ["The proof needs no more labels", "Finish, or teach the model more."]
        : ["Every row for teaching is labelled", "The others are held back for the proof."];
    return h("div.card", emptyState(title, text, view.last && button("Undo the last", undo)));
  }

  addEventListener("focus", poll, { signal });
  show(view);
  return [header, view.in_memory && notice("warning", IN_MEMORY), failure, problem, body];
}

/** @param {string} path @param {JobView} view */
function downloadDialog(path, { name, run_id }) {
  const [mine, both] = [
    h("a.button", { download: "" }, "Your labels"),
    h("a.button.primary", { download: "" }, "Yours and the model’s"),
  ];
  const point = (/** @type {string} */ format) => {
    both.href = `.${path}/file?format=${format}`;
    mine.href = `${both.href}&answers=false`;
  };
  const own = formatOf(name);
  point(own);
  const note = run_id
    ? "The model’s answers go in columns of their own. It answers every row first, which can take a minute or two."
    : "Once you have finished a proof, the model’s answers can go beside your labels.";
  openDialog(
    { title: "Your file, with the labels", note },
    field("Format", select(TABLE_FORMATS, own, point)),
    h("div.row.end", mine, run_id && both),
  );
}
