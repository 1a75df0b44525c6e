// The table of predictions, which is that of the page of predictions with rows that can be revised.

import { find, words } from "./dom.js";
import { waitingFor } from "./progress.js";
import { tableOf } from "./report.js";
import { OpenRow } from "./row.js";
import { Refusal, request, showRefusal } from "./server.js";
import { changes } from "./state.js";

/** @typedef {[query: number, neighbor: number][]} Pairs which count from 1 */

/** @type {Table | null} */
let table = null;

/**
 * @param {Pairs} pairs
 * @param {number} row from 0
 */
const rejectedOf = (pairs, row) =>
  String(pairs.flatMap(([query, neighbor]) => (query === row + 1 ? [neighbor] : [])).sort());

class Table {
  /** @param {HTMLElement} host */
  constructor(host) {
    this.host = host;
    this.about = host.dataset.about ?? "";
    this.showing = host.dataset.showing;
    this.ending = new AbortController();
    /** @type {Map<number, OpenRow>} */
    this.rows = new Map();
    /** @type {Pairs} the rejections that the table's figures allow for */
    this.rejected = [];
    /** @type {ReturnType<typeof tableOf> | null} */
    this.drawn = null;
  }

  async load() {
    const asked = request(`table?about=${this.about}`).then((response) => response.json());
    const reply = await waitingFor(words.predicting, asked);
    if (this.ending.signal.aborted) return;
    const template = /** @type {HTMLTemplateElement} */ (find("#prediction-table"));
    // The open rows are this tab's own, and are kept for the same file under any model.
    const file = `opened ${this.about.split("-")[1]}`;
    const first = this.host.classList.contains("single") ? "[0]" : "[]";
    this.rejected = reply.rejected;
    this.host.replaceChildren(template.content.cloneNode(true));
    this.drawn = tableOf(reply.data, {
      signal: this.ending.signal,
      opened: JSON.parse(sessionStorage.getItem(file) ?? first),
      onOpened: (rows) => sessionStorage.setItem(file, JSON.stringify(rows)),
      onRow: (row, line) => {
        const isRevised = rejectedOf(this.rejected, row) !== "";
        line.classList.toggle("revised", isRevised);
        if (isRevised) line.title = words.revised;
      },
      detail: (row) => this.row(row).element,
    });
    this.follow();
  }

  /** @param {number} row from 0 */
  row(row) {
    const made =
      this.rows.get(row) ??
      new OpenRow(this.about, row + 1, (reply) => {
        if (this.ending.signal.aborted) return;
        if (rejectedOf(reply.rejected, row) === rejectedOf(this.rejected, row)) return;
        this.rejected = [...this.rejected.filter(([query]) => query !== row + 1), ...reply.rejected];
        this.drawn?.replaceRow(row, reply.own);
      });
    this.rows.set(row, made);
    return made;
  }

  /** Draw again the rows whose rejections another tab has changed. */
  follow() {
    if (!this.drawn) return;
    /** @type {Pairs} */
    const wanted = JSON.parse(this.host.dataset.rejected ?? "[]");
    for (const row of new Set([...wanted, ...this.rejected].map(([query]) => query - 1))) {
      if (rejectedOf(wanted, row) === rejectedOf(this.rejected, row)) continue;
      if (this.rows.has(row)) this.row(row).ask({});
      else this.row(row);
    }
  }
}

changes.addEventListener("steps", () => {
  const host = document.getElementById("predictions");
  const { about, showing } = host?.dataset ?? {};
  if (table?.host === host && table.about === about && table.showing === showing) {
    return table.follow();
  }
  table?.ending.abort();
  host?.replaceChildren(); // Its figures are those of other rows, or of another model.
  table = host && new Table(host);
  const loading = table;
  loading?.load().catch((error) => {
    if (!(error instanceof Refusal)) table = null; // It is tried again if the server comes back.
    if (!loading.ending.signal.aborted) showRefusal(error);
  });
});
