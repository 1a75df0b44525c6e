// The table of rows, and the controls around it.

const ROWS_A_PAGE = 50;

const view = {
  sortedBy: null,
  direction: 1,
  sorted: range(0, nRows),
  found: range(0, nRows),
  first: 0,
  opened: new Set(hooks.opened),
  isPrinting: false,
};
const table = /** @type {HTMLTableElement} */ (byId("rows"));
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const shownRows = () =>
  view.isPrinting ? view.found : view.found.slice(view.first, view.first + ROWS_A_PAGE);
const alignment = (column) => (column.type === "text" || column === data.row ? "" : "number");

const detail = (row) =>
  hooks.detail?.(row) ??
  element("div", { class: "detail" }, summary(row, view.isPrinting), neighbours(row, view.isPrinting));

const openedRow = (row) =>
  element("tr", { class: "opened" }, element("td", { colspan: columns.length }, detail(row)));

function cell(column, row) {
  const role = column === prediction ? "prediction" : column === data.notes ? "note" : "";
  const classes = [alignment(column), role].filter(Boolean).join(" ");
  return element("td", { class: classes }, wrapped(textAt(column, row)));
}

function tableRow(row) {
  const button = element(
    "button",
    { type: "button", "aria-expanded": String(view.opened.has(row)) },
    wrapped(textAt(data.row, row)),
  );
  const cells = columns.slice(1).map((column) => cell(column, row));
  const made = element("tr", { class: "row" }, element("th", { scope: "row" }, button), cells);
  hooks.onRow?.(row, made);
  made.addEventListener("click", (event) => {
    // A click that selects text does not open the row.
    if (event.target !== button && !getSelection().isCollapsed) return;
    if (view.opened.delete(row)) {
      made.nextElementSibling.remove();
    } else {
      view.opened.add(row);
      made.after(openedRow(row));
    }
    button.setAttribute("aria-expanded", view.opened.has(row));
    showControls();
  });
  return made;
}

const headings = columns.map((column) => {
  const button = element("button", { type: "button" }, wrapped(column.name));
  button.addEventListener("click", () => {
    view.direction = view.sortedBy === column ? -view.direction : 1;
    view.sortedBy = column;
    view.sorted = sortedRows(column, view.direction);
    for (const other of headings) other.removeAttribute("aria-sort");
    button.parentNode.setAttribute("aria-sort", view.direction > 0 ? "ascending" : "descending");
    search();
  });
  return element("th", { scope: "col", class: alignment(column) }, button);
});

const areAllOpen = () => shownRows().length > 0 && shownRows().every((row) => view.opened.has(row));

function showControls() {
  hooks.onOpened?.([...view.opened]);
  const first = view.isPrinting ? 0 : view.first;
  const last = first + shownRows().length;
  const [from, to, count] = [first + 1, last, view.found.length].map((n) => numberText(n, COUNT));
  const status = view.found.length < nRows ? words.statusOfSearch : words.status;
  byId("status").textContent = last ? say(status, { first: from, last: to, count }) : words.noMatch;
  byId("open-all").textContent = areAllOpen() ? words.closeAll : words.openAll;
  byId("pages").hidden = view.found.length <= ROWS_A_PAGE;
  // A button that is truly disabled would lose the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", String(first === 0));
  byId("next").setAttribute("aria-disabled", String(last === view.found.length));
}

function showRows() {
  const body = document.createElement("tbody");
  for (const row of shownRows()) {
    body.append(tableRow(row));
    if (view.opened.has(row)) body.append(openedRow(row));
  }
  table.tBodies[0].replaceWith(body);
  showControls();
}

/** Give a row the results of the one row in some other data. It keeps its place until a sort. */
function replaceRow(row, other) {
  const resultsIn = ({ prediction, notes, lower, upper, probabilities, set }) =>
    [prediction, notes, lower, upper, probabilities?.[0], set].filter(Boolean);
  resultsIn(data).forEach((column, at) => {
    const { values, levels } = resultsIn(other)[at];
    const level = levels?.[values[0]];
    if (level !== undefined && !column.levels.includes(level)) column.levels.push(level);
    column.values[row] = level === undefined ? values[0] : column.levels.indexOf(level);
  });
  searchTexts = undefined;
  table.querySelectorAll(":scope > tbody > .row")[shownRows().indexOf(row)]?.replaceWith(tableRow(row));
}

function search() {
  view.found = rowsWith(searchBox.value, view.sorted);
  view.first = 0;
  showRows();
}

function turnPage(step) {
  const first = view.first + step * ROWS_A_PAGE;
  if (first < 0 || first >= view.found.length) return;
  view.first = first;
  showRows();
  byId("scroller").focus({ preventScroll: true });
  byId("status").scrollIntoView();
}

function toggleAll() {
  const change = areAllOpen() ? "delete" : "add";
  for (const row of shownRows()) view.opened[change](row);
  showRows();
}

/** One of the `tablesOnPaper`. Those after the first continue it. */
function printedTable(sized, at) {
  const heading = ({ column, width }) => {
    const attributes = { scope: "col", class: alignment(column), style: `width: ${width}pt` };
    return element("th", attributes, breakable(column.name));
  };
  const body = document.createElement("tbody");
  for (const row of view.found) {
    body.append(element("tr", { class: "line" }, sized.map(({ column }) => cell(column, row))));
  }
  const head = element("thead", {}, element("tr", {}, sized.map(heading)));
  const style = `width: ${sum(sized.map(({ width }) => width))}pt`;
  return [at > 0 && element("h2", {}, words.continued), element("table", { style }, head, body)];
}

/** Paper has no pages to turn, so it gets all rows found, and then those that are open. */
function setPrinting(isPrinting) {
  view.isPrinting = isPrinting;
  byId("paper").replaceChildren();
  if (isPrinting) {
    const open = view.found.filter((row) => view.opened.has(row));
    const parts = [...tablesOnPaper(view.found).flatMap(printedTable), ...open.map(detail)];
    for (const part of parts.filter(Boolean)) byId("paper").append(part);
  }
  showControls();
}

table.tHead.append(element("tr", {}, headings));
searchBox.addEventListener("input", search);
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
byId("open-all").addEventListener("click", toggleAll);
addEventListener("beforeprint", () => setPrinting(true), { signal: hooks.signal });
addEventListener("afterprint", () => setPrinting(false), { signal: hooks.signal });
showRows();
