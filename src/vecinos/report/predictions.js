// The page of predictions. predicted_rows.py makes its data, and script_columns.py each column.
// Users' text only ever enters the page as text nodes, through `element`.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { words, marks, lines, rest, prediction } = data;
const language = document.documentElement.lang;

const ROWS_A_PAGE = 50;
const COLUMNS_PRINTED = 12;
const NEIGHBOURS_PRINTED_ABREAST = 5;
const LONG_TEXT = 30; // characters, beyond which a cell wraps
const SHARE = { type: "number", decimals: 1, unit: "share" };
const COUNT = { type: "number", decimals: 0, grouped: true };
const DAY = 86_400_000;

// Writing values

const say = (sentence, values) => sentence.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const range = (start, stop) => Array.from({ length: stop - start }, (_, at) => start + at);
const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child || child === ""));
  return made;
}

const numberFormats = new Map();

function numberText(value, { decimals, grouped, unit }, signed = false) {
  const isExtreme = decimals > 9 || Math.abs(value) >= 1e15;
  const key = [decimals, grouped, isExtreme, signed].join();
  if (!numberFormats.has(key)) {
    const digits = isExtreme ? 3 : decimals;
    const format = new Intl.NumberFormat("en", {
      notation: isExtreme ? "scientific" : "standard",
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      useGrouping: Boolean(grouped),
      signDisplay: signed ? "exceptZero" : "negative",
    });
    numberFormats.set(key, format);
  }
  const english = numberFormats.get(key).format(unit === "share" ? 100 * value : value);
  return (unit ? `${english}%` : english).replace(/[.,%]/g, (mark) => marks[mark]);
}

const dates = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeZone: "UTC" });
const days = new Intl.NumberFormat(language, {
  style: "unit", unit: "day", unitDisplay: "long", signDisplay: "always", maximumFractionDigits: 1,
});

function durationText(value, signed = false) {
  const seconds = Math.round(Math.abs(value) * 86_400);
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60];
  const sign = value < 0 ? "-" : signed ? "+" : "";
  return sign + parts.map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");
}

function dateText(value) {
  const day = Math.floor(value);
  return dates.format(day * DAY) + (value > day ? ` ${durationText(value - day)}` : "");
}

function textAt(column, at) {
  const value = column.values[at];
  if (value === null) return "";
  if (column.type === "text") return column.levels[value];
  if (column.type === "date") return dateText(value);
  return column.type === "duration" ? durationText(value) : numberText(value, column);
}

const wrapped = (text) => (text.length > LONG_TEXT ? element("span", { class: "long" }, text) : text);

// Sorting and searching

const nRows = data.row.values.length;
const inTable = data.inputs.filter((column) => column.inTable);
const hasNotes = data.notes.levels.length > 0;
const columns = [
  data.row,
  ...inTable.filter((column) => column.isIdentifier),
  prediction,
  ...[data.lower, data.upper, data.probabilities?.[0], data.set, hasNotes && data.notes].filter(Boolean),
  ...inTable.filter((column) => !column.isIdentifier),
];

function sortKeys(column) {
  if (column.type !== "text" || column.ordered) return column.values;
  const { compare } = new Intl.Collator(language, { numeric: true });
  const { levels, values } = column;
  const ranks = [];
  range(0, levels.length)
    .sort((a, b) => compare(levels[a], levels[b]))
    .forEach((level, rank) => (ranks[level] = rank));
  return values.map((level) => (level === null ? null : ranks[level]));
}

