"""The rows behind a prediction, in words and tables."""

from itertools import takewhile, zip_longest
from typing import Any

import numpy as np

from vecinos.display import Block, Format, Table, Text, format_for
from vecinos.errors import first_few, spelled
from vecinos.explain.explanation import Amount, ExplainedRow, Explanation, Rule, Voter
from vecinos.language import N_, _, joined, ngettext, number
from vecinos.text.adjustments import adjustment_blocks, as_typed
from vecinos.text.model import decision_rule

_QUERIES_PRINTED, _VOTERS_PRINTED, _COLUMNS_PRINTED, _CLASSES_PRINTED = 20, 100, 8, 6
_MOST_DECIMALS = 9  # A column that would need more is shown with exponents.
_PARTS = {
    "vote": N_("Weighted mean of the targets"),
    "adjustment": N_("Weighted mean of the adjustments"),
    "clipping": N_("Clipping"),
    "smoothing": N_("Smoothing"),
}
NEGATIVE_WEIGHTS = N_(
    "A neighbour gets a negative weight when it lies beyond nearer ones, in the same direction. "
    "Subtracting a little of it carries the trend, from it to them, on to this row. The weights "
    "still add up to 100%."
)
HAS_BLANKS = N_("This row has a blank in a column that counts, so trust the prediction less.")


def explanation_text(explanation: Explanation) -> Text:
    shown, rest = explanation.rows[:_QUERIES_PRINTED], len(explanation) - _QUERIES_PRINTED
    blocks = [block for row in shown for block in (*_row_blocks(explanation, row), "")]
    if rest > 0:
        return Text([*blocks, ngettext("... and {n:,} more row", "... and {n:,} more rows", rest)])
    return Text(blocks[:-1])


def rule_text(rule: Rule) -> Text:
    if not rule.target.has_classes:
        is_median = rule.aggregate == "median"
        words = _("their weighted median") if is_median else _("their weighted mean")
    elif rule.is_learned and rule.decision.is_plain:
        words = _("the likeliest class")
    else:
        words = decision_rule(rule.decision, rule.target)
    if rule.adjusted:
        words = _("{rule}, once each is adjusted along the trend", rule=words)
    return Text([words])


def _row_blocks(explanation: Explanation, row: ExplainedRow) -> list[Block]:
    voters, rest = row.neighbours.listed(_VOTERS_PRINTED), explanation.rest(row)
    in_units = _amount_format(row, voters)
    shown = _target(row, row.prediction, in_units)
    shown = shown if row.prediction is None else _with_unit(row, shown)
    blocks: list[Block] = [_("Prediction for {row}: {prediction}", row=row.name, prediction=shown)]
    changed = {name: first_few(list(map(str, rows))) for name, rows in row.changes.items()}
    if "excluded" in changed:
        blocks.append(_("Training rows that were rejected: {rows}.", rows=changed["excluded"]))
    if "only" in changed:
        blocks.append(
            _("Its neighbours were named, not searched for: {rows}.", rows=changed["only"])
        )
    if not row.neighbours:
        return [*blocks, _("No training row is eligible to be its neighbour.")]
    if row.probabilities:
        likeliest = sorted(row.probabilities.items(), key=lambda pair: -pair[1])
        listed = [f"{label} {number(proba, '.4f')}" for label, proba in likeliest if proba > 0]
        blocks.append(_("Probabilities: {shares}", shares=joined(listed)))
    blocks.append(
        ngettext(
            "{n:,} training row voted; the prediction is {rule}.",
            "{n:,} training rows voted; the prediction is {rule}.",
            len(row.neighbours),
            rule=explanation.rule(row),
        )
    )
    if row.far_from_training:
        blocks.append(
            _("This row is far even from its nearest neighbour, so trust the prediction less.")
        )
    if row.has_blanks:
        blocks.append(_(HAS_BLANKS))
    names = _shown_columns(row, voters)
    blocks += ["", _voter_table(row, voters, rest, names, in_units)]
    blocks += [
        _(
            "The target of row {row} seems mistyped, and counts as {value}.",
            row=voter.row,
            value=in_units(voter.counted_as),
        )
        for voter in voters
        if voter.counted_as is not None
    ]
    if any(voter.weight < 0 for voter in voters) or (rest and rest["weight"] < 0):
        blocks.append(_(NEGATIVE_WEIGHTS))
    if (len(voters) < len(row.neighbours) and not rest) or len(names) < len(row.values):
        blocks.append(
            _(
                "Shown: {rows}, and {columns}; {option} has all.",
                rows=ngettext("{n:,} row", "{n:,} rows", len(voters)),
                columns=ngettext(
                    "the {n} column that differs most",
                    "the {n} columns that differ most",
                    len(names),
                ),
                option=spelled("to_frame()", "--json"),
            )
        )
    grouped = _amount_format(row, voters, thousands=",")
    blocks += adjustment_blocks(row, lambda amount: _with_unit(row, grouped(amount)))
    return [*blocks, "", _sum_table(row, row.parts, in_units)] if row.parts else blocks


def _with_unit(row: ExplainedRow, amount: str) -> str:
    target = row.neighbours.source.dataset.schema.y
    return amount if target.has_classes else target.amount_style.with_unit(amount)


def _amount_format(row: ExplainedRow, voters: list[Voter], thousands: str = "") -> Format:
    """Return one format for all the amounts that add up to the estimate or the probability."""
    if row.probabilities or not voters:
        return format_for([1.0])
    return format_for([row.prediction, *(voter.target for voter in voters)], thousands=thousands)


