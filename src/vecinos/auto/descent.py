"""Learning kriging's distance and covariance, by gradient descent on the leave-one-out error.

A row is left out with its group, of its neighbours and exactly of the trend. The neighbours are
searched again every few steps, and between searches only their weights move.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.auto.coordinates import LearnedMetric
from vecinos.auto.kriged import MOST_TIED, USUAL_K, LearnedKriging, Voting
from vecinos.auto.left_out import rows_with_neighbors, search_left_out
from vecinos.auto.ridge import Ridge
from vecinos.data.dataset import Dataset, usual_group_size
from vecinos.data.sampling import evenly
from vecinos.engine.kriging import Covariance, Kriging
from vecinos.engine.search.constrained import ConstrainedSearch
from vecinos.engine.search.neighbors import Neighbors
from vecinos.engine.search.threads import slices
from vecinos.language import N_
from vecinos.metrics.counts import effective_rows
from vecinos.model.index import LocalIndex

_SEARCHES, _STEPS_A_SEARCH, _BATCH = 10, 4, 128
_RATE = 0.3
# The parameters are one vector: these five, and then the logarithm of each coordinate's weight
# over its first. SCALE multiplies all the weights. MIX is a logit, and STRENGTH is as it is.
SCALE, NOISE, RATE, MIX, STRENGTH, WEIGHTS = *range(5), slice(5, None)
_START = 0.0, -1.5, 0.7, 0.0, 0.6
_PULL = 4.0  # toward the start: a move of 1 must save the mean loss of so many rows
_FIRST_REACH = 0.7  # the mean distance of the last neighbour, at the start
_LEAST_NOISE = 1e-4
_SOFTENING = 0.1  # an error whose square is ten times the usual counts half
_NO_ERROR = 1e-14  # a mean square below this is rounding, in units of the target's range


class _Batch(NamedTuple):
    """Some left-out rows, with tables of (rows, listed) for their voters."""

    rows: np.ndarray
    points: np.ndarray  # of the rows, with the trend that was fitted without them
    voters: Neighbors
    weights: np.ndarray  # of the voting points, and their mean targets, without the row
    targets: np.ndarray
    gaps: np.ndarray  # along the trend


class Descent:
    def __init__(
        self, index: LocalIndex, start: LearnedKriging, ridge: Ridge, unit: float, threads: int
    ) -> None:
        """`index` is `by_group`, under the `start`'s metric. Errors are measured in the `unit`."""
        from scipy.sparse import csr_array

        assert isinstance(index.metric, LearnedMetric)
        self.index, self.metric, self.voting = index, index.metric, Voting(index)
        self.start, self.unit, self.threads = start, unit, threads
        self.k, sample = index.parameters.n_neighbors, index.dataset
        self.groups = sample.groups.codes if sample.groups else np.arange(len(sample))
        self._whitened = ridge.whitened
        influence = ridge.influence[:, 0] / start.trend_spread
        self._influence = csr_array((influence, (self.groups, np.arange(len(sample)))))
        self._usual_square: float | None = None

    def run(self) -> LearnedKriging:
        able, random = rows_with_neighbors(self.index), np.random.default_rng(0)
        # Rows with many neighbours are dear, so a batch has fewer of them.
        size = min(_BATCH, _BATCH * USUAL_K // self.k, len(able))
        steps = _SEARCHES * _STEPS_A_SEARCH
        rounds = [random.permutation(able) for _ in range(steps * size // len(able) + 1)]
        batches = np.concatenate(rounds)[: steps * size].reshape(_SEARCHES, -1, size)

        start = np.append(_START, np.zeros(len(self.metric.weights)))
        start[SCALE] = self._first_scale(able[evenly(len(able), _BATCH)])
        pull, adam, vector = 2 * _PULL / _evidence(self.index.dataset), _Adam(), start
        with progress.task(N_("Learning the distance"), steps) as advance:
            for some in batches:
                rows, places = np.unique(some, return_inverse=True)
                found = self._search(vector, rows)
                for at in places.reshape(some.shape):
                    gradient = self.gradient(vector, _taken(found, at)) + pull * (vector - start)
                    rate = _RATE * min(1, 1.6 * (1 - adam.steps / steps))
                    vector = vector - rate * adam.direction(gradient)
                    vector[STRENGTH] = np.clip(vector[STRENGTH], 0, 1)
                    advance(1)
        return self._learned(vector)

    def gradient(self, vector: np.ndarray, batch: _Batch) -> np.ndarray:
        """Of the batch's mean squared error, as a share of the usual one."""
        covariance, noise, voters = self._covariance(vector), _noise(vector), batch.voters
        adjusted = batch.targets + vector[STRENGTH] * batch.gaps
        noises, points = self.voting.noises(noise, voters, batch.weights), self.index.engine.points
        kriging = Kriging(covariance, points.cells, batch.points, voters.points, noises, adjusted)
        errors = (kriging.weights * adjusted).sum(axis=1)  # the targets are relative to the row's
        by_estimate = self._by_error(errors, self.index.dataset.weights[batch.rows])
        by = kriging.gradient()
        gradient = np.empty(len(vector))
        gradient[WEIGHTS] = by_estimate @ by.weights
        gradient[SCALE] = gradient[WEIGHTS].sum()
        gradient[NOISE] = by_estimate @ by.noise * (1 - _LEAST_NOISE / noise)
        gradient[RATE] = by_estimate @ by.rate
        gradient[MIX] = by_estimate @ by.mix * covariance.mix * (1 - covariance.mix)
        gradient[STRENGTH] = by_estimate @ (kriging.weights * batch.gaps).sum(axis=1)
        return gradient

    def _by_error(self, errors: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        """The loss's derivatives. The largest errors are softened, so that few rows cannot rule."""
        shares = row_weights / row_weights.sum()
        square = shares @ errors**2 + _NO_ERROR
        self._usual_square = 0.8 * (self._usual_square or square) + 0.2 * square
        softened = shares / (1 + _SOFTENING * errors**2 / self._usual_square)
        softened *= square / (softened @ errors**2 + _NO_ERROR)
        return 2 * softened * errors / self._usual_square

    def _covariance(self, vector: np.ndarray) -> Covariance:
        weights = self.metric.weights * np.exp(vector[SCALE] + vector[WEIGHTS])
        rate, mix = np.exp(vector[RATE]), 1 / (1 + np.exp(-vector[MIX]))
        return Covariance(weights, self.metric.n_numbers, float(rate), float(mix))

    def _first_scale(self, rows: np.ndarray) -> float:
        voters = self._search(np.zeros(len(_START) + len(self.metric.weights)), rows).voters
        reaches = np.where(voters.counts > 0, voters.distances, 0).max(axis=1)
        # A wild cell has a huge reach, and among copies there is none.
        reach = np.minimum(reaches, np.quantile(reaches, 0.9)).mean()
        return float(np.log(_FIRST_REACH / max(reach, 0.02 * self.metric.weights.sum())))

    def _search(self, vector: np.ndarray, rows: np.ndarray) -> _Batch:
        index, engine = self.index, self.index.engine
        # Without a group, the trend at any row falls by that row's whitened terms times these.
        changes = self._influence[self.groups[rows]] @ self._whitened
        points = engine.points[engine.duplicates.group_of[rows]]
        points[:, 0] -= np.einsum("qd,qd->q", changes, self._whitened[rows])
        voters = self._voters(self._covariance(vector).weights, rows, points)

        trends = engine.points.cells[voters.points, 0]
        near = engine.duplicates.representatives[voters.points]
        for part in slices(len(rows), _BATCH // 4):
            trends[part] -= np.einsum("qd,qnd->qn", changes[part], self._whitened[near[part]])
        gaps = (points[:, :1] - trends) * (self.start.trend_spread / self.unit)

        targets, own = index.targets, engine.duplicates.group_of[rows, None] == voters.points
        totals = targets.weights[voters.points]
        weights = totals - (own & (voters.counts > 0)) * targets.row_weights[rows, None]
        weights = np.maximum(weights, 1e-9 * totals)  # against rounding, if the row is most of it
        relative = (targets.values[voters.points] - targets.row_values[rows, None]) / self.unit
        return _Batch(rows, points, voters, weights, relative * (totals / weights), gaps)

    def _voters(self, weights: np.ndarray, rows: np.ndarray, points: np.ndarray) -> Neighbors:
        index, shape = self.index, (len(rows), self.k + MOST_TIED)
        voters = Neighbors(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape, np.int32))

        def visit(positions: np.ndarray, found: Neighbors) -> None:
            for whole, part in zip(voters, self.voting.voters(found, self.k), strict=True):
                whole[positions, : part.shape[1]] = part

        metric = self.metric.manhattan.reweighted(weights / self.metric.weights)
        search = ConstrainedSearch(index.engine.under(metric), index.keys)
        search_left_out(index, search, rows, points, self.k, visit, self.threads)
        listed = np.count_nonzero(voters.counts.any(axis=0))
        return Neighbors(*(part[:, :listed] for part in voters))

    def _learned(self, vector: np.ndarray) -> LearnedKriging:
        covariance, weights = self._covariance(vector), np.zeros_like(self.start.weights)
        weights[self.metric.kinds, self.metric.columns] = covariance.weights[1:]
        return replace(
            self.start,
            weights=weights,
            trend=replace(self.start.trend, strength=float(vector[STRENGTH])),
            trend_weight=float(covariance.weights[0]),
            rate=covariance.rate,
            mix=covariance.mix,
            noise=_noise(vector),
        )


def _noise(vector: np.ndarray) -> float:
    return float(np.exp(vector[NOISE])) + _LEAST_NOISE


def _taken(batch: _Batch, at: np.ndarray) -> _Batch:
    voters = Neighbors(*(part[at] for part in batch.voters))
    return _Batch(batch.rows[at], batch.points[at], voters, *(part[at] for part in batch[3:]))


def _evidence(sample: Dataset) -> float:
    """How many rows the sample is worth. Those of a group partly repeat one another."""
    size = usual_group_size(sample.groups.codes) if sample.groups else 1
    return effective_rows(sample.weights) / size**0.5


class _Adam:
    """Kingma and Ba's method, with a short memory that suits few steps."""

    def __init__(self) -> None:
        self.steps, self._mean, self._square = 0, np.zeros(1), np.zeros(1)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        self.steps += 1
        self._mean = 0.8 * self._mean + 0.2 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        spread = np.sqrt(self._square / (1 - 0.95**self.steps))
        return self._mean / (1 - 0.8**self.steps) / (spread + 1e-6)
