/** Modal dialogs. The browser traps the focus, closes on Escape and gives the focus back. */

import { h, uniqueId } from "../lib/dom.js";
import { button, iconButton } from "./controls.js";

/** @import { Child } from "../lib/dom.js" */

/** @param {{title: Child, note?: Child, drawer?: boolean}} head a drawer fills the side of the window @param {...Child} body */
export function openDialog({ title, note, drawer = false }, ...body) {
  const id = uniqueId();
  /** @returns {void} */
  const close = () => dialog.close();
  const dialog = h(
    "dialog.dialog",
    { class: drawer && "drawer", "aria-labelledby": id },
    h(
      "div.dialog-header",
      h("div", h("h2", { id }, title), note && h("p.note", note)),
      iconButton("cross", "Close", close),
    ),
    h("div.dialog-body", { tabindex: drawer ? 0 : null }, body),
  );
  dialog.addEventListener("mousedown", ({ target }) => target === dialog && close());
  dialog.addEventListener("close", () => {
    removeEventListener("hashchange", close);
    dialog.remove();
  });
  addEventListener("hashchange", close);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Ask before something that cannot be undone. @param {string} title @param {Child} text @param {string} action @returns {Promise<boolean>} */
export function confirmDialog(title, text, action) {
  const cancel = button("Cancel", () => dialog.close(), { autofocus: true });
  const confirm = button(action, () => dialog.close("yes"), { class: "danger" });
  const dialog = openDialog({ title }, h("p.muted", text), h("div.row.end", cancel, confirm));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
