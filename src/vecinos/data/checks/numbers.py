"""Checks of numbers: lone low values and codes for a blank, outliers, and rows of length 1."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos.data.columns.base import FEW_VALUES, NEARLY_ALL, Column
from vecinos.data.sampling import evenly
from vecinos.engine.distances.statistics import Moments

_OUTLIER_RATIO = 5  # An outlier multiplies the standard deviation by more than this.
_MOST_OUTLIERS = 5
_NINES = np.array([-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999])
# A lone value lies this many standard deviations below the others. Less is asked of one that is all
# nines or that several columns share, and more of one that stands beside other negative numbers.
_FAR_BELOW, _BELOW_FOR_A_CODE, _BELOW_OTHER_NEGATIVES = 3, 0.75, 8
_UNIT_LENGTH_TOLERANCE = 0.01  # This allows for rows that were saved with two or three decimals.
# Normalised rows keep at most this part of the variance of length that unrelated columns give.
_MOST_LENGTH_VARIANCE = 0.1
_ROWS_FOR_LENGTH_VARIANCE = 256
_DEVIATIONS_IN_A_RANGE = 8  # A column with no long tail spans at most this many deviations.
_MOST_EXTREMES = 0.01  # If a larger proportion of the cells is far out, they belong to the column.


def suspect_columns(columns: Sequence[Column], moments: Moments, head: np.ndarray) -> list[int]:
    """List the columns that may have `OddNumbers`. `head` is a few of the table's rows."""
    may_be_coded = (moments.low < 0) & ~((head < 0) & (head != moments.low)).any(axis=0)
    may_be_coded |= is_all_nines(moments.low)
    farthest = np.maximum(moments.high - moments.mean, moments.mean - moments.low)
    most = _most_outliers(moments.filled)
    # Outliers hold nearly all of a column's variance between them.
    dominant = farthest > moments.deviation * np.sqrt(0.75 * moments.filled / most)
    return [
        at
        for at in np.flatnonzero(may_be_coded | dominant).tolist()
        if columns[at].is_quantity and not columns[at].declared
    ]


