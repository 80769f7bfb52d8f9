/** What to survey: the models, a name, and the user's own personas and scenarios. */

import { isAbort, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { Draft } from "../../lib/drafts.js";
import { bytes } from "../../lib/format.js";
import { href } from "../../lib/router.js";
import { checkbox, field, iconButton, setBusy } from "../../ui/controls.js";
import { errorNotice, notice } from "../../ui/feedback.js";
import { jobPanel } from "../../ui/job.js";
import { card, disclosure } from "../../ui/layout.js";
import { maySend, modelPicker } from "../../ui/model-picker.js";
import { offerUndo } from "../../ui/toast.js";

/** @typedef {{name: string, base64: string} | null} Chosen a file's bytes, which the lab decodes like any other file's */

/** @type {Draft<{name: string, mock: boolean, personas: Chosen, scenarios: Chosen}>} */
const draft = new Draft("survey", { name: "", mock: false, personas: null, scenarios: null });

/** @param {number} bodyLimit in bytes @param {(id: string) => unknown} onDone @param {AbortSignal} signal */
export function surveyForm(bodyLimit, onDone, signal) {
  const picker = modelPicker({ signal });
  picker.element.classList.add("grow");
  const start = h("button.button.primary", "Run the survey");
  const job = jobPanel({
    name: "survey",
    signal,
    button: start,
    onEnd: ({ result }) =>
      result ? onDone(result.id) : fill(job.element, notice("info", "Cancelled. Nothing was saved.")),
  });

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const body = { ...draft.value, models: picker.selected() };
    try {
      if (!body.models.length && !body.mock) throw new Error("Tick at least one model that is ready.");
      if (JSON.stringify(body).length > bodyLimit)
        throw new Error(`The personas and scenarios are too large. Together they may have ${bytes(bodyLimit * 0.74)}.`);
      setBusy(start, true);
      if (await maySend("/api/surveys/plan", body, signal))
        await job.start(post("/api/surveys", body), `Survey${body.name && `: ${body.name}`}`, href("survey"));
    } catch (error) {
      if (!isAbort(error)) fill(job.element, errorNotice(error));
    }
    setBusy(start, false);
  }

  const { mock, personas, scenarios } = draft.value;
  const own = disclosure(
    "Your own personas and scenarios",
    h(
      "div.grid",
      fileField("personas", "Personas", "JSON: a list of names and traits."),
      fileField("scenarios", "Scenarios", "A table with ctx_token_kind, ctx_owner_status and ctx_peer_alignment."),
    ),
    checkbox("Try them on the mock, a seeded hash, in place of the models", mock, (mock) => draft.update({ mock })),
  );
  own.open = Boolean(mock || personas || scenarios);
  const name = field("Name", draft.bind("name", h("input", { maxlength: 80, placeholder: "Optional" })));
  return card({}, h("form.stack", { onsubmit }, h("div.toolbar", picker.element, name, start), own, job.element));
}

/** @param {"personas" | "scenarios"} part @param {string} label @param {string} hint */
function fileField(part, label, hint) {
  const [input, chosen] = [h("input", { type: "file" }), h("div.row")];
  const choose = (/** @type {Chosen} */ file) => {
    draft.update({ [part]: file });
    const drop = () => {
      choose(null);
      offerUndo(`${file?.name} was removed.`, () => choose(file));
    };
    fill(chosen, file && [h("strong.truncate", file.name), iconButton("cross", `Remove ${file.name}`, drop)]);
  };
  input.addEventListener("change", () => {
    const [file, reader] = [input.files?.[0], new FileReader()];
    if (!file) return;
    reader.onload = () => choose({ name: file.name, base64: String(reader.result).split("base64,")[1] ?? "" });
    reader.onerror = () => fill(chosen, errorNotice(reader.error));
    reader.readAsDataURL(file);
    input.value = ""; // so that a file can be mended and chosen again
  });
  choose(draft.value[part]);
  return h("div.stack.tight.survey-file", field(label, input, hint), chosen);
}
