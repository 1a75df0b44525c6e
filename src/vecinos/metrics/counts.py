"""Statistics of right and wrong labels, each class taken against the rest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vecinos.engine.simd.compiler import Floats, Longs, kernel
from vecinos.engine.simd.scalars import at


def ratio(top: ArrayLike, bottom: ArrayLike) -> np.ndarray:
    """Divide, giving NaN where `bottom` is 0, so that means over folds can skip that score."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(bottom, 0), np.nan, np.divide(top, bottom))


def defined_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean over the last axis, ignoring NaN. Unlike `np.nanmean`, it never warns."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def row_mean(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return the weighted mean over the last axis, which holds the rows."""
    if weights is None:
        return values.mean(axis=-1)
    return (values * weights).sum(axis=-1) / weights.sum(axis=-1)


def running_totals(amounts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return cumulative sums that restart at each of `starts`. The last start is the length."""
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
    """Return Kish's effective sample size: how many equal rows would give as precise a mean."""
    proportions = weights / weights.sum()
    return float(1 / (proportions @ proportions))


@dataclass(frozen=True)
class Counts:
    """Counts of rows, with the classes on the last axis. Earlier axes, such as folds, are kept."""

    hits: np.ndarray  # true positives
    predicted: np.ndarray  # rows that were predicted to be of the class
    actual: np.ndarray  # rows that really are of the class

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        predicted: np.ndarray,
        classes: int,
        weights: np.ndarray | None = None,
    ) -> "Counts":
        """Count true and predicted classes. The rows are on the last axis of every argument."""

        def by_class(labels: np.ndarray, bins: int) -> np.ndarray:
            flat = labels.reshape(-1, labels.shape[-1])
            keys = flat + bins * np.arange(len(flat))[:, None]
            repeated = None if weights is None else np.broadcast_to(weights, labels.shape).ravel()
            counts = np.bincount(keys.ravel(), repeated, minlength=bins * len(flat))
            return counts.reshape(*labels.shape[:-1], bins).astype(float)

        # One pass counts each class's wrong predictions in an even bin and its hits in an odd one.
        by_outcome = by_class(2 * predicted + (predicted == truth), 2 * classes)
        hits = by_outcome[..., 1::2]
        return cls(hits, hits + by_outcome[..., ::2], by_class(truth, classes))

    @property
    def rows(self) -> np.ndarray:
        """The total number of rows, with a last axis of length 1."""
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
        """Return the mean sensitivity of the classes that occur, or NaN if only one does."""
        several = np.count_nonzero(self.actual, axis=-1) > 1
        return np.where(several, defined_mean(self.sensitivity()), np.nan)

    def kappa(self) -> np.ndarray:
        by_chance = (self.predicted * self.actual).sum(axis=-1) / self.rows[..., 0] ** 2
        return ratio(self.accuracy() - by_chance, 1 - by_chance)
