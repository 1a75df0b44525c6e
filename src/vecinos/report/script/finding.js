// The table's columns, and sorting and searching its rows.

const nRows = data.row.values.length;
const inTable = data.inputs.filter((column) => column.inTable);
const hasNotes = data.notes.levels.length > 0;
const columns = [
  data.row,
  ...inTable.filter((column) => column.isIdentifier),
  prediction,
  ...(hasNotes ? [data.notes] : []), // Next to the prediction, a phone shows it too.
  ...[data.lower, data.upper, data.probabilities?.[0], data.set].filter(Boolean),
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
  const text = textAt(column, at);
  if (text && column.type === "date") {
    return `${text}\n${new Date(column.values[at] * DAY).toJSON()?.slice(0, 10)}`;
  }
  return column.type === "number" && column.grouped
    ? `${text}\n${text.replaceAll(marks[","], "")}`
    : text;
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
