/** Chooses among the models that are ready. The others take one link to Setup between them. */

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { modelLabel } from "../lib/models.js";
import { getStatus, keysThatAre, refreshStatus, watchStatus } from "../lib/status.js";
import { recall, remember } from "../lib/storage.js";
import { button } from "./controls.js";
import { confirmDialog } from "./dialog.js";
import { emptyState, errorNotice, progressBar, spinner } from "./feedback.js";
import { icon } from "./icons.js";

/** @import { Card, Status } from "../lib/types.js" */

const LEAVES = "Remote: data leaves this machine, and its time includes the network";
export const INT8 = "In int8 it is faster, but its answers differ a little, so it is a model of its own.";

/** @type {Map<string, boolean>} What the user ticked and unticked, shared by every view. */
const preferred = new Map(recall("models") ?? []);

/**
 * Local models start ticked. A remote one, or one in int8, is asked only once the user ticks it.
 * @param {{signal: AbortSignal, onChange?: (keys: string[]) => void, chosen?: string[]}} options
 *   `onChange` also hears of a model that becomes ready; `chosen` replaces the user's usual choice
 * @returns {{element: HTMLElement, selected: () => string[]}}
 */
export function modelPicker({ signal, onChange, chosen }) {
  /** @type {Map<string, boolean>} */
  const ticks = chosen ? new Map() : preferred;
  const [chips, problem] = [h("div.chips"), h("div.chips-problem")];
  /** @type {Status | undefined} */
  let status;
  let drawn = "";
  let built = false;

  const isTicked = (/** @type {string} */ key) =>
    ticks.get(key) ??
    ((chosen?.includes(key) ?? !status?.models[key].parent) &&
      (!status?.models[key].remote || preferred.get(key) === true));
  const selected = () => (status ? keysThatAre(status).filter(isTicked) : []);

  /** @param {string} key @param {boolean} remote */
  function chip(key, remote) {
    const input = h("input", { type: "checkbox", checked: isTicked(key), value: key });
    input.addEventListener("change", () => {
      ticks.set(key, input.checked);
      // Only what is unticked outlasts the page: consent to send data away is given afresh.
      remember(
        "models",
        [...preferred].filter(([, ticked]) => !ticked),
      );
      onChange?.(selected());
    });
    const warning = remote && [icon("globe"), h("span.visually-hidden", LEAVES)];
    return h("label.chip", { title: remote ? LEAVES : null }, input, modelLabel(key), warning);
  }

  /** Beside a model whose int8 is not in the lab yet. @param {Status} status @param {Card} card */
  function int8Offer({ models }, { name, int8 }) {
    if (!int8 || (models[int8] && !models[int8].skipped)) return null;
    const add = async () => {
      ticks.set(int8, true);
      fill(problem);
      await post(`/api/reload/${encodeURIComponent(int8)}`).then(refreshStatus, (error) =>
        fill(problem, errorNotice(error)),
      );
    };
    return button("+ int8", add, { class: "small quiet", title: INT8, "aria-label": `+ int8: add ${name} in int8` });
  }

  watchStatus((latest) => {
    status = latest;
    const states = JSON.stringify(latest.order.map((key) => [key, latest.models[key].status]));
    if (states === drawn) return;
    drawn = states;
    fill(
      chips,
      keysThatAre(latest).map((key) =>
        h("span.chip-group", chip(key, latest.models[key].remote), int8Offer(latest, latest.models[key])),
      ),
      others(latest),
    );
    if (built) onChange?.(selected());
  }, signal);
  built = true;

  return { element: h("fieldset.field", h("legend", "Models"), chips, problem), selected };
}

/** @param {Status} status */
function others(status) {
  const [loading, failed] = ["loading", "error"].map((state) => keysThatAre(status, state).length);
  const text = [loading && `${loading} loading`, failed && `${failed} not loaded`].filter(Boolean).join(", ");
  return text && h("a.chip-note", { href: "#/setup" }, loading > 0 && spinner(), text);
}

/**
 * Before a remote model is asked, the user hears which host gets how many calls, and may refuse.
 * @param {string} planPath the route that counts them @param {{models: string[]}} body @param {AbortSignal} signal
 */
export async function maySend(planPath, body, signal) {
  const status = await getStatus();
  if (!body.models.some((key) => status.models[key]?.remote)) return true;
  /** @type {import("../lib/server-types.js").PlannedCalls} */
  const { sentence } = await post(planPath, body, { signal });
  return !sentence || confirmDialog("Send this data to another machine?", sentence, "Send and run");
}

/** What to show in place of results while no model is chosen. @param {Status} status @param {AbortSignal} signal */
export function whyNoModels(status, signal) {
  if (keysThatAre(status).length) return emptyState("No model is ticked", "Tick at least one.");
  if (!keysThatAre(status, "loading").length) {
    const setup = h("a.button", { href: "#/setup" }, "Open Setup");
    return emptyState("No model has loaded", "Setup gives the cause and the remedy for each.", setup);
  }
  const list = h("div.stack.loading-models");
  watchStatus(
    (latest) =>
      fill(
        list,
        keysThatAre(latest, "loading").map((key) => loadProgress(latest.models[key], modelLabel(key))),
      ),
    signal,
  );
  return emptyState("The models are loading", "The first start downloads them, which can take a few minutes.", list);
}

/** How far a model has loaded. @param {Card} card @param {Node} [label] */
export function loadProgress({ name, step, progress }, label) {
  const line = h("p.row.between", label, h("span.note.num", step, progress != null && ` · ${percent(progress)}`));
  return h("div.stack.tight", line, progressBar(`Loading ${name}`, progress));
}
