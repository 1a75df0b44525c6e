// Fitting tables to paper, which cannot scroll. A browser would shrink the page, or cut them off.
//
// All widths are in points. The tables then have a fixed layout, in which a cell that is wider than
// it was measured wraps, so a wrong estimate loses nothing.

const PAPER = 520; // A4 within the margins of predictions.css, and US Letter is wider.
const PADDING = 11;
const WIDEST_CELL = 150; // A wider cell wraps.
const WIDEST_WORD = 90; // A heading wraps between its words, and within one that is wider.
const GRID_NAMES = 100;
const WIDEST_IN_GRID = 90;
const MOST_ABREAST = 5;
const CELLS_MEASURED = 5;

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "bold 8px system-ui, sans-serif";

/** The width of the longest line among some texts. Digits in a table are all as wide as a zero. */
function widthOf(texts) {
  const lines = [...new Set(texts)].flatMap((text) => text.split("\n"));
  const longest = lines.sort((a, b) => b.length - a.length).slice(0, CELLS_MEASURED);
  const widths = longest.map((line) => ruler.measureText(line.replace(/\d/g, "0")).width);
  return Math.max(0, ...widths) + PADDING;
}

/** Deal the columns into tables that each fit the paper. Every table starts with the row's name. */
function tablesOnPaper(rows) {
  const sized = columns.map((column) => {
    const cells = Math.min(widthOf(rows.map((row) => textAt(column, row))), WIDEST_CELL);
    const heading = Math.min(widthOf(column.name.split(/\s|(?<=.{8}_)/)), WIDEST_WORD);
    return { column, width: Math.max(cells, heading) };
  });
  const naming = sized.slice(0, columns[1].isIdentifier ? 2 : 1);
  const tables = [[...naming]];
  for (const one of sized.slice(naming.length)) {
    if (sum(tables.at(-1).map(({ width }) => width)) + one.width > PAPER) tables.push([...naming]);
    tables.at(-1).push(one);
  }
  return tables;
}

/** How many of a row's neighbours fit beside it, and beside the others if it has any. */
function neighboursAcrossPaper(row, hasRest) {
  const known = votersOf(row).map((voter) => voters.known[voter]);
  const texts = [prediction, ...compared].flatMap((column) => [
    textAt(column, row),
    ...known.map((at) => textAt(column.known, at)),
  ]);
  const unbroken = texts.flatMap((text) => (text.length > LONGEST_IN_GRID ? text.split(" ") : text));
  const fitting = Math.floor((PAPER - GRID_NAMES) / Math.min(widthOf(unbroken), WIDEST_IN_GRID));
  return Math.min(fitting - 1 - Number(hasRest), MOST_ABREAST);
}
