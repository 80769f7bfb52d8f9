/** Your data: choose a file, check how it is read, choose the models, and run. */

import { isAbort, post } from "../../lib/api.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { bytes } from "../../lib/format.js";
import { href, setQuery } from "../../lib/router.js";
import { getStatus, refreshStatus } from "../../lib/status.js";
import { trainPanel } from "../../panels/train.js";
import { button } from "../../ui/controls.js";
import { errorNotice, loading } from "../../ui/feedback.js";
import { icon } from "../../ui/icons.js";
import { card, pageHeader } from "../../ui/layout.js";
import { launchCard } from "./launch.js";
import { reading } from "./reading.js";

await loadStyles(new URL("./data.css", import.meta.url));

const LEDE =
  "Give the lab examples with their right answers. It says which model to use, when to trust it, and how often it will be wrong.";
const ENDINGS = ".csv,.tsv,.txt,.xlsx,.xls,.ods,.parquet,.json,.jsonl,.ndjson,.tab,.gz,.bz2,.xz,.zip";

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ query, signal }) {
  const { env } = await getStatus();
  const [problem, steps] = [h("div"), h("div.stack")];
  const zone = dropZone(
    env,
    (file) => attempt(() => send(file, env.limits.upload_bytes, signal)),
    (id) => attempt(async () => id),
  );

  /** @param {() => Promise<string>} getUpload */
  async function attempt(getUpload) {
    fill(problem);
    fill(steps, loading("Reading and checking every row"));
    zone.classList.add("chosen");
    try {
      const upload = await getUpload();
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
  if (earlier) attempt(async () => earlier);
  return [pageHeader("Your data", LEDE), zone, problem, steps];
}

/** @param {File} file @param {number} limit @param {AbortSignal} signal @returns {Promise<string>} */
export async function send(file, limit, signal) {
  if (file.size > limit) throw new Error(`${file.name} is larger than ${bytes(limit)}, this lab’s limit.`);
  return (await post(`/api/uploads?name=${encodeURIComponent(file.name)}`, file, { signal })).upload;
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
  const actions = h("div.stack", unlabelled, launch.element, trainPanel({ source, onTrained: refreshStatus, signal }));
  return h("div.data-steps", element, actions);
}

/** @param {Record<string, any>} env @param {(file: File) => void} onFile @param {(upload: string) => void} [onBuiltIn] */
export function dropZone({ shared }, onFile, onBuiltIn) {
  const input = h("input", { type: "file", accept: ENDINGS, hidden: true, "aria-label": "File" });
  input.addEventListener("change", () => {
    if (input.files?.length) onFile(input.files[0]);
    input.value = ""; // so that a file can be mended and chosen again
  });
  const privacy = shared
    ? "This lab is shared: it holds your file in memory only."
    : "It stays on this computer, unless you pick a remote model.";
  const zone = h(
    "div.drop-zone",
    h("p.drop-title", icon("upload"), "Drop a file here"),
    h("p.muted", "CSV, TSV, Excel, Parquet, JSON or JSON Lines, also zipped, with labels or without."),
    h(
      "div.row",
      button("Choose a file", () => input.click()),
      onBuiltIn && button("Try the example", () => onBuiltIn("example"), { class: "quiet" }),
      onBuiltIn && button("Use the demos", () => onBuiltIn("demos"), { class: "quiet" }),
    ),
    h("p.note", privacy),
    input,
  );
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (event.dataTransfer?.files.length) onFile(event.dataTransfer.files[0]);
  });
  return zone;
}
