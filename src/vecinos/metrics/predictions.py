"""`Predictions`, which holds what any model predicted, and the truth to score it against."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.metrics.counts import Counts, defined_mean, row_mean
from vecinos.metrics.curves import Ranked, Ranking, each_against_the_rest
from vecinos.metrics.sparse import SparseProba


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions for some rows, perhaps for several folds and values of k at once.

    The rows are on the last axis of every array but `estimates`, whose last axis is the outputs.
    Any axes before the rows, such as folds and values of k, are kept by every score, so one call
    scores them all. While a model of many classes is tuned, `estimates` is a `SparseProba`.
    """

    estimates: np.ndarray  # (..., rows, outputs): each class's probability, or the one number
    classes: np.ndarray | None = None  # the positions of the predicted classes; None for regression
    positive: int = 0  # of two classes, the one that a score refers to
    # The remaining fields are set only for rows that are to be scored.
    truth: np.ndarray | None = None
    weights: np.ndarray | None = None
    rows: np.ndarray | None = None  # positions among the training rows, if they were held out
    groups: np.ndarray | None = None  # the group of each of those rows
    variance: float | None = None  # what R² compares their errors with, if not their own variance

    def __len__(self) -> int:
        return self.estimates.shape[-2]

    @property
    def n_outputs(self) -> int:
        return self.estimates.shape[-1]

    @property
    def predicted(self) -> np.ndarray:
        """The position of each row's predicted class, or its predicted number."""
        return self.estimates[..., 0] if self.classes is None else self.classes

    @property
    def y(self) -> np.ndarray:
        """The true targets. Unlike `truth` it is never None, so use it only for scored rows."""
        assert self.truth is not None
        return self.truth

    def _arrays(self) -> dict[str, Any]:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: part for name, part in parts.items() if isinstance(part, np.ndarray | SparseProba)
        }

    def take(self, rows: np.ndarray) -> "Predictions":
        taken = {n: a.take(rows, axis=_row_axis(n)) for n, a in self._arrays().items()}
        return replace(self, **taken)

    def spread(self, answered: np.ndarray) -> "Predictions":
        """Place these predictions at the rows of a mask. Other rows get NaN and a class of -1."""
        estimates, classes = np.full((len(answered), self.n_outputs), np.nan), None
        estimates[answered] = self.estimates
        if self.classes is not None:
            classes = np.full(len(answered), -1, self.classes.dtype)
            classes[answered] = self.classes
        return replace(self, estimates=estimates, classes=classes)

    def at(self, position: int | slice) -> "Predictions":
        """Select one value of k, or a slice of them, from predictions at several."""
        classes = None if self.classes is None else self.classes[position]
        return replace(self, estimates=self.estimates[position], classes=classes)

    def once_each(self) -> "Predictions":
        """Return each held-out row's first prediction, in the order of the rows."""
        assert self.rows is not None
        return self.take(np.unique(self.rows, return_index=True)[1])

    @staticmethod
    def concatenate(parts: Sequence["Predictions"]) -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        joined = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=_row_axis(name))
            for name in parts[0]._arrays()  # noqa: SLF001
        }
        return replace(parts[0], **joined)  # type: ignore[arg-type]

    @staticmethod
    def stack(folds: Sequence["Predictions"]) -> "Predictions":
        """Stack folds of equal size, each at several values of k, along a new first axis."""
        stacked = {
            name: np.array([getattr(fold, name) for fold in folds]) if folds[1:] else first[None]
            for name, first in folds[0]._arrays().items()  # noqa: SLF001
        }
        # The arrays that do not depend on k get an axis of length 1 in its place, to broadcast.
        known = {name: a[:, None] for name, a in stacked.items() if a.ndim == 2}
        return replace(folds[0], **stacked | known)  # type: ignore[arg-type]

    def mean(self, by_row: np.ndarray) -> np.ndarray:
        """Return the mean of a value for each row, allowing for the rows' weights."""
        return row_mean(by_row, self.weights)

    @cached_property
    def errors(self) -> np.ndarray:
        return self.estimates[..., 0] - self.y

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.y, self.predicted, self.n_outputs, self.weights)

    @cached_property
    def _sparse(self) -> SparseProba:
        return SparseProba.of(self.estimates)

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sparse.split(self.y)

    @property
    def true_proba(self) -> np.ndarray:
        """The probability that was given to each row's true class."""
        if self.n_outputs == 2:
            return np.where(self.y, self.estimates[..., 1], self.estimates[..., 0])
        return self._split[0]

    @property
    def squared_errors(self) -> np.ndarray:
        """Each row's Brier score: for the positive class of two, or else summed over classes."""
        if self.n_outputs == 2:
            return np.square(self.estimates[..., self.positive] - (self.y == self.positive))
        return np.square(1 - self.true_proba) + self._split[1]

    @cached_property
    def ranked(self) -> Ranking:
        """The curve of the positive class of two, or else a curve for each class."""
        if self.n_outputs != 2:
            return each_against_the_rest(self._sparse, self.y, self.true_proba, self.weights)
        events, proba = self.y == self.positive, self.estimates[..., self.positive]
        weights = None if self.weights is None else self.weights[..., None, :]
        return Ranked(events[..., None, :], proba[..., None, :], weights).ranking

    def over_classes(self, by_class: np.ndarray) -> np.ndarray:
        """Return the positive class's statistic if there are two, or else the classes' mean."""
        return by_class[..., self.positive] if self.n_outputs == 2 else defined_mean(by_class)


def _row_axis(name: str) -> int:
    return -2 if name == "estimates" else -1
