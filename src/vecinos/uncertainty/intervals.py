"""Prediction intervals that are as wide as each row needs.

This is normalised conformal prediction. A row's scale is the mean held-out error of its
neighbours, times a correction that is learned from the rows with a similar prediction. Each
held-out error is divided by its own row's scale, and a quantile of those ratios gives the radius
of an interval, in scales. A blank in a column that training seldom had blank widens it further.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from vecinos.auto.order import content_order
from vecinos.data.dataset import renumbered, usual_group_size
from vecinos.data.queries import Queries
from vecinos.data.sampling import evenly
from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN, once
from vecinos.model.index import LocalIndex
from vecinos.model_selection.validation import validation
from vecinos.uncertainty.conformal import interval_radius

_NEIGHBORS = 50
# The rows with a similar prediction are this fraction of the held-out rows, and at least so many.
_FRACTION_SIMILAR, _LEAST_SIMILAR = 0.15, 30
_FLOOR = 0.05  # This fraction of the mean error is added to each scale, so that none is 0.
_LARGEST_GROUPS = 100
_DONORS = 16


class Intervals:
    def __init__(self, model: FittedKNN, result: CVResult) -> None:
        held_out = result.held_out
        predicted, rows = held_out.predicted, held_out.rows
        self.errors, self.weights = abs(held_out.errors), held_out.weights
        self.lowest = 0.0 if model.totals.target_low >= 0 else -np.inf
        self._nearby: _NearbyErrors | None = None
        self._similar: _SimilarErrors | None = None
        # On a cluster the width does not follow blanks or nearby errors, which need the rows.
        index = model.local_index if model.data.is_local else None
        self._blanks = _NewBlanks(model) if index else None
        codes = held_out.groups
        groups = np.arange(len(held_out)) if codes is None else renumbered(codes)
        size = usual_group_size(groups)
        # The rows of one period, or of one large group, have correlated errors. Scaling each by
        # its neighbours' would make the intervals too narrow, so all then get the same width.
        shared = result.resampling.forward or size > _LARGEST_GROUPS
        if shared or len(held_out) < _LEAST_SIMILAR * size:
            return
        if self.errors.any() and index:
            assert rows is not None
            queries = index.queries_at(rows)
            self._nearby = _NearbyErrors(index, queries, self.errors, groups)
            self.errors = self.errors / self._nearby.scales(queries, model.threads, own=True)
        if self.errors.any():
            self._similar = _SimilarErrors(predicted, self.errors, round(_LEAST_SIMILAR * size))
            self.errors = self.errors / self._similar.scales(predicted, self.errors)

    def around(
        self, predicted: np.ndarray, queries: Queries, coverage: float, threads: int
    ) -> np.ndarray:
        """Return the lower and upper bounds, with shape (rows, 2)."""
        radii = np.full(len(predicted), interval_radius(self.errors, coverage, self.weights))
        if self._nearby:
            radii *= self._nearby.scales(queries, threads)
        if self._similar:
            radii *= self._similar.scales(predicted)
        if self._blanks:
            radii = np.hypot(radii, self._blanks.radii(predicted, queries, coverage))
        return np.maximum(predicted[:, None] + np.outer(radii, [-1, 1]), self.lowest)


class _NearbyErrors:
    """The mean error of a row's nearest eligible held-out rows, with all that tie with the last."""

    def __init__(
        self, index: LocalIndex, queries: Queries, errors: np.ndarray, groups: np.ndarray
    ) -> None:
        self.index, self.errors, self.mean, self.groups = index, errors, errors.mean(), groups
        points = index.metric.points(queries.values)
        self.held_out = Index(index.metric, points, keys=index.query_keys(queries))
        point_of = self.held_out.duplicates.group_of
        self.totals = np.bincount(point_of, errors)
        # The same totals for the rows of each group at each point.
        self._keys, key_of = np.unique(groups * len(self.totals) + point_of, return_inverse=True)
        self._own_counts, self._own_totals = np.bincount(key_of), np.bincount(key_of, errors)
        self._usual_size = min(int(np.quantile(np.bincount(groups)[groups], 0.9)), _LARGEST_GROUPS)

    def scales(self, queries: Queries, threads: int, own: bool = False) -> np.ndarray:
        """Return each query's scale.

        With `own`, the queries are the held-out rows themselves. The search then goes deeper by
        the usual size of a group, and each query's own group is subtracted from what it finds.
        """
        means = np.full(len(queries), self.mean)
        depth = min(_NEIGHBORS + own * self._usual_size, len(self.errors))

        def visit(positions: np.ndarray, found: Neighbors) -> None:
            lengths = count_with_ties(found, np.array([depth]), 1e-9)
            near = np.arange(found.points.shape[1]) < lengths
            counts, totals = found.counts * near, self.totals.take(found.points, mode="clip") * near
            if own:
                keys = self.groups[positions, None] * len(self.totals) + found.points
                at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
                is_own = (self._keys[at] == keys) & near
                counts = counts - self._own_counts[at] * is_own
                totals = totals - self._own_totals[at] * is_own
            # The overall mean error counts as one more neighbour.
            means[positions] = (totals.sum(axis=1) + self.mean) / (counts.sum(axis=1) + 1)

        request = replace(self.index.request(queries), k=depth, tolerance=1e-9)
        self.held_out.search(request, visit, threads)
        return means + _FLOOR * self.mean