def _shown_columns(row: ExplainedRow, voters: list[Voter]) -> list[str]:
    """Choose the columns to print, as far as they fit.

    First comes the column that adds most to each voter's distance, then those that add less, and
    then those that matter most over all voters.
    """
    causes = list(zip_longest(*(voter.set_apart_by for voter in voters)))
    ranked = dict.fromkeys(name for names in (*causes, row.notable) for name in names if name)
    n_first = len(set(causes[0]) - {None}) if causes else 0
    shown = list(ranked)[: max(n_first, _COLUMNS_PRINTED)]
    return [name for name in row.values if name in shown]


def _voter_table(
    row: ExplainedRow,
    voters: list[Voter],
    rest: dict[str, Any] | None,
    names: list[str],
    in_units: Format,
) -> Table:
    """Tabulate the query, its listed voters, and then the `rest`, with the columns in `names`."""
    identifiers = row.neighbours.source.identifiers
    has_names = any(voter.identifier is not None for voter in voters) or len(identifiers) > 1
    naming = list(identifiers) if len(identifiers) > 1 else [_("Name")] * has_names
    is_adjusted = bool(row.parts and np.any(row.parts["adjustment"]))
    output, adjustment = 0, _("Adjustment")
    if row.probabilities:
        output = list(row.probabilities).index(row.prediction)
        adjustment = _("Adjustment to {label}", label=row.prediction)
    header = [_("Row"), *naming, _("Set apart by")]
    has_places = any(voter.distance_km is not None for voter in voters)
    header += [_("km")] * has_places
    header += [_("Distance"), _("Weight"), _("Target"), *[adjustment] * is_adjusted]
    columns = [_cells([row.values[n], *(voter.values[n] for voter in voters)]) for n in names]
    own, *theirs = zip(*columns, strict=True)
    own_names = [row.identifiers.get(name) for name in identifiers[: len(naming)]]
    first = [_("query"), *("" if name is None else as_typed(name) for name in own_names)]
    lines: list[list[object]] = [[*first, *[""] * (len(header) - len(first)), *own]]
    distance, weight = format_for(voter.distance for voter in voters), format_for([1.0])
    for voter, cells in zip(voters, theirs, strict=True):
        causes = ", ".join(takewhile(names.__contains__, voter.set_apart_by)) or "-"
        own_names = [voter.identifier, *(voter.values[name] for name in identifiers[1:])]
        words = [voter.row, *map(as_typed, own_names[: len(naming)]), causes]
        target = _target(row, voter.target, in_units)
        words += [
            "" if voter.distance_km is None else number(voter.distance_km, ".2f")
        ] * has_places
        amounts = [distance(voter.distance), weight(voter.weight), target]
        amounts += [_signed(voter.adjustment or 0.0, output, in_units)] * is_adjusted
        lines.append([*words, *amounts, *cells])
    if rest:
        words = [_("{n:,} more", n=rest["n_rows"]), *[""] * (len(naming) + 1 + has_places)]
        amounts = ["", weight(rest["weight"]), in_units(rest["target"]) if "target" in rest else ""]
        amounts += [_signed(rest.get("adjustment", 0.0), output, in_units)] * is_adjusted
        lines.append([*words, *amounts, *[""] * len(names)])
    units = {c.name: c.symbol for c in row.neighbours.source.dataset.schema.columns if c.symbol}
    header += [f"{name} ({units[name]})" if name in units else name for name in names]
    return Table(header, lines, left=2 + len(naming))


def _sum_table(row: ExplainedRow, parts: dict[str, Amount], in_units: Format) -> Table:
    """Tabulate how the parts of Auto's estimate add up, for a number or the likeliest classes."""
    estimates = row.probabilities or {_("Amount"): 1.0}
    labels = list(estimates)
    shown = np.argsort(np.negative(list(estimates.values())), kind="stable")[:_CLASSES_PRINTED]
    total = np.sum([np.atleast_1d(amount) for amount in parts.values()], axis=0)
    lines = [
        [_PARTS[name], *(_signed(amount, at, in_units) for at in shown)]
        for name, amount in parts.items()
        if name == "vote" or np.any(amount)
    ]
    lines.append([_("Total"), *(in_units(total[at]) for at in shown)])
    return Table([_("How it adds up"), *(labels[at] for at in shown)], lines)


def _signed(amount: Amount, output: int, in_units: Format) -> str:
    value = amount[output] if isinstance(amount, list) else amount
    return "+" * (value > 0) + in_units(value + 0.0)


def _cells(column: list[Any]) -> list[str]:
    """Format a column's cells. Its numbers all get enough decimals to show six digits of each."""
    if not any(isinstance(cell, float) for cell in column):
        return list(map(as_typed, column))
    numbers = [float(cell) for cell in column if isinstance(cell, int | float)]
    written = (np.format_float_positional(n, 6, fractional=False) for n in numbers)
    decimals = max((len(text.partition(".")[2].rstrip("0")) for text in written), default=0)
    is_extreme = decimals > _MOST_DECIMALS or any(abs(n) >= 1e15 for n in numbers)
    spec = ".6g" if is_extreme else f".{decimals}f"
    return [number(c, spec) if isinstance(c, int | float) else as_typed(c) for c in column]


def _target(row: ExplainedRow, value: Any, in_units: Format) -> str:
    """Format a target. A class is shown as a label, even if it is a number."""
    return as_typed(value) if row.probabilities or value is None else in_units(value)
