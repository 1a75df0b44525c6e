// The table's columns, and sorting and searching its rows.

const nRows = data.row.values.length;
const inTable = data.inputs.filter((column) => column.inTable);
const hasNotes = data.notes.levels.length > 0;
const identifiers = inTable.filter((column) => column.isIdentifier);
const columns = [
  data.row,
  ...identifiers.slice(0, 1), // More would push the prediction off a phone's screen.
  prediction,
  ...(hasNotes ? [data.notes] : []), // Next to the prediction, a phone shows it too.
  ...[data.lower, data.upper, data.probabilities?.[0], data.set].filter(Boolean),
  ...identifiers.slice(1),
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
  const isBlank = (row) => Number(keys[row] === null);
  return range(0, nRows).sort((a, b) => isBlank(a) - isBlank(b) || direction * (keys[a] - keys[b]));
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const BOOLEANS = ["true\nverdadero", "false\nfalso"];

/** A day with its year first, and with it last in each order that cannot mean another day. */
function daySpellings(value) {
  const iso = new Date(Math.floor(value) * DAY).toJSON()?.slice(0, 10);
  if (!iso) return [];
  const [year, month, day] = iso.split("-");
  const orders = Number(day) > 12 ? [[day, month], [month, day]] : [];
  const padded = orders.map((parts) => [...parts, year].join("/"));
  return [iso, ...padded, ...padded.map((text) => text.replace(/\b0/g, ""))];
}

/** A number without its thousands marks, and with the other marks, as a sheet abroad shows it. */
function numberSpellings(text) {
  const swapped = text.replace(/[.,]/g, (mark) => (mark === "." ? "," : "."));
  const ungrouped = (one) => one.replace(/(?<=\d)[.,'’\s](?=\d{3}(?!\d))/g, "");
  return swapped === text && !/\d\D\d/.test(text) ? [] : [swapped, ...[text, swapped].map(ungrouped)];
}

/** A cell is found as it is shown, and by the other usual spellings of its value. */
function searchText(column, at) {
  const [text, value] = [textAt(column, at), column.values[at]];
  if (value === null) return text;
  if (column.type === "date") return [text, ...daySpellings(value)].join("\n");
  if (column.type === "number") return [text, ...numberSpellings(text)].join("\n");
  return BOOLEANS.find((pair) => pair.split("\n").includes(text.toLowerCase())) ?? text;
}

let searchTexts; // These are made at the first search, so that the page opens quickly.

function rowsWith(query, rows) {
  const terms = folded(query).split(/\s+/).filter(Boolean);
  if (!terms.length) return rows;
  searchTexts ??= range(0, nRows).map((row) =>
    folded(columns.map((column) => searchText(column, row)).join("\n")),
  );
  return rows.filter((row) => terms.every((term) => searchTexts[row].includes(term)));
}