/** Blanks come last in either direction, and equal rows keep their order. */
function sortedRows(column, direction) {
  const keys = sortKeys(column);
  const isBlank = (row) => keys[row] === null;
  return range(0, nRows).sort((a, b) => isBlank(a) - isBlank(b) || direction * (keys[a] - keys[b]));
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** A number is also found without its thousands marks, and a date as 2024-12-31. */
function searchText(column, at) {
  const text = folded(textAt(column, at));
  if (text && column.type === "date") {
    return `${text}\n${new Date(column.values[at] * DAY).toJSON()?.slice(0, 10)}`;
  }
  return column.type === "number" && column.grouped ? `${text}\n${text.replaceAll(marks[","], "")}` : text;
}

let searchTexts; // made at the first search, which keeps the page quick to open

function rowsWith(query, rows) {
  const terms = folded(query).split(/\s+/).filter(Boolean);
  if (!terms.length) return rows;
  if (!searchTexts) {
    const texts = columns.map((column) => {
      const known = new Map();
      return column.values.map(
        (value, at) => known.get(value) ?? known.set(value, searchText(column, at)).get(value),
      );
    });
    searchTexts = range(0, nRows).map((row) => texts.map((one) => one[row]).join("\n"));
  }
  return rows.filter((row) => terms.every((term) => searchTexts[row].includes(term)));
}

// An open row: its result

const isClasses = Boolean(data.classes);
const linesOf = (row) => range(lines.starts[row], lines.starts[row + 1]);

/** What a neighbour brings to the estimate: its target, or 1 if it is of the predicted class. */
function voteOf(row, line) {
  if (!isClasses) return prediction.known.values[lines.known[line]];
  return Number(textAt(prediction.known, lines.known[line]) === textAt(prediction, row));
}

const adjustedOf = (row, line) => voteOf(row, line) + (lines.adjustment?.[line] ?? 0);

function headline(row) {
  const name = columns[1].isIdentifier && textAt(columns[1], row);
  const title = element("small", {}, name || say(words.row, { label: textAt(data.row, row) }));
  const values = { coverage: data.coverage };
  let sentence;
  if (data.lower) {
    const bounds = { lower: textAt(data.lower, row), upper: textAt(data.upper, row) };
    sentence = say(words.interval, { ...values, ...bounds });
  } else if (data.set) {
    sentence = say(words.set, { ...values, classes: textAt(data.set, row) });
  }
  const heading = element("h2", {}, title, textAt(prediction, row));
  return element("div", {}, heading, sentence && element("p", {}, sentence));
}

/** The prediction, its interval and its neighbours on one axis. The table has the same numbers. */
function strip(row) {
  const dots = linesOf(row).map((line) => adjustedOf(row, line));
  const centre = prediction.values[row];
  const bounds = data.lower ? [data.lower.values[row], data.upper.values[row]] : [centre, centre];
  const ordered = [centre, ...bounds, ...dots].sort((a, b) => a - b);
  const [low, high] = [ordered[0], ordered.at(-1)];
  if (low === high || !dots.length) return null;
  const place = (value) => (100 * (value - low)) / (high - low);
  const mark = (kind, value, more = "") =>
    element("span", { class: kind, style: `left: ${place(value)}%; ${more}` });
  const band = mark("band", bounds[0], `right: ${100 - place(bounds[1])}%`);
  return element(
    "div",
    { class: "aside", "aria-hidden": "true" },
    element("div", { class: "strip" }, band, mark("tick", centre), dots.map((dot) => mark("dot", dot))),
    element("div", { class: "ends" }, [low, high].map((end) => element("span", {}, numberText(end, prediction)))),
    element("p", {}, lines.adjustment ? words.adjustedDots : words.dots),
  );
}

function bars(row) {
  const shares = data.classes
    .map((column, at) => [textAt(column, row), data.probabilities[at].values[row]])
    .filter(([, share], at) => share > 0 || at === 0);
  const left = 1 - sum(shares.map(([, share]) => share));
  if (left >= 0.0005) shares.push([words.otherClasses, left]);
  return element("dl", { class: "bars" }, shares.map(([label, share]) => [
    element("dt", {}, label),
    element("dd", { class: "track", "aria-hidden": "true" }, element("span", { style: `width: ${100 * share}%` })),
    element("dd", { class: "share" }, numberText(share, SHARE)),
  ]));
}

// An open row: its neighbours

const compared = data.inputs.filter((column) => column.known);
const isUsed = (column) => column.place !== null;

/** The neighbour's value less the row's, "≠" where that has no meaning, or "" if they agree. */
function difference(column, row, line) {
  const [own, theirs] = [column.values[row], column.known.values[lines.known[line]]];
  if (own === null || !isUsed(column)) return "";
  if (theirs === null) return "≠";
  if (column.type === "text") {
    return column.levels[own] === column.known.levels[theirs] ? "" : "≠";
  }
  if (textAt(column, row) === textAt(column.known, lines.known[line])) return "";
  if (column.type === "number") return numberText(theirs - own, column, true);
  const isDays = column.type === "date" && Math.abs(theirs - own) >= 1;
  return isDays ? days.format(theirs - own) : durationText(theirs - own, true);
}

function comparedCell(column, row, line) {
  const gap = difference(column, row, line);
  const isWidest = Boolean(gap) && lines.widest[line] === column.place;
  return element(
    "td",
    { class: isWidest ? "differs widest" : gap && "differs" },
    wrapped(textAt(column.known, lines.known[line]) || "–"),
    gap && element("small", {}, gap),
    isWidest && element("span", { class: "unseen" }, words.widest),
  );
}

/** Each is a name, the row's own text, a neighbour's text, and that of the others together. */
function amountRows(row) {
  const style = isClasses ? SHARE : prediction;
  const estimate = textAt(data.probabilities?.[0] ?? prediction, row);
  const known = (column) => (line) => textAt(column, lines.known[line]);
  const amount = (of, signed) => (line) => numberText(of(line), style, signed);
  const vote = say(words.vote, { label: textAt(prediction, row) });
  const predicted = [wrapped(textAt(prediction, row)), element("small", {}, prediction.name)];
  const distances = { decimals: 3, grouped: true };
  const distance = (line) => (lines.distance[line] === null ? "" : numberText(lines.distance[line], distances));
  return [
    [data.row.name, wrapped(textAt(data.row, row)), known(data.row.known)],
    [prediction.known.name, predicted, known(prediction.known)],
    lines.adjustment && isClasses && [vote, "", amount((line) => voteOf(row, line))],
    lines.adjustment && [words.adjustment, "", amount((line) => lines.adjustment[line], true)],
    lines.adjustment && [words.adjusted, "", amount((line) => adjustedOf(row, line))],
    [words.weight, "", (line) => numberText(lines.weight[line], SHARE), numberText(rest.weight[row], SHARE)],
    lines.contribution && [
      words.contribution,
      estimate,
      amount((line) => lines.contribution[line]),
      numberText(rest.contribution[row], style),
    ],
    [words.distance, "", distance],
  ].filter(Boolean);
}

/** Titles, and their columns. Those that set most neighbours apart come first. */
function columnGroups(row) {
  const shown = linesOf(row);
  const used = compared.filter(isUsed);
  const differing = used.filter((column) => shown.some((line) => difference(column, row, line)));
  const timesWidest = (column) => shown.filter((line) => lines.widest[line] === column.place).length;
  const isBlank = (column) => column.values[row] === null;
  const agreeing = used.filter((column) => !differing.includes(column));
  return [
    [words.differing, [...differing.sort((a, b) => timesWidest(b) - timesWidest(a)), ...agreeing.filter(isBlank)]],
    [words.shared, agreeing.filter((column) => !isBlank(column))],
    [words.unused, compared.filter((column) => !isUsed(column))],
  ].filter(([, group]) => group.length);
}

/** The row and the `shown` lines side by side, and then the other neighbours if `withRest`. */
function grid(row, shown, withRest) {
  const tableRow = (name, own, cells, last = "") => element(
    "tr",
    {},
    element("th", { scope: "row", class: "name" }, name),
    element("td", { class: "own" }, own),
    cells,
    withRest && element("td", {}, last),
  );
  const heading = (line) => element(
    "th",
    { scope: "col" },
    String(line - lines.starts[row] + 1),
    data.knownNames.map((column) => element("small", {}, wrapped(textAt(column, lines.known[line])))),
  );
  const others = say(words.others, { count: numberText(rest.count[row], COUNT) });
  const head = element(
    "tr",
    {},
    element("td", { class: "name" }),
    element("th", { scope: "col", class: "own" }, words.thisRow),
    shown.map(heading),
    withRest && element("th", { scope: "col" }, rest.count[row] ? others : words.correction),
  );
  const amounts = amountRows(row).map(([name, own, text, last]) =>
    tableRow(name, own, shown.map((line) => element("td", {}, wrapped(text(line)))), last));
  const groups = columnGroups(row).map(([title, group]) => element(
    "tbody",
    {},
    element("tr", { class: "group" },
      element("th", { scope: "rowgroup", colspan: head.cells.length }, element("span", {}, title))),
    group.map((column) =>
      tableRow(column.name, wrapped(textAt(column, row) || "–"), shown.map((line) => comparedCell(column, row, line)))),
  ));
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, amounts), groups);
  return element("div", { class: "grid", role: "group", "aria-label": words.neighbours, tabindex: "0" }, table);
}

