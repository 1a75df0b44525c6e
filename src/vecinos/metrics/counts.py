"""Statistics of right and wrong labels, each class taken against the rest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vecinos.engine.simd.compiler import Floats, Longs, kernel
from vecinos.engine.simd.scalars import at


def ratio(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    """NaN where `bottom` is 0: an undefined score is left out of a mean over folds."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(bottom, 0), np.nan, np.divide(top, bottom))


def defined_mean(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def row_mean(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Over the last axis."""
    if weights is None:
        return values.mean(axis=-1)
    return (values * weights).sum(axis=-1) / weights.sum(axis=-1)


def running_totals(amounts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Cumulative sums that begin again at each of `starts`, whose last is the end."""
    totals = amounts.astype(np.float64)
    _accumulate(totals, starts.astype(np.int64))
    return totals


@kernel
def _accumulate(totals: Floats, starts: Longs) -> None:
    total, start = at(totals, 0), at(starts, 0)
    for part in range(len(starts) - 1):
        for i in range(start[part] + 1, start[part + 1]):
            total[i] += total[i - 1]


def effective_rows(weights: np.ndarray) -> float:
    """Kish's: as many equal rows would give a mean as precise."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


@dataclass(frozen=True)
class Counts:
    """Rows by class, on the last axis. The other axes, such as folds and k, carry through."""

    hits: np.ndarray  # rows of the class that were predicted as it
    predicted: np.ndarray  # rows that were predicted as it
    actual: np.ndarray  # rows that are of it

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        predicted: np.ndarray,
        classes: int,
        weights: np.ndarray | None = None,
    ) -> "Counts":
        """From labels, and the rows' weights, whose last axis is the rows."""

        def by_class(labels: np.ndarray, bins: int) -> np.ndarray:
            lines = labels.reshape(-1, labels.shape[-1])
            keys = lines + bins * np.arange(len(lines))[:, None]
            each = None if weights is None else np.broadcast_to(weights, labels.shape).ravel()
            counts = np.bincount(keys.ravel(), each, minlength=bins * len(lines))
            return counts.reshape(*labels.shape[:-1], bins).astype(float)

        split = by_class(2 * predicted + (predicted == truth), 2 * classes)
        hits = split[..., 1::2]
        return cls(hits, hits + split[..., ::2], by_class(truth, classes))

    @property
    def rows(self) -> np.ndarray:
        """Their total, with a last axis of one."""
        return self.actual.sum(axis=-1, keepdims=True)

    @property
    def true_negatives(self) -> np.ndarray:
        return self.rows - self.actual - self.predicted + self.hits

    def sensitivity(self) -> np.ndarray:
        return ratio(self.hits, self.actual)

    def specificity(self) -> np.ndarray:
        return ratio(self.true_negatives, self.rows - self.actual)

    def ppv(self) -> np.ndarray:
        return ratio(self.hits, self.predicted)

    def npv(self) -> np.ndarray:
        return ratio(self.true_negatives, self.rows - self.predicted)

    def f1(self) -> np.ndarray:
        return ratio(2 * self.hits, self.predicted + self.actual)

    def accuracy(self) -> np.ndarray:
        return self.hits.sum(axis=-1) / self.rows[..., 0]

    def balanced_accuracy(self) -> np.ndarray:
        """The mean sensitivity of the classes that occur, if two or more do."""
        several = np.count_nonzero(self.actual, axis=-1) > 1
        return np.where(several, defined_mean(self.sensitivity()), np.nan)

    def kappa(self) -> np.ndarray:
        by_chance = (self.predicted * self.actual).sum(axis=-1) / self.rows[..., 0] ** 2
        return ratio(self.accuracy() - by_chance, 1 - by_chance)
