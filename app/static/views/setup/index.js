/** Setup: a card a model. Those that work come first. */

import { get, post } from "../../lib/api.js";
import { fill, h, loadStyles } from "../../lib/dom.js";
import { compact, duration, milliseconds, number } from "../../lib/format.js";
import { modelClass, modelLabel } from "../../lib/models.js";
import { getStatus, refreshStatus, watchStatus } from "../../lib/status.js";
import { confirmDeleting } from "../../panels/deleting.js";
import { button } from "../../ui/controls.js";
import { badge, errorNotice, notice, withCode } from "../../ui/feedback.js";
import { facts, pageHeader } from "../../ui/layout.js";
import { INT8, loadProgress } from "../../ui/model-picker.js";

/** @import { Card, Status } from "../../lib/types.js" */

await loadStyles(new URL("./setup.css", import.meta.url));

/** @param {import("../../lib/router.js").Visit} visit */
export async function render({ signal }) {
  await getStatus();
  const { env } = await refreshStatus();
  const working = section("In the lab", "working");
  const others = section("Not loaded", "failed");
  const draw = cardDrawer(env.shared ? [] : await get("/api/deletable-models", { signal }));
  watchStatus((status) => {
    const failed = (/** @type {string} */ key) => status.models[key].status === "error";
    const focused = document.activeElement?.closest("article");
    working.show(status.order.filter((key) => !failed(key)).map((key) => draw(key, status)));
    others.show(status.order.filter(failed).map((key) => draw(key, status)));
    // A card that moves to the other section takes the focus along.
    if (focused && !focused.contains(document.activeElement)) focused.focus();
  }, signal);
  const lede = env.shared
    ? "The models that this lab compares."
    : ["The models that this lab compares. To add one, put its folder in ", h("code", env.models_dir), "."];
  return [pageHeader("Setup", lede), h("div.stack.loose", working.element, others.element)];
}

/** @param {string} title @param {string} kind */
function section(title, kind) {
  const count = h("span.note.num");
  const grid = h("div.model-cards", { class: kind });
  const element = h("section.stack.tight", h("h2.row", title, count), grid);
  /** Cards that stay are not moved, so that they keep the focus and any selected text. @param {HTMLElement[]} cards */
  const show = (cards) => {
    for (const child of [...grid.children]) if (!cards.some((card) => card === child)) child.remove();
    for (const [at, card] of cards.entries())
      if (grid.children[at] !== card) grid.insertBefore(card, grid.children[at] ?? null);
    element.hidden = !cards.length;
    fill(count, cards.length);
  };
  return { element, show };
}

/** Draws a card again only when it has changed. @param {string[]} deletable */
function cardDrawer(deletable) {
  /** @type {Map<string, {shown: string, element: HTMLElement}>} */
  const drawn = new Map();
  return (/** @type {string} */ key, /** @type {Status} */ { models }) => {
    const { int8, ...rest } = models[key];
    const card = int8 && !models[int8] ? models[key] : rest; // its int8 is offered until that has a card
    const entry = drawn.get(key) ?? {
      shown: "",
      element: h("article.card.model-card", { class: modelClass(key), tabindex: -1 }),
    };
    const shown = JSON.stringify(card);
    if (shown !== entry.shown)
      fill(entry.element, cardContent(key, card), deletable.includes(key) && deleteButton(key, card));
    drawn.set(key, { ...entry, shown });
    return entry.element;
  };
}

/** @param {string} key @param {Card} card */
function cardContent(key, card) {
  const body = {
    ready: card.connected === false ? contactBody : readyBody,
    loading: () => loadProgress(card),
    error: errorBody,
  }[card.status];
  return [
    h(
      "div.model-card-head",
      h("div.row", h("h3", modelLabel(key)), statusBadge(card)),
      h("p.note", h("code", key), " ", card.origin !== key && card.origin),
      card.note && !card.remote && h("p.note", withCode(card.note)),
    ),
    card.remote && card.status !== "error" && notice("warning", withCode(card.note), " Its time includes the network."),
    body(card, key),
  ];
}

/** @param {string} key @param {Card} card */
function deleteButton(key, { name }) {
  const refusal = h("div");
  const discard = () =>
    confirmDeleting(`/api/models/${encodeURIComponent(key)}`, `Delete ${name}?`, "Its folder goes, for good.").then(
      refreshStatus,
      (problem) => fill(refusal, errorNotice(problem)),
    );
  const props = { class: "quiet small", "aria-label": `Delete ${name}` };
  return h("div.stack.tight", h("div.row.end", button("Delete", discard, { ...props, icon: "trash" })), refusal);
}

/** @param {Card} card */
function statusBadge({ status, skipped, connected, wait_seconds }) {
  if (status === "error") return skipped ? badge("Left out") : badge("Failed", "error");
  if (connected === false) return badge("Not contacted yet");
  if (wait_seconds) return badge(`Rate limit: waits ${duration(wait_seconds)}`, "warning");
  return status === "ready" ? badge("Ready", "good") : badge("Loading", "info");
}

/** @param {Card} card */
function readyBody(card) {
  return [
    facts([
      ["Parameters", card.parameters && compact(card.parameters)],
      ["Device", card.device],
      ["Engine", card.engine],
      ["Precision", card.precision],
      ["Drift from fp32", card.drift != null && number(card.drift, 4)],
      ["Load time", card.load_seconds != null && milliseconds(card.load_seconds * 1000)],
    ]),
    facts([["How it defines confidence", card.confidence]]),
    card.engine_note && facts([["About this engine", withCode(card.engine_note)]]),
    card.int8 && h("div.row", reloadButton("Load in int8", "play", card, card.int8), h("p.note", INT8)),
  ];
}

/** @param {Card} card @param {string} key */
function contactBody(card, key) {
  return reloadButton("Connect", "play", card, key);
}

/** @param {Card} card @param {string} key */
function errorBody(card, key) {
  const { error = "", remedy, skipped } = card;
  const reload = skipped ? reloadButton("Load", "play", card, key) : reloadButton("Retry", "retry", card, key);
  return [h("div.cause", h("p", withCode(error)), remedy && h("p.muted", withCode(remedy))), reload];
}

/** @param {string} label @param {"play" | "retry"} icon @param {Card} card @param {string} key */
function reloadButton(label, icon, { name, error }, key) {
  const refusal = h("div");
  const reload = async () => {
    fill(refusal);
    try {
      await post(`/api/reload/${encodeURIComponent(key)}`);
      const after = (await refreshStatus()).models[key];
      if (error && after?.error === error)
        fill(refusal, h("p.note", { role: "status" }, "Tried again, with the same result."));
    } catch (problem) {
      fill(refusal, errorNotice(problem));
    }
  };
  return h(
    "div.stack.tight.reload",
    h("div", button(label, reload, { class: "small", icon, "aria-label": `${label} ${name}` })),
    refusal,
  );
}
