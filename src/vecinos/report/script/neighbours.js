// The rest of an open row: its neighbours beside it, with the differences marked.

const compared = data.inputs.filter((column) => column.known);
const isUsed = (column) => column.place !== null;
const rankOf = (row, voter) => String(voter - voters.starts[row] + 1);

function neighbourName(row, voter) {
  const names = data.knownNames.map((column) => textAt(column, voters.known[voter]));
  const number = say(words.row, { label: textAt(data.row.known, voters.known[voter]) });
  return `${rankOf(row, voter)}. ${names.filter(Boolean).join(", ") || number}`;
}

/** The neighbour's value less the row's, "≠" where that has no meaning, or "" if they agree. */
function difference(column, row, voter) {
  const [own, theirs] = [column.values[row], column.known.values[voters.known[voter]]];
  if (own === null || !isUsed(column)) return "";
  if (theirs === null) return "≠";
  if (column.type === "text") {
    return column.levels[own] === column.known.levels[theirs] ? "" : "≠";
  }
  if (own === theirs || textAt(column, row) === textAt(column.known, voters.known[voter])) return "";
  if (column.type === "number") return numberText(theirs - own, column, true);
  const isDays = column.type === "date" && Math.abs(theirs - own) >= 1;
  return isDays ? days.format(theirs - own) : durationText(theirs - own, true);
}

function comparedCell(column, row, voter) {
  const gap = difference(column, row, voter);
  const isWidest = Boolean(gap) && voters.widest[voter] === column.place;
  return element(
    "td",
    { class: isWidest ? "differs widest" : gap && "differs" },
    inGrid(textAt(column.known, voters.known[voter]) || "–"),
    gap && element("small", {}, gap),
    isWidest && element("span", { class: "unseen" }, words.widest),
  );
}

/** Format distances with three digits of the farthest. Only an exact match shows as 0. */
function distanceStyle(row) {
  const apart = votersOf(row).map((voter) => voters.distance[voter]);
  const powers = apart.filter(Boolean).map((distance) => Math.floor(Math.log10(distance)));
  powers.sort((a, b) => a - b);
  return { decimals: powers.length ? Math.max(2 - powers.at(-1), -powers[0], 0) : 0 };
}

/** Each entry is a name, and then the text for the row, for a neighbour, and for the rest. */
function amountRows(row) {
  const style = isClasses ? PROPORTION : prediction;
  const estimate = textAt(data.probabilities?.[0] ?? prediction, row);
  const known = (column) => (voter) => textAt(column, voters.known[voter]);
  const amount = (of, signed) => (voter) => numberText(of(voter), style, signed);
  const vote = say(words.vote, { label: textAt(prediction, row) });
  const predicted = [inGrid(textAt(prediction, row)), element("small", {}, prediction.name)];
  const isCapped = (voter) =>
    prediction.counted && voteOf(row, voter) !== prediction.known.values[voters.known[voter]];
  const mean = (value, signed) =>
    value !== null && rest.count[row] > 0
      ? [numberText(value, style, signed), element("small", {}, words.mean)]
      : "";
  const [othersVote, othersAdjustment] = [rest.target[row], rest.adjustment[row]];
  const othersAdjusted = othersVote === null ? null : othersVote + othersAdjustment;
  const hasMean = !isClasses && voters.contribution; // A mean says nothing about a median.
  const ofDistances = distanceStyle(row);
  const distance = (voter) => numberText(voters.distance[voter], ofDistances);
  const kilometres = (voter) =>
    hasPlace(voter) ? numberText(kilometresOf(voter), { decimals: 2, grouped: true }) : "–";
  return [
    [data.row.name, inGrid(textAt(data.row, row)), known(data.row.known)],
    [prediction.known.name, predicted, known(prediction.known), hasMean ? mean(othersVote) : ""],
    votersOf(row).some(isCapped) && [words.counted, "", amount((voter) => voteOf(row, voter))],
    isClasses &&
      (voters.adjustment || rest.count[row] > 0) && [
        vote,
        "",
        amount((voter) => voteOf(row, voter)),
        mean(othersVote),
      ],
    voters.adjustment && [
      words.adjustment,
      "",
      amount((voter) => voters.adjustment[voter], true),
      mean(othersAdjustment, true),
    ],
    voters.adjustment && [
      words.adjusted,
      "",
      amount((voter) => adjustedOf(row, voter)),
      mean(othersAdjusted),
    ],
    [
      words.weight,
      "",
      (voter) => numberText(voters.weight[voter], PROPORTION),
      numberText(rest.weight[row], PROPORTION),
    ],
    voters.contribution && [
      words.contribution,
      estimate,
      amount((voter) => voters.contribution[voter]),
      numberText(rest.contribution[row], style),
    ],
    [words.distance, "", distance],
    votersOf(row).some(hasPlace) && [words.kilometres, "", kilometres],
  ].filter(Boolean);
}

/** Group the columns under titles, first those that add most to the neighbours' distances. */
function columnGroups(row) {
  const shown = votersOf(row);
  const used = compared.filter(isUsed);
  const differing = used.filter((column) => shown.some((voter) => difference(column, row, voter)));
  const timesWidest = (column) =>
    shown.filter((voter) => voters.widest[voter] === column.place).length;
  const isBlank = (column) => column.values[row] === null;
  const agreeing = used.filter((column) => !differing.includes(column));
  return [
    [words.differing, differing.sort((a, b) => timesWidest(b) - timesWidest(a))],
    [words.shared, agreeing.filter((column) => !isBlank(column))],
    [words.blank, agreeing.filter(isBlank)],
    [words.unused, compared.filter((column) => !isUsed(column))],
  ].filter(([, group]) => group.length);
}

/** The row and the `shown` voters side by side, and then the other neighbours if `withRest`. */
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
  const heading = (voter) =>
    element(
      "th",
      { scope: "col" },
      hooks.heading?.(voters.known[voter], neighbourName(row, voter)),
      rankOf(row, voter),
      data.knownNames.map((column) =>
        element("small", {}, inGrid(textAt(column, voters.known[voter]))),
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
      shown.map((voter) => element("td", {}, inGrid(text(voter)))),
      last,
    ),
  );
  const comparedRow = (column) => {
    const cells = shown.map((voter) => comparedCell(column, row, voter));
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

function neighbours(row, isPrinting) {
  const shown = votersOf(row);
  if (!shown.length) return [];
  const counts = {
    count: numberText(shown.length + rest.count[row], COUNT),
    shown: numberText(shown.length, COUNT),
    share: numberText(1 - rest.weight[row], PROPORTION),
  };
  const weights = [...shown.map((voter) => voters.weight[voter]), rest.weight[row]];
  const sentences = [
    say(rest.count[row] ? words.someShown : words.allShown, counts),
    weights.some((weight) => numberText(weight, PROPORTION).startsWith("-")) && words.negative,
    rest.isCorrected[row] && words.corrected,
  ];
  const hasRest = rest.count[row] > 0 || rest.isCorrected[row] > 0;
  const abreast = isPrinting ? neighboursAcrossPaper(row, hasRest) : shown.length;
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
    element("div", { class: "around" }, map(row), reasons(row)),
  ];
}
