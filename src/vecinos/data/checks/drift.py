"""Queries that are unlike the training rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vecinos.data.checks.limits import NEARLY_ALL

# A change of unit shifts the mean log size by more than sampling or a choice of rows would.
_STANDARD_ERRORS, _DEVIATIONS = 6, 2.5
_LEAST_FACTORS = (2, 7)  # for a column of little spread, and for one of much


class Profile(NamedTuple):
    """By column, totals over some rows. They add up, so batches give one verdict."""

    rows: np.ndarray
    filled: np.ndarray
    beyond: np.ndarray  # cells far outside the training range
    nonzero: np.ndarray
    log_sizes: np.ndarray  # of the nonzero cells, summed
    log_squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Profile":
        margin, counted = (high - low) / 2, np.isfinite(values) & (values != 0)
        logs = np.log(abs(values), out=np.zeros_like(values), where=counted)
        beyond = (values < low - margin) | (values > high + margin)
        parts = values == values, beyond & (margin > 0), counted, logs, logs * logs
        return cls(np.full(len(low), len(values)), *np.array(parts).sum(axis=1))

    @classmethod
    def merged(cls, parts: Sequence["Profile"]) -> "Profile":
        return cls(*np.sum(parts, axis=0))


def mostly_blank(queries: Profile, training: Profile) -> np.ndarray:
    was_filled = 2 * training.filled > training.rows
    return was_filled & (queries.rows >= 5) & (queries.filled <= (1 - NEARLY_ALL) * queries.rows)


def changed_unit(queries: Profile, training: Profile) -> np.ndarray:
    """Most numbers are far outside the training range, or their usual size is another."""
    counts = np.maximum([queries.nonzero, training.nonzero], 1)
    means = np.array([queries.log_sizes, training.log_sizes]) / counts
    variance = np.maximum(training.log_squares / counts[1] - means[1] ** 2, 0)
    noise = _STANDARD_ERRORS * np.sqrt(variance * (1 / counts).sum(axis=0))
    # Rows that were picked out, such as the largest, shift by a deviation or two.
    least = np.clip(_DEVIATIONS * np.sqrt(variance), *np.log(_LEAST_FACTORS))
    shifted = (counts.min(axis=0) >= 10) & (abs(means[0] - means[1]) > np.maximum(least, noise))
    return shifted | (2 * queries.beyond > queries.filled)
