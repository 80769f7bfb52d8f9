/** The persona survey: start one, and read its heat maps. */

import { get, post } from "../../lib/api.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { dateTime, list } from "../../lib/format.js";
import { href, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { button, checkbox, field } from "../../ui/controls.js";
import { emptyState, errorNotice } from "../../ui/feedback.js";
import { followJob } from "../../ui/job.js";
import { card, disclosure, pageHeader, table } from "../../ui/layout.js";
import { modelPicker } from "../../ui/model-picker.js";
import { heatMaps } from "./maps.js";

/** @import { Visit } from "../../lib/router.js" */
/** @import { Manifest } from "./maps.js" */

await loadStyles(new URL("./survey.css", import.meta.url));

/** @param {Visit} visit */
export async function render({ query, signal }) {
  const { env } = await getStatus();
  const [results, history, messages] = [h("div.stack"), h("div"), h("div")];

  /** @param {string | null} [stamp] */
  async function showStored(stamp) {
    /** @type {Manifest[]} */
    const stored = await get("/api/surveys", { signal });
    fill(history, stored.length > 1 && historyCard(stored));
    stamp ??= stored[0]?.stamp;
    if (stamp) fill(results, heatMaps(await get(`/api/surveys/${encodeURIComponent(stamp)}`, { signal })));
    else fill(results, emptyState("No survey yet", "Five personas in twelve scenarios: 60 questions for each model."));
  }

  /** @param {object} request */
  async function run(request) {
    const { result } = await followJob(messages, await post("/api/surveys", request), { signal });
    if (!result) return;
    if (env.shared) return fill(results, heatMaps(result));
    setQuery({ bundle: result.manifest.stamp });
    await showStored(result.manifest.stamp);
  }

  await showStored(query.get("bundle"));
  const lede = "How much, from 1 to 7, would this person value a token? See how each model's judgement moves.";
  return h("div.stack", pageHeader("Survey", lede), form(run, messages, signal), results, history);
}

/** @param {(request: object) => Promise<unknown>} run @param {HTMLElement} messages @param {AbortSignal} signal */
function form(run, messages, signal) {
  const picker = modelPicker({ signal });
  picker.element.classList.add("grow");
  const personas = h("input", { type: "file", accept: ".json" });
  const scenarios = h("input", { type: "file" });
  let mock = false;

  async function submit() {
    start.disabled = true;
    try {
      const models = picker.selected();
      if (!models.length && !mock) throw new Error("Tick at least one model that is ready.");
      await run({ models, mock, personas: await encoded(personas), scenarios: await encoded(scenarios) });
    } catch (error) {
      if (!signal.aborted) fill(messages, errorNotice(error));
    }
    start.disabled = false;
  }
  const start = button("Run the survey", submit, { class: "primary" });
  const own = disclosure(
    "Your own personas and scenarios",
    h(
      "div.grid",
      field("Personas", personas, "JSON: a list of names and traits."),
      field("Scenarios", scenarios, "A table with ctx_token_kind, ctx_owner_status and ctx_peer_alignment."),
    ),
    checkbox("Try them on the mock, a seeded hash, in place of the models", mock, (checked) => {
      mock = checked;
    }),
  );
  return card({}, h("div.stack", h("div.toolbar", picker.element, start), own, messages));
}

/** The chosen file's bytes, which the server decodes like any other file's. @param {HTMLInputElement} input */
async function encoded(input) {
  const file = input.files?.[0];
  if (!file) return null;
  const bytes = new Uint8Array(await file.arrayBuffer());
  return { name: file.name, base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}

/** @param {Manifest[]} stored */
function historyCard(stored) {
  const link = (/** @type {Manifest} */ { stamp, time }) =>
    h("a.link", { href: href("survey", { bundle: stamp }) }, dateTime(time));
  const columns = [
    { label: "When", cell: link },
    {
      label: "Models",
      cell: (/** @type {Manifest} */ { models }) => list(Object.values(models).map(({ name }) => name)),
    },
    { label: "Scenarios", cell: (/** @type {Manifest} */ { scenario_source }) => scenario_source },
  ];
  return card({ title: "Stored surveys", flush: true }, table("Stored surveys", columns, stored));
}
