// An open row, in which a comparable can be rejected and other values can be tried.

import { valuesOf } from "./actions.js";
import { closest, element, find, isRepeated, words } from "./dom.js";
import { morph } from "./morph.js";
import { rowOf } from "./report.js";
import { Refusal, request, showRefusal } from "./server.js";
import { refresh } from "./state.js";

/**
 * @typedef {object} Reply
 * @property {import("./report.js").Data} own the row with its own values
 * @property {import("./report.js").Data | null} tried the row with the values being tried
 * @property {[number, number][]} rejected
 * @property {number[]} neighbors the numbers of the training rows that are shown
 * @property {string} panel the HTML of the controls
 *
 * @typedef {{reject?: number, restore?: number, texts?: object}} Change
 */

/** Opening a page of rows at once must not fill the server's queue, so they ask in turn. */
let queue = Promise.resolve();

export class OpenRow {
  /**
   * @param {string} about the key of the rows and their model
   * @param {number} row from 1
   * @param {(reply: Reply) => void} onReply
   */
  constructor(about, row, onReply) {
    this.identity = { about, row };
    this.onReply = onReply;
    this.summary = element("div", { className: "summary", ariaLive: "polite" });
    this.panel = element("div", { className: "panel" });
    this.comparables = element("div", { className: "comparables" });
    this.element = element("div", { className: "detail" }, this.summary, this.panel, this.comparables);
    this.nTrials = 0;

    this.panel.addEventListener("input", (event) => {
      if (closest(event, "form")) this.ask(valuesOf(find("form", this.panel)));
    });
    this.element.addEventListener("click", (event) => this.onClick(event));
    this.ask({});
  }

  /** @param {MouseEvent} event */
  async onClick(event) {
    const control = closest(event, "[data-reject], [data-restore], [data-reset]");
    if (!control) return;
    if (isRepeated(event)) return event.preventDefault();
    const { reject, restore } = control.dataset;
    if (!(reject || restore)) return this.ask({ texts: {} });
    await this.ask(reject ? { reject: Number(reject) } : { restore: Number(restore) });
    if (control.isConnected && control instanceof HTMLInputElement) {
      control.checked = Boolean(reject); // It was refused.
    } else if (document.activeElement === document.body) {
      // The focus follows the comparable, so that the same key undoes this.
      const moved = reject ? `[data-restore="${reject}"]` : `[data-reject="${restore}"]`;
      const next = this.element.querySelector(moved) ?? find("summary", this.panel);
      if (next instanceof HTMLElement) next.focus({ preventScroll: true });
    }
    refresh();
  }

  /** @param {Change} change */
  ask(change) {
    const trial = change.texts && (this.nTrials += 1);
    const isOutdated = () => Boolean(trial) && trial !== this.nTrials;
    queue = queue.then(async () => {
      if (isOutdated()) return;
      try {
        const reply = await (await request("row", { ...this.identity, ...change })).json();
        if (!isOutdated()) this.show(reply);
      } catch (error) {
        const mistake = this.panel.querySelector(".mistake");
        if (!(error instanceof Refusal && mistake)) return showRefusal(error);
        mistake.textContent = error.message;
        this.element.classList.toggle("is-outdated", Boolean(trial));
      }
    });
    return (queue = queue.catch(reportError));
  }

  /** @param {Reply} reply */
  show(reply) {
    /** @type {import("./report.js").Hooks["heading"]} */
    const heading = (known, name) => {
      const box = element("input", { type: "checkbox", checked: true, title: words.use });
      box.ariaLabel = `${words.use}: ${name}`;
      box.dataset.reject = String(reply.neighbors[known]);
      return box;
    };
    const { summary, comparables } = rowOf(reply.tried ?? reply.own, { heading });
    if (reply.tried) {
      const own = element("b", {}, rowOf(reply.own, {}).prediction || "–");
      const was = element("p", { className: "was" }, `${words.was} `, own);
      (summary.querySelector("h2") ?? summary.firstChild)?.after(was);
    }
    const scrolled = this.comparables.querySelector(".grid")?.scrollLeft ?? 0;
    this.summary.replaceChildren(summary);
    this.comparables.replaceChildren(comparables);
    if (scrolled) comparables.querySelector(".grid")?.scrollTo(scrolled, 0);
    this.element.classList.remove("is-outdated");
    morph(this.panel, reply.panel);
    this.onReply(reply);
  }
}