class _SimilarErrors:
    """The mean error of the held-out rows whose predictions are nearest to a row's."""

    def __init__(self, predicted: np.ndarray, errors: np.ndarray, least: int) -> None:
        order = np.argsort(predicted)
        self.predicted, self.mean = _rounded(predicted[order]), errors.mean()
        self.totals = np.append(0, errors[order].cumsum())
        self.width = min(max(least, round(_FRACTION_SIMILAR * len(errors))), len(errors))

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
    """Measures how far a prediction moves when its blanks are filled from some training rows.

    Only columns that were seldom blank in training are filled: held-out errors cover the others.
    """

    def __init__(self, model: FittedKNN) -> None:
        self.model, used = model, model.parameters.used
        seldom_blank = np.flatnonzero(model.totals.blanks[used] < _LEAST_SIMILAR)
        self.columns = model.reader.encoder.coordinates.of(seldom_blank)

    @cached_property
    def _donors(self) -> np.ndarray:
        index = self.model.local_index
        order, _ = content_order(index.dataset, index.parameters.used)
        middles = evenly(len(order), _DONORS) + len(order) // (2 * _DONORS)
        return index.values_at(order[middles])[:, self.columns]

    def radii(self, predicted: np.ndarray, queries: Queries, coverage: float) -> np.ndarray:
        deviations, is_blank = np.zeros(len(queries)), np.isnan(queries.values[:, self.columns])
        if not len(rows := np.flatnonzero(is_blank.any(axis=1))):
            return deviations
        filled = queries.take(rows)
        for donor in self._donors:
            known = filled.values[:, self.columns]
            filled.values[:, self.columns] = np.where(is_blank[rows], donor, known)
            moves = self.model.predicted(filled) - predicted[rows]
            deviations[rows] = np.hypot(deviations[rows], moves / len(self._donors) ** 0.5)
        from scipy.special import stdtrit  # Most commands need not load SciPy.

        # The deviations come from few rows, so the quantile is of Student's t.
        return stdtrit(_DONORS, (1 + coverage) / 2) * deviations


def _rounded(numbers: np.ndarray) -> np.ndarray:
    """Round to about ten digits, so that equal means tie whatever the order of their sums."""
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(np.rint(fractions * 2.0**33) / 2.0**33, exponents)


@once
def _intervals(model: FittedKNN) -> Intervals:
    return Intervals(model, validation(model))


def prediction_intervals(
    model: FittedKNN, queries: Queries, predictions: Predictions, coverage: float
) -> np.ndarray:
    return _intervals(model).around(predictions.predicted, queries, coverage, model.threads)
