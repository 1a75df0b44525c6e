"""Training rows as the queries of kriging, each without its group.

The group is taken out of both the row's neighbours and the trend. The column weights have seen it,
so these predictions are optimistic: they are used to learn, and are never reported as a score.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from vecinos.auto.adjusted import outputs_of
from vecinos.auto.kriged import MOST_TIED, LearnedMetric, VoterChoice
from vecinos.auto.logistic import Logistic, by_class, proba_of
from vecinos.auto.ridge import LeftOutSlopes, Ridge
from vecinos.auto.trend import error_unit
from vecinos.engine.kriging import Covariance, Kriging
from vecinos.engine.search.neighbors import Neighbors
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices
from vecinos.model.index import LocalIndex

_ROWS_GATHERED = 32  # The terms of this many rows' voters are held at a time.


class Batch(NamedTuple):
    """Some left-out rows and their voters. Amounts of the target are in the `error_unit`.

    Attributes
    ----------
    points : the rows' points, with the trend that was fitted without their groups.
    weights : each voting point's total row weight without the left-out row, as (rows, listed).
    targets : each voting point's mean target less the row's, as (rows, listed, outputs).
    gaps : the trend at the row less the trend at each voting point, with that shape too.
    trend_errors : for classes, the trend at the row less its target, as (rows, outputs).
    """

    rows: np.ndarray
    points: np.ndarray
    voters: Neighbors
    weights: np.ndarray
    targets: np.ndarray
    gaps: np.ndarray
    trend_errors: np.ndarray

    def take(self, at: np.ndarray) -> "Batch":
        voters = Neighbors(*(part[at] for part in self.voters))
        return Batch(self.rows[at], self.points[at], voters, *(part[at] for part in self[3:]))


class LeftOut(ABC):
    """Makes batches from an index, which must be `by_group` and under a `LearnedMetric`."""

    def __init__(self, index: LocalIndex, threads: int) -> None:
        assert isinstance(index.metric, LearnedMetric)
        self.index, self.metric, self.choice = index, index.metric, VoterChoice(index)
        self.sample, self.threads, self.unit = index.dataset, threads, error_unit(index.dataset)
        groups = self.sample.groups
        self.groups = groups.codes if groups else np.arange(len(self.sample))
        self.outputs = outputs_of(self.sample.y, self.sample.schema.y)
        self._means = self.choice.means(self.outputs)

    @abstractmethod
    def batch(self, weights: np.ndarray, rows: np.ndarray, k: int) -> Batch:
        """Search for these rows' voters, under these weights of the coordinates."""

    def solve(
        self, covariance: Covariance, noise: float, batch: Batch, targets: np.ndarray | float = 0.0
    ) -> Kriging:
        noises = self.choice.noises(noise, batch.voters, batch.weights)
        points = self.index.engine.points.cells
        return Kriging(covariance, points, batch.points, batch.voters.points, noises, targets)

    def _voters(
        self, weights: np.ndarray, rows: np.ndarray, points: np.ndarray, k: int
    ) -> Neighbors:
        index, shape = self.index, (len(rows), k + MOST_TIED)
        voters = Neighbors(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape, np.int32))

        def visit(positions: np.ndarray, found: Neighbors) -> None:
            for whole, part in zip(voters, self.choice.voters(found, k), strict=True):
                whole[positions, : part.shape[1]] = part

        metric = self.metric.manhattan.reweighted(weights / self.metric.weights)
        request = Request(points, k, index.parameters.tie_tolerance, index.engine.leaving_out(rows))
        index.engine.under(metric).search(request, visit, self.threads)
        listed = np.count_nonzero(voters.counts.any(axis=0))
        return Neighbors(*(part[:, :listed] for part in voters))

    def _weights_and_targets(
        self, rows: np.ndarray, voters: Neighbors
    ) -> tuple[np.ndarray, np.ndarray]:
        own = self.index.engine.duplicates.group_of[rows, None] == voters.points
        totals = self.choice.point_weights[voters.points]
        weights = totals - (own & (voters.counts > 0)) * self.sample.weights[rows, None]
        # If the row is nearly all of its point's weight, rounding could leave none.
        weights = np.maximum(weights, 1e-9 * totals)
        relative = (self._means[voters.points] - self.outputs[rows, None]) / self.unit
        return weights, relative * (totals / weights)[..., None]

    def _falls(self, design: np.ndarray, changes: np.ndarray, voters: Neighbors) -> np.ndarray:
        """Return how far each row's change of slopes lowers the trend at each of its voters."""
        near = self.index.engine.duplicates.representatives[voters.points]
        parts = slices(len(near), _ROWS_GATHERED)
        return np.concatenate([design[near[part]] @ changes[part] for part in parts])


class LeftOutNumbers(LeftOut):
    def __init__(self, index: LocalIndex, ridge: Ridge, spread: float, threads: int) -> None:
        """The trend is the points' first coordinate, in units of its `spread`."""
        super().__init__(index, threads)
        self._whitened, self._spread = ridge.whitened, spread
        self._slopes = LeftOutSlopes(ridge.whitened, ridge.influence / spread, self.groups)

    def batch(self, weights: np.ndarray, rows: np.ndarray, k: int) -> Batch:
        engine, changes = self.index.engine, self._slopes.changes(rows)
        points = engine.points_at(rows)
        points[:, 0] -= np.einsum("qd,qd->q", changes[..., 0], self._whitened[rows])
        voters = self._voters(weights, rows, points, k)
        near = engine.points.cells[voters.points, :1] - self._falls(self._whitened, changes, voters)
        gaps = (points[:, None, :1] - near) * (self._spread / self.unit)
        own = self._weights_and_targets(rows, voters)
        return Batch(rows, points, voters, *own, gaps, np.zeros((len(rows), 1)))


class LeftOutClasses(LeftOut):
    def __init__(self, index: LocalIndex, logistic: Logistic, threads: int) -> None:
        super().__init__(index, threads)
        self._logistic = logistic
        self._slopes = LeftOutSlopes(logistic.design, logistic.influence, self.groups)

    def batch(self, weights: np.ndarray, rows: np.ndarray, k: int) -> Batch:
        engine, logistic = self.index.engine, self._logistic
        points = engine.points_at(rows)
        voters = self._voters(weights, rows, points, k)
        changes = np.ascontiguousarray((logistic.inverses @ self._slopes.changes(rows).T).T)
        at_rows = logistic.scores[rows] - np.einsum("qd,qdc->qc", logistic.design[rows], changes)
        at_voters = logistic.scores[engine.duplicates.representatives[voters.points]]
        at_voters -= self._falls(logistic.design, changes, voters)
        trends, near = (proba_of(by_class(at, len(self.outputs.T))) for at in (at_rows, at_voters))
        own = self._weights_and_targets(rows, voters)
        return Batch(
            rows, points, voters, *own, trends[:, None] - near, trends - self.outputs[rows]
        )
