/** The Decision view: a state and its questions on one side, the models' verdicts on the other. */

import { getDemos, referenceNote } from "../../lib/demos.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { href, navigate } from "../../lib/router.js";
import { getStatus } from "../../lib/status.js";
import { probesPanel } from "../../panels/probes.js";
import { button, copyButton } from "../../ui/controls.js";
import { emptyState, notice, showError } from "../../ui/feedback.js";
import { card, pageHeader } from "../../ui/layout.js";
import { modelPicker, whyNoModels } from "../../ui/model-picker.js";
import { ruleControls, ruleQuery } from "../../ui/rule.js";
import { decisionEditor } from "./editor.js";
import { sameDecision, toDecision, toFields } from "./fields.js";
import { decisionPicker, Source } from "./source.js";
import { verdictsPanel } from "./verdicts.js";

/** @import { Visit } from "../../lib/router.js" */
/** @import { Case, Demo, StoredCase } from "../../lib/types.js" */

await loadStyles(new URL("./decision.css", import.meta.url));

const LEDE = "Ask every model the same thing, and see which is right, how sure it is, and how quick.";
const ELSEWHERE =
  "This address names a draft that only its own tab keeps, so this is the original. Copy link shares an edit.";
const AS_STORED = "These are the run’s own answers, judged as it certified them. Press Decide to ask again.";

/** @param {Visit} visit */
export async function render(visit) {
  const [catalogue] = await Promise.all([getDemos(), getStatus()]);
  const source = await Source.open(visit.query, catalogue, visit.signal);
  const picker = decisionPicker(catalogue, source);
  const { run, max_error } = source.address;
  const header = run
    ? pageHeader(
        "Decision",
        source.original.title,
        h("a.button", { href: href(["runs", run], { max_error }) }, "Back to the run"),
      )
    : pageHeader(
        "Decision",
        LEDE,
        picker.element,
        button("Write your own", () => navigate("decision", { new: 1, ...ruleQuery() })),
      );
  const workbench = new Workbench(source, visit, picker.refresh);
  return [header, source.isDraftElsewhere && notice("warning", ELSEWHERE), workbench.element];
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

  /** @param {Source} source @param {Visit} visit @param {() => void} onEdit */
  constructor(source, { query, signal }, onEdit) {
    this.source = source;
    this.signal = signal;
    this.onEdit = onEdit;
    /** Whether the verdicts on show are a run's stored ones. */
    this.isStored = Boolean(source.original.results) && !source.draftId;
    const { results, actions = {}, measure = "top_prob" } = source.original;
    const step = Object.values(actions)
      .flatMap(Object.values)
      .find((action) => action.step)?.step;
    const certified = step && { threshold: step.threshold, measure };
    this.reset = button("Reset", () => source.reset(), {
      class: "quiet small",
      icon: "retry",
      hidden: !source.draftId,
    });
    this.editor = decisionEditor(source.typed, (problem) => this.complain(problem));
    this.verdicts = verdictsPanel(signal);
    this.picker = modelPicker({
      signal,
      chosen: results && Object.keys(results),
      onChange: () => this.modelsChanged(),
    });
    this.controls = h(
      "div.card.verdict-controls",
      { hidden: this.isStored },
      h("h2", "Verdicts"),
      ruleControls(query, this.verdicts.rescore, certified),
      this.picker.element,
    );
    this.results = h(
      "section.stack",
      { "aria-label": "Verdicts" },
      this.controls,
      this.stale,
      this.verdicts.element,
      this.afterword,
    );
    this.element = h("div.split.workbench", this.form(), this.results);
    if (this.isStored) {
      fill(this.stale, h("h2.visually-hidden", "Verdicts"), notice("info", AS_STORED));
      this.verdicts.showStored(/** @type {Case & StoredCase} */ (source.original));
    } else this.modelsChanged();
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
    // The browser takes a field behind the sticky footer to be in view already.
    this.editor.body.addEventListener("focusin", ({ target }) => {
      if (!(target instanceof HTMLElement)) return;
      target.style.scrollMarginBottom = `${footer.offsetHeight + 8}px`;
      target.scrollIntoView({ block: "nearest" });
    });
    return h("form.editor", { onsubmit, onkeydown, "aria-label": "Decision" }, panel);
  }

  /** The decision on screen. Unedited, it goes by its id and keeps its references. */
  current() {
    const { original, id } = this.source;
    const decision = this.editor.read();
    if (id && sameDecision(decision, original)) return { item: id, shown: original, id };
    // A stored case keeps its run's id, which gives it a run's wider limits.
    return { item: { ...(id?.run ? id : {}), ...decision }, shown: toDecision(toFields(decision)) };
  }

  link() {
    try {
      const address = this.current().id ? this.source.address : { json: JSON.stringify(this.editor.read()) };
      return new URL(href("decision", { ...address, ...ruleQuery() }), location.href).href;
    } catch (problem) {
      this.complain(problem);
    }
  }

  edited() {
    this.source.keep(this.editor.typed());
    this.touched = this.editedSince = true;
    this.reset.hidden = false;
    this.complain(null);
    this.markStale();
    this.onEdit();
  }

  /** A decision that comes ready-made is asked at once, unless that would cost the visitor's quota or send data away. */
  async modelsChanged() {
    if (this.isStored) return;
    const status = await getStatus();
    const models = this.picker.selected();
    if (this.asked?.join() === models.join()) return this.markStale();
    const isFree = !status.env.shared && !models.some((key) => status.models[key].remote);
    if (models.length && isFree && !this.source.isBlank && !this.touched && !this.source.draftId) return this.decide();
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
        labelled && h("p.note", referenceNote(/** @type {Demo} */ (this.source.original))),
        probesPanel(() => JSON.stringify({ ...item, models })),
      );
    } catch (problem) {
      this.asked = null;
      this.verdicts.show(emptyState("No verdicts", "The reason is shown above the Decide button."));
      this.problem.scrollIntoView({ block: "nearest" });
      this.complain(problem);
    }
  }

  /** Drop what belongs to the verdicts on show. */
  forget() {
    this.asked = null;
    this.editedSince = this.isStored = this.controls.hidden = false;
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
      (this.asked || this.isStored) &&
        (this.editedSince || !sameModels) &&
        notice("warning", h("div.row.between", why, again)),
    );
  }

  /** @param {unknown} problem */
  complain(problem) {
    if (problem) showError(this.problem, problem, this.editor.body);
    else fill(this.problem);
  }
}
