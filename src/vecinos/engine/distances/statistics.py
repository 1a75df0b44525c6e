"""The column statistics that a metric is fitted from.

`ColumnStatistics` computes them from rows in memory, and `LeaveOneOutStatistics` derives from it
those of many leave-one-out folds at once. For rows in partitions, the caller merges each
partition's `PartialMoments` and passes the result as `MergedStatistics`. A model whose rows have
changed keeps those of its training as `SavedStatistics`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from vecinos.engine.points import Points, Stored, read_row, widened
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, Longs, Pointer, inlined, kernel
from vecinos.engine.simd.scalars import at

QUARTERS = np.array([0.25, 0.5, 0.75])
MEDIAN = 1  # the median's index in `QUARTERS`
# Moments take two passes, so rows are summed in blocks that stay in the cache for the second.
_CELLS_PER_BLOCK, _MIN_ROWS_PER_BLOCK = 2**20, 2**10
_MIN_WIDTH = 16  # A narrower row takes nearly as long as one of this many cells.
_ROWS_FOR_SCREENING = 64
Transform = Callable[[np.ndarray], np.ndarray]  # an increasing function of the cells of a column

# If less than this fraction of a sum of squares is left once a row is subtracted, too few of its
# digits are right, and it is summed again from the other rows.
_MIN_FRACTION_LEFT = 0.01


class Moments(NamedTuple):
    """The count, minimum, maximum, mean and standard deviation of each column's non-blank cells.

    A wholly blank column has 0 for all five.
    """

    filled: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


class Statistics(Protocol):
    """What a metric may ask about the training rows."""

    @property
    def moments(self) -> Moments: ...

    @property
    def quartiles(self) -> np.ndarray:
        """The quartiles by R's default rule, with shape (3, columns)."""

    @property
    def with_blanks(self) -> np.ndarray:
        """A mask of the columns that have a blank."""

    def column(self, position: int) -> np.ndarray:
        """Return the non-blank cells of a column, in increasing order."""

    def mean_gap(
        self, position: int, kind: str, transform: Transform | None = None
    ) -> np.ndarray | float:
        """Return the `mean_gap` of a column, after its cells have gone through `transform`."""


