"""Prediction intervals that are as wide as each row needs.

A row's scale is the mean held-out error of its neighbours, times how far that falls short among
the rows with a like prediction. The held-out errors, each in units of its own row's scale, give
the number of scales that the coverage takes. A blank that those errors know nothing of adds its
own uncertainty.
"""

from functools import cached_property

import numpy as np

from vecinos.auto.order import content_order
from vecinos.data.dataset import renumbered, usual_group_size
from vecinos.data.queries import all_blank
from vecinos.data.sampling import evenly
from vecinos.engine.search.constrained import ConstrainedSearch, duplicates_among
from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.metrics.conformal import interval_radius
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN, once
from vecinos.model.index import LocalIndex
from vecinos.model_selection.validation import validation

_NEIGHBORS = 50
_SHARE_ALIKE, _LEAST_ALIKE = 0.15, 30  # of the held-out rows, nearest by their prediction
_FLOOR = 0.05  # of the mean error, added to each scale so that none is 0
_LARGEST_GROUPS = 100
_DONORS = 16


class Intervals:
    def __init__(self, model: FittedKNN, result: CVResult) -> None:
        held_out = result.held_out
        predicted, rows = held_out.predicted, held_out.rows
        self.errors, self.weights = abs(held_out.errors), held_out.weights
        self.lowest = 0.0 if model.totals.target_low >= 0 else -np.inf
        self._nearby: _NearbyErrors | None = None
        self._alike: _AlikeErrors | None = None
        self._blanks = _NewBlanks(model) if model.data.is_local else None
        groups = (
            np.arange(len(held_out)) if held_out.groups is None else renumbered(held_out.groups)
        )
        size = usual_group_size(groups)
        # The rows of one period, or of one large group, err together and so vouch for each other.
        shared = result.resampling.forward or size > _LARGEST_GROUPS
        if shared or len(held_out) < _LEAST_ALIKE * size:
            return
        if self.errors.any() and isinstance(model.index, LocalIndex):
            assert rows is not None
            values = model.index.queries_at(rows)
            self._nearby = _NearbyErrors(model.index, values, self.errors, groups)
            self.errors = self.errors / self._nearby.scales(values, model.threads, own=True)
        if self.errors.any():
            self._alike = _AlikeErrors(predicted, self.errors, round(_LEAST_ALIKE * size))
            self.errors = self.errors / self._alike.scales(predicted, self.errors)

    def around(
        self, predicted: np.ndarray, queries: np.ndarray, coverage: float, threads: int
    ) -> np.ndarray:
        """(rows, 2)"""
        radii = np.full(len(predicted), interval_radius(self.errors, coverage, self.weights))
        if self._nearby:
            radii *= self._nearby.scales(queries, threads)
        if self._alike:
            radii *= self._alike.scales(predicted)
        if self._blanks:
            radii = np.hypot(radii, self._blanks.radii(predicted, queries, coverage))
        return np.maximum(predicted[:, None] + np.outer(radii, [-1, 1]), self.lowest)


class _NearbyErrors:
    """The mean error of a row's nearest eligible held-out rows, with all that tie with the last."""

    def __init__(
        self, index: LocalIndex, values: np.ndarray, errors: np.ndarray, groups: np.ndarray
    ) -> None:
        self.embed, self.mean, self.groups = index.embed, errors.mean(), groups
        self.keys_of, keys = index.keys_of, index.keys_of(values)
        points = index.metric.points(index.measured(values))
        duplicates = duplicates_among(points.cells, keys)
        self.search = ConstrainedSearch(Index(index.metric, points, duplicates), keys)
        self.errors, point_of = errors, duplicates.group_of
        self.totals = np.bincount(point_of, errors)
        # The same totals for the rows of each group at each point.
        self._keys, key_of = np.unique(groups * len(self.totals) + point_of, return_inverse=True)
        self._own_counts, self._own_totals = np.bincount(key_of), np.bincount(key_of, errors)
        self._usual_size = min(int(np.quantile(np.bincount(groups)[groups], 0.9)), _LARGEST_GROUPS)

    def scales(self, queries: np.ndarray, threads: int, own: bool = False) -> np.ndarray:
        """With `own`, the queries are the held-out rows, and none counts its own group."""
        means, asked = np.full(len(queries), self.mean), np.flatnonzero(~all_blank(queries))
        depth = min(_NEIGHBORS + own * self._usual_size, len(self.errors))

        def visit(positions: np.ndarray, found: Neighbors) -> None:
            near = np.arange(found.points.shape[1]) < count_with_ties(
                found, np.array([depth]), 1e-9
            )
            counts, totals = found.counts * near, self.totals.take(found.points, mode="clip") * near
            if own:
                keys = self.groups[asked[positions], None] * len(self.totals) + found.points
                at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
                is_own = (self._keys[at] == keys) & near
                counts = counts - self._own_counts[at] * is_own
                totals = totals - self._own_totals[at] * is_own
            # The mean of all counts as one more neighbour.
            means[asked[positions]] = (totals.sum(axis=1) + self.mean) / (counts.sum(axis=1) + 1)

        points = self.embed(queries[asked])
        index = self.search.for_queries(self.keys_of(queries[asked]))
        index.search(points, depth, 1e-9, visit, threads)
        return means + _FLOOR * self.mean


