// Copies of the unsaved model and of the rejections, which can be downloaded if the server stops.

import { element, find } from "./dom.js";
import { changes, state } from "./state.js";

const offer = find("#copies");
/** @type {Map<string, HTMLAnchorElement>} */
const links = new Map();

/** @param {{key: string, name: string}} file */
async function keep({ key, name }) {
  const link = element("a", { className: "button primary", download: name }, name);
  link.addEventListener("click", () => link.classList.remove("primary"));
  links.set(key, link);
  const response = await fetch(`downloads/${key}`).catch(() => null);
  const content = response?.status === 200 && (await response.blob().catch(() => null));
  if (!content) links.delete(key); // It is asked for again with the next state.
  if (!(content && links.has(key))) return;
  link.href = URL.createObjectURL(content);
  find(".buttons", offer).append(link);
  offer.hidden = false;
}

export const hasUnsavedCopies = () => offer.querySelector("a.primary") !== null;

changes.addEventListener("state", () => {
  for (const [key, link] of links) {
    if (state.atRisk.some((file) => file.key === key)) continue;
    URL.revokeObjectURL(link.href);
    link.remove();
    links.delete(key);
  }
  offer.hidden = !offer.querySelector("a");
  state.atRisk.filter(({ key }) => !links.has(key)).forEach(keep);
});
