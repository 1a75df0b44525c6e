// Keeping the page equal to the server's workspace, which other tabs and running jobs also change.

import { find } from "./dom.js";
import { morph } from "./morph.js";
import { Refusal, Stopped, hasStopped, hideRefusal, request, showRefusal } from "./server.js";

/**
 * @typedef {object} Job
 * @property {number} number by which it is cancelled
 * @property {string} title
 * @property {string} stage
 * @property {number | null} proportion
 *
 * @typedef {object} State
 * @property {number} version
 * @property {string | null} language
 * @property {boolean} isUnsaved
 * @property {{key: string, name: string}[]} atRisk the files that exist only on the server
 * @property {Job | null} job
 * @property {string | null} html the steps, or null if they have not changed
 */

const PAUSES = { busy: 150, idle: 1000, unseen: 15_000 }; // in milliseconds

/** @type {State} */
export const state = {
  version: -1,
  language: null,
  isUnsaved: false,
  atRisk: [],
  job: null,
  html: null,
};
/** It fires "state" after each answer, and "steps" whenever the steps have been drawn anew. */
export const changes = new EventTarget();

/** Requests go one at a time, so that the server takes them in the order that they were made. */
let queue = Promise.resolve();
let nWaiting = 0;
let timer = 0;

/**
 * Send a request whose answer is the state.
 * @param {() => Promise<Response | undefined>} send
 */
export function change(send) {
  hideRefusal();
  nWaiting += 1;
  return inTurn(async () => {
    try {
      const response = await send().finally(() => (nWaiting -= 1));
      if (response) return show(await response.json());
    } catch (error) {
      showRefusal(error);
    }
    state.version = -1; // The controls must go back to what the server has.
  });
}

/**
 * @param {string} name of a function in actions.py
 * @param {object} values
 */
export const act = (name, values) => change(() => request(`actions/${name}`, values));

export const refresh = () =>
  inTurn(async () => {
    try {
      show(await (await request(`state?since=${state.version}`)).json());
    } catch (error) {
      if (!(error instanceof Stopped || error instanceof Refusal)) throw error;
    }
  });

/** Wait until nothing is running. It does not ask more often than the page does anyway. */
export async function jobsDone() {
  while (state.job) {
    await new Promise((resolve) => changes.addEventListener("state", resolve, { once: true }));
  }
}

/** @param {() => Promise<void>} work */
function inTurn(work) {
  queue = queue.then(work).catch(reportError).then(refreshLater);
  return queue;
}

function refreshLater() {
  const isBusy = (state.job || state.version < 0) && !hasStopped();
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSES[isBusy ? "busy" : document.hidden ? "unseen" : "idle"]);
}

/** @param {State} answer */
function show(answer) {
  if (nWaiting) return; // It would undo, for a moment, a change that is on its way.
  Object.assign(state, answer);
  changes.dispatchEvent(new Event("state"));
  if (answer.html === null) return;
  morph(find("#steps"), answer.html);
  changes.dispatchEvent(new Event("steps"));
}

addEventListener("focus", refresh);
document.addEventListener("visibilitychange", refresh);
