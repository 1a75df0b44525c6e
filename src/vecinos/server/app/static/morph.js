// Making part of the page equal to new HTML from the server, while keeping the elements that
// stay. That keeps the focus, the open folds, the scrolling and what is being typed.

/**
 * @param {Element} parent
 * @param {string} html which the server's templates have escaped
 */
export function morph(parent, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  morphChildren(parent, template.content);
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;

/**
 * @param {Element} parent
 * @param {Node} wanted
 */
function morphChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    const alike = spare.get(identity(child)) ?? [];
    spare.set(identity(child), alike);
    alike.push(child);
  }
  const children = [...wanted.childNodes].map((child) => {
    const old = spare.get(identity(child))?.pop();
    if (old instanceof Element && child instanceof Element) morphElement(old, child);
    else if (old && old.nodeValue !== child.nodeValue) old.nodeValue = child.nodeValue;
    return old ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  // An element that is moved loses the focus, so text gives way to elements.
  let next = parent.firstChild;
  for (const child of children) {
    while (child instanceof Element && child.parentNode === parent && next instanceof Text) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function morphElement(old, wanted) {
  // A control whose changes are sent shows what the server accepted. Others keep what was entered.
  const follows = old.closest("[data-change]") !== null || !old.isEqualNode(wanted);
  const isControl = old instanceof HTMLInputElement || old instanceof HTMLSelectElement;
  const value = /** @type {HTMLInputElement} */ (wanted).value;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (!old.hasAttribute("data-kept")) morphChildren(old, wanted);
  if (!(isControl && follows)) return;
  if (old instanceof HTMLInputElement && ["checkbox", "radio"].includes(old.type)) {
    old.checked = wanted.hasAttribute("checked");
  } else if (old instanceof HTMLSelectElement || old !== document.activeElement) {
    old.value = value;
  }
}
