/** The form for a decision. It edits its fields in place; every change ends in an `input` event that bubbles. */

import { fill, h } from "../../lib/dom.js";
import { asText } from "../../lib/json.js";
import { button, field, iconButton, select } from "../../ui/controls.js";
import { blankOption, fromText, questionFields, TYPES } from "./fields.js";

/** @import { Fields, OptionFields, QuestionFields } from "./fields.js" */

/** @param {Element} element */
const announceEdit = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

/** @param {Fields} fields */
export function decisionForm(fields) {
  const list = h("div.questions");
  const editorOf = (/** @type {QuestionFields} */ question) => {
    const editor = questionEditor(question, () => {
      fields.questions.splice(fields.questions.indexOf(question), 1);
      editor.remove();
      add.focus();
      announceEdit(list);
    });
    return editor;
  };
  const addQuestion = () => {
    const question = questionFields(unusedName(fields), { type: "choice" });
    fields.questions.push(question);
    list.appendChild(editorOf(question)).querySelector("input")?.select();
    announceEdit(list);
  };
  const add = button("Add a question", addQuestion, { class: "quiet small", icon: "plus" });
  fill(list, fields.questions.map(editorOf));
  return [stateField(fields), h("fieldset.field", h("legend", "Questions"), list, h("div", add))];
}

/** @param {Fields} fields */
function unusedName({ questions }) {
  let number = questions.length + 1;
  while (questions.some(({ name }) => name === `question_${number}`)) number++;
  return `question_${number}`;
}

/** @param {Fields} fields */
function stateField(fields) {
  const hint = h("span");
  const placeholder = "What the models read: a message, a record, an agent’s next step";
  const input = h("textarea.state", {
    name: "state",
    rows: 10,
    value: asText(fields.state, 2),
    placeholder,
    spellcheck: "false",
  });
  const describe = () => {
    const isText = typeof fields.state === "string";
    const nearlyJson = isText && /^\s*[[{]\s*["[{]/.test(input.value);
    input.classList.toggle("mono", !isText || nearlyJson);
    fill(hint, isText ? `Read as text${nearlyJson ? ", not as JSON" : ""}` : "Read as JSON");
  };
  input.addEventListener("input", () => {
    fields.state = fromText(input.value);
    describe();
  });
  describe();
  return field("State", input, hint);
}

/**
 * A text box tied to one field.
 * @template {object} T
 * @param {T} owner @param {keyof T} key @param {import("../../lib/dom.js").Props} [props] @param {(text: string) => unknown} [read]
 */
function bound(owner, key, { multiline = false, ...props } = {}, read = fromText) {
  const input = h(multiline ? "textarea" : "input", { value: asText(owner[key]), autocomplete: "off", ...props });
  input.addEventListener("input", () => Object.assign(owner, { [key]: read(input.value) }));
  return input;
}

/** @param {QuestionFields} question @param {() => void} onRemove */
function questionEditor(question, onRemove) {
  const summary = h("summary");
  const options = h("div");
  const nameInput = bound(question, "name", {}, String);
  const instructionsInput = bound(question, "instructions", {
    multiline: true,
    rows: 2,
    placeholder: "Who should handle this?",
  });
  const summarise = () => {
    const { name, type, instructions } = question;
    fill(summary, h("span.truncate", asText(instructions) || name), h("span.badge", TYPES[type]));
    // Named as the lab names the place of an error.
    nameInput.name = `questions.${name}`;
    instructionsInput.name = `questions.${name}.instructions`;
    options
      .querySelector("input")
      ?.setAttribute("name", `questions.${name}.${type === "noul" ? "labels" : "criteria"}`);
  };
  const drawOptions = () =>
    fill(options, question.type === "noul" ? outcomesEditor(question) : optionsEditor(question));
  const onType = (/** @type {string} */ type) => {
    Object.assign(question, { type });
    announceEdit(drawOptions());
  };
  const body = h(
    "div.question-fields",
    h("div.pair", field("Name", nameInput), field("Type", select(Object.entries(TYPES), question.type, onType))),
    field("Instructions", instructionsInput),
    drawOptions(),
    h("div", button("Remove this question", onRemove, { class: "quiet small", icon: "trash" })),
  );
  summarise();
  const isBlank = !question.instructions && !question.options.some(({ label }) => label) && question.type !== "noul";
  return h("details.disclosure.question-editor", { open: isBlank, oninput: summarise }, summary, body);
}

/** @param {QuestionFields} question */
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

  /** @param {OptionFields} option @param {number} at */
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

/** @param {QuestionFields} question */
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
