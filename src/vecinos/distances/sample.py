"""The training rows that a distance learns from, and their statistics by column."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.simd.compiler import FloatTable, Longs, kernel
from vecinos.simd.scalars import at

QUARTERS = np.array([0.25, 0.5, 0.75])


class Moments(NamedTuple):
    """Over each column's filled cells. A column with none has 0 throughout."""

    filled: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """Some `rows` of a table of `values`, in which NaN is a blank. A row may repeat."""

    values: np.ndarray
    rows: np.ndarray

    @classmethod
    def whole(cls, values: np.ndarray) -> "Sample":
        return cls(values, np.arange(len(values)))

    def column(self, position: int) -> np.ndarray:
        """The filled cells of a column, in increasing order."""
        cells = np.sort(self.values[self.rows, position])
        return cells[: int(self.moments.filled[position])]

    @property
    def with_blanks(self) -> np.ndarray:
        return self.moments.filled < len(self.rows)

    @property
    def left_out(self) -> np.ndarray:
        """By column, a cell to be taken from `column` before it is used; NaN for none."""
        return np.full(self.values.shape[1], np.nan)

    @cached_property
    def moments(self) -> Moments:
        sums = np.zeros((7, self.values.shape[1]))
        _sum_columns(self.values, self.rows, sums)
        filled, low, high, mean, unit, drift, squares = sums
        squares = np.maximum(squares - drift**2 / np.maximum(filled, 1), 0)
        return Moments(filled, low, high, mean, np.sqrt(squares / np.maximum(filled - 1, 1)) / unit)

    @cached_property
    def quartiles(self) -> np.ndarray:
        """(3, columns), by R's default rule."""
        quartiles = np.zeros((3, self.values.shape[1]))
        for position in np.flatnonzero(self.moments.filled).tolist():
            cells = self.column(position)
            quartiles[:, position] = quantiles(cells, QUARTERS * (len(cells) - 1), len(cells))
        return quartiles


def quantiles(cells: np.ndarray, places: np.ndarray, gap: np.ndarray | int) -> np.ndarray:
    """Sorted cells, read between their positions, as if the one at `gap` were not there."""
    ends = places.astype(int), np.ceil(places).astype(int)
    below, above = (cells.take(end + (end >= gap), mode="clip") for end in ends)
    return below + (above - below) * (places % 1)


@kernel
def _sum_columns(values: FloatTable, rows: Longs, sums: FloatTable) -> None:
    """Two passes, the second in units of the range, so that no offset or size loses digits."""
    width = values.shape[1]
    filled, low, high = at(sums, 0), at(sums, width), at(sums, 2 * width)
    mean, unit = at(sums, 3 * width), at(sums, 4 * width)
    drift, squares = at(sums, 5 * width), at(sums, 6 * width)
    for j in range(width):
        low[j], high[j] = np.inf, -np.inf
    for i in range(len(rows)):
        row = at(values, rows[i] * width)
        for j in range(width):
            x = row[j]
            filled[j] += 1.0 if x == x else 0.0
            mean[j] += x if x == x else 0.0
            low[j] = x if x < low[j] else low[j]
            high[j] = x if x > high[j] else high[j]
    for j in range(width):
        if filled[j] == 0:
            low[j] = high[j] = 0.0
        mean[j] = mean[j] / filled[j] if high[j] > low[j] else low[j]
        unit[j] = 1 / (high[j] - low[j]) if high[j] - low[j] > 1e-300 else 1.0
    for i in range(len(rows)):
        row = at(values, rows[i] * width)
        for j in range(width):
            x = (row[j] - mean[j]) * unit[j]
            x = x if x == x else 0.0
            drift[j] += x
            squares[j] += x * x
