// Finding and making elements, and the few words that the server does not put in the page itself.

/**
 * @template {Element} [Found=HTMLElement]
 * @param {string} selector of an element that the templates always make
 * @param {ParentNode} [within]
 * @returns {Found}
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return /** @type {Found} */ (found);
}

/**
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export const closest = ({ target }, selector) =>
  target instanceof Element ? target.closest(selector) : null;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * The second click of a double click may land on whatever the first one put there.
 * @param {MouseEvent} event
 */
export const isRepeated = (event) => event.detail > 1;

/**
 * @type {Record<"sending" | "tooLarge" | "unreadable" | "oneFile" | "predicting" | "use"
 *   | "revised" | "was" | "report", string>}
 */
export const words = JSON.parse(find("#words").textContent ?? "");
