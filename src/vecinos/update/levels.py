"""Giving columns the levels of rows that are added, and taking away those of rows that go."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import TYPE_CHECKING

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.columns.categories import NominalColumn, OrdinalColumn
from vecinos.data.columns.identifier import IdentifierColumn
from vecinos.data.columns.quantities import parse_number
from vecinos.data.columns.text import TextColumn
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import LabelMatcher, Level, level_key, tidy

if TYPE_CHECKING:
    import polars as pl

# The kinds whose levels are the distinct cells of the rows. Their first coordinate is the code.
_OPEN = (NominalColumn, IdentifierColumn, TextColumn)


def is_erased(column: Column) -> bool:
    """Return whether a model file dropped the column's cells, and kept only which were blank."""
    return isinstance(column, _OPEN) and not column.levels


def find_ids(levels: Sequence[Level], labels: Sequence[object]) -> list[int | None]:
    """Find labels as `LabelMatcher` does, among levels that may be one for each row.

    Its loose comparisons are slow, so they see only the levels that could pass them.
    """
    if not len(labels):
        return []
    wanted = _rough([tidy(level_key(label)) for label in labels])
    places = _rough(levels).is_in(wanted.implode()).arg_true().to_list()
    found = map(LabelMatcher([levels[at] for at in places]).find, labels)
    return [None if at is None else places[at] for at in found]


def _rough(levels: Sequence[Level]) -> "pl.Series":
    """Return keys that ignore letter case, stray spaces, and the zeros around a number."""
    import polars as pl

    try:
        words = pl.Series(levels, dtype=pl.String)
    except TypeError:
        words = pl.Series(list(map(str, levels)), dtype=pl.String)
    if len(untidy := words.str.contains("[^ -~]|  ").arg_true()):
        words.scatter(untidy, list(map(tidy, words.gather(untidy))))
    return words.str.strip_chars("0'., ").str.to_lowercase()


def with_new_levels(column: Column, cells: Cells) -> Column:
    """Return the column with the levels that it lacks among some cells. Old values stay valid."""
    if isinstance(column, OrdinalColumn):
        return _with_new_ordered_levels(column, cells)
    if not isinstance(column, _OPEN):
        return column
    labels = list(compress(cells.coded[1], cells.level_counts))
    if isinstance(column, TextColumn):
        new: list[Level] = sorted(set(map(level_key, labels)).difference(column.texts))
    else:
        matcher = LabelMatcher(column.levels, keeps_accents=column.is_subject)
        new = levels_like(column.levels, [one for one in labels if matcher.find(one) is None])
    return replace(column, levels=(*column.levels, *new)) if new else column


def levels_like(levels: Sequence[Level], labels: Sequence[Level]) -> list[Level]:
    """Return the distinct labels, sorted, as text or as whole numbers if the levels are those."""
    words = {tidy(level_key(label)): label for label in labels}
    if levels and isinstance(levels[0], str):
        return [*sorted(words)]
    return [
        int(word) if word.isascii() and word.isdigit() and word[0] != "0" else words[word]
        for word in sorted(words)
    ]


def _with_new_ordered_levels(column: OrdinalColumn, cells: Cells) -> Column:
    """Place new levels between or beyond the old, if the cells are ordered or are numbers."""
    matcher, given = LabelMatcher(column.levels, keeps_accents=False), cells.coded[1]
    new = [one for one in compress(given, cells.level_counts) if matcher.find(one) is None]
    if not new:
        return column
    order = [one for one in given if one in new or matcher.find(one) is not None]
    if cells.type != "ordered":
        numbers = {one: parse_number(one) for one in (*column.levels, *new)}
        if None in numbers.values():
            return column
        is_falling = (numbers[column.levels[0]] or 0) > (numbers[column.levels[-1]] or 0)
        order = sorted(numbers, key=lambda one: numbers[one] or 0, reverse=is_falling)
    codes = list(map(matcher.find, order))
    known = [at for at, code in enumerate(codes) if code is not None]
    if [codes[at] for at in known] != list(range(len(column.levels))):
        return column
    # A step beyond either end is 1, as it is between the levels of training.
    ends = column.values[0] - known[0] - 1, column.values[-1] + len(order) - known[-1]
    places = np.interp(
        range(len(order)), [-1, *known, len(order)], [ends[0], *column.values, ends[1]]
    )
    levels = [
        levels_like(column.levels, [one])[0] if code is None else column.levels[code]
        for one, code in zip(order, codes, strict=True)
    ]
    return _ordinal(column, levels, places.round(12))


def _ordinal(column: OrdinalColumn, levels: Sequence[Level], places: np.ndarray) -> Column:
    is_plain = places[0] == 0 and all(b - a == 1 for a, b in pairwise(places))
    return replace(
        column, levels=tuple(levels), places=None if is_plain else tuple(places.tolist())
    )


def without_unheld(
    column: Column, values: np.ndarray, n_trained: int
) -> tuple[Column, np.ndarray | None]:
    """Return the column without the cells that its first coordinates, `values`, no longer hold.

    If its codes change, also return each old code's new one, or -1. The first `n_trained` levels
    of an ordinal column are its scale, and stay.
    """
    if column.outside_the_scale:
        outliers = tuple(one for one in column.outliers if one in values)
        is_held = column.low_value is not None and column.low_value in values
        column = replace(column, outliers=outliers, low_value=column.low_value if is_held else None)
    if isinstance(column, OrdinalColumn):
        kept = np.isin(column.values, np.append(np.arange(n_trained), values))
        return _ordinal(column, list(compress(column.levels, kept)), column.values[kept]), None
    if not isinstance(column, _OPEN) or is_erased(column):
        return column, None
    kept = np.bincount(values[values == values].astype(np.intp), minlength=len(column.levels)) > 0
    if kept.all():
        return column, None
    column = replace(column, levels=tuple(compress(column.levels, kept.tolist())))
    return column, np.where(kept, kept.cumsum() - 1, -1)
