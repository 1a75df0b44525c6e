// Requests to the server, and what is shown when it refuses one or has stopped.

import { find } from "./dom.js";

/** The server's own sentence about why it did not do something. */
export class Refusal extends Error {}

/** The server did not answer. The page already says so. */
export class Stopped extends Error {}

const refusal = find("#refusal");

/** @param {boolean} isStopped */
export function showStopped(isStopped) {
  const notice = find("#stopped");
  if (notice.hidden !== isStopped) return;
  notice.hidden = !isStopped;
  document.body.classList.toggle("is-stopped", isStopped);
  if (isStopped) scrollTo(0, 0);
}

export const hasStopped = () => !find("#stopped").hidden;

/** @param {unknown} error */
export function showRefusal(error) {
  if (error instanceof Stopped) return;
  if (!(error instanceof Refusal)) throw error;
  refusal.hidden = false;
  find("p", refusal).textContent = error.message;
}

export function hideRefusal() {
  refusal.hidden = true;
}

/**
 * Addresses are relative, so they stay under the secret that the page's own has.
 * @param {string} address
 * @param {object} [body] a file, or values to send as JSON
 * @param {AbortSignal} [signal]
 */
export async function request(address, body, signal) {
  /** @type {RequestInit} */
  const options = { signal, method: body ? "POST" : "GET" };
  if (body instanceof Blob) {
    options.body = body;
  } else if (body) {
    options.body = JSON.stringify(body);
    options.headers = { "Content-Type": "application/json" };
  }
  const response = await fetch(address, options).catch((error) => {
    if (signal?.aborted) throw error;
    return null;
  });
  // A new server on the same port has another secret, and none of this page's work.
  const isGone = !response || response.status === 403;
  showStopped(isGone);
  if (isGone) throw new Stopped();
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

find("button", refusal).addEventListener("click", hideRefusal);
