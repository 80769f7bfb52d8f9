/** A finished play: who leads, score against hand-offs as the threshold moves, and its episodes to watch. */

import { legend, responsive } from "../../charts/basics.js";
import { handoffChart } from "../../charts/handoffs.js";
import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { MISSING, number, percent, percentRange, plural, sentenceCase } from "../../lib/format.js";
import { modelLabel, modelName } from "../../lib/models.js";
import { setQuery } from "../../lib/router.js";
import { select, slider } from "../../ui/controls.js";
import { notice } from "../../ui/feedback.js";
import { card, table } from "../../ui/layout.js";
import { episodePlayer } from "./episode-player.js";

/** @import { EnvironmentInfo, PlayFigures, PlayResult, PlayStanding } from "../../lib/server-types.js" */

/** @type {["score" | "success_rate" | "steps" | "handoffs", string, (value: number) => string][]} */
const COLUMNS = [
  ["score", "Score", (value) => number(value, 2)],
  ["success_rate", "Success", (value) => percent(value)],
  ["steps", "Steps", (value) => number(value, 1)],
  ["handoffs", "Hand-offs", (value) => number(value, 1)],
];

/** @param {PlayResult} result @param {EnvironmentInfo[]} environments @param {URLSearchParams} query @param {AbortSignal} signal */
export function results(result, environments, query, signal) {
  /** @type {PlayStanding[]} */
  const standings = result.sweep.length ? result.sweep : [result];
  const placeOf = (/** @type {unknown} */ wanted) =>
    standings.findIndex(({ threshold }) => `${threshold}` === `${wanted}`);
  let at = query.has("threshold") ? Math.max(0, placeOf(query.get("threshold"))) : placeOf(result.threshold);
  const [headline, figures] = [h("p.headline", { role: "status" }), h("div.stack")];
  const chart = responsive((width) => handoffChart(standings, at, width));
  const player = episodes(result, query, signal);

  function show() {
    const { threshold, policies } = standings[at];
    fill(headline, standings[at].headline);
    fill(figures, standingTable(policies), troubles(policies));
    chart.redraw();
    player.setThreshold(threshold);
  }

  const threshold = slider({
    label: "Hand a step to a person below this confidence",
    value: at,
    max: standings.length - 1,
    step: 1,
    format: (place) => (standings[place].threshold === null ? "Never" : number(standings[place].threshold, 2)),
    onInput: (place) => {
      at = place;
      show();
    },
    onChange: () => setQuery({ threshold: String(standings[at].threshold) }),
  });
  show();
  const body = result.sweep.length
    ? h(
        "div.grid.play-result",
        h("div.stack", threshold, figures),
        h("div.stack.tight", chart, legend(Object.keys(result.policies))),
      )
    : figures;
  return [card({ title: "Result", note: conditions(result, environments) }, headline, body), player.element];
}

/** What was played, since the form above may have been changed. @param {PlayResult} result @param {EnvironmentInfo[]} environments */
function conditions({ env, tasks, options, seeds, threshold, sweep }, environments) {
  const about = environments.find(({ name }) => name === env);
  const moved = about?.options.filter((option) => options[option.name] !== option.default).map(({ title }) => title);
  const fixed = !sweep.length && threshold !== null && `threshold ${threshold}`;
  const parts = [about?.title, tasks.map(sentenceCase).join(", "), ...(moved ?? []), plural(seeds, "seed"), fixed];
  return `${parts.filter(Boolean).join(" · ")}. Means an episode, with 95% intervals.`;
}

/** @param {Record<string, PlayFigures>} policies */
function standingTable(policies) {
  const columns = COLUMNS.map(([figure, label, format]) => {
    const cell = (/** @type {string} */ key) => {
      if (policies[key].left_out) return MISSING;
      const interval = policies[key].intervals[figure];
      const range =
        interval &&
        interval[0] < interval[1] &&
        (figure === "success_rate" ? percentRange(interval[0], interval[1]) : interval.map(format).join("–"));
      return [format(policies[key][figure]), h("span.play-interval", range)];
    };
    return { label, cell, numeric: true };
  });
  return table("Results by policy", [{ label: "Policy", cell: modelLabel }, ...columns], Object.keys(policies));
}

/** @param {Record<string, PlayFigures>} policies */
function troubles(policies) {
  return Object.entries(policies).map(([key, { failed, episodes, error, cut_short }]) => [
    failed > 0 && notice("warning", `${modelName(key)} failed ${failed} of ${plural(episodes, "episode")}. ${error}`),
    cut_short > 0 && notice("warning", `${modelName(key)} could not read ${plural(cut_short, "step")} in full.`),
  ]);
}

/** @param {PlayResult} result @param {URLSearchParams} query @param {AbortSignal} signal */
function episodes({ run_id, env, tasks, seeds }, query, signal) {
  const numbers = Array.from({ length: seeds }, (_, seed) => String(seed));
  const among = (/** @type {string[]} */ values, /** @type {string} */ name) =>
    values.find((value) => value === query.get(name)) ?? values[0];
  const chosen = { task: among(tasks, "task"), seed: among(numbers, "seed") };
  const load = () => player.load(get(`/api/plays/${run_id}/${chosen.task}/${chosen.seed}`, { signal }));

  /** @param {"task" | "seed"} name @param {[string, string][]} choices */
  function picker(name, choices) {
    const onChange = (/** @type {string} */ value) => {
      chosen[name] = value;
      setQuery({ [name]: value });
      load();
    };
    return (
      choices.length > 1 && select(choices, chosen[name], onChange, { "aria-label": `${sentenceCase(name)} to watch` })
    );
  }

  const pickers = [
    picker(
      "task",
      tasks.map((task) => [task, sentenceCase(task)]),
    ),
    picker(
      "seed",
      numbers.map((seed) => [seed, `Seed ${seed}`]),
    ),
  ];
  const player = episodePlayer(env, { signal, title: "Episodes", note: "Every policy plays the same seed.", pickers });
  load();
  return player;
}
