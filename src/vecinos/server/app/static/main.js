// The app's page. The server holds the work and writes the HTML, so these modules only carry
// events to it and its answers back. This one starts the others, and handles leaving.

import "./actions.js";
import "./files.js";
import "./predictions.js";
import { hasUnsavedCopies } from "./copies.js";
import { find } from "./dom.js";
import { goTo } from "./navigation.js";
import { hasStopped, request, showRefusal, showStopped } from "./server.js";
import { changes, refresh, state } from "./state.js";

const quitting = /** @type {HTMLDialogElement} */ (find("#quitting"));
let isChangingLanguage = false;
let hasQuit = false;

changes.addEventListener("state", () => {
  document.body.classList.toggle("is-unsaved", state.isUnsaved);
  if (state.language && state.language !== document.documentElement.lang && !isChangingLanguage) {
    isChangingLanguage = true;
    location.reload();
  }
});

addEventListener("beforeunload", (event) => {
  const isUnsaved = hasStopped() ? hasUnsavedCopies() : state.isUnsaved;
  if (isUnsaved && !isChangingLanguage && !hasQuit) event.preventDefault();
});

find("#quit").addEventListener("click", () => {
  quitting.returnValue = "";
  quitting.showModal();
});
quitting.addEventListener("close", () => {
  if (quitting.returnValue === "save") goTo("download");
  if (quitting.returnValue !== "quit") return;
  hasQuit = true;
  request("quit", {}).then(() => showStopped(true), showRefusal);
});

refresh();
