/** Trains a model on the file that is on screen. The model joins the lab when it is done. */

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { number, percent } from "../lib/format.js";
import { modelLabel, modelName } from "../lib/models.js";
import { keysThatAre, refreshStatus, watchStatus } from "../lib/status.js";
import { field, select } from "../ui/controls.js";
import { notice, prose } from "../ui/feedback.js";
import { jobPanel } from "../ui/job.js";
import { card, disclosure } from "../ui/layout.js";

/** @import { Status } from "../lib/types.js" */
/** @typedef {{case: string, text: string, label: string, suggested: string, confidence: number}} Dispute */
/** @typedef {{key: string, notes: string[], disputed: number, disputes: Dispute[]}} Trained */

/** Each value is a learner, and for Arthur a tier. @type {[string, string][]} */
const LEARNERS = [
  ["", "The best on this file"],
  ["embed", "Embed, on a sentence encoder"],
  ["arthur base", "Arthur, up to 12M parameters"],
  ["arthur small", "Arthur, up to 3M"],
  ["arthur tiny", "Arthur, up to 0.5M"],
];
const NOTE = "Learns these labels on your CPU. Some rows are held back, and a run judges it on those.";

/** @param {() => {upload: string}} source the file, and how to read it @param {AbortSignal} signal */
export function trainPanel(source, signal) {
  const { upload } = source();
  const draft = new Draft(`train.${upload}`, { name: "", learner: "", teacher: "", hold_back: "" });
  const name = draft.bind("name", h("input", { maxlength: 60, spellcheck: "false" }));
  const learner = draft.bind("learner", select(LEARNERS));
  const teacher = select([], "", (teacher) => draft.update({ teacher }), { name: "teacher" });
  const held = draft.bind("hold_back", h("input", { type: "number", min: 0, step: 1, placeholder: "As needed" }));
  const submit = h("button.button", { type: "submit" }, "Train");
  const job = jobPanel({
    name: `train.${upload}`,
    signal,
    button: submit,
    async onEnd({ status, result }) {
      if (status !== "done") return fill(job.element, notice("info", "Cancelled. Nothing was saved."));
      await refreshStatus();
      draft.update({ name: "" });
      name.value = "";
      fill(job.element, outcome(result));
    },
  });

  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const [family, tier = ""] = learner.value.split(" ");
    const plan = { name: name.value.trim() || name.placeholder, learner: family, tier, teacher: teacher.value };
    const hold_back = held.value === "" ? null : held.valueAsNumber;
    job.start(post("/api/train", { ...source(), ...plan, hold_back }), `Training ${plan.name}`);
  };

  const fields = [
    field("Model name", name),
    field("Learner", learner),
    field("Rows to hold back", held),
    field("Where a label is missing", teacher),
  ];
  const form = h("form.stack", { onsubmit }, h("div.grid.narrow", fields), h("div.row", submit));
  const body = h("div.stack", form, job.element);
  watchStatus((status) => {
    if (status.env.shared) fill(body, notice("info", "Only the lab’s owner can train a model."));
    name.placeholder = freeName(status);
    fill(teacher, teacherOptions(status, draft.value.teacher));
  }, signal);
  return card({ title: "Train a model", note: NOTE }, body);
}

/** @param {Trained} trained */
function outcome({ key, notes, disputed, disputes }) {
  const items = disputes.map((one) =>
    h(
      "div",
      h("p", one.text),
      h("p.note", `${one.case}: labelled ${one.label}, but ${percent(one.confidence)} sure of ${one.suggested}`),
    ),
  );
  const summary = `Labels to look at again: ${number(disputes.length)}${disputed > disputes.length ? " surest" : ""}`;
  return [
    notice("good", h("p.row", modelLabel(key), "has joined the lab."), h("p.muted", prose(notes.join(" ")))),
    disputed > 0 && disclosure(summary, h("div.stack.tight", items)),
  ];
}

/** @param {Status} status */
function freeName({ models }) {
  let count = 1;
  while (Object.hasOwn(models, `model_${count}`)) count++;
  return `model_${count}`;
}

/** @param {Status} status @param {string} chosen */
function teacherOptions(status, chosen) {
  const teachers = keysThatAre(status).map((key) => {
    const sends = status.models[key].remote ? " (sends the rows to it)" : "";
    return h("option", { value: key, selected: key === chosen }, `Learn from ${modelName(key)}${sends}`);
  });
  return [h("option", { value: "" }, "Skip the row"), teachers];
}
