/** Beside the row: how good the model is getting, or what the proof has certified. */

import { linePath, plot, responsive } from "../../charts/basics.js";
import { fill, h, svg } from "../../lib/dom.js";
import { exactPercent, number, percent, plural } from "../../lib/format.js";
import { boundChoices, button, checkbox, field, select } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialog.js";
import { errorNotice, notice, progressBar, prose } from "../../ui/feedback.js";
import { card, stat } from "../../ui/layout.js";
import { modelPicker } from "../../ui/model-picker.js";
import { addMenu, picked, without } from "../data/picks.js";

/** @import { Child } from "../../lib/dom.js" */
/** @import { JobView, Quality, QuestionProof } from "../../lib/server-types.js" */
/** @typedef {{prove: () => void, teach: () => void, finish: (event: MouseEvent) => void}} Actions */
/** @typedef {{title: string, note: string, figures: Child, buttons: Child}} Content */

/** The chart is kept between labels, so that it does not flicker. @param {Actions} actions */
export function progressPanel(actions) {
  const [title, note, figures, buttons] = [h("span"), h("span"), h("div.stack"), h("div.row")];
  /** @type {Quality[]} */
  let curve = [];
  const chart = responsive((width) => learningCurve(curve, width));
  return {
    element: card({ title, note }, figures, buttons),
    /** @param {JobView} view */
    show(view) {
      curve = view.curve;
      chart.redraw();
      const content = view.phase === "prove" ? proving(view, actions) : teaching(view, chart, actions);
      fill(title, content.title);
      fill(note, content.note);
      fill(figures, content.figures);
      // A button that a poll replaced while it was held down would lose its click.
      const next = h("div.row", content.buttons);
      if (!next.isEqualNode(buttons)) fill(buttons, [...next.childNodes]);
    },
  };
}

/** @param {JobView} view @param {Node} chart @param {Actions} actions @returns {Content} */
function teaching({ curve, enough, labels_used, from_file, certified_earlier, proofs }, chart, { prove, finish }) {
  const latest = curve.at(-1);
  const changed = latest?.changed != null && `Your latest labels changed ${percent(latest.changed, 1)} of its answers.`;
  const figures = [
    h(
      "div.stats",
      stat("Labels", number(labels_used), from_file > 0 && `and ${number(from_file)} from the file`),
      stat("Right on about", percent(latest?.accuracy), "its own estimate"),
    ),
    curve.length > 1 && chart,
    enough
      ? notice("good", h("p", "More teaching no longer pays. ", changed))
      : h("p.note", changed && `${changed} `, "Teaching still pays."),
    proofs > 0 && h("p.note", `Earlier proofs of these options certified ${percent(certified_earlier)}.`),
  ];
  const buttons = [
    button("Prove", prove, { class: enough && "primary" }),
    certified_earlier > 0 && button("Finish", finish),
  ];
  return {
    title: "Teach",
    note: "The lab picks the rows that teach most. Enter takes its suggestion.",
    figures,
    buttons,
  };
}

/** @param {Quality[]} curve @param {number} width */
function learningCurve(curve, width) {
  const lowest = Math.floor(Math.min(0.8, ...curve.map(({ accuracy }) => accuracy)) * 5) / 5;
  const x = { domain: /** @type {[number, number]} */ ([0, Math.max(10, curve.at(-1)?.labels ?? 0)]), label: "Labels" };
  const y = { domain: /** @type {[number, number]} */ ([lowest, 1]), format: percent };
  return plot({ label: "Estimated accuracy by labels", width, height: 160, x, y, margin: { top: 8 } }, (toX, toY) =>
    svg("path.line.m4", { d: linePath(curve.map(({ labels, accuracy }) => [toX(labels), toY(accuracy)])) }),
  );
}

/** @param {JobView} view @param {Actions} actions @returns {Content} */
function proving({ proof, terms, certified_earlier, next, working }, { teach, finish }) {
  const isCertified = certified_earlier > 0 || proof?.questions.some(({ coverage }) => coverage > 0);
  const isOver = !next && !working;
  const note = `Random rows, with no suggestions. Stop when you like: what is certified is wrong on at most ${exactPercent(terms.max_error)}, with ${exactPercent(terms.level)} confidence.`;
  const figures = [
    proof?.questions.map((one) => certified(one, proof.questions.length > 1)),
    proof &&
      h(
        "p.note",
        `${plural(proof.labels, "label")} in this proof. The last three count once they can no longer be undone. `,
        proof.skipped > 0 ? `${plural(proof.skipped, "skip")} count against it.` : "A skip counts against it.",
      ),
    certified_earlier > 0 &&
      h("p.note", `An earlier proof certified ${percent(certified_earlier)}. The better one is used.`),
  ];
  const buttons = [
    (isCertified || isOver) && proof && button("Finish", finish, { class: isCertified && "primary" }),
    button("Teach more", teach, { class: isOver && !isCertified && "primary" }),
  ];
  return { title: "Prove", note, figures, buttons };
}

/** @param {QuestionProof} proof @param {boolean} isOneOfSeveral */
function certified({ question, coverage, model, next_step, protections }, isOneOfSeveral) {
  const title = isOneOfSeveral ? `Certified for ${question}` : "Certified so far";
  return h(
    "div.stack.tight",
    stat(title, percent(coverage), model && `of the rows, by ${model}`),
    progressBar(title, coverage),
    h("p", prose(next_step)),
    protections.map((sentence) => h("p.note", sentence)),
  );
}

/** The terms are fixed here, before any label of the proof. @param {JobView} view @param {(body: object) => Promise<unknown>} start */
export function proofDialog({ terms, questions, proofs, fewest }, start) {
  const closed = new AbortController();
  const picker = modelPicker({ signal: closed.signal, chosen: [] });
  const bound = select(boundChoices(terms.max_error), String(terms.max_error));
  const labels = questions.flatMap(({ name, options }) =>
    options.map(({ label }) => (questions.length > 1 ? `${name}: ${label}` : label)),
  );
  let [protect, protectRare] = [without(terms.protect, "none"), !terms.protect.includes("none")];
  const [protections, problem] = [h("div.stack.tight"), h("div")];

  const needed = `At ${exactPercent(terms.max_error)}, the proof must then meet at least ${fewest} rows of each.`;

  /** @param {string[]} chosen */
  function setProtected(chosen) {
    protect = chosen;
    const menu = addMenu("Add a label", without(labels, ...protect), (label) => setProtected([...protect, label]));
    fill(
      protections,
      field("Labels that must not be missed", menu, needed),
      picked(protect, (label) => setProtected(without(protect, label))),
      checkbox("Protect the rest where one label has most rows", protectRare, (checked) => (protectRare = checked)),
    );
  }

  const body = () => ({
    models: picker.selected(),
    max_error: Number(bound.value),
    protect: protectRare ? protect : [...protect, "none"],
  });
  const submit = () =>
    start(body()).then(
      () => dialog.close(),
      (error) => fill(problem, errorNotice(error)),
    );
  setProtected(protect);
  const again = proofs > 0 && " Earlier proofs have used part of the risk, so this one takes more labels.";
  const dialog = openDialog(
    { title: "Prove the model", note: ["It is frozen as it is now, and these terms with it.", again] },
    field("Mistakes you can accept", bound),
    protections,
    h("div.field", picker.element, h("p.note", "Any that you tick are proved beside it. Each makes the proof longer.")),
    problem,
    h("div.row.end", button("Start the proof", submit, { class: "primary", autofocus: true })),
  );
  dialog.addEventListener("close", () => closed.abort());
  return dialog;
}
