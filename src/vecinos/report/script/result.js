// The top of an open row: its prediction, with its interval or its probabilities.

const isClasses = Boolean(data.classes);
const votersOf = (row) => range(voters.starts[row], voters.starts[row + 1]);

/** What a neighbour brings to the estimate: its target, or 1 if it is of the predicted class. */
function voteOf(row, voter) {
  if (!isClasses) return (prediction.counted ?? prediction.known.values)[voters.known[voter]];
  return Number(textAt(prediction.known, voters.known[voter]) === textAt(prediction, row));
}

const adjustedOf = (row, voter) => voteOf(row, voter) + (voters.adjustment?.[voter] ?? 0);

function headline(row) {
  const names = columns.filter((column) => column.isIdentifier).map((one) => textAt(one, row));
  const name = names.filter(Boolean).join(", ");
  const title = element("small", {}, name || say(words.row, { label: textAt(data.row, row) }));
  const values = { coverage: data.coverage };
  let sentence;
  if (data.lower) {
    const bounds = { lower: textAt(data.lower, row), upper: textAt(data.upper, row) };
    sentence = bounds.lower && say(words.interval, { ...values, ...bounds });
  } else if (data.set && prediction.values[row] !== null) {
    sentence = say(words.set, { ...values, classes: textAt(data.set, row) });
  }
  const heading = element("h2", {}, title, textAt(prediction, row));
  return element("div", {}, heading, sentence && element("p", {}, sentence));
}

/** The prediction, its interval and its neighbours on one axis. The table has the same numbers. */
function strip(row) {
  const dots = votersOf(row).map((voter) => adjustedOf(row, voter));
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
    element(
      "div",
      { class: "strip" },
      band,
      mark("tick", centre),
      dots.map((dot) => mark("dot", dot)),
    ),
    element(
      "div",
      { class: "ends" },
      [low, high].map((end) => element("span", {}, numberText(end, prediction))),
    ),
    element("p", {}, voters.adjustment ? words.adjustedDots : words.dots),
  );
}

function bars(row) {
  const likeliest = data.classes
    .map((column, at) => [textAt(column, row), data.probabilities[at].values[row]])
    .filter(([, proba], at) => proba > 0 || at === 0);
  const left = 1 - sum(likeliest.map(([, proba]) => proba));
  if (left >= 0.0005) likeliest.push([words.otherClasses, left]);
  return element(
    "dl",
    { class: "bars" },
    likeliest.map(([label, proba]) => [
      element("dt", {}, label),
      element(
        "dd",
        { class: "track", "aria-hidden": "true" },
        element("span", { style: `width: ${100 * proba}%` }),
      ),
      element("dd", { class: "share" }, numberText(proba, PROPORTION)),
    ]),
  );
}

function summary(row, isPrinting) {
  const notes = textAt(data.notes.sentences, row).split("\n").filter(Boolean);
  return [
    prediction.values[row] !== null
      ? element("div", { class: "result" }, headline(row), isClasses ? bars(row) : strip(row))
      : isPrinting && headline(row),
    notes.map((note) => element("p", { class: "warning" }, note)),
  ];
}
