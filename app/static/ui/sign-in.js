/** Signing in to a lab that has a key. The server answers with a cookie, so the page never keeps the key. */

import { post, remove } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { getStatus } from "../lib/status.js";
import { recall, remember } from "../lib/storage.js";
import { button, field } from "./controls.js";
import { openDialog } from "./dialog.js";
import { errorNotice } from "./feedback.js";

const ASKED = "asked-for-key";

/** "Sign in" or "Sign out", and nothing in a lab without a key. A browser's first visit opens the dialog. */
export function signInButton() {
  const place = h("span", { hidden: true });
  getStatus().then(
    ({ env }) => {
      if (!env.keyed) return;
      fill(place, button(env.shared ? "Sign in" : "Sign out", env.shared ? signIn : signOut, { class: "quiet small" }));
      place.hidden = false;
      if (env.shared && !recall(ASKED)) signIn();
    },
    () => {}, // the masthead shows the lost connection
  );
  return place;
}

/** Ask for the key, and load the page again with it. */
function signIn() {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password", autofocus: true });
  const refusal = h("div");
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      await post("/api/session", { key: key.value });
      remember(ASKED, false); // so that the page asks again when the session has ended
      location.reload();
    } catch (error) {
      fill(refusal, errorNotice(error));
      key.select();
    }
  };
  const dialog = openDialog(
    { title: "Sign in" },
    h(
      "form.stack",
      { onsubmit },
      h("p.muted", "With its key, this lab trains, deploys and keeps your runs. Visitors can try its public models."),
      field("The lab’s key", key),
      refusal,
      h(
        "div.row.end",
        button("Continue as a visitor", () => dialog.close()),
        h("button.button.primary", { type: "submit" }, "Sign in"),
      ),
    ),
  );
  dialog.addEventListener("close", () => remember(ASKED, true));
}

async function signOut() {
  await remove("/api/session");
  remember(ASKED, true);
  location.reload();
}
