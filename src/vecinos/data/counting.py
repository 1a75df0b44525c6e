"""A column's distinct values and their counts: in one partition, and over all of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vecinos.data.cells import CONTENTS, Cells
from vecinos.data.schema import Level
from vecinos.errors import VecinosError, listing

_FIRST_ROWS = 64


def count_values(cells: Cells, rows: np.ndarray, most: int | None = None) -> Cells:
    """Return the distinct values in `rows`, each with its count and its first row.

    With `most`, any that many of the values are enough.
    """
    if most and len(np.unique(cells.data[rows[:_FIRST_ROWS]])) >= most:
        rows = rows[:_FIRST_ROWS]
    _, first, counts = np.unique(cells.data[rows], return_index=True, return_counts=True)
    return replace(cells.take(rows[first[:most]]), counts=counts[:most])


def merge_counts(columns: Sequence[Cells], starts: Sequence[int], places: Sequence[str]) -> Cells:
    """Add up a column's counts over the partitions, which begin at the rows in `starts`."""
    if columns[0].counts is None:  # A table in memory gives its whole column, uncounted.
        return columns[0]
    # A partition in which the column is all blank says nothing of its type.
    filled = [at for at, cells in enumerate(columns) if not cells.blank.all()] or [0]
    first = columns[filled[0]]
    for at in filled[1:]:
        _check_alike(first, places[filled[0]], columns[at], places[at])
    levels: dict[Level, int] = {}
    pieces, rows, counts = [], [], []
    for at, (cells, start) in enumerate(zip(columns, starts, strict=True)):
        assert cells.rows is not None and cells.counts is not None
        rows.append(cells.rows + start)
        counts.append(cells.counts)
        if at not in filled:
            pieces.append(np.full(len(cells.data), np.nan if first.levels is None else -1))
        elif cells.levels is None:
            pieces.append(cells.data)
        else:
            codes = [levels.setdefault(level, len(levels)) for level in cells.levels]
            pieces.append(np.array([*codes, -1])[cells.data])
    data, where, inverse = np.unique(np.concatenate(pieces), return_index=True, return_inverse=True)
    are_whole = all(columns[at].whole or columns[at].data.dtype.kind in "iu" for at in filled)
    return replace(
        first,
        data=data,
        levels=None if first.levels is None else list(levels),
        whole=are_whole and data.dtype.kind == "f",
        rows=np.concatenate(rows)[where],
        exact=None,
        counts=np.bincount(inverse, np.concatenate(counts)).astype(np.int64),
    )


def _check_alike(first: Cells, first_place: str, other: Cells, other_place: str) -> None:
    holds = [CONTENTS[cells.type] for cells in (first, other)]
    if first.type == other.type == "ordered" and first.levels != other.levels:
        holds = [f"the ordered levels {listing(cells.levels or ())}" for cells in (first, other)]
    elif holds[0] == holds[1]:
        return
    raise VecinosError(
        f"the partitions' columns disagree: {first.name!r} holds {holds[0]} in {first_place}, and "
        f"{holds[1]} in {other_place}; give it one type throughout"
    )


def check_names(first: list[str], first_place: str, other: list[str], other_place: str) -> None:
    """Refuse two partitions that do not have the same columns."""
    sides = [(first, first_place), (other, other_place)]
    for (names, place), (others, lacking) in (sides, sides[::-1]):
        if missing := sorted(set(names) - set(others)):
            raise VecinosError(
                f"the partitions' columns disagree: {place} has {listing(missing)}, and {lacking} "
                "does not"
            )
