/** The last step: which models, how many rows, and how many mistakes are acceptable. */

import { isAbort, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { navigate } from "../../lib/router.js";
import { button, field, select } from "../../ui/controls.js";
import { errorNotice, loading } from "../../ui/feedback.js";
import { card } from "../../ui/layout.js";
import { modelPicker } from "../../ui/model-picker.js";
import { boundChoices } from "../runs/verdict.js";

const USUAL_BOUND = 0.05;

/** @param {() => object} source which file, and how to read it @param {AbortSignal} signal */
export function launchCard(source, signal) {
  const outcome = h("div");
  const start = button("Run", run, { class: "primary", icon: "play" });
  const picker = modelPicker({ signal });
  const limit = h("input", { type: "number", min: 1, step: 1, placeholder: "All", inputmode: "numeric" });
  const bound = select(boundChoices(USUAL_BOUND), String(USUAL_BOUND), () => {});

  async function run() {
    if (!limit.reportValidity()) return;
    const models = picker.selected();
    if (!models.length) return fill(outcome, errorNotice("Tick at least one model that is ready."));
    start.disabled = true;
    fill(outcome, loading("Starting"));
    try {
      const body = { ...source(), models, limit: limit.valueAsNumber || null, max_error: Number(bound.value) };
      navigate(["runs", (await post("/api/runs", body, { signal })).run_id]);
    } catch (error) {
      if (!isAbort(error)) fill(outcome, errorNotice(error));
      start.disabled = false;
    }
  }

  return card(
    {
      title: "Compare the models",
      note: "A sample is drawn at random. Showing an error under 5% takes at least 59 right answers, and usually several hundred rows.",
    },
    picker.element,
    h("div.launch", field("Rows to sample", limit), field("Mistakes you can accept", bound)),
    start,
    outcome,
  );
}
