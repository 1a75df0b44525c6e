// Which step is shown. It is the address's fragment, so Back and a reload keep it.

import { find } from "./dom.js";
import { changes } from "./state.js";

const links = [...find("nav").querySelectorAll("a")];
let problemShown = "";
let modelShown = document.querySelector(".outcome")?.id;

export const currentStep = () => find(`#step-${document.body.dataset.step}`);

/** @param {string} step */
export function goTo(step) {
  location.hash = step;
}

function showStep() {
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) link.ariaCurrent = link === current ? "step" : null;
  document.body.dataset.step = current.hash.slice(1);
  document.title = `${current.lastChild?.textContent} · vecinos`;
}

/** A new problem takes the focus. So does the heading, if what had the focus has gone. */
function placeFocus() {
  const problem = /** @type {HTMLElement | null} */ (document.querySelector(".problem"));
  if (problem && problem.id !== problemShown) {
    problem.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (document.activeElement === document.body && lastFocused?.isConnected === false) {
    find("h1", currentStep()).focus({ preventScroll: true });
  }
  problemShown = problem?.id ?? "";
}

/** The button that trained it may be far from where its result appears. */
function showNewModel() {
  const outcome = document.querySelector(".outcome");
  if (outcome && outcome.id !== modelShown && document.body.dataset.step === "train") {
    scrollTo(0, 0);
    outcome.scrollIntoView({ block: "nearest" });
  }
  modelShown = outcome?.id;
}

/** @type {Element | null} */
let lastFocused = null;
addEventListener("focusin", () => (lastFocused = document.activeElement));
addEventListener("hashchange", () => {
  showStep();
  scrollTo(0, 0);
  find("h1", currentStep()).focus({ preventScroll: true });
});
changes.addEventListener("steps", placeFocus);
changes.addEventListener("steps", showNewModel);
showStep();
