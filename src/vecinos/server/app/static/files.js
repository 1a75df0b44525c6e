// Files in, by a button or by dropping them, and files out.

import { closest, element, find, isRepeated, words } from "./dom.js";
import { currentStep, goTo } from "./navigation.js";
import { waitingFor } from "./progress.js";
import { Refusal, request, showRefusal } from "./server.js";
import { act, change, jobsDone, refresh } from "./state.js";

const MINUTE = 60_000;
/** @type {Set<string>} */
const beingMade = new Set();

/**
 * @param {File[]} files
 * @param {string} role
 */
function send([file, ...others], role) {
  if (!file) return;
  const isModel = role === "model" || /\.vecinos$/i.test(file.name);
  change(async () => {
    if (others.length) throw new Refusal(words.oneFile);
    if (file.size > Number(document.body.dataset.mostBytes)) throw new Refusal(words.tooLarge);
    // A failure to read the file would otherwise look like a server that has stopped.
    const start = file.slice(0, 1).arrayBuffer();
    await start.catch(() => Promise.reject(new Refusal(words.unreadable)));
    const address = `files/${role}?name=${encodeURIComponent(file.name)}`;
    const cancel = new AbortController();
    const response = await waitingFor(words.sending, request(address, file, cancel.signal), cancel);
    if (response && isModel) goTo("predict");
    else if (response && role === "table") goTo("data");
    return response;
  });
}

/** @param {string} role */
function choose(role) {
  const input = element("input", { type: "file", accept: role === "model" ? ".vecinos" : "" });
  input.addEventListener("change", () => send([...(input.files ?? [])], role));
  input.click();
}

/**
 * Ask for a file, which may have to be made first.
 * @param {string} kind
 * @returns {Promise<Blob | undefined>} nothing if that failed, which the page then says
 */
async function fetched(kind) {
  if (beingMade.has(kind)) return;
  beingMade.add(kind);
  try {
    await refresh(); // Any change that is on its way must be in the file.
    let response = await request(`downloads/${kind}`);
    if (response.status === 204) {
      await act("make", { kind });
      await jobsDone();
      response = await request(`downloads/${kind}`);
    }
    return response.status === 204 ? undefined : await response.blob();
  } catch (error) {
    showRefusal(error);
  } finally {
    beingMade.delete(kind);
  }
}

/**
 * The file is saved from memory, since a system may record a download's address, with its secret.
 * @param {DOMStringMap} about
 */
async function download({ download: kind = "", name }) {
  const content = await fetched(kind);
  if (!content) return;
  const href = URL.createObjectURL(content);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), MINUTE);
  change(() => request("saved", { about: kind }));
}

async function showReport() {
  if (!(await fetched("report"))) return;
  const dialog = /** @type {HTMLDialogElement} */ (find("#report"));
  const frame = element("iframe", { src: "report", title: words.report });
  dialog.addEventListener("close", () => frame.remove(), { once: true });
  dialog.append(frame);
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  const button = closest(event, "[data-choose], [data-download], [data-report]");
  if (!button || isRepeated(event)) return;
  if (button.dataset.choose) choose(button.dataset.choose);
  else if (button.dataset.download) download(button.dataset);
  else showReport();
});

// A file can be dropped anywhere. Left to itself, the browser would leave the page to show it.
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("is-dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("is-dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("is-dragging");
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  send([...event.dataTransfer.files], currentStep().dataset.takes ?? "table");
});
