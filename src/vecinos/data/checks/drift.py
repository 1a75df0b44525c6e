"""Finding columns in which the queries are unlike the training rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vecinos.data.limits import NEARLY_ALL
from vecinos.engine.simd.compiler import Floats, FloatTable, inlined, kernel
from vecinos.engine.simd.scalars import at, bits_of

# A change of unit shifts the mean log size by more than sampling or a choice of rows would.
_STANDARD_ERRORS, _DEVIATIONS = 6, 2.5
# The usual size must change at least twofold in a column of little spread, and sevenfold in one of
# much spread.
_LEAST_FACTORS = (2, 7)
_LOG_OF_2 = math.log(2)
_LEAST_CELLS = 10  # With fewer cells, their usual size is not judged.


class Profile(NamedTuple):
    """Totals over some rows, for each column. They add up, so many batches give one verdict."""

    rows: np.ndarray
    filled: np.ndarray
    beyond: np.ndarray  # The number of cells far outside the training range.
    nonzero: np.ndarray
    log_sizes: np.ndarray  # The sum of the logarithms of the nonzero cells' absolute values.
    log_squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Profile":
        totals = np.zeros((len(cls._fields), len(low)))
        _add_up(np.ascontiguousarray(values, np.float64), low, high, totals)
        return cls(*totals)

    @classmethod
    def merged(cls, parts: Sequence["Profile"]) -> "Profile":
        return parts[0] if len(parts) == 1 else cls(*np.sum(parts, axis=0))


@inlined
def _rough_log(size: float) -> float:
    """Return the logarithm to within 0.01, from the exponent and a parabola in the mantissa."""
    bits = bits_of(size)
    fraction = (bits & 2**52 - 1) * 2.0**-52
    return ((bits >> 52) - 1023 + fraction * (1.3466 - 0.3466 * fraction)) * _LOG_OF_2


@kernel
def _add_up(values: FloatTable, low: Floats, high: Floats, totals: FloatTable) -> None:
    """Fill `totals`, which has a row for each field of `Profile`."""
    rows, width = values.shape
    for j in range(width):
        margin = (high[j] - low[j]) / 2 if high[j] > low[j] else np.inf
        least, most = low[j] - margin, high[j] + margin
        filled = beyond = nonzero = log_sizes = log_squares = 0.0
        for i in range(rows):
            x = at(values, i * width)[j]
            filled += x == x
            beyond += (x < least) | (x > most)
            if 0 < abs(x) < np.inf:
                log = _rough_log(abs(x))
                nonzero += 1
                log_sizes += log
                log_squares += log * log
        out = at(totals, j)
        out[0], out[width], out[2 * width], out[3 * width] = rows, filled, beyond, nonzero
        out[4 * width], out[5 * width] = log_sizes, log_squares


def mostly_blank(queries: Profile, training: Profile) -> np.ndarray:
    """Return a mask of the columns that training mostly filled, and the queries leave blank."""
    was_filled = 2 * training.filled > training.rows
    return was_filled & (queries.rows >= 5) & (queries.filled <= (1 - NEARLY_ALL) * queries.rows)


def changed_unit(queries: Profile, training: Profile) -> np.ndarray:
    """Return a mask of the columns whose unit seems to have changed since training.

    Either most of their numbers are far outside the training range, or their usual size differs.
    """
    mostly_beyond = 2 * queries.beyond > queries.filled
    if queries.rows[0] < _LEAST_CELLS:
        return mostly_beyond
    counts = np.maximum([queries.nonzero, training.nonzero], 1)
    means = np.array([queries.log_sizes, training.log_sizes]) / counts
    variance = np.maximum(training.log_squares / counts[1] - means[1] ** 2, 0)
    noise = _STANDARD_ERRORS * np.sqrt(variance * (1 / counts).sum(axis=0))
    # Rows that were picked out, such as the largest, shift by a deviation or two.
    least = np.clip(_DEVIATIONS * np.sqrt(variance), *np.log(_LEAST_FACTORS))
    shifted = abs(means[0] - means[1]) > np.maximum(least, noise)
    return mostly_beyond | (shifted & (counts.min(axis=0) >= _LEAST_CELLS))
