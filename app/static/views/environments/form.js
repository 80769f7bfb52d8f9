/** What to play: the environment, its task and options, the policies, and how many seeds. */

import { fill, h } from "../../lib/dom.js";
import { sentenceCase } from "../../lib/format.js";
import { modelLabel } from "../../lib/models.js";
import { button, checkbox, field, segmented, select } from "../../ui/controls.js";
import { card } from "../../ui/layout.js";
import { modelPicker } from "../../ui/model-picker.js";

/** @import { EnvironmentInfo, PlayPlan } from "../../lib/server-types.js" */

/** @typedef {Pick<PlayPlan, "env" | "tasks" | "options" | "policies" | "seeds">} Plan the part that the form sets */
/** @typedef {(plan: Plan) => unknown} Listener */

const SEEDS = 8;
const MAX_SEEDS = 2000;

/**
 * @param {EnvironmentInfo[]} environments
 * @param {Partial<Plan>} start
 * @param {{signal: AbortSignal, chosen?: string[], onPlay: Listener, onChange: Listener, onTask: Listener}} options
 *   `chosen` replaces the usual choice of models; `onTask` hears only of the task and its options
 */
export function planForm(environments, start, { signal, chosen, onPlay, onChange, onTask }) {
  const named = (/** @type {unknown} */ wanted) => environments.find(({ name }) => name === wanted) ?? environments[0];
  let env = named(start.env);
  let task = (env.tasks.find(({ name }) => name === start.tasks?.[0]) ?? env.tasks[0]).name;
  let options = { ...start.options };
  const ticked = new Set(start.policies ?? ["naive", "oracle"]);
  const [about, taskField, switches, builtIn] = [
    h("p.muted"),
    h("div.play-task"),
    h("div.play-switches"),
    h("div.chips"),
  ];
  const models = modelPicker({ signal, chosen, onChange: () => enable() });
  models.element.classList.add("grow");
  const seeds = h("input.play-seeds", { name: "seeds", type: "number", min: 1, max: MAX_SEEDS, required: true });
  seeds.valueAsNumber = Math.min(start.seeds ?? SEEDS, MAX_SEEDS);
  const play = button("Play", () => seeds.reportValidity() && onPlay(plan()), { class: "primary", icon: "play" });

  /** @returns {Plan} */
  function plan() {
    const policies = [...models.selected(), ...env.policies.filter((name) => ticked.has(name))];
    return { env: env.name, tasks: [task], options, policies, seeds: seeds.valueAsNumber };
  }

  function enable() {
    play.disabled = !plan().policies.length;
  }

  /** @param {string} name */
  function policyChip(name) {
    const chip = checkbox(modelLabel(name), ticked.has(name), (on) => {
      ticked[on ? "add" : "delete"](name);
      enable();
    });
    chip.className = "chip";
    return chip;
  }

  /** A ticked box moves an option from its default. @param {EnvironmentInfo["options"][number]} option */
  function optionSwitch({ name, title, description, default: usual }) {
    const box = checkbox(title, (options[name] ?? usual) !== usual, (on) => {
      options[name] = on !== usual;
      onTask(plan());
    });
    return h("div", box, h("p.note", description));
  }

  function drawEnvironment() {
    const summary = () => env.tasks.find(({ name }) => name === task)?.summary;
    const note = h("span", summary());
    const tasks = select(
      env.tasks.map(({ name }) => [name, sentenceCase(name)]),
      task,
      (name) => {
        task = name;
        fill(note, summary());
        onTask(plan());
      },
    );
    fill(about, env.description);
    fill(taskField, field("Task", tasks, note));
    fill(switches, env.options.map(optionSwitch));
    fill(builtIn, env.policies.map(policyChip));
    enable();
  }

  const chooser = segmented(
    "Environment",
    environments.map(({ name, title }) => [name, title]),
    env.name,
    (name) => {
      env = named(name);
      [task, options] = [env.tasks[0].name, {}];
      drawEnvironment();
      onTask(plan());
    },
  );
  drawEnvironment();
  const element = card(
    {},
    h("div.row.play-choice", chooser, about),
    h("div.play-fields", taskField, field("Seeds", seeds), switches),
    h(
      "div.toolbar.play-policies",
      models.element,
      h("fieldset.field.grow", h("legend", "Built-in policies"), builtIn),
      play,
    ),
  );
  element.addEventListener("change", () => onChange(plan()));
  return { element, plan, button: play };
}