class ColumnStatistics:
    """The statistics of some `rows` of `values`, or of all, each computed when first asked for.

    `values` is of any `storage_type`, and NaN is a blank. A row may be named more than once. With
    `keeps_columns`, each column is sorted only once, at the cost of holding it.
    """

    threads = 1  # A caller may raise this, to compute the moments in parallel.

    def __init__(
        self, values: np.ndarray, rows: np.ndarray | None = None, *, keeps_columns: bool = False
    ) -> None:
        self.values = values
        self.rows = np.arange(len(values)) if rows is None else rows
        self._is_whole = rows is None
        self._keeps_columns = keeps_columns
        self._columns: dict[int, np.ndarray] = {}

    def describes(self, values: np.ndarray) -> bool:
        """Return whether these are the statistics of every row of that same array object."""
        return self._is_whole and values is self.values

    def column(self, position: int) -> np.ndarray:
        if position in self._columns:
            return self._columns[position]
        cells = widened(np.sort(self.values[self.rows, position]))
        cells = cells[: int(self.moments.filled[position])]
        if self._keeps_columns:
            self._columns[position] = cells
        return cells

    @property
    def with_blanks(self) -> np.ndarray:
        return self.moments.filled < len(self.rows)

    def mean_gap(
        self, position: int, kind: str, transform: Transform | None = None
    ) -> np.ndarray | float:
        cells = self.column(position)
        return mean_gap(transform(cells) if transform else cells, kind)

    @cached_property
    def moments(self) -> Moments:
        """The moments. The blocks do not depend on the threads, so neither does the rounding."""
        values = np.ascontiguousarray(self.values)
        size = max(_CELLS_PER_BLOCK // max(values.shape[1], _MIN_WIDTH), _MIN_ROWS_PER_BLOCK)
        if len(self.rows) <= size:
            return _sum_moments(values, self.rows)[0]
        blocks = [self.rows[part] for part in slices(len(self.rows), size)]
        return merge_moments(run_all(partial(partial_moments, values), blocks, self.threads))

    @cached_property
    def quartiles(self) -> np.ndarray:
        quartiles = np.zeros((3, self.values.shape[1]))
        for position in np.flatnonzero(self.moments.filled).tolist():
            cells = self.column(position)
            quartiles[:, position] = quantiles(cells, QUARTERS * (len(cells) - 1), len(cells))
        return quartiles


class LeaveOneOutStatistics:
    """The statistics of the `whole` table without each of `rows` in turn.

    Moments, each quartile and mean gaps gain a first axis, with an entry for each of `rows`.
    `column` and `with_blanks` are those of the whole table, so only linear scalings can be fitted.
    """

    def __init__(self, whole: ColumnStatistics, rows: np.ndarray) -> None:
        self._whole, self._rows = whole, rows
        self._left_out = whole.values[rows]

    def column(self, position: int) -> np.ndarray:
        return self._whole.column(position)

    @property
    def with_blanks(self) -> np.ndarray:
        return self._whole.with_blanks

    def mean_gap(self, position: int, kind: str, transform: Transform | None = None) -> np.ndarray:
        return mean_gaps_without(self.column(position), kind, self._left_out[:, position])

    @cached_property
    def moments(self) -> Moments:
        whole, is_filled = self._whole.moments, ~np.isnan(self._left_out)
        filled = whole.filled - is_filled
        from_mean = np.where(is_filled, self._left_out - whole.mean, 0)
        mean = whole.mean - from_mean / np.maximum(filled, 1)
        # Sums of squares are in units of the whole column's variance, so they cannot overflow.
        squares = np.maximum(whole.filled - 1, 1)
        z = from_mean / np.where(whole.deviation > 0, whole.deviation, 1)
        squares_left = np.maximum(squares - z**2 * whole.filled / np.maximum(filled, 1), 0)
        deviation = whole.deviation * np.sqrt(squares_left / np.maximum(filled - 1, 1))
        for i, j in np.argwhere(squares_left < _MIN_FRACTION_LEFT * squares):
            rest = np.delete(self._whole.values[:, j], self._rows[i])[:, None]
            deviation[i, j] = ColumnStatistics(rest).moments.deviation[0]
        low, high = self._quantiles(np.array([0.0, 1.0]))
        return Moments(filled, low, high, mean, deviation)

    @cached_property
    def quartiles(self) -> np.ndarray:
        return self._quantiles(QUARTERS)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles at `levels`, with shape (levels, left-out rows, columns)."""
        found = np.zeros((len(levels), *self._left_out.shape))
        for j in np.flatnonzero(self._whole.moments.filled).tolist():
            cells = self.column(j)
            skipped = np.searchsorted(cells, self._left_out[:, j])  # A blank sorts past the end.
            kept = len(cells) - (skipped < len(cells))
            places = levels[:, None] * np.maximum(kept - 1, 0)
            found[:, :, j] = quantiles(cells, places, skipped) * (kept > 0)
        return found


@dataclass(frozen=True, eq=False)
class MergedStatistics:
    """The statistics of rows that are held elsewhere, as plain numbers.

    They can fit any metric but Mahalanobis, under any linear scaling.
    """

    n_rows: int
    moments: Moments
    quartiles: np.ndarray  # (3, columns); only those of `registry.quartiles_needed` are read
    mean_gaps: dict[int, float]  # by column, those of `registry.mean_gaps_needed`

    @property
    def with_blanks(self) -> np.ndarray:
        return self.moments.filled < self.n_rows

    def column(self, position: int) -> np.ndarray:
        raise TypeError("merged statistics hold no cells, so they fit linear scalings only")

    def mean_gap(self, position: int, kind: str, transform: Transform | None = None) -> float:
        return self.mean_gaps[position]


@dataclass(frozen=True, eq=False)
class SavedStatistics:
    """The statistics that one metric was fitted from, without the rows. They fit it again exactly.

    Attributes
    ----------
    mean_gaps : one for each column under Gower's distance, and otherwise none.
    knots, counts : the distinct cells of each column that a scaling ranks, and how often each came.
    whitening : that of the Mahalanobis distance.
    extent : the moments, with a range that also takes in the rows that the model has now.
    """

    moments: Moments
    quartiles: np.ndarray
    with_blanks: np.ndarray
    mean_gaps: np.ndarray
    knots: dict[int, np.ndarray]
    counts: dict[int, np.ndarray]
    whitening: np.ndarray | None = None
    extent: Moments | None = None

    def beside(self, rows: ColumnStatistics) -> "SavedStatistics":
        """Return the same statistics, for a metric that must also measure some other rows."""
        old, new = self.moments, rows.moments
        is_known = (old.filled > 0) & (new.filled > 0)
        low = np.where(is_known, np.minimum(old.low, new.low), old.low)
        high = np.where(is_known, np.maximum(old.high, new.high), old.high)
        extent = old._replace(low=low, high=high)
        return replace(self, with_blanks=self.with_blanks | rows.with_blanks, extent=extent)

    def column(self, position: int) -> np.ndarray:
        return np.repeat(self.knots[position], self.counts[position])

    def mean_gap(self, position: int, kind: str, transform: Transform | None = None) -> float:
        return float(self.mean_gaps[position])


def extent_of(statistics: Statistics) -> Moments:
    """Return the moments, with the range of all the rows that are searched."""
    extent = statistics.extent if isinstance(statistics, SavedStatistics) else None
    return extent or statistics.moments


class PartialMoments(NamedTuple):
    """The moments of one partition. `low` and `high` are NaN in a blank column."""

    n_rows: int
    low: np.ndarray
    high: np.ndarray
    total: np.ndarray
    filled: np.ndarray
    # The mean is kept relative to `low`. With a large offset, the partitions' plain means would
    # differ only in digits that float64 drops.
    mean_above_low: np.ndarray
    deviation: np.ndarray


def partial_moments(values: np.ndarray, rows: np.ndarray | None = None) -> PartialMoments:
    rows = np.arange(len(values)) if rows is None else rows
    moments, total, rounding = _sum_moments(np.ascontiguousarray(values), rows)
    low, high = np.where(moments.filled > 0, [moments.low, moments.high], np.nan)
    mean_above_low = moments.mean - moments.low + rounding
    return PartialMoments(
        len(rows), low, high, total, moments.filled, mean_above_low, moments.deviation
    )


def _sum_moments(values: np.ndarray, rows: np.ndarray) -> tuple[Moments, np.ndarray, np.ndarray]:
    """Return the moments, each column's total, and the rounding error of each mean."""
    sums = np.zeros((8, values.shape[1]))
    _sum_columns(Points(values).stored, rows, sums, np.full((5, values.shape[1]), np.nan))
    filled, low, high, mean, unit, drift, squares, total = sums
    count = np.maximum(filled, 1)
    variance = np.maximum(squares - drift**2 / count, 0) / np.maximum(filled - 1, 1)
    return Moments(filled, low, high, mean, np.sqrt(variance) / unit), total, drift / count / unit


def merge_moments(partials: Sequence[PartialMoments]) -> Moments:
    """Return the moments of all partitions together.

    The sum of squares is that within the partitions plus that between them. It is taken in units
    of the column's range, so that it cannot overflow.
    """
    each = [(part.filled, part.mean_above_low, part.deviation) for part in partials]
    sizes, means, deviations = np.stack(each, axis=1)
    lows, filled = np.array([part.low for part in partials]), sizes.sum(axis=0)
    low = np.nan_to_num(np.fmin.reduce(lows))
    high = np.nan_to_num(np.fmax.reduce([part.high for part in partials]))
    unit, count = inverse(high - low), np.maximum(filled, 1)
    centres = (np.nan_to_num(lows - low) + means) * unit
    between = sizes * (centres - (sizes * centres).sum(axis=0) / count) ** 2
    squares = (between + np.maximum(sizes - 1, 0) * (deviations * unit) ** 2).sum(axis=0)
    mean = np.where(high > low, np.sum([part.total for part in partials], axis=0) / count, low)
    deviation = np.sqrt(squares / np.maximum(filled - 1, 1)) * (high - low)
    return Moments(filled, low, high, mean, deviation)


def zero_or_one_columns(table: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that hold only 0 and 1. The table is of a `storage_type`.

    It reads the rows in order, which is many times faster than reading each column in turn.
    """
    points, n_others = Points(table).stored, np.zeros(table.shape[1], np.int64)
    for count in (min(len(table), _ROWS_FOR_SCREENING), len(table)):
        if not n_others.all():
            _count_others(points, count, n_others, np.empty(table.shape[1]))
    return n_others == 0


def runs_of(sorted_cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct values of sorted cells, where each starts, and how often it comes."""
    starts = np.flatnonzero(np.diff(sorted_cells, prepend=-np.inf))
    return sorted_cells[starts], starts, np.diff(starts, append=len(sorted_cells))


def inverse(spreads: np.ndarray) -> np.ndarray:
    """Return 1 / spread, or 0 for a constant column, which then adds nothing to a distance."""
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-300)


def mean_gap(sorted_cells: np.ndarray, kind: str) -> float:
    """Return the mean unscaled difference between two cells of a column, as Gower counts it.

    Two nominal cells differ by 0 or 1. Two absences in a binary column do not count as a pair.
    """
    return float(mean_gaps_without(sorted_cells, kind, np.array(np.nan)))


def mean_gaps_without(cells: np.ndarray, kind: str, left_out: np.ndarray) -> np.ndarray:
    """Return the `mean_gap` of sorted cells without each of `left_out`. NaN leaves none out."""
    n, is_left_out = len(cells), ~np.isnan(left_out)
    if n < 2:
        return np.zeros_like(left_out)
    # `totals` holds, for each cell, the sum of its gaps to all the others.
    if kind == "nominal":
        totals = n - np.bincount(cells.astype(np.intp))[cells.astype(np.intp)]
    else:
        steps, below = np.diff(cells), np.arange(1.0, n)
        to_lower, to_higher = np.cumsum(steps * below), np.cumsum(steps[::-1] * below)[::-1]
        totals = np.append(0, to_lower) + np.append(to_higher, 0)
    own = totals.take(np.searchsorted(cells, left_out), mode="clip") * is_left_out
    kept = n - is_left_out
    absent = (np.count_nonzero(cells == 0) - (left_out == 0)) * (kind == "binary")
    pairs = (kept * (kept - 1) - absent * (absent - 1)) / 2
    return np.maximum(totals.sum() / 2 - own, 0) / np.maximum(pairs, 1)


def quantiles(cells: np.ndarray, places: np.ndarray, skipped: np.ndarray | int) -> np.ndarray:
    """Interpolate sorted cells at fractional `places`, as if the one at `skipped` were not there.

    To skip none, pass `len(cells)`.
    """
    ends = places.astype(int), np.ceil(places).astype(int)
    below, above = (cells.take(end + (end >= skipped), mode="clip") for end in ends)
    return below + (above - below) * (places % 1)


@kernel
def _sum_columns(points: Stored, rows: Longs, sums: FloatTable, scratch: FloatTable) -> None:
    """Fill the eight rows of `sums`, which start as zeros, in two passes over the rows.

    The second pass sums differences from the mean in units of the range, so that a large offset
    loses no digits and a large value does not overflow. `drift` is the sum of those differences,
    which would be zero but for the rounding of the mean.
    """
    width = sums.shape[1]
    filled, low, high = at(sums, 0), at(sums, width), at(sums, 2 * width)
    mean, unit = at(sums, 3 * width), at(sums, 4 * width)
    drift, squares, totals = at(sums, 5 * width), at(sums, 6 * width), at(sums, 7 * width)
    for j in range(width):
        low[j], high[j] = np.inf, -np.inf
    # Taking four rows at a time loads and stores each total less often. They are still added in
    # order, so the rounding is that of a plain loop. The test `x == x` is false for a blank.
    for first in range(0, len(rows), 4):
        a, b, c, d = _four_rows(points, rows, first, scratch)
        for j in range(width):
            count, total, least, most = filled[j], totals[j], low[j], high[j]
            for x in (a[j], b[j], c[j], d[j]):
                count, total = count + (1.0 if x == x else 0.0), total + (x if x == x else 0.0)
                least, most = x if x < least else least, x if x > most else most
            filled[j], totals[j], low[j], high[j] = count, total, least, most
    for j in range(width):
        if filled[j] == 0:
            low[j] = high[j] = 0.0
        mean[j] = totals[j] / filled[j] if high[j] > low[j] else low[j]
        unit[j] = 1 / (high[j] - low[j]) if high[j] - low[j] > 1e-300 else 1.0
    for first in range(0, len(rows), 4):
        a, b, c, d = _four_rows(points, rows, first, scratch)
        for j in range(width):
            total, of_squares = drift[j], squares[j]
            for x in (a[j], b[j], c[j], d[j]):
                z = (x - mean[j]) * unit[j] if x == x else 0.0
                total, of_squares = total + z, of_squares + z * z
            drift[j], squares[j] = total, of_squares


@kernel
def _count_others(points: Stored, n_rows: int, counts: Longs, scratch: Floats) -> None:
    """Add to each column's count its cells in the first rows that are neither 0 nor 1."""
    for i in range(n_rows):
        row = read_row(points, i, at(scratch, 0))
        for j in range(len(counts)):
            at(counts, j)[0] += (row[j] != 0) & (row[j] != 1)


@inlined
def _four_rows(points: Stored, rows: Longs, first: int, scratch: FloatTable) -> tuple[Pointer, ...]:
    return (
        _row_or_blanks(points, rows, first, 0, scratch),
        _row_or_blanks(points, rows, first, 1, scratch),
        _row_or_blanks(points, rows, first, 2, scratch),
        _row_or_blanks(points, rows, first, 3, scratch),
    )


@inlined
def _row_or_blanks(
    points: Stored, rows: Longs, first: int, offset: int, scratch: FloatTable
) -> Pointer:
    """Return row `first + offset` of `rows`, or a row of blanks if that is past the end.

    `scratch` has room to widen four rows, and its fifth row holds the blanks.
    """
    if first + offset >= len(rows):
        return at(scratch, 4 * scratch.shape[1])
    return read_row(points, at(rows, first)[offset], at(scratch, offset * scratch.shape[1]))
