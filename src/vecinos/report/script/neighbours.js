// The rest of an open row: its neighbours beside it, with the differences marked.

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
    inGrid(textAt(column.known, lines.known[line]) || "–"),
    gap && element("small", {}, gap),
    isWidest && element("span", { class: "unseen" }, words.widest),
  );
}

/** Format distances with three digits of the farthest. Only an exact match shows as 0. */
function distanceStyle(row) {
  const apart = linesOf(row).map((line) => lines.distance[line]);
  const powers = apart.filter(Boolean).map((distance) => Math.floor(Math.log10(distance)));
  powers.sort((a, b) => a - b);
  return { decimals: powers.length ? Math.max(2 - powers.at(-1), -powers[0], 0) : 0 };
}

/** Each entry is a name, and then the text for the row, for a neighbour, and for the rest. */
function amountRows(row) {
  const style = isClasses ? SHARE : prediction;
  const estimate = textAt(data.probabilities?.[0] ?? prediction, row);
  const known = (column) => (line) => textAt(column, lines.known[line]);
  const amount = (of, signed) => (line) => numberText(of(line), style, signed);
  const vote = say(words.vote, { label: textAt(prediction, row) });
  const predicted = [inGrid(textAt(prediction, row)), element("small", {}, prediction.name)];
  const ofDistances = distanceStyle(row);
  const distance = (line) => numberText(lines.distance[line], ofDistances);
  return [
    [data.row.name, inGrid(textAt(data.row, row)), known(data.row.known)],
    [prediction.known.name, predicted, known(prediction.known)],
    lines.adjustment && isClasses && [vote, "", amount((line) => voteOf(row, line))],
    lines.adjustment && [words.adjustment, "", amount((line) => lines.adjustment[line], true)],
    lines.adjustment && [words.adjusted, "", amount((line) => adjustedOf(row, line))],
    [
      words.weight,
      "",
      (line) => numberText(lines.weight[line], SHARE),
      numberText(rest.weight[row], SHARE),
    ],
    lines.contribution && [
      words.contribution,
      estimate,
      amount((line) => lines.contribution[line]),
      numberText(rest.contribution[row], style),
    ],
    [words.distance, "", distance],
  ].filter(Boolean);
}

/** Group the columns under titles, first those that add most to the neighbours' distances. */
function columnGroups(row) {
  const shown = linesOf(row);
  const used = compared.filter(isUsed);
  const differing = used.filter((column) => shown.some((line) => difference(column, row, line)));
  const timesWidest = (column) =>
    shown.filter((line) => lines.widest[line] === column.place).length;
  const isBlank = (column) => column.values[row] === null;
  const agreeing = used.filter((column) => !differing.includes(column));
  return [
    [words.differing, differing.sort((a, b) => timesWidest(b) - timesWidest(a))],
    [words.shared, agreeing.filter((column) => !isBlank(column))],
    [words.blank, agreeing.filter(isBlank)],
    [words.unused, compared.filter((column) => !isUsed(column))],
  ].filter(([, group]) => group.length);
}

/** The row and the `shown` lines side by side, and then the other neighbours if `withRest`. */
function grid(row, shown, withRest) {
  const tableRow = (name, own, cells, last = "") =>
    element(
      "tr",
      {},
      element("th", { scope: "row", class: "name" }, breakable(name)),
      element("td", { class: "own" }, own),
      cells,
      withRest && element("td", {}, last),
    );
  const heading = (line) =>
    element(
      "th",
      { scope: "col" },
      String(line - lines.starts[row] + 1),
      data.knownNames.map((column) =>
        element("small", {}, inGrid(textAt(column, lines.known[line]))),
      ),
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
    tableRow(
      name,
      own,
      shown.map((line) => element("td", {}, inGrid(text(line)))),
      last,
    ),
  );
  const comparedRow = (column) => {
    const cells = shown.map((line) => comparedCell(column, row, line));
    return tableRow(column.name, inGrid(textAt(column, row) || "–"), cells);
  };
  const groups = columnGroups(row).map(([title, group]) => {
    const across = { scope: "rowgroup", colspan: head.cells.length };
    const name = element("th", across, element("span", {}, title));
    return element("tbody", {}, element("tr", { class: "group" }, name), group.map(comparedRow));
  });
  const parts = [element("thead", {}, head), element("tbody", {}, amounts), groups];
  const scrolling = { class: "grid", role: "group", "aria-label": words.neighbours, tabindex: "0" };
  return element("div", scrolling, element("table", {}, parts));
}

function neighbours(row, abreast) {
  const shown = linesOf(row);
  const counts = {
    count: numberText(shown.length + rest.count[row], COUNT),
    shown: numberText(shown.length, COUNT),
    share: numberText(1 - rest.weight[row], SHARE),
  };
  const weights = [...shown.map((line) => lines.weight[line]), rest.weight[row]];
  const sentences = [
    say(rest.count[row] ? words.someShown : words.allShown, counts),
    weights.some((weight) => numberText(weight, SHARE).startsWith("-")) && words.negative,
    rest.isCorrected[row] && words.corrected,
  ];
  const hasRest = rest.count[row] > 0 || rest.isCorrected[row] > 0;
  const nGrids = Math.ceil(shown.length / abreast);
  return [
    element("h3", {}, words.neighbours),
    element("p", { class: "share-shown" }, sentences.filter(Boolean).join(" ")),
    range(0, nGrids).map((at) =>
      grid(row, shown.slice(at * abreast, (at + 1) * abreast), hasRest && at === nGrids - 1),
    ),
    element(
      "p",
      { class: "legend aside" },
      element("span", { class: "differs" }, words.differs),
      element("span", { class: "widest" }, words.widest),
    ),
  ];
}
