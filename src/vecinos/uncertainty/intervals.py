"""Prediction intervals that are as wide as each row needs.

This is normalised conformal prediction. A row's scale is the mean held-out error of its
neighbours, times a correction that is learned from the rows with a similar prediction. Each
held-out error is divided by its own row's scale, and a quantile of those ratios gives the radius
of an interval, in scales. A row with a blank is calibrated on held-out rows with that blank too.
"""

from dataclasses import replace

import numpy as np

from vecinos.auto.bounds import piled_ends
from vecinos.data.dataset import renumbered, usual_group_size
from vecinos.data.queries import Queries
from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN, once
from vecinos.model.index import LocalIndex
from vecinos.model_selection.validation import validation
from vecinos.uncertainty.blanks import Calibration, calibrations, every_calibration
from vecinos.uncertainty.conformal import SortedErrors, by_situation, interval_radius
from vecinos.uncertainty.far import widening_under_constraints

_NEIGHBORS = 50
# The rows with a similar prediction are this fraction of the held-out rows, and at least so many.
_FRACTION_SIMILAR, _LEAST_SIMILAR = 0.15, 30
_FLOOR = 0.05  # This fraction of the mean error is added to each scale, so that none is 0.
_LARGEST_GROUPS = 100


class Intervals:
    def __init__(self, model: FittedKNN, result: CVResult) -> None:
        self.model, held_out = model, result.held_out
        low, self.highest = (
            piled_ends(model.dataset.y) if model.data.is_local else (-np.inf, np.inf)
        )
        self.lowest = max(low, 0.0) if model.totals.target_low >= 0 else low
        codes = held_out.groups
        self._groups = np.arange(len(held_out)) if codes is None else renumbered(codes)
        size = usual_group_size(self._groups)
        # The rows of one period, or of one large group, have correlated errors. Scaling each by
        # its neighbours' would make the intervals too narrow, so all then get the same width.
        shared = result.resampling.forward or size > _LARGEST_GROUPS
        self._is_scaled = not shared and len(held_out) >= _LEAST_SIMILAR * size
        self._nearby: _NearbyErrors | None = None
        # On a cluster the width does not follow nearby errors, which need the rows.
        if self._is_scaled and held_out.errors.any() and model.data.is_local:
            assert held_out.rows is not None
            index, errors = model.local_index, abs(held_out.errors)
            self._nearby = _NearbyErrors(
                index, index.queries_at(held_out.rows), errors, self._groups
            )
        self._scaled: dict[Calibration, tuple[SortedErrors, _SimilarErrors | None]] = {}

    def build(self, threads: int) -> None:
        """Do now what `around` would do for the first query with each pattern of blanks."""
        if self._nearby:
            self._nearby.held_out.build(threads)
        for calibration in every_calibration(self.model):
            self._calibrated(calibration, threads)

    def around(
        self, predicted: np.ndarray, queries: Queries, coverage: float, threads: int
    ) -> np.ndarray:
        """Return the lower and upper bounds, with shape (rows, 2)."""
        radii, asked, queries = np.empty(len(predicted)), queries, queries.unchanged
        for rows, calibration in calibrations(self.model, queries):
            errors, similar = self._calibrated(calibration, threads)
            # A sample may be too small for a coverage that all the held-out rows allow.
            most = len(errors) / (len(errors) + 1)
            reached = min(coverage, most) if len(errors) < len(self._groups) else coverage
            radii[rows] = interval_radius(errors, reached)
            if similar:
                radii[rows] *= similar.scales(predicted[rows])
        if self._nearby:
            radii *= self._nearby.scales(queries, threads)
        is_narrowed = np.full(len(queries), bool(self.model.parameters.constraints))
        if asked.choices:
            is_narrowed |= asked.choices.counts("only") > 0
        if is_narrowed.any():
            # However little the eligible rows tell, it is enough to reach most of the targets.
            middle = np.quantile(self.model.dataset.y, [(1 - coverage) / 2, (1 + coverage) / 2])
            enough = np.maximum(abs(predicted[:, None] - middle).max(axis=1), radii)
            widened = np.minimum(radii * widening_under_constraints(self.model, asked), enough)
            radii = np.where(is_narrowed, widened, radii)
        return (predicted[:, None] + np.outer(radii, [-1, 1])).clip(self.lowest, self.highest)

    def _calibrated(
        self, calibration: Calibration, threads: int
    ) -> tuple[SortedErrors, "_SimilarErrors | None"]:
        if calibration not in self._scaled:
            errors, similar = self._scaled_errors(calibration, threads)
            self._scaled[calibration] = SortedErrors(errors, calibration.held_out), similar
        return self._scaled[calibration]

    def _scaled_errors(
        self, calibration: Calibration, threads: int
    ) -> tuple[np.ndarray, "_SimilarErrors | None"]:
        """Return the held-out errors divided by their scales, and the second part of the scale."""
        predicted, errors = calibration.held_out.predicted, abs(calibration.held_out.errors)
        groups = self._groups[calibration.places]
        if self._nearby:
            queries = calibration.queries or self._nearby.queries
            errors = errors / self._nearby.scales(queries, threads, groups)
        if not self._is_scaled or not errors.any():
            return errors, None
        similar = _SimilarErrors(
            predicted, errors, round(_LEAST_SIMILAR * usual_group_size(groups))
        )
        return errors / similar.scales(predicted, errors), similar


