// What each neighbour is adjusted for, in the words of text/adjustments.py.

const byPlace = new Map(data.inputs.map((column) => [column.place, column]));
const LONGEST_IN_A_REASON = 40;

function reason(column, row, voter) {
  const at = voters.known[voter];
  const [own, theirs] = [textAt(column, row), textAt(column.known, at)];
  const values = { column: column.name, own: own || words.blankCell };
  values.theirs = theirs || words.blankCell;
  const isLong = Math.max(own.length, theirs.length) > LONGEST_IN_A_REASON;
  const areFilled = column.values[row] !== null && column.known.values[at] !== null;
  if (own === theirs || (own && theirs && (isLong || column.isVector))) {
    return say(words.unlike, values);
  }
  const gap = column.values[row] - column.known.values[at];
  if (areFilled && column.type === "date" && Math.abs(gap) >= 1) {
    values.gap = days.format(Math.trunc(Math.abs(gap))).replace("+", "");
    return say(gap > 0 ? words.later : words.earlier, values);
  }
  if (areFilled && column.type === "number" && column.isAmount) {
    values.gap = numberText(Math.abs(gap), column);
    return say(gap > 0 ? words.more : words.less, values);
  }
  return say(words.instead, values);
}

function reasonsOf(row, voter) {
  const { count, places, amounts } = voters.reasons;
  const signed = (amount) => numberText(amount, isClasses ? PROPORTION : prediction, true);
  const shows = (amount) => signed(amount) !== signed(0);
  const named = range(voter * count, (voter + 1) * count).filter(
    (at) => shows(amounts[at]) && byPlace.get(places[at])?.known,
  );
  const lines = named.map((at) => [amounts[at], reason(byPlace.get(places[at]), row, voter)]);
  const others = voters.adjustment[voter] - sum(named.map((at) => amounts[at]));
  if (shows(others) && named.length === count) lines.push([others, words.otherColumns]);
  if (!lines.length) return null;
  return element(
    "div",
    {},
    element("h4", {}, neighbourName(row, voter)),
    element(
      "ul",
      {},
      lines.map(([amount, why]) => element("li", {}, element("b", {}, signed(amount)), " ", why)),
    ),
  );
}

function reasons(row) {
  const lists = voters.reasons ? votersOf(row).map((voter) => reasonsOf(row, voter)) : [];
  if (!lists.some(Boolean)) return null;
  return element(
    "section",
    { class: "reasons" },
    element("h3", {}, words.reasons),
    element("div", {}, lists),
  );
}
