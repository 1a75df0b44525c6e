"""A voter's adjustment for each column, in words such as "+8,200 for 110 more sqft"."""

import datetime as dt
from typing import Any

from vecinos.data.columns.base import Column
from vecinos.data.tables.cells import days_of
from vecinos.data.tables.units import with_unit
from vecinos.display import Block, Format, Table
from vecinos.explain.explanation import ExplainedRow, Voter
from vecinos.language import N_, _, ngettext, number

_LARGEST_NAMED = 5  # Unless all were asked for, a voter's smaller adjustments are summed.
_LONGEST_CELL = 70  # A longer text is cut short, so that each voter fits on a line.
# The page of predictions words its adjustments with these too.
REASONS = {
    "more": N_("for {gap} more {column}"),
    "less": N_("for {gap} less {column}"),
    "later": N_("for {column} {gap} later"),
    "earlier": N_("for {column} {gap} earlier"),
    "instead": N_("for {column} {own} instead of {theirs}"),
    "unlike": N_("for the difference in {column}"),
    "otherColumns": N_("for the other columns"),
    "blankCell": N_("(blank)"),
}


def adjustment_blocks(row: ExplainedRow, in_units: Format) -> list[Block]:
    """Say what the heaviest voters are adjusted for, the largest amounts first."""
    source, lines = row.neighbours.source, []
    columns = {column.name: column for column in source.dataset.schema.columns}

    def signed(amount: float) -> str:
        return "+" * (amount > 0) + in_units(amount)

    def shows(amount: float) -> bool:
        return in_units(abs(amount)) != in_units(0.0)

    for voter, parts in row.neighbours.itemised():
        names = sorted((n for n in parts if shows(parts[n])), key=lambda name: -abs(parts[name]))
        if not source.has_adjustments and len(names) > _LARGEST_NAMED + 1:
            names = names[:_LARGEST_NAMED]
        said = [f"{signed(parts[name])} {_reason(columns[name], row, voter)}" for name in names]
        if shows(others := sum(parts[name] for name in parts.keys() - set(names))):
            said.append(f"{signed(others)} {_(REASONS['otherColumns'])}")
        label = [voter.row, "" if voter.identifier is None else as_typed(voter.identifier)]
        lines += [[*(["", ""] if at else label), words] for at, words in enumerate(said)]
    if not lines:
        return []
    title = _("The heaviest voters are adjusted for how the query differs from them:")
    if not any(line[1] for line in lines):
        lines = [line[::2] for line in lines]
    return ["", title, Table(None, lines, left=3)]


def _reason(column: Column, row: ExplainedRow, voter: Voter) -> str:
    name = column.name
    own, theirs = row.values[name], voter.values[name]
    if own == theirs or (column.is_vector and None not in (own, theirs)):
        return _(REASONS["unlike"], column=name)
    are_dates = isinstance(own, dt.date) and isinstance(theirs, dt.date)
    if are_dates and (n_days := int(days_of(own) - days_of(theirs))):
        gap = ngettext("{n:,} day", "{n:,} days", abs(n_days))
        return _(REASONS["later" if n_days > 0 else "earlier"], column=name, gap=gap)
    are_numbers = isinstance(own, int | float) and isinstance(theirs, int | float)
    if are_numbers and name in row.neighbours.source.amounts:
        gap = with_unit(number(float(f"{abs(own - theirs):.6g}"), ",.15g"), column.symbol)
        return _(REASONS["more" if own > theirs else "less"], column=name, gap=gap)
    own, theirs = (number(c, ".9g") if type(c) is float else as_typed(c) for c in (own, theirs))
    return _(REASONS["instead"], column=name, own=own, theirs=theirs)


def as_typed(value: Any) -> str:
    if value is None:
        return _(REASONS["blankCell"])
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."
