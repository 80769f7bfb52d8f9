/** Your data: choose a file, check how it is read, choose the models, and run. */

import { isAbort, newestOnly } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { href, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { trainPanel } from "../../panels/train.js";
import { errorNotice, loading } from "../../ui/feedback.js";
import { uploadFile } from "../../ui/files.js";
import { card, pageHeader } from "../../ui/layout.js";
import { dropZone } from "./drop-zone.js";
import { launchCard } from "./launch.js";
import { reading } from "./reading.js";

const LEDE =
  "Give the lab examples with their right answers. It says which model to use, when to trust it, and how often it will be wrong.";

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ query, signal }) {
  const { env } = await getStatus();
  const [problem, steps] = [h("div"), h("div.stack")];
  const nextFile = newestOnly(signal);
  const zone = dropZone(env.shared, choose, choose);

  /** @param {File | string} file or the id of an upload */
  async function choose(file) {
    const signal = nextFile();
    fill(problem);
    fill(steps, loading("Reading and checking every row"));
    zone.classList.add("chosen");
    try {
      const upload = typeof file === "string" ? file : await uploadFile(file, signal);
      fill(steps, await stepsFor(upload, signal));
      setQuery({ upload });
    } catch (error) {
      if (isAbort(error)) return;
      zone.classList.remove("chosen");
      setQuery({ upload: null });
      fill(problem, errorNotice(error));
      fill(steps);
    }
  }

  const earlier = query.get("upload");
  if (earlier) choose(earlier);
  return [pageHeader("Your data", LEDE), zone, problem, steps];
}

/** @param {string} upload @param {AbortSignal} signal */
async function stepsFor(upload, signal) {
  if (upload === "demos") {
    const note = "The lab’s own cases, with model-labelled references. They are too few to certify a model.";
    return [card({ title: "The built-in demos", note }), launchCard(upload, signal).element];
  }
  const launch = launchCard(upload, signal, () => source());
  const unlabelled = h("div");
  /** @param {import("./types.js").Preview | null} preview */
  function onPreview(preview) {
    const link = h("a.button.primary", { href: href("label", { upload }) }, "Label it here");
    const offer = card({ title: "Most rows have no label", note: "A few hundred labels are often enough." }, link);
    fill(unlabelled, preview && preview.labelled < preview.rows / 2 && offer);
    launch.show(preview);
  }
  const { element, source } = await reading(upload, onPreview, signal);
  const actions = h("div.stack", unlabelled, launch.element, trainPanel(source, signal));
  return h("div.data-steps", element, actions);
}
