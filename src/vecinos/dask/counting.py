"""A column's distinct values and their counts: in one partition, and over all of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vecinos.errors import VecinosError, listing
from vecinos.features.cells import Cells
from vecinos.features.inference import CountedCells
from vecinos.schema.columns import Level

_HOLDS = {
    "number": "numbers",
    "boolean": "booleans",
    "date": "dates",
    "duration": "durations",
    "text": "text",
    "category": "text",
    "ordered": "ordered categories",
}
_FIRST_ROWS = 64


def is_blank(cells: Cells) -> np.ndarray:
    return cells.data != cells.data if cells.levels is None else cells.data < 0


def count_values(cells: Cells, rows: np.ndarray, most: int | None) -> CountedCells:
    """The values in `rows`, each with its first row. Any `most` of them will do, if it is given."""
    if most and len(np.unique(cells.data[rows[:_FIRST_ROWS]])) >= most:
        rows = rows[:_FIRST_ROWS]
    _, first, counts = np.unique(cells.data[rows], return_index=True, return_counts=True)
    return CountedCells(**vars(cells.take(rows[first[:most]])), counts=counts[:most])


def merge_counts(
    columns: Sequence[CountedCells], starts: Sequence[int], places: Sequence[str]
) -> CountedCells:
    """One column's counts in each partition, whose first rows are `starts`."""
    # A partition in which the column is all blank says nothing of its type.
    telling = [at for at, cells in enumerate(columns) if not is_blank(cells).all()] or [0]
    model = columns[telling[0]]
    for at in telling[1:]:
        _check_alike(model, places[telling[0]], columns[at], places[at])
    levels: dict[Level, int] = {}
    pieces = []
    for at, cells in enumerate(columns):
        if at not in telling:
            pieces.append(np.full(len(cells.data), np.nan if model.levels is None else -1))
        elif cells.levels is None:
            pieces.append(cells.data)
        else:
            codes = [levels.setdefault(level, len(levels)) for level in cells.levels]
            pieces.append(np.array([*codes, -1])[cells.data])
    data, first, inverse = np.unique(np.concatenate(pieces), return_index=True, return_inverse=True)
    rows = np.concatenate([np.add(c.rows, s) for c, s in zip(columns, starts, strict=True)])  # type: ignore[arg-type]
    return replace(
        model,
        data=data,
        levels=None if model.levels is None else list(levels),
        whole=all(columns[at].whole or columns[at].data.dtype.kind in "iu" for at in telling)
        and data.dtype.kind == "f",
        rows=rows[first],
        counts=np.bincount(inverse, np.concatenate([c.counts for c in columns])).astype(np.int64),
    )


def _check_alike(first: Cells, first_place: str, other: Cells, other_place: str) -> None:
    holds = [_HOLDS[cells.source] for cells in (first, other)]
    if first.source == other.source == "ordered" and first.levels != other.levels:
        holds = [f"the ordered levels {listing(cells.levels or ())}" for cells in (first, other)]
    elif holds[0] == holds[1]:
        return
    raise VecinosError(
        f"the partitions' columns disagree: {first.name!r} holds {holds[0]} in {first_place}, and "
        f"{holds[1]} in {other_place}; give it one type throughout"
    )
