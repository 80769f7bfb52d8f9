/** One policy's episode: its rewards, the environment's picture, and the probabilities behind the step on show. */

import { fill, h } from "../../lib/dom.js";
import { confidence, number, sentenceCase, signed } from "../../lib/format.js";
import { modelClass, modelLabel, modelName } from "../../lib/models.js";
import { href } from "../../lib/router.js";
import { badge } from "../../ui/feedback.js";
import { probabilityBars } from "../../ui/probability-bars.js";
import { briefPicture } from "./pictures/brief.js";
import { pipelinePicture } from "./pictures/pipeline.js";
import { releasePicture } from "./pictures/release.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { WatchedEpisode, EpisodeStep } from "../../lib/server-types.js" */

/** @type {Record<string, (seen: any, before: any) => {scene: Child, papers?: Child}>} An environment without one shows the state's text. */
const PICTURES = { ceo_brief: briefPicture, debugml: pipelinePicture, model_release: releasePicture };

/** @param {string} env @param {string} key @param {WatchedEpisode} episode @param {number} longest @param {(step: number) => void} onStep */
export function lane(env, key, episode, longest, onStep) {
  const { steps, frames } = episode;
  const [status, move, picture, odds, papers] = ["span", "div.move", "div.picture", "div.odds", "div.picture"].map(
    (selector) => h(selector),
  );
  const cells = steps.map((step, index) => rewardCell(step, index + 1, onStep));
  let shown = -1;

  /** @param {number} wanted */
  function show(wanted) {
    const at = Math.min(wanted, steps.length);
    if (at === shown) return;
    const frameAt = (/** @type {number} */ index) => frames[Math.min(index, frames.length - 1)];
    const { observation, decision } = frameAt(at);
    const before = frameAt(Math.max(0, at - 1)).observation;
    const asked = frames[at - 1]?.decision;
    shown = at;
    for (const [index, cell] of cells.entries()) {
      cell.classList.toggle("ahead", index >= at);
      cell.ariaCurrent = index + 1 === at ? "step" : null;
    }
    fill(
      status,
      at === steps.length ? outcome(episode) : h("span.note.num", `Reward ${signed(total(steps.slice(0, at)))}`),
    );
    const ranOut =
      observation.done &&
      !observation.steps_left &&
      h("p.note.text-warning", "No steps are left, so it is graded as it stands.");
    fill(move, at ? [moveLine(steps[at - 1]), ranOut] : h("p.muted", "No step yet"));
    const drawn = PICTURES[env]?.(observation, before) ?? { scene: h("pre", String((decision ?? asked)?.state)) };
    fill(picture, drawn.scene);
    fill(papers, drawn.papers);
    const link = h(
      "a.note",
      { href: href("decision", { json: JSON.stringify(asked) }) },
      "Open this step as a decision",
    );
    fill(odds, asked && [bars(key, steps[at - 1]), link]);
  }

  const timeline = h("div.timeline", { style: { "--steps": Math.max(longest, 8) } }, cells);
  const head = h("div.lane-head", h("h3", { title: modelName(key) }, modelLabel(key)), status);
  const element = h(
    "section.lane",
    { class: modelClass(key), "aria-label": modelName(key) },
    head,
    timeline,
    move,
    picture,
    odds,
    papers,
  );
  return { element, show };
}

/** @param {EpisodeStep[]} steps */
const total = (steps) => steps.reduce((sum, { reward }) => sum + reward, 0);

/** @param {WatchedEpisode} episode */
function outcome({ score, success, failure }) {
  if (failure) return badge("No answer", "warning");
  return badge(`${success ? "Success" : "Failure"} · ${number(score, 2)}`, success ? "good" : "error");
}

/** A bar up for a gain and down for a loss, on a root scale so that small rewards show. @param {EpisodeStep} step @param {number} at @param {(step: number) => void} onStep */
function rewardCell({ action, reward, handed_off }, at, onStep) {
  const label = `Step ${at}: ${action ?? "failed"}, reward ${signed(reward)}${handed_off ? ", by a person" : ""}`;
  const props = { type: "button", title: label, "aria-label": label, onclick: () => onStep(at) };
  const style = { "--size": Math.sqrt(Math.min(1, Math.abs(reward))) };
  return h("button.reward", { ...props, style, class: [reward < 0 && "loss", handed_off && "handed"] });
}

/** @param {EpisodeStep} step */
function moveLine(step) {
  const { action, reward, error, flags, handed_off } = step;
  const doubt = flags[0]?.message ?? `Confidence ${confidence(step.confidence)}.`;
  return [
    h(
      "p.move-action",
      h("strong", action ? sentenceCase(action) : "The policy failed"),
      h("span.num", { class: reward < 0 && "text-error" }, signed(reward)),
    ),
    h("p.note", handed_off && [badge("Handed off", "warning"), " "], action && doubt, " ", error),
  ];
}

/** @param {string} key @param {EpisodeStep} step */
function bars(key, { probs, choice, action, handed_off }) {
  const options = Object.keys(probs).map((label) => ({ key: label }));
  const marks = handed_off && action ? { reference: action, referenceLabel: "Person" } : {};
  return probabilityBars(options, [{ key, probs, choice: choice ?? undefined }], marks);
}