function neighbours(row, abreast) {
  const shown = linesOf(row);
  const counts = {
    count: numberText(shown.length + rest.count[row], COUNT),
    shown: numberText(shown.length, COUNT),
    share: numberText(1 - rest.weight[row], SHARE),
  };
  const sentences = [
    say(rest.count[row] ? words.someShown : words.allShown, counts),
    (rest.hasNegative[row] || shown.some((line) => lines.weight[line] < 0)) && words.negative,
    rest.isCorrected[row] && words.corrected,
  ];
  const hasRest = rest.count[row] > 0 || rest.isCorrected[row] > 0;
  const nGrids = Math.ceil(shown.length / abreast);
  return [
    element("h3", {}, words.neighbours),
    element("p", { class: "share-shown" }, sentences.filter(Boolean).join(" ")),
    range(0, nGrids).map((at) =>
      grid(row, shown.slice(at * abreast, (at + 1) * abreast), hasRest && at === nGrids - 1)),
    element("p", { class: "legend aside" },
      element("span", { class: "differs" }, words.differs),
      element("span", { class: "widest" }, words.widest)),
  ];
}

function openedRow(row) {
  const note = data.notes.sentences[textAt(data.notes, row)];
  const nShown = linesOf(row).length;
  const detail = element(
    "div",
    { class: "detail" },
    prediction.values[row] !== null
      && element("div", { class: "result" }, headline(row), isClasses ? bars(row) : strip(row)),
    note && element("p", { class: "warning" }, note),
    nShown > 0 && neighbours(row, view.isPrinting ? NEIGHBOURS_PRINTED_ABREAST : nShown),
  );
  return element("tr", { class: "opened" }, element("td", { colspan: shownColumns().length }, detail));
}

