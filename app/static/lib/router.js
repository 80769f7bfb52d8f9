/** Addresses of the form `#/view/part?name=value`, and the view that each one shows. */

import { emptyState, errorNotice, loading } from "../ui/feedback.js";
import { isAbort } from "./api.js";
import { fill, h } from "./dom.js";
import { recall, remember } from "./storage.js";

/**
 * @typedef {object} Visit
 * @property {string[]} path the parts of the address after the view's name
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal aborted when the user leaves
 */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{name: string, title: string, step?: string}} Route its view is `render` in `views/${name}/index.js` */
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
  if (parts.length === 1) setLastAddress(parts[0], location.hash);
}

/** Draw the current view afresh. */
export const redraw = () => dispatchEvent(new Event("hashchange"));

/** A view's address as the user last left it. @param {string} name @returns {string} */
export const lastAddress = (name) => recall(`address.${name}`, "sessionStorage") ?? href(name);

/** @param {string} name @param {string | null} address */
const setLastAddress = (name, address) => remember(`address.${name}`, address, "sessionStorage");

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
    if (route && parts.length <= 1) setLastAddress(route.name, location.hash);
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
    return await (await import(`../views/${route.name}/index.js`)).render(visit);
  } catch (error) {
    if (isAbort(error)) return null;
    if (error instanceof TypeError || error instanceof ReferenceError) console.error(error);
    setLastAddress(route.name, null);
    const isDeep = location.hash !== href(route.name);
    const back = isDeep && h("a.button.small", { href: href(route.name) }, `Back to ${route.title}`);
    return h(
      "div.stack",
      h("h1", route.title),
      errorNotice(error, () => location.reload(), back),
    );
  }
}
