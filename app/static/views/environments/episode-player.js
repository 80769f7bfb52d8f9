/** One seed, played by every policy side by side, with controls to go through it step by step. */

import { isAbort } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { button, iconButton } from "../../ui/controls.js";
import { errorNotice, loading } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { card } from "../../ui/layout.js";
import { lane } from "./lane.js";

/** @import { Child } from "../../lib/dom.js" */
/** @typedef {Record<string, import("../../lib/server-types.js").WatchedEpisode[]>} Forks by policy, the ways that one seed was played */

const STEP_MS = 1100;

/** @param {string} env @param {{signal: AbortSignal, title: string, note: string, pickers?: Child}} options */
export function episodePlayer(env, { signal, title, note, pickers }) {
  /** @type {Forks} */
  let forks = {};
  /** @type {number | null} */
  let threshold = null;
  /** @type {ReturnType<typeof lane>[]} */
  let lanes = [];
  /** @type {Promise<Forks> | undefined} */
  let awaited;
  let [step, last, timer] = [Infinity, 0, 0];
  const grid = h("div.lanes", loading());
  const counter = h("span.step-counter.num", { role: "status" });
  const toggle = button("", () => (timer ? pause() : watch()), { class: "watch-button" });
  const back = iconButton("left", "Previous step", () => jump(Math.min(step, last) - 1));
  const forward = iconButton("right", "Next step", () => jump(step + 1));

  /** Past the last step means "the end", which it stays for the next episode. @param {number} to */
  function show(to) {
    step = to >= last ? Infinity : Math.max(0, to);
    for (const { show } of lanes) show(step);
    fill(counter, step ? `Step ${Math.min(step, last)} of ${last}` : "Start");
  }

  /** @param {number} to */
  function jump(to) {
    pause();
    show(to);
  }

  function pause() {
    clearInterval(timer);
    timer = 0;
    fill(toggle, icon("play"), "Watch");
  }

  function watch() {
    show(step < last ? step + 1 : 0);
    timer = setInterval(() => (step + 1 < last && grid.isConnected ? show(step + 1) : jump(last)), STEP_MS);
    fill(toggle, icon("pause"), "Pause");
  }

  function drawLanes() {
    const playing = Object.entries(forks).flatMap(([key, episodes]) =>
      episodes.filter(({ thresholds }) => thresholds.includes(threshold)).map((episode) => ({ key, episode })),
    );
    if (!playing.length) return;
    last = Math.max(...playing.map(({ episode }) => episode.steps.length));
    lanes = playing.map(({ key, episode }) => lane(env, key, episode, last, jump));
    fill(
      grid,
      lanes.map(({ element }) => element),
    );
    show(step);
  }

  pause();
  signal.addEventListener("abort", pause);
  return {
    element: card({ title, note, actions: [pickers, back, counter, forward, toggle], flush: true }, grid),
    /** @param {Promise<Forks>} request */
    async load(request) {
      awaited = request;
      try {
        const loaded = await request;
        if (awaited !== request) return;
        forks = loaded;
        drawLanes();
      } catch (error) {
        if (!isAbort(error)) fill(grid, h("div.card-body", errorNotice(error)));
      }
    },
    /** @param {number | null} value */
    setThreshold(value) {
      threshold = value;
      drawLanes();
    },
  };
}