// The table

const view = {
  sortedBy: null,
  direction: 1,
  sorted: range(0, nRows),
  found: range(0, nRows),
  first: 0,
  opened: new Set(),
  isPrinting: false,
};
const table = byId("rows");
const shownColumns = () => (view.isPrinting ? columns.slice(0, COLUMNS_PRINTED) : columns);
const shownRows = () => (view.isPrinting ? view.found : view.found.slice(view.first, view.first + ROWS_A_PAGE));
const alignment = (column) => (column.type === "text" || column === data.row ? "" : "number");

function tableRow(row) {
  const button = element("button", { type: "button", "aria-expanded": String(view.opened.has(row)) },
    wrapped(textAt(data.row, row)));
  const cells = shownColumns().slice(1).map((column) => {
    const text = textAt(column, row);
    const role = column === prediction ? "prediction" : column === data.notes ? "note" : "";
    const classes = [alignment(column), role, text.length <= 10 && "short"];
    return element("td", { class: classes.filter(Boolean).join(" ") }, wrapped(text));
  });
  const made = element("tr", { class: "row" }, element("th", { scope: "row", class: "short" }, button), cells);
  made.addEventListener("click", (event) => {
    if (event.target !== button && !getSelection().isCollapsed) return; // text is being selected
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
  const first = view.isPrinting ? 0 : view.first;
  const last = first + shownRows().length;
  const [from, to, count] = [first + 1, last, view.found.length].map((n) => numberText(n, COUNT));
  const status = view.found.length < nRows ? words.statusOfSearch : words.status;
  byId("status").textContent = last ? say(status, { first: from, last: to, count }) : words.noMatch;
  byId("open-all").textContent = areAllOpen() ? words.closeAll : words.openAll;
  byId("pages").hidden = view.found.length <= ROWS_A_PAGE;
  // A button that is truly disabled would lose the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", first === 0);
  byId("next").setAttribute("aria-disabled", last === view.found.length);
}

function showRows() {
  const body = document.createElement("tbody");
  for (const row of shownRows()) {
    body.append(tableRow(row));
    if (view.opened.has(row)) body.append(openedRow(row));
  }
  table.tBodies[0].replaceWith(body);
  headings.forEach((heading, at) => (heading.hidden = at >= shownColumns().length));
  showControls();
}

function search() {
  view.found = rowsWith(byId("search").value, view.sorted);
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

/** Paper has no pages to turn and cannot scroll, so it gets all rows found, in narrower tables. */
function setPrinting(isPrinting) {
  view.isPrinting = isPrinting;
  showRows();
}

table.tHead.append(element("tr", {}, headings));
byId("cut-in-print").hidden = columns.length <= COLUMNS_PRINTED;
byId("search").addEventListener("input", search);
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
byId("open-all").addEventListener("click", toggleAll);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
showRows();
