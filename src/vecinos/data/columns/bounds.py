"""Cells such as `5+`, which count as their number, and which results show as they were typed."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import tidy
from vecinos.data.tables.strays import Reading, stray_rows


def bounds_among(cells: Cells, reading: Reading | None) -> dict[str, np.ndarray]:
    """Map each bound among some cells, given their `reading`, to the positions that have it."""
    codes = [code for code, kind in reading.strays.items() if kind == "bounds"] if reading else []
    found: dict[str, list[int]] = {}
    for at in stray_rows(cells, codes).tolist() if codes else ():
        found.setdefault(tidy(str(cells.coded[1][cells.data[at]])), []).append(at)
    return {typed: np.array(positions) for typed, positions in found.items()}


def with_bounds(
    column: Column, cells: Cells, reading: Reading | None, first_row: int = 0
) -> Column:
    """Return the column with the bounds among some training cells added to its own."""
    if not (found := bounds_among(cells, reading)):
        return column
    rows = first_row + (np.arange(len(cells.data)) if cells.rows is None else cells.rows)
    added = ((typed, tuple(rows[positions].tolist())) for typed, positions in found.items())
    return replace(column, bounds=(*column.bounds, *added))


def without_bounds(column: Column, removed: Collection[int]) -> Column:
    """Return the column without the bounds in the rows that have these numbers."""
    left = ((typed, tuple(n for n in rows if n not in removed)) for typed, rows in column.bounds)
    return replace(column, bounds=tuple(bound for bound in left if bound[1]))


def bounds_in_rows(column: Column, row_numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Map each bound in some training rows to the positions among them that have it."""
    found: dict[str, np.ndarray] = {}
    for typed, rows in column.bounds:
        found[typed] = np.isin(row_numbers, rows) | found.get(typed, False)
    return {typed: np.flatnonzero(mask) for typed, mask in found.items() if mask.any()}


def as_typed(decoded: Cells, bounds: dict[str, np.ndarray]) -> Cells:
    """Put some bounds in the places of their numbers."""
    if not bounds:
        return decoded
    codes, levels = decoded.coded[0].copy(), decoded.coded[1]
    for code, positions in enumerate(bounds.values(), len(levels)):
        codes[positions] = code
    return replace(decoded, type="text", data=codes, levels=[*levels, *bounds])
