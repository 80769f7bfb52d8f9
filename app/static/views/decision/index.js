/** The Decision view: a state and its questions on one side, the models' verdicts on the other. */

import { getDemos } from "../../lib/demos.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { href, redraw, setQuery } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { probesPanel } from "../../panels/probes.js";
import { button, copyButton } from "../../ui/controls.js";
import { emptyState, errorNotice, notice } from "../../ui/feedback.js";
import { card, pageHeader } from "../../ui/layout.js";
import { modelPicker, whyNoModels } from "../../ui/model-picker.js";
import { ruleControls, ruleQuery } from "../../ui/rule.js";
import { sameDecision, toDecision, toDraft } from "./draft.js";
import { decisionEditor } from "./editor.js";
import { demoPicker, keepEdit, openSource } from "./source.js";
import { verdictsPanel } from "./verdicts.js";

/** @import { Visit } from "../../lib/router.js" */
/** @import { Source } from "./source.js" */

await loadStyles(new URL("./decision.css", import.meta.url));

const LEDE = "Ask every model the same thing, and see which is right, how sure it is, and how quick.";
const MODEL_LABELLED = "A demo’s references are model-labelled readings, not ground truth.";

/** @param {Visit} visit */
export async function render(visit) {
  const [catalogue] = await Promise.all([getDemos(), getStatus()]);
  const { source, address } = await openSource(visit.query, catalogue, visit.signal);
  visit.signal.throwIfAborted();
  setQuery(address);
  return [header(catalogue, source), new Workbench(source, visit).element];
}

/** @param {import("../../lib/demos.js").Catalogue} catalogue @param {Source} source */
function header(catalogue, source) {
  const run = source.id?.run;
  if (run) return pageHeader("Decision", source.title, h("a.button", { href: href(["runs", run]) }, "Back to the run"));
  const own = h("a.button", { href: href("decision", { new: 1 }) }, "Write your own");
  return pageHeader("Decision", LEDE, demoPicker(catalogue, source), own);
}

/** The editor and the verdicts, and when the one is put to the models for the other. */
class Workbench {
  problem = h("div");
  stale = h("div");
  afterword = h("div.stack");
  /** Whether the user has pressed Decide or typed, after which nothing is asked unbidden. */
  touched = false;
  /** The models behind the verdicts on show. @type {string[] | null} */
  asked = null;
  editedSince = false;

  /** @param {Source} source @param {Visit} visit */
  constructor(source, { query, signal }) {
    this.source = source;
    this.signal = signal;
    const undo = () => {
      keepEdit(source, source.original);
      redraw();
    };
    this.reset = button("Reset", undo, { class: "quiet small", icon: "retry", hidden: !source.edited });
    this.editor = decisionEditor(source.edited ?? source.original, (problem) => this.complain(problem));
    this.verdicts = verdictsPanel(signal);
    this.picker = modelPicker({ signal, onChange: () => this.modelsChanged() });
    const controls = h(
      "div.card.verdict-controls",
      h("h2", "Verdicts"),
      ruleControls(query, this.verdicts.rescore),
      this.picker.element,
    );
    this.results = h(
      "section.stack",
      { "aria-label": "Verdicts" },
      controls,
      this.stale,
      this.verdicts.element,
      this.afterword,
    );
    this.element = h("div.split.workbench", this.form(), this.results);
    this.modelsChanged();
  }

  form() {
    const decide = h("button.button.primary", { title: "Ctrl+Enter or ⌘+Enter" }, "Decide");
    const footer = h(
      "div.card-footer.stack.tight",
      this.problem,
      h(
        "div.row",
        decide,
        this.reset,
        copyButton("Copy link", () => this.link(), "link"),
      ),
    );
    const panel = card({ title: "What to decide", actions: this.editor.switcher }, this.editor.body);
    panel.append(footer);
    this.editor.body.addEventListener("input", () => this.edited());
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.touched = true;
      this.decide();
    };
    const onkeydown = (/** @type {KeyboardEvent} */ event) =>
      event.key === "Enter" && (event.ctrlKey || event.metaKey) && onsubmit(event);
    return h("form.editor", { onsubmit, onkeydown, "aria-label": "Decision" }, panel);
  }

  /** The decision on screen. Unedited, it goes by its id and keeps its references. */
  current() {
    const { original, id } = this.source;
    const decision = this.editor.read();
    if (id && sameDecision(decision, original)) return { item: id, shown: original, id };
    return { item: decision, shown: toDecision(toDraft(decision)) };
  }

  link() {
    const { item, id } = this.current();
    return new URL(href("decision", { ...(id ?? { json: JSON.stringify(item) }), ...ruleQuery() }), location.href).href;
  }

  edited() {
    this.touched = true;
    this.complain(null);
    this.editedSince = true;
    this.markStale();
    try {
      keepEdit(this.source, this.editor.read());
      this.reset.hidden = !this.source.edited;
    } catch {
      // Half-typed: the last whole version is kept, and Decide says what is wrong.
    }
  }

  /** A decision that comes ready-made is asked at once, unless that would cost the visitor's quota or send data away. */
  async modelsChanged() {
    const status = await getStatus();
    const models = this.picker.selected();
    if (this.asked?.join() === models.join()) return this.markStale();
    const isFree = !status.env.shared && !models.some((key) => status.models[key].remote);
    if (models.length && isFree && !this.source.isBlank && !this.touched && !this.source.edited) return this.decide();
    if (this.asked && models.length) return this.markStale();
    this.forget();
    const invitation = emptyState("No verdicts yet", "Press Decide to ask the models that are ticked.");
    this.verdicts.show(models.length ? invitation : whyNoModels(status, this.signal));
  }

  async decide() {
    const models = this.picker.selected();
    this.complain(null);
    this.forget();
    if (!models.length) return this.verdicts.show(whyNoModels(await getStatus(), this.signal));
    try {
      const { item, shown, id } = this.current();
      this.asked = models;
      const answering = this.verdicts.ask(item, shown, models);
      if (this.touched) this.reveal();
      if (!(await answering)) return;
      const labelled = id?.demo && Object.keys(this.source.original.references ?? {}).length > 0;
      fill(
        this.afterword,
        labelled && h("p.note", MODEL_LABELLED),
        probesPanel(() => JSON.stringify({ ...item, models })),
      );
    } catch (problem) {
      this.asked = null;
      this.verdicts.show(emptyState("No verdicts", "The reason is shown above the Decide button."));
      this.complain(problem);
      this.problem.scrollIntoView({ block: "nearest" });
    }
  }

  /** Drop what belongs to the verdicts on show. */
  forget() {
    this.asked = null;
    this.editedSince = false;
    fill(this.stale);
    fill(this.afterword);
  }

  /** Bring the verdicts into view where they lie below or above the form. */
  reveal() {
    const { top } = this.results.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) this.results.scrollIntoView();
  }

  /** Say so when the verdicts on show are no longer those of this decision and these models. */
  markStale() {
    const sameModels = this.asked?.join() === this.picker.selected().join();
    const why = `The ${this.editedSince ? "decision has" : "models have"} changed since these verdicts.`;
    const again = button("Decide again", () => this.decide(), { class: "small" });
    fill(
      this.stale,
      this.asked && (this.editedSince || !sameModels) && notice("warning", h("div.row.between", why, again)),
    );
  }

  /** @param {unknown} problem */
  complain(problem) {
    fill(this.problem, problem ? errorNotice(problem) : null);
  }
}
