// The bar that shows what is running, with its button to cancel.

import { find, isRepeated } from "./dom.js";
import { act, changes, state } from "./state.js";

const bar = find("#job");
/** @type {{title: string, cancel?: AbortController}[]} */
const own = [];

/**
 * Show the bar while this page waits for something that is no job of the server's.
 * @template Result
 * @param {string} title
 * @param {Promise<Result>} work
 * @param {AbortController} [cancel] what aborts the work, if it can be cancelled
 * @returns {Promise<Result | undefined>} nothing if it was cancelled
 */
export async function waitingFor(title, work, cancel) {
  const wait = { title, cancel };
  own.push(wait);
  show();
  try {
    return await work;
  } catch (error) {
    if (!cancel?.signal.aborted) throw error;
  } finally {
    own.splice(own.indexOf(wait), 1);
    show();
  }
}

function show() {
  const job = state.job ?? (own[0] && { title: own[0].title, stage: "", proportion: null });
  bar.hidden = !job;
  if (!job) return;
  // A screen reader would say the title again each time that it is set.
  if (find("p", bar).textContent !== job.title) find("p", bar).textContent = job.title;
  find("button", bar).hidden = !(state.job ?? own[0].cancel);
  find("small", bar).textContent = job.stage;
  if (job.proportion === null) find("progress", bar).removeAttribute("value");
  else find("progress", bar).setAttribute("value", String(job.proportion));
}

changes.addEventListener("state", show);
find("button", bar).addEventListener("click", (event) => {
  if (isRepeated(event)) return;
  if (state.job) act("cancel", { number: state.job.number });
  else own[0]?.cancel?.abort();
});