def _most_outliers(filled: np.ndarray) -> np.ndarray:
    return np.minimum(_MOST_OUTLIERS, 1 + filled // 100)


def is_all_nines(numbers: np.ndarray | float) -> np.ndarray:
    """Return whether each number is one such as -99 or -999.9, to the precision of a float32."""
    return (abs(np.subtract.outer(numbers, _NINES)) <= _NINES * -1e-7).any(axis=-1)


class LoneValue(NamedTuple):
    """A negative value that repeats, and stands apart below many others."""

    value: float
    deviations: float  # How far below the next value it is, in the others' standard deviations.

    @property
    def is_far(self) -> bool:
        return self.deviations > _FAR_BELOW


def lone_value(distinct: np.ndarray, counts: np.ndarray) -> LoneValue | None:
    """Return the lowest of some sorted values, if it is a lone one.

    If others are negative too, it must be all nines.
    """
    if len(distinct) <= FEW_VALUES + 1 or distinct[0] >= 0:
        return None
    value, is_only_negative = float(distinct[0]), distinct[1] >= 0
    if value == -1 or counts[0] < 2 or not (is_only_negative or is_all_nines(value)):
        return None
    ordinary = ~np.isin(distinct[1:], outlier_values(distinct[1:], counts[1:]))
    deviations = float(distinct[1] - value) / _deviation(
        distinct[1:][ordinary], counts[1:][ordinary]
    )
    least = _BELOW_FOR_A_CODE if is_only_negative else _BELOW_OTHER_NEGATIVES
    return LoneValue(value, deviations) if deviations > least else None


def missing_codes(by_column: Iterable[LoneValue | None]) -> set[float]:
    """Return the lone values that stand for a blank. Any other is real, as a loss of -100 is.

    A code is all nines, or is the lone value of several columns and far below one of them.
    """
    found = [lone for lone in by_column if lone]
    n_columns = Counter(lone.value for lone in found)
    return {
        lone.value
        for lone in found
        if is_all_nines(lone.value) or (n_columns[lone.value] > 1 and lone.is_far)
    }


class OddNumbers(NamedTuple):
    """What one column shows by itself. The other columns decide if its lone value is a code."""

    lone: LoneValue | None
    outliers: tuple[float, ...]
    outliers_of_the_rest: tuple[float, ...]  # These are judged without the lone value.

    @classmethod
    def of(cls, column: Column, distinct: np.ndarray, counts: np.ndarray) -> "OddNumbers":
        """Examine a column's sorted values."""
        lone = lone_value(distinct, counts) if column.is_number else None
        outliers = outlier_values(distinct, counts)
        return cls(lone, outliers, outlier_values(distinct[1:], counts[1:]) if lone else outliers)

    def applied_to(self, column: Column, codes: set[float]) -> Column:
        lone, of_the_rest = self.lone, self.outliers_of_the_rest
        if lone and lone.value in codes:
            return replace(column, missing_code=lone.value, outliers=of_the_rest)
        if lone and lone.is_far and lone.value not in self.outliers:
            return replace(column, low_value=lone.value, outliers=of_the_rest)
        return replace(column, outliers=self.outliers)


def outlier_values(distinct: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """Return the values without which the standard deviation falls more than fivefold.

    Two such values would hide each other, so each is judged without those beyond it.
    """
    if len(distinct) <= FEW_VALUES:
        return ()
    values, sizes, ends = _with_the_middle_summarised(distinct, counts)
    # Leaving cells out only lowers a sum of squares, so this clears most columns in one step.
    middle = slice(_MOST_OUTLIERS, -_MOST_OUTLIERS)
    if _spread(values, sizes) <= _OUTLIER_RATIO * _spread(values[middle], sizes[middle]):
        return ()
    median = distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    outermost = ends[np.argsort(-abs(values[ends] - median), kind="stable")[:_MOST_OUTLIERS]]
    left, found, most = sizes.copy(), 0, _most_outliers(sizes.sum())
    for number, at in enumerate(outermost, 1):
        if sizes[outermost[:number]].sum() > most or len(distinct) - number < FEW_VALUES:
            break
        left[at] = 1
        with_it = _deviation(values, left)
        left[at] = 0
        if with_it > _OUTLIER_RATIO * _deviation(values, left):
            found = number
    return tuple(np.sort(values[outermost[:found]]).tolist())


def _with_the_middle_summarised(
    distinct: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replace the values that are too central to be outliers by two with their mean and spread.

    Return the values, their counts, and the positions of those at the two ends, which were kept.
    """
    if len(distinct) < 4 * _MOST_OUTLIERS:
        return distinct, counts, np.arange(len(distinct))
    middle = slice(_MOST_OUTLIERS, -_MOST_OUTLIERS)
    values, sizes, total = distinct[middle], counts[middle], counts[middle].sum()
    mean, spread = _mean_and_spread(values, sizes)
    deviation = spread / math.sqrt(total)
    first, last = slice(_MOST_OUTLIERS), slice(-_MOST_OUTLIERS, None)
    return (
        np.concatenate([distinct[first], [mean - deviation, mean + deviation], distinct[last]]),
        np.concatenate([counts[first], [total / 2, total / 2], counts[last]]),
        np.delete(np.arange(2 * _MOST_OUTLIERS + 2), [_MOST_OUTLIERS, _MOST_OUTLIERS + 1]),
    )


def _deviation(distinct: np.ndarray, counts: np.ndarray) -> float:
    return _spread(distinct, counts) / math.sqrt(counts.sum() - 1)


def _spread(distinct: np.ndarray, counts: np.ndarray) -> float:
    """Return the root of the sum of squares about the mean."""
    return _mean_and_spread(distinct[counts > 0], counts[counts > 0])[1]


def _mean_and_spread(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Return the mean and the `_spread`. The sums are in units of the range, so none overflows."""
    unit, weights = float(np.ptp(values)) or 1.0, counts.astype(np.float64)
    scaled = values - values[0]
    scaled /= unit
    offset = np.einsum("i,i", scaled, weights) / weights.sum()
    scaled -= offset
    return values[0] + offset * unit, unit * math.sqrt(np.einsum("i,i,i", scaled, scaled, weights))


def has_unit_rows(values: np.ndarray) -> bool:
    """Return whether the rows were normalised to length 1, as embeddings and TF-IDF rows are.

    A few rows may be all zero. A density near 1 beside small amounts has a length near 1 too, but
    only in normalised rows do the other cells shrink when one grows.
    """

    def lengths(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.sqrt(
                np.einsum("ij,ij->i", rows, rows, dtype=np.result_type(rows, np.float32))
            )

    def fit(found: np.ndarray) -> np.ndarray:
        return abs(found - 1) <= _UNIT_LENGTH_TOLERANCE

    head = lengths(values[:16])
    if values.shape[1] < 2 or not fit(head[head > 0]).all():
        return False
    found = lengths(values)
    if not fit(found[found > 0]).all() or fit(found).mean() < NEARLY_ALL:
        return False
    rows = np.flatnonzero(found > 0)
    squares = np.square(values[rows[evenly(len(rows), _ROWS_FOR_LENGTH_VARIANCE)]], dtype=float)
    return bool(squares.sum(axis=1).var() <= _MOST_LENGTH_VARIANCE * squares.var(axis=0).sum())


def times_beyond(
    cells: np.ndarray, low: np.ndarray, high: np.ndarray, deviation: np.ndarray
) -> np.ndarray:
    """Return how far each cell is outside a column's range, in margins. Over 1 is too far.

    The margin is the range itself. In a column with a long tail, or of nearly all zeros, the next
    record can be much larger than the last, so there the margin grows with the range's width in
    standard deviations. Nothing is known of a constant column, so every cell there gets 0.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        span = high - low
        margin = span * np.maximum(span / (_DEVIATIONS_IN_A_RANGE * deviation), 1)
        beyond = np.maximum(low - cells, cells - high) / margin
    return np.where((span > 0) & (beyond > 0), beyond, 0.0)


class Extremes(NamedTuple):
    rows: np.ndarray
    times: np.ndarray  # How far out each one is, as `times_beyond` measures it.
    low: float  # With `high`, the range of the other cells.
    high: float


def find_extremes(
    cells: np.ndarray, outliers: tuple[float, ...] = (), most: int | None = None
) -> Extremes | None:
    """Find the known `outliers`, and the cells far outside the range of those nearer the median.

    Each cell is compared only with less extreme ones, so that two mistakes do not hide each other.
    The outermost cell is in doubt, and `most` more, which by default is 1% of them.
    """
    rows = np.flatnonzero(~np.isnan(cells))
    if len(rows) <= FEW_VALUES:
        return None
    offsets = cells[rows] - np.median(cells[rows])
    order = np.argsort(abs(offsets), kind="stable")
    rows, offsets = rows[order], offsets[order]
    least = len(rows) - 1 - (int(_MOST_EXTREMES * len(rows)) if most is None else most)
    # Scale by the cells that are never in doubt, so that no square overflows or vanishes.
    scaled = np.clip(offsets / (abs(offsets[least - 1]) or abs(offsets[-1]) or 1), -1e100, 1e100)
    sizes = np.arange(1, len(rows) + 1)
    variances = np.cumsum(scaled**2) / sizes - (np.cumsum(scaled) / sizes) ** 2
    inner = np.minimum.accumulate(scaled), np.maximum.accumulate(scaled), np.sqrt(abs(variances))

    is_known = np.isin(cells[rows], outliers)
    is_out = is_known.copy()
    is_out[least:] |= times_beyond(scaled[least:], *(part[least - 1 : -1] for part in inner)) > 1
    if not is_out.any():
        return None
    first = int(is_out.argmax())
    times = times_beyond(scaled[first:], *(part[first - 1] for part in inner))
    kept, others = (times > 1) | is_known[first:], cells[rows[:first]]
    return Extremes(rows[first:][kept], times[kept], float(others.min()), float(others.max()))