class _AlikeErrors:
    """The mean error of the held-out rows whose predictions are nearest to a row's."""

    def __init__(self, predicted: np.ndarray, errors: np.ndarray, least: int) -> None:
        order = np.argsort(predicted)
        self.predicted, self.mean = _rounded(predicted[order]), errors.mean()
        self.totals = np.append(0, errors[order].cumsum())
        self.width = min(max(least, round(_SHARE_ALIKE * len(errors))), len(errors))

    def scales(self, predicted: np.ndarray, own_errors: np.ndarray | None = None) -> np.ndarray:
        known, predicted = self.predicted, _rounded(predicted)
        middle = np.searchsorted(known, predicted) + np.searchsorted(known, predicted, "right")
        first = np.clip((middle - self.width) // 2, 0, len(known) - self.width)
        start = np.searchsorted(known, known[first])
        end = np.searchsorted(known, known[first + self.width - 1], "right")
        totals, counts = self.totals[end] - self.totals[start], end - start
        if own_errors is not None:
            totals, counts = totals - own_errors, counts - 1
        return totals / counts + _FLOOR * self.mean


class _NewBlanks:
    """How far a prediction could move if its blanks were filled, from each of some training rows.

    Only in columns that were seldom blank in training: held-out errors cover the others.
    """

    def __init__(self, model: FittedKNN) -> None:
        self.model, used = model, model.parameters.used
        self.columns = np.flatnonzero(model.totals.blanks[used] < _LEAST_ALIKE)

    @cached_property
    def _donors(self) -> np.ndarray:
        index = self.model.local_index("intervals")
        order, _ = content_order(index.dataset, index.parameters.used)
        middles = evenly(len(order), _DONORS) + len(order) // (2 * _DONORS)
        return index.values_at(order[middles])[:, self.columns]

    def radii(self, predicted: np.ndarray, queries: np.ndarray, coverage: float) -> np.ndarray:
        deviations, is_blank = np.zeros(len(queries)), np.isnan(queries[:, self.columns])
        if not len(rows := np.flatnonzero(is_blank.any(axis=1))):
            return deviations
        filled = queries[rows]
        for donor in self._donors:
            filled[:, self.columns] = np.where(is_blank[rows], donor, filled[:, self.columns])
            moves = self.model.predicted(filled) - predicted[rows]
            deviations[rows] = np.hypot(deviations[rows], moves / len(self._donors) ** 0.5)
        from scipy.special import stdtrit  # here, since most commands need not load it

        return stdtrit(_DONORS, (1 + coverage) / 2) * deviations  # Student's t, for so few rows


def _rounded(numbers: np.ndarray) -> np.ndarray:
    """To about ten digits, so that equal means tie whatever the order of their sums."""
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(np.rint(fractions * 2.0**33) / 2.0**33, exponents)


@once
def _intervals(model: FittedKNN) -> Intervals:
    return Intervals(model, validation(model))


def prediction_intervals(
    model: FittedKNN, queries: np.ndarray, predictions: Predictions, coverage: float
) -> np.ndarray:
    return _intervals(model).around(predictions.predicted, queries, coverage, model.threads)
