/** Typing the questions and their options, beside clusters of the messages; and changing them later. */

import { get, isAbort } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { percent, plural } from "../../lib/format.js";
import { button, field, iconButton, select, setBusy } from "../../ui/controls.js";
import { errorNotice, loading } from "../../ui/feedback.js";
import { card } from "../../ui/layout.js";

/** @import { Cluster, OptionForm, QuestionForm } from "../../lib/server-types.js" */
/** @typedef {QuestionForm & {added: string}} Edited `added` holds new options, one a line */

const POLL_MS = 700;
/** @type {import("../../ui/controls.js").Choices} */
const TYPES = [
  ["choice", "One of several"],
  ["score", "A level on a scale"],
  ["noul", "Yes or no"],
];

/** @param {string} name @returns {Edited} */
const blank = (name) => ({ name, type: "choice", instructions: "", options: [], added: "" });

/**
 * @param {string} id the job's @param {QuestionForm[]} current @param {string} action
 * @param {(questions: QuestionForm[]) => Promise<unknown>} save
 */
export function questionsEditor(id, current, action, save) {
  const basis = JSON.stringify(current.map(({ name, options }) => [name, options.map(({ key }) => key)]));
  const initial = current.length ? current.map((one) => ({ ...structuredClone(one), added: "" })) : [blank("label")];
  const draft = new Draft(`label.${id}`, { basis, text: JSON.stringify(initial) });
  /** @type {Edited[]} A draft of other questions than the job now has is dropped. */
  const questions = draft.value.basis === basis ? JSON.parse(draft.value.text) : initial;
  const [blocks, problem] = [h("div.stack.loose"), h("div")];
  const keep = () => draft.update({ basis, text: JSON.stringify(questions) });

  function redraw() {
    keep();
    fill(blocks, questions.map(block));
  }

  /** @template {HTMLInputElement | HTMLTextAreaElement} C @param {any} owner @param {string} name @param {C} control */
  function bound(owner, name, control) {
    control.value = owner[name];
    control.addEventListener("input", () => {
      owner[name] = control.value;
      keep();
    });
    return control;
  }

  /** @template T @param {T[]} items @param {T} item @param {string} label */
  const remover = (items, item, label) =>
    iconButton("cross", label, () => items.splice(items.indexOf(item), 1) && redraw());

  /** @param {Edited} question */
  function block(question) {
    const { type, name, options } = question;
    const isFixed = options.length > 0;
    const kind = select(TYPES, type, (type) => Object.assign(question, { type }) && redraw(), { disabled: isFixed });
    const hint = type === "score" ? "One a line, lowest first." : "One a line. A description may follow a colon.";
    const more = bound(question, "added", h("textarea", { rows: isFixed ? 2 : 12, wrap: "off", spellcheck: "false" }));
    return h(
      "div.stack",
      h(
        "div.toolbar",
        field("Name", bound(question, "name", h("input", { disabled: isFixed, size: 14 }))),
        field("Answer", kind),
        questions.length > 1 && remover(questions, question, `Remove the question ${name}`),
      ),
      field(type === "noul" ? "Question" : "Question (optional)", bound(question, "instructions", h("input"))),
      type !== "noul" && [
        isFixed &&
          h(
            "div.stack.tight",
            options.map((option) => optionRow(question, option)),
          ),
        field(isFixed ? "New options" : "Options", more, hint),
      ],
    );
  }

  /** @param {Edited} question @param {OptionForm} option */
  function optionRow({ options, type }, option) {
    const merge = h("select", { "aria-label": `Merge ${option.label} into` }, h("option", "Merge into"));
    // Filled late: 150 menus of 150 options would be slow to draw.
    merge.addEventListener("focus", () => {
      const others = options
        .filter((other) => other !== option)
        .map(({ label }) => h("option", { value: label }, label));
      fill(merge, h("option", { value: "" }, "Merge into"), others);
    });
    merge.addEventListener("change", () => Object.assign(option, { label: merge.value || option.label }) && redraw());
    const about = h("input", { "aria-label": `Description of ${option.label}`, placeholder: "Description" });
    return h(
      "div.edited-option",
      bound(option, "label", h("input", { "aria-label": `Name of ${option.label}` })),
      type === "choice" && bound(option, "description", about),
      merge,
      option.labels
        ? h("span.note.num", plural(option.labels, "row"))
        : remover(options, option, `Remove ${option.label}`),
    );
  }

  async function submit() {
    setBusy(submitter, true);
    try {
      await save(questions.map(withAdded));
      draft.clear();
    } catch (error) {
      if (!isAbort(error)) fill(problem, errorNotice(error));
    }
    setBusy(submitter, false);
  }

  const submitter = button(action, submit, { class: "primary" });
  const another = () => questions.push(blank(`question ${questions.length + 1}`)) && redraw();
  fill(blocks, questions.map(block));
  const actions = h("div.row", submitter, button("Add a question", another, { class: "quiet", icon: "plus" }));
  return {
    element: h("div.stack", blocks, problem, actions),
    /** @param {string} label */
    addOption(label) {
      const question = questions.findLast(({ type }) => type === "choice") ?? questions[0];
      question.added = `${question.added.trimEnd()}\n${label}`.trimStart();
      redraw();
    },
  };
}

/** @param {Edited} question @returns {QuestionForm} */
function withAdded({ added, ...question }) {
  const lines = added.split("\n").filter((line) => line.trim());
  const options = lines.map((line) => {
    const [label, ...description] = question.type === "choice" ? line.split(": ") : [line];
    return { key: null, label, description: description.join(": "), labels: 0 };
  });
  return { ...question, options: [...question.options, ...options] };
}

/** @param {string} path the job's @param {(label: string) => void} onAdd @param {AbortSignal} signal */
export function clustersCard(path, onAdd, signal) {
  const body = h("div.stack", loading("Reading the messages"));
  const counts = ["6", "12", "24", "48"].map((count) => /** @type {[string, string]} */ ([count, `${count} groups`]));
  const count = select(counts, "12", () => load(), { "aria-label": "How many groups" });

  async function load() {
    try {
      /** @type {Cluster[]} */
      const clusters = await get(`${path}/clusters?count=${count.value}`, { signal });
      if (clusters.length) fill(body, h("ul.clusters", clusters.map(cluster)));
      else setTimeout(load, POLL_MS);
    } catch (error) {
      if (!isAbort(error)) fill(body, errorNotice(error, load));
    }
  }

  /** @param {Cluster} cluster */
  function cluster({ share, words, examples }) {
    const name = words.slice(0, 2).join(" ");
    return h(
      "li",
      h(
        "div.row.between",
        h("h3", words.join(", "), " ", h("span.note.num", percent(share))),
        name && iconButton("plus", `Add the option ${name}`, () => onAdd(name)),
      ),
      examples.map((example) => h("p.note.truncate", { title: example }, example)),
    );
  }

  load();
  return card({ title: "What the messages are about", note: "Groups of like messages.", actions: count }, body);
}
