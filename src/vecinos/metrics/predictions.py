"""The one type for predictions."""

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
    """Every array has its rows on the last axis, which in `estimates` the outputs follow.

    Axes before the rows, such as folds and values of k, carry through every score. So one call
    scores them all. While a model of many classes is tuned, `estimates` is a `SparseProba`.
    """

    estimates: np.ndarray  # (..., rows, outputs): each class's probability, or the one number
    classes: np.ndarray | None = None  # the predicted ones; None for numbers
    positive: int = 0  # of two classes, the one that a score refers to
    # What is known of the rows, if they are to be scored.
    truth: np.ndarray | None = None
    weights: np.ndarray | None = None
    rows: np.ndarray | None = None  # positions among the training rows, if they were held out
    groups: np.ndarray | None = None  # of those rows

    def __len__(self) -> int:
        return self.estimates.shape[-2]

    @property
    def n_outputs(self) -> int:
        return self.estimates.shape[-1]

    @property
    def predicted(self) -> np.ndarray:
        """A class's position, or a number."""
        return self.estimates[..., 0] if self.classes is None else self.classes

    @property
    def y(self) -> np.ndarray:
        """The truth, where it is known."""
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
        """These as the rows in a mask. The others are blank: NaN, and a class of -1."""
        estimates, classes = np.full((len(answered), self.n_outputs), np.nan), None
        estimates[answered] = self.estimates
        if self.classes is not None:
            classes = np.full(len(answered), -1, self.classes.dtype)
            classes[answered] = self.classes
        return replace(self, estimates=estimates, classes=classes)

    def at(self, position: int | slice) -> "Predictions":
        """Of predictions at several values of k, those at one, or at some."""
        classes = None if self.classes is None else self.classes[position]
        return replace(self, estimates=self.estimates[position], classes=classes)

    def once_each(self) -> "Predictions":
        """Each held-out row's first prediction, in the order of the rows."""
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
        """Folds of one size, each at several values of k, along a new first axis."""
        stacked = {
            name: np.array([getattr(fold, name) for fold in folds]) if folds[1:] else first[None]
            for name, first in folds[0]._arrays().items()  # noqa: SLF001
        }
        known = {name: a[:, None] for name, a in stacked.items() if a.ndim == 2}
        return replace(folds[0], **stacked | known)  # type: ignore[arg-type]

    def mean(self, by_row: np.ndarray) -> np.ndarray:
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
        """What each row's true class was given."""
        if self.n_outputs == 2:
            return np.where(self.y, self.estimates[..., 1], self.estimates[..., 0])
        return self._split[0]

    @property
    def squared_errors(self) -> np.ndarray:
        """Of the probability of the positive class of two, or else summed over the classes."""
        if self.n_outputs == 2:
            return np.square(self.estimates[..., self.positive] - (self.y == self.positive))
        return np.square(1 - self.true_proba) + self._split[1]

    @cached_property
    def ranked(self) -> Ranking:
        """A line for the positive class of two, or else for each class."""
        if self.n_outputs != 2:
            return each_against_the_rest(self._sparse, self.y, self.true_proba, self.weights)
        events, proba = self.y == self.positive, self.estimates[..., self.positive]
        weights = None if self.weights is None else self.weights[..., None, :]
        return Ranked(events[..., None, :], proba[..., None, :], weights).ranking

    def over_classes(self, by_class: np.ndarray) -> np.ndarray:
        """The positive class's statistic, of two; else the mean over the classes."""
        return by_class[..., self.positive] if self.n_outputs == 2 else defined_mean(by_class)


def _row_axis(name: str) -> int:
    return -2 if name == "estimates" else -1
