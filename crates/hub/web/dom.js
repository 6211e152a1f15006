// Building elements. A string only ever becomes a text node, so nothing that is shown can be markup.

/** @typedef {Node | string | false | null | undefined} Single */
/** @typedef {Single | Single[]} Child */

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * Attributes that are false or absent are left out, and `onNAME` adds a listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag | `${Tag}.${string}`} selector A tag with its classes, as in "p.muted".
 * @param {Attributes | Child} [first] The attributes, if there are any.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(/** @type {Tag} */ (tag));
  if (classes.length) element.className = classes.join(" ");
  const attributes = first?.constructor === Object ? first : null;
  if (!attributes) children.unshift(/** @type {Child} */ (first));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  element.append(nodes(children));
  return element;
}

/**
 * Replaces what `parent` holds. The focus stays with the control that stands for the same thing.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && focused !== parent && parent.contains(focused);
  parent.replaceChildren(nodes(children));
  if (!hadFocus) return;
  const candidates = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(focused.tagName)]);
  const heir = focused.isConnected ? focused : candidates.find((other) => identity(other) === identity(focused));
  heir?.focus({ preventScroll: true });
}

/** @param {Element} control */
function identity(control) {
  const names = ["data-key", "aria-label", "href"].map((name) => control.getAttribute(name));
  return names.find(Boolean) ?? control.textContent;
}

/** @param {Child[]} children */
function nodes(children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) if (child) fragment.append(child);
  return fragment;
}

/**
 * Tells whether it is given something else than the last time, so that what has not changed is not drawn again.
 * @returns {(data: unknown) => boolean}
 */
export function changeDetector() {
  let last = "";
  return (data) => last !== (last = JSON.stringify([data]));
}

/**
 * Whether a key press in `target` is typing.
 * @param {EventTarget | null} target
 */
export function isField(target) {
  return target instanceof Element && target.matches("input, textarea, select");
}
