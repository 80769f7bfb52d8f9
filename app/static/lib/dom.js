/** Builds HTML and SVG nodes from data. Strings only ever become text nodes or attribute values. */

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, any>} Props */
/**
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? Tag : S} TagOf
 */
/**
 * @template {string} S
 * @typedef {TagOf<S> extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[TagOf<S>] : HTMLElement} ElementOf
 */

/**
 * An HTML element: `h("a.button.primary", { href, onclick }, "Run")`. The props may be left out.
 * @template {string} S
 * @param {S} selector a tag and its classes
 * @param {...(Props | Child)} content
 * @returns {ElementOf<S>}
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return /** @type {ElementOf<S>} */ (build(document.createElement(tag), classes, content));
}

/**
 * An SVG element, written as for `h`.
 * @param {string} selector
 * @param {...(Props | Child)} content
 */
export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

/**
 * Replace an element's children. Focus that was among them goes to the control in the same place, or else nearby.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof Element && focused !== element && element.contains(focused);
  const place = hadFocus ? controlsIn(element).indexOf(/** @type {HTMLElement} */ (focused)) : 0;
  const fragment = document.createDocumentFragment();
  append(fragment, children);
  element.replaceChildren(fragment);
  if (hadFocus) refocus(element, element.contains(focused) ? focused : controlsIn(element)[place]);
  return element;
}

/** @param {Element} element @returns {HTMLElement[]} */
function controlsIn(element) {
  return Array.from(element.querySelectorAll("a[href], button, input, select, textarea, summary, [tabindex='0']"));
}

/** @param {Element} element @param {Element} [control] */
function refocus(element, control) {
  if (control instanceof HTMLElement || control instanceof SVGElement) control.focus({ preventScroll: true });
  if (element.contains(document.activeElement)) return;
  // The parent, because an outlet is hidden while it is empty.
  const nearby = element.parentElement;
  if (nearby && !nearby.hasAttribute("tabindex")) nearby.tabIndex = -1;
  nearby?.focus({ preventScroll: true });
}

/** Text that may wrap after an underscore, as labels and model keys need to. @param {string} text @returns {Child} */
export const wrappable = (text) => text.split(/(?<=_)/).map((word, at) => [at > 0 && h("wbr"), word]);

let lastId = 0;

/** An id for tying a label or a description to its element. */
export const uniqueId = () => `id-${++lastId}`;

/**
 * Load a view's own stylesheet: `await loadStyles(new URL("./runs.css", import.meta.url))`.
 * @param {URL} url
 */
export function loadStyles(url) {
  return new Promise((onload, onerror) => {
    document.head.append(h("link", { rel: "stylesheet", href: url.href, onload, onerror }));
  });
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {string[]} classes
 * @param {(Props | Child)[]} content
 */
function build(element, classes, content) {
  const hasProps = content[0]?.constructor === Object;
  if (classes.length) element.classList.add(...classes);
  // Children first: a select takes its value only once it has options.
  append(element, /** @type {Children} */ (hasProps ? content.slice(1) : content));
  if (hasProps) for (const [name, value] of Object.entries(content[0] ?? {})) setProp(element, name, value);
  return element;
}

/** @param {ParentNode} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/** @param {HTMLElement | SVGElement} element @param {string} name @param {any} value */
function setProp(element, name, value) {
  if (value === undefined || value === null) return;
  if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name === "class")
    element.classList.add(...[value].flat().filter(Boolean).join(" ").split(" ").filter(Boolean));
  // Through the CSSOM, since the Content-Security-Policy forbids style attributes.
  else if (name === "style") for (const key in value) element.style.setProperty(key, value[key]);
  else if (name === "value" || name === "checked") Object.assign(element, { [name]: value });
  else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
  else element.setAttribute(name, value);
}
