/** The last step: which models, how many rows, and which mistakes are acceptable. Every choice is kept as a draft. */

import { isAbort, post } from "../../lib/api.js";
import { optionsOf } from "../../lib/decisions.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { navigate } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { boundChoices, button, checkbox, field, select, setBusy } from "../../ui/controls.js";
import { errorNotice, loading, showError } from "../../ui/feedback.js";
import { jobPanel } from "../../ui/job.js";
import { card } from "../../ui/layout.js";
import { maySend, modelPicker } from "../../ui/model-picker.js";
import { addMenu, picked, without } from "./picks.js";
import { splitLevel } from "./question.js";

/** @import { Preview } from "./types.js" */

const USUAL_BOUND = 0.05;
const USUAL = {
  name: "",
  limit: "",
  max_error: String(USUAL_BOUND),
  train: false,
  protectRare: true,
  /** @type {Record<string, string>} each protected label's own bound, or "" */
  protect: {},
};
const NOTE =
  "A sample is drawn at random. Showing an error under 5% takes at least 59 right answers, and usually several hundred rows.";

/** @param {string} upload @param {AbortSignal} signal @param {() => object} [source] the file, and how to read it */
export function launchCard(upload, signal, source = () => ({ upload })) {
  const draft = new Draft(`data.${upload}.run`, USUAL);
  const [outcome, protections, training] = [h("div"), h("div.stack.tight"), h("div")];
  const start = button("Run", run, { class: "primary", icon: "play" });
  const openRun = (/** @type {{run_id: string}} */ { run_id }) => navigate(["runs", run_id]);
  const trainingJob = jobPanel({
    name: `run.${upload}`,
    signal,
    button: start,
    onEnd: ({ status, result }) => status === "done" && openRun(result),
  });
  const picker = modelPicker({ signal });
  const name = draft.bind("name", h("input", { maxlength: 100, placeholder: "The file’s name" }));
  const limit = draft.bind("limit", h("input", { type: "number", min: 1, step: 1, placeholder: "All" }));
  const bound = draft.bind("max_error", select(boundChoices(USUAL_BOUND)));
  const train = draft.bind("train", h("input", { type: "checkbox" }));
  /** @type {string[]} */
  let labels = [];
  let isUnclear = false;

  /** Those of other columns stay in the draft, for when the user goes back to them. */
  const protectedLabels = () => Object.keys(draft.value.protect).filter((label) => labels.includes(label));

  function drawProtections() {
    const { protect, protectRare } = draft.value;
    /** @param {string} label @param {string | undefined} own */
    const set = (label, own) => {
      const others = Object.entries(protect).filter(([other]) => own !== undefined || other !== label);
      draft.update({ protect: { ...Object.fromEntries(others), ...(own !== undefined && { [label]: own }) } });
      drawProtections();
    };
    /** @param {string} label */
    const ownBound = (label) =>
      select([["", "Same bound"], ...boundChoices(USUAL_BOUND)], protect[label], (own) => set(label, own), {
        "aria-label": `Share of ${label} that may be missed`,
      });
    const menu = addMenu("Add a label", without(labels, ...protectedLabels()), (label) => set(label, ""), {
      name: "protect",
    });
    const rare = "Protect the rest where one label has 80% of the rows";
    fill(
      protections,
      labels.length > 0 && [
        field("Labels that must not be missed", menu, "Their own rows are held to a bound too."),
        picked(protectedLabels(), (label) => set(label, undefined), ownBound),
        checkbox(rare, protectRare, (protectRare) => draft.update({ protectRare })),
      ],
    );
  }

  async function run() {
    if (!limit.reportValidity()) return;
    const { protect, protectRare } = draft.value;
    const [models, trains] = [picker.selected(), train.isConnected && train.checked];
    if (isUnclear) return fill(outcome, errorNotice("First say which column to use."));
    if (!models.length && !trains) return fill(outcome, errorNotice("Tick at least one model that is ready."));
    const named = protectedLabels().map((label) => (protect[label] ? `${label}=${protect[label]}` : label));
    const terms = {
      name: name.value.trim(),
      limit: limit.valueAsNumber || null,
      max_error: Number(bound.value),
      protect: protectRare ? named : [...named, "none"],
      train: trains,
    };
    setBusy(start, true);
    fill(outcome, loading("Starting"));
    try {
      const body = { ...source(), models, ...terms };
      const isAllowed = await maySend("/api/runs/plan", body, signal);
      if (isAllowed && !trains) return openRun(await post("/api/runs", body, { signal }));
      fill(outcome);
      if (isAllowed) await trainingJob.start(post("/api/runs", body), "Training for a run");
    } catch (error) {
      if (!isAbort(error)) showError(outcome, error, element);
    }
    setBusy(start, false);
  }

  /** @param {Preview | null} preview */
  async function show(preview) {
    labels = preview?.labelled ? labelsOf(preview) : [];
    isUnclear = Boolean(preview?.unclear);
    drawProtections();
    fill(outcome);
    const canTrain = preview?.labelled && preview.questions && !(await getStatus()).env.shared;
    fill(training, canTrain ? h("label.checkbox", train, "Also train a model on this file, and compare it") : null);
  }

  const element = card(
    { title: "Compare the models", note: NOTE },
    picker.element,
    training,
    h("div.launch", field("Rows to sample", limit), field("Mistakes you can accept", bound)),
    protections,
    field("Name of the run", name),
    start,
    trainingJob.element,
    outcome,
  );
  return { element, show };
}

/** As a run takes them: with its question's name where there are several, and that name alone for a yes. @param {Preview} preview */
function labelsOf({ questions }) {
  const asked = Object.entries(questions ?? {});
  return asked.flatMap(([name, question]) => {
    if (asked.length > 1 && question.type === "noul") return name;
    const options = optionsOf(question).map((option) => (question.type === "score" ? splitLevel(option) : option));
    return options.map(({ label }) => (asked.length > 1 ? `${name}: ${label}` : label));
  });
}
