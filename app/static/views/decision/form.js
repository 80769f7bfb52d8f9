/** The form for a decision. It edits a draft in place; every change ends in an `input` event that bubbles. */

import { fill, h } from "../../lib/dom.js";
import { asText } from "../../lib/json.js";
import { button, field, iconButton, select } from "../../ui/controls.js";
import { blankOption, draftQuestion, fromText, TYPES } from "./draft.js";

/** @import { Draft, DraftOption, DraftQuestion } from "./draft.js" */

/** @param {Element} element */
const announceEdit = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

/** @param {Draft} draft */
export function decisionForm(draft) {
  const list = h("div.questions");
  const editorOf = (/** @type {DraftQuestion} */ question) => {
    const editor = questionEditor(question, () => {
      draft.questions.splice(draft.questions.indexOf(question), 1);
      editor.remove();
      add.focus();
      announceEdit(list);
    });
    return editor;
  };
  const addQuestion = () => {
    const question = draftQuestion(unusedName(draft), { type: "choice" });
    draft.questions.push(question);
    list.appendChild(editorOf(question)).querySelector("input")?.select();
    announceEdit(list);
  };
  const add = button("Add a question", addQuestion, { class: "quiet small", icon: "plus" });
  fill(list, draft.questions.map(editorOf));
  return [stateField(draft), h("fieldset.field", h("legend", "Questions"), list, h("div", add))];
}

/** @param {Draft} draft */
function unusedName({ questions }) {
  let number = questions.length + 1;
  while (questions.some(({ name }) => name === `question_${number}`)) number++;
  return `question_${number}`;
}

/** @param {Draft} draft */
function stateField(draft) {
  const hint = h("span");
  const placeholder = "What the models read: a message, a record, an agent’s next step";
  const input = h("textarea.state", { rows: 10, value: asText(draft.state, 2), placeholder, spellcheck: "false" });
  const describe = () => {
    const isText = typeof draft.state === "string";
    const nearlyJson = isText && /^\s*[[{]\s*["[{]/.test(input.value);
    input.classList.toggle("mono", !isText || nearlyJson);
    fill(hint, isText ? `Read as text${nearlyJson ? ", not as JSON" : ""}` : "Read as JSON");
  };
  input.addEventListener("input", () => {
    draft.state = fromText(input.value);
    describe();
  });
  describe();
  return field("State", input, hint);
}

/**
 * A text box tied to one value of the draft.
 * @template {object} T
 * @param {T} owner @param {keyof T} key @param {import("../../lib/dom.js").Props} [props] @param {(text: string) => unknown} [read]
 */
function bound(owner, key, { multiline = false, ...props } = {}, read = fromText) {
  const input = h(multiline ? "textarea" : "input", { value: asText(owner[key]), autocomplete: "off", ...props });
  input.addEventListener("input", () => Object.assign(owner, { [key]: read(input.value) }));
  return input;
}

/** @param {DraftQuestion} question @param {() => void} onRemove */
function questionEditor(question, onRemove) {
  const summary = h("summary");
  const options = h("div");
  const summarise = () => {
    const { name, type, instructions } = question;
    fill(summary, h("span.truncate", asText(instructions) || name), h("span.badge", TYPES[type]));
  };
  const drawOptions = () =>
    fill(options, question.type === "noul" ? outcomesEditor(question) : optionsEditor(question));
  const onType = (/** @type {string} */ type) => {
    Object.assign(question, { type });
    announceEdit(drawOptions());
  };
  const body = h(
    "div.question-fields",
    h(
      "div.pair",
      field("Name", bound(question, "name", {}, String)),
      field("Type", select(Object.entries(TYPES), question.type, onType)),
    ),
    field(
      "Instructions",
      bound(question, "instructions", { multiline: true, rows: 2, placeholder: "Who should handle this?" }),
    ),
    drawOptions(),
    h("div", button("Remove this question", onRemove, { class: "quiet small", icon: "trash" })),
  );
  summarise();
  const isBlank = !question.instructions && !question.options.some(({ label }) => label) && question.type !== "noul";
  return h("details.disclosure.question-editor", { open: isBlank, oninput: summarise }, summary, body);
}

/** @param {DraftQuestion} question */
function optionsEditor({ type, options }) {
  const noun = type === "score" ? "level" : "option";
  const rows = h("div.option-rows");
  const draw = () => fill(rows, options.map(row));

  /** Change the list, and leave the focus in the row at `focus`. @param {() => unknown} change @param {number} focus */
  function rearrange(change, focus, target = "input") {
    change();
    announceEdit(draw());
    const row = rows.children[Math.min(focus, options.length - 1)];
    /** @type {HTMLElement} */ (row?.querySelector(target) ?? add).focus();
  }

  /** @param {DraftOption} option @param {number} at */
  function row(option, at) {
    const name = `${noun} ${at + 1}`;
    const moveUp = () =>
      rearrange(() => options.splice(at - 1, 2, option, options[at - 1]), at - 1, at > 1 ? "button" : "input");
    const isChoice = type === "choice";
    return h(
      "div.option-row",
      bound(
        option,
        "label",
        { "aria-label": `Label of ${name}`, placeholder: isChoice ? "Label" : "Level" },
        isChoice ? String : fromText,
      ),
      isChoice && bound(option, "description", { "aria-label": `Description of ${name}`, placeholder: "Description" }),
      iconButton("up", `Move ${name} up`, moveUp, { disabled: at === 0 }),
      iconButton("cross", `Remove ${name}`, () => rearrange(() => options.splice(at, 1), at)),
    );
  }

  const append = () => rearrange(() => options.push(blankOption()), options.length);
  const add = button(type === "score" ? "Add a level" : "Add an option", append, {
    class: "quiet small",
    icon: "plus",
  });
  return h("fieldset.field", h("legend", type === "score" ? "Levels, lowest first" : "Options"), draw(), h("div", add));
}

/** @param {DraftQuestion} question */
function outcomesEditor({ outcomes }) {
  const rows = Object.entries({ true: "Yes", false: "No" }).map(([key, word]) => {
    return h(
      "div.option-row",
      bound(outcomes[key], "label", { "aria-label": `Word for ${word}`, placeholder: word }, String),
      bound(outcomes[key], "description", { "aria-label": `Description of ${word}`, placeholder: "Description" }),
    );
  });
  return h("fieldset.field", h("legend", "Outcomes (optional)"), h("div.option-rows", rows));
}
