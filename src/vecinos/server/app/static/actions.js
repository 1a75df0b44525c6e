// Turning clicks, changes and forms into the server's actions.
//
// data-action, data-change and data-submit name the action for a click, a change and a submission.
// It is sent the element's data-values, and the values of its controls.

import { closest, find, isRepeated } from "./dom.js";
import { act } from "./state.js";

/**
 * Gather the values of a control, or of those in a form. A blank is null.
 *
 * The name "form.k" is the key "k" within "form". A control with data-key adds to an object, and
 * a checkbox with a value adds to a list.
 * @param {HTMLElement} source
 */
export function valuesOf(source) {
  /** @type {Record<string, any>} */
  const values = JSON.parse(source.dataset.values ?? "{}");
  for (const control of source instanceof HTMLFormElement ? source.elements : [source]) {
    const { name, type, value, checked, dataset } = /** @type {HTMLInputElement} */ (control);
    if (!name || (type === "radio" && !checked)) continue;
    const [outer, inner] = name.split(".");
    const [holder, key] = inner ? [(values[outer] ??= {}), inner] : [values, outer];
    if (dataset.key !== undefined) {
      holder[key] ??= Object.create(null); // A column may be called __proto__.
      if (value.trim() || !("optional" in dataset)) holder[key][dataset.key] = value;
    } else if (type === "checkbox" && control.hasAttribute("value")) {
      holder[key] = [...(holder[key] ?? []), ...(checked ? [value] : [])];
    } else {
      holder[key] = type === "checkbox" ? checked : value || null;
    }
  }
  return values;
}

/**
 * @param {Event} event
 * @param {"action" | "change" | "submit"} kind
 */
function send(event, kind) {
  const source = closest(event, `[data-${kind}]`);
  if (source) act(source.dataset[kind] ?? "", valuesOf(source));
}

/** @param {HTMLElement} button */
async function copyCommand(button) {
  const command = find("pre", button.closest("details") ?? document);
  getSelection()?.selectAllChildren(command);
  await navigator.clipboard.writeText(command.textContent ?? "");
  button.textContent = button.dataset.done ?? "";
}

document.addEventListener("click", (event) => {
  const copies = closest(event, "[data-copy]");
  if (copies) copyCommand(copies);
  if (!isRepeated(event)) send(event, "action");
  else if (closest(event, "form[data-submit] button")) event.preventDefault();
});
document.addEventListener("change", (event) => {
  const control = /** @type {HTMLInputElement} */ (event.target);
  if (control.type !== "number" || control.reportValidity()) send(event, "change");
});
document.addEventListener("submit", (event) => {
  if (!closest(event, "dialog")) event.preventDefault();
  send(event, "submit");
});
