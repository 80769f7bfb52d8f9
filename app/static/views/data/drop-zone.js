/** Where a file is dropped or chosen, under Your data and under Label. */

import { h, loadStyles } from "../../lib/dom.js";
import { button } from "../../ui/controls.js";
import { fileButton } from "../../ui/files.js";
import { icon } from "../../ui/icons.js";

await loadStyles(new URL("./data.css", import.meta.url));

const ENDINGS = ".csv,.tsv,.txt,.xlsx,.xls,.ods,.parquet,.json,.jsonl,.ndjson,.tab,.gz,.bz2,.xz,.zip";

/** @param {boolean} shared @param {(file: File) => void} onFile @param {(upload: string) => void} [onBuiltIn] */
export function dropZone(shared, onFile, onBuiltIn) {
  const privacy = shared
    ? "This lab is shared: it holds your file in memory only."
    : "It stays on this computer, unless you pick a remote model.";
  const zone = h(
    "div.drop-zone",
    h("p.drop-title", icon("upload"), "Drop a file here"),
    h("p.muted", "CSV, TSV, Excel, Parquet, JSON or JSON Lines, also zipped, with labels or without."),
    h(
      "div.row",
      fileButton("Choose a file", "File", onFile, { accept: ENDINGS, icon: undefined }),
      onBuiltIn && button("Try the example", () => onBuiltIn("example"), { class: "quiet" }),
      onBuiltIn && button("Use the demos", () => onBuiltIn("demos"), { class: "quiet" }),
    ),
    h("p.note", privacy),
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