class _NearbyErrors:
    """The mean error of a row's nearest eligible held-out rows, with all that tie with the last."""

    def __init__(
        self, index: LocalIndex, queries: Queries, errors: np.ndarray, groups: np.ndarray
    ) -> None:
        self.index, self.queries, self.errors, self.mean = index, queries, errors, errors.mean()
        points = index.metric.points(queries.values)
        self.held_out = Index(index.metric, points, keys=index.query_keys(queries))
        point_of = self.held_out.duplicates.group_of
        self.totals = np.bincount(point_of, errors)
        # The same totals for the rows of each group at each point.
        self._keys, key_of = np.unique(groups * len(self.totals) + point_of, return_inverse=True)
        self._own_counts, self._own_totals = np.bincount(key_of), np.bincount(key_of, errors)
        self._usual_size = min(int(np.quantile(np.bincount(groups)[groups], 0.9)), _LARGEST_GROUPS)

    def scales(
        self, queries: Queries, threads: int, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each query's scale.

        If the queries are held-out rows, `groups` are theirs. The search then goes deeper by the
        usual size of a group, and each query's own group is subtracted from what it finds.
        """
        means = np.full(len(queries), self.mean)
        depth = min(_NEIGHBORS + (groups is not None) * self._usual_size, len(self.errors))

        def visit(positions: np.ndarray, found: Neighbors) -> None:
            lengths = count_with_ties(found, np.array([depth]), 1e-9)
            near = np.arange(found.points.shape[1]) < lengths
            counts, totals = found.counts * near, self.totals.take(found.points, mode="clip") * near
            if groups is not None:
                keys = groups[positions, None] * len(self.totals) + found.points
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


def _rounded(numbers: np.ndarray) -> np.ndarray:
    """Round to about ten digits, so that equal means tie whatever the order of their sums."""
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(np.rint(fractions * 2.0**33) / 2.0**33, exponents)


@once
def _intervals(model: FittedKNN) -> Intervals:
    return Intervals(model, validation(model))


def build_intervals(model: FittedKNN) -> None:
    """Calibrate the intervals of one validated setting, for any query."""
    _intervals(model).build(model.threads)


def prediction_intervals(
    model: FittedKNN, queries: Queries, predictions: Predictions, coverage: float
) -> np.ndarray:
    return by_situation(_bounds, model, queries, predictions, coverage)


def _bounds(
    model: FittedKNN, queries: Queries, predictions: Predictions, coverage: float
) -> np.ndarray:
    return _intervals(model).around(predictions.predicted, queries, coverage, model.threads)
