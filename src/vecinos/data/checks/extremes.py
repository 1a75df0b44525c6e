"""Finding numbers so far outside the rest of their column that they are probably mistakes."""

from typing import NamedTuple

import numpy as np

from vecinos.data.limits import FEW_VALUES

_DEVIATIONS_IN_A_RANGE = 8  # A column with no long tail spans at most this many deviations.
_MOST_EXTREMES = 0.01  # If a larger proportion of the cells is far out, they belong to the column.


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


def find_extremes(cells: np.ndarray, outliers: tuple[float, ...] = ()) -> Extremes | None:
    """Find the known `outliers`, and the cells far outside the range of those nearer the median.

    Each cell is compared only with less extreme ones, so that two mistakes do not hide each other.
    """
    rows = np.flatnonzero(~np.isnan(cells))
    if len(rows) <= FEW_VALUES:
        return None
    offsets = cells[rows] - np.median(cells[rows])
    order = np.argsort(abs(offsets), kind="stable")
    rows, offsets = rows[order], offsets[order]
    least = len(rows) - 1 - int(_MOST_EXTREMES * len(rows))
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
