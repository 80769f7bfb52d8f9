/** The answers behind a figure, confident mistakes first. Each leads to its demo. */

import { actedOn, hasReference } from "../../lib/agentic.js";
import { optionLabel } from "../../lib/decisions.js";
import { h } from "../../lib/dom.js";
import { confidence, milliseconds, plural } from "../../lib/format.js";
import { asText } from "../../lib/json.js";
import { href } from "../../lib/router.js";
import { openDialog } from "../../ui/dialog.js";
import { badge } from "../../ui/feedback.js";
import { rule, ruleQuery } from "../../ui/rule.js";
import { actBadge, answerText, flagNotes } from "../../ui/verdict.js";

/** @import { Item } from "../../lib/agentic.js" */
/** @import { Demo } from "../../lib/types.js" */

/** @param {string} title @param {Item[]} items @param {Demo[]} demos */
export function openAnswers(title, items, demos) {
  const sureness = (/** @type {Item} */ item) => Number(actedOn(item, rule)) + (item.answer?.[rule.measure] ?? 0);
  const sorted = items.toSorted((a, b) => Number(a.right) - Number(b.right) || sureness(b) - sureness(a));
  const note = `${plural(items.length, "answer")}, ${items.some(hasReference) ? "confident mistakes" : "the most confident"} first`;
  openDialog(
    { title, note, drawer: true },
    h(
      "ul.answer-list",
      sorted.map((item) => answerItem(item, demos[item.index])),
    ),
  );
}

/** @param {Item} item @param {Demo} demo */
function answerItem(item, demo) {
  const { name, answer, reference, result } = item;
  const question = demo.questions[name];
  const figures = answer && `Confidence ${confidence(answer[rule.measure], 3)} · ${milliseconds(result.ms)}`;
  return h(
    "li",
    h(
      "div.row.between",
      h(
        "div.row",
        h("a", { href: href("decision", { demo: demo.id, ...ruleQuery() }) }, demo.title),
        item.weight > 1 && badge("High stakes", "warning"),
      ),
      h("div.row", h("span.note.num", figures), actBadge(actedOn(item, rule))),
    ),
    h("p.muted", asText(question.instructions) || name),
    h(
      "p.row",
      answer
        ? answerText(optionLabel(question, answer.choice), hasReference(item) ? item.right : null)
        : h("span.text-error", result.error),
      reference !== undefined && !item.right && h("span.muted", `Reference: ${optionLabel(question, reference)}`),
    ),
    flagNotes(answer?.flags ?? []),
  );
}
