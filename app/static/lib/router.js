/** Addresses of the form `#/view/part?name=value`, and the view that each one shows. */

import { emptyState, errorNotice, loading } from "../ui/feedback.js";
import { isAbort } from "./api.js";
import { fill, h } from "./dom.js";

/**
 * @typedef {object} Visit
 * @property {string[]} path the parts of the address after the view's name
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal aborted when the user leaves
 */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{name: string, title: string, load: () => Promise<{render: (visit: Visit) => Child | Promise<Child>}>}} Route */
/** @typedef {Record<string, string | number | null | undefined>} Query null or undefined leaves a name out */

/**
 * An address for a link: `href(["runs", id], { model })`.
 * @param {string | string[]} path @param {Query} [query]
 */
export function href(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const search = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return `#/${[path].flat().map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/** Go to another view. @param {string | string[]} path @param {Query} [query] */
export function navigate(path, query) {
  location.hash = href(path, query);
}

/** Note the view's state in its address, without drawing it again. @param {Query} changes */
export function setQuery(changes) {
  const { parts, query } = currentAddress();
  history.replaceState(null, "", href(parts, { ...Object.fromEntries(query), ...changes }));
}

/** Draw the current view afresh. */
export const redraw = () => dispatchEvent(new Event("hashchange"));

function currentAddress() {
  const [path, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  // URLSearchParams decodes a broken escape without throwing.
  const decode = (/** @type {string} */ part) => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { parts: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(search.join("?")) };
}

/** @param {Route[]} routes @param {HTMLElement} outlet @param {(route?: Route) => void} onChange */
export function startRouter(routes, outlet, onChange) {
  let visit = new AbortController();

  async function show() {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    const { parts, query } = currentAddress();
    const route = routes.find(({ name }) => name === (parts[0] ?? routes[0].name));
    if (route && !parts.length) history.replaceState(null, "", href(route.name, Object.fromEntries(query)));
    document.title = `${route?.title ?? "Not found"} · DecisionLab`;
    onChange(route);
    fill(outlet, loading());
    const content = await draw(route, { path: parts.slice(1), query, signal });
    if (!signal.aborted) fill(outlet, content);
  }

  addEventListener("hashchange", () => {
    scrollTo(0, 0);
    outlet.focus({ preventScroll: true });
    show();
  });
  // Leaving a view aborts its requests, which no view needs to handle.
  addEventListener("unhandledrejection", (event) => isAbort(event.reason) && event.preventDefault());
  show();
}

/** @param {Route | undefined} route @param {Visit} visit */
async function draw(route, visit) {
  if (!route) {
    const home = h("a.button", { href: "#/" }, "Go to the start");
    return [h("h1.visually-hidden", "Not found"), emptyState("There is nothing at this address", "", home)];
  }
  try {
    return await (await route.load()).render(visit);
  } catch (error) {
    if (error instanceof TypeError || error instanceof ReferenceError) console.error(error);
    const retry = () => location.reload();
    return h("div.stack", h("h1", route.title), errorNotice(error, retry));
  }
}
