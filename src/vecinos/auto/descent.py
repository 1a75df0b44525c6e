"""Learning a kriging model, by gradient descent on the leave-one-out error.

`learn_kriging` starts from the columns' relevance, runs the `Descent`, and drops the weak columns.
Each row is predicted without its group, which is taken out of both its neighbours and the trend.
The neighbours are searched for again every few steps. Between searches only their weights change.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.auto.kriged import (
    BLANK,
    MOST_TIED,
    N_KINDS,
    RANK,
    USUAL_K,
    VALUE,
    LearnedKriging,
    LearnedMetric,
    VoterChoice,
)
from vecinos.auto.order import shuffles
from vecinos.auto.ridge import LeftOutSlopes, Ridge
from vecinos.auto.trend import Blend, FittedTrend, Standardised, error_unit, fit_trend
from vecinos.data.dataset import Dataset, usual_group_size
from vecinos.engine.kriging import Covariance, Kriging
from vecinos.engine.search.neighbors import Neighbors
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices
from vecinos.language import N_
from vecinos.metrics.counts import effective_rows
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters

# A column that showed no relevance starts at this weight, unless there are so many of them that
# together they would weigh more than two of the strongest.
_LEAST_WEIGHT, _WEAK_TOGETHER = 0.04, 2.0
_TREND_WEIGHT = 0.5
# The descent's k stays in this range. One neighbour has the same weight at any distance, so it
# gives no gradient, and many neighbours take long.
_LEAST_K, _MOST_K = 5, 128
_NEGLIGIBLE = 0.02  # A column with less than this fraction of the heaviest weight is dropped.
# A weak column stays if its weight grows by this factor, or if its F statistic exceeds this.
_CLEAR = 2.0
_SEARCHES, _STEPS_A_SEARCH, _BATCH = 10, 4, 128
_RATE = 0.3
# A gradient that is shorter than about this takes a shorter step. Adam alone would take full steps
# along the flattest directions too, where one row can turn the gradient around.
_DAMPING = 0.22
# The parameters are one vector, with these positions. SCALE (of all the weights), NOISE and RATE
# are logarithms, MIX is a logit, and STRENGTH is not transformed. WEIGHTS holds, for each
# coordinate, the logarithm of its weight divided by its starting weight.
SCALE, NOISE, RATE, MIX, STRENGTH, WEIGHTS = *range(5), slice(5, None)
_START = 0.0, -1.5, 0.7, 0.0, 0.6
# A penalty pulls the parameters toward their start. To move one by 1, the fit must improve by the
# mean loss of this many rows.
_PULL = 4.0
_FIRST_REACH = 0.7  # The weights start at the scale that makes this the last neighbour's distance.
_LEAST_NOISE = 1e-4
_SOFTENING = 0.1  # An error whose square is ten times the usual one gets half the weight.
_NO_ERROR = 1e-14  # A mean square below this, in units of the target's range, is only rounding.


def learn_kriging(
    dataset: Dataset, sample: Dataset, parameters: Parameters, may_ignore: bool, threads: int
) -> tuple[Parameters, LearnedKriging]:
    """Learn a kriging model from a sample.

    The column weights of `parameters` are the columns' relevance, and the descent starts from
    them. The parameters that are returned have the learned weights.
    """
    sample = sample.take(np.argsort(shuffles(sample, parameters.used, 1)[0]))
    relevance = np.array(parameters.column_weights)[parameters.used]
    is_weak = relevance < _LEAST_WEIGHT
    least = min(_LEAST_WEIGHT, _WEAK_TOGETHER / max(is_weak.sum(), 1))
    first = _with_weights(parameters, np.maximum(relevance, least))
    blend, rows, fitted = _trend(dataset, sample, first)
    weights = _first_weights(blend, rows, sample.values_of(first.used))
    # The descent has its own start for the covariance's three numbers.
    start = LearnedKriging(weights, fitted.trend, _spread(fitted), _TREND_WEIGHT, 1.0, 1.0, 1.0)

    k = min(int(np.clip(parameters.n_neighbors, _LEAST_K, _MOST_K)), len(sample) - 1)
    index = LocalIndex(sample, replace(first, n_neighbors=k), start.metric(blend), by_group=True)
    learned = Descent(index, start, fitted.ridge, error_unit(sample), threads).run()

    totals = learned.weights.sum(axis=0)
    totals /= totals.max()
    kept = totals >= np.where(is_weak, _CLEAR * least, _NEGLIGIBLE)
    kept |= _f_statistics(fitted, sample, len(kept)) > _CLEAR
    # All neighbours lie to one side of the query in an `earlier` column, so its trend is needed.
    kept |= first.used == first.constraints.earlier
    if not may_ignore:  # A constant column keeps a weight, which adds nothing to a distance.
        learned.weights[VALUE, totals == 0] = least
        return _with_weights(first, np.where(totals > 0, totals, least)), learned
    if not (kept := kept & (totals > 0)).all():
        *_, fitted = _trend(dataset, sample, _with_weights(first, blend.metric.spec.weights * kept))
        trend = replace(fitted.trend, strength=learned.trend.strength)
        weights = learned.weights[:, kept]
        learned = replace(learned, weights=weights, trend=trend, trend_spread=_spread(fitted))
    return _with_weights(first, totals * kept), learned


def _with_weights(parameters: Parameters, weights: np.ndarray) -> Parameters:
    """Return the parameters with new `weights` for the columns that count so far."""
    all_weights = np.zeros(len(parameters.column_weights))
    all_weights[parameters.used] = weights
    return replace(parameters, column_weights=tuple(all_weights.tolist()))


def _trend(
    dataset: Dataset, sample: Dataset, parameters: Parameters
) -> tuple[Blend, Standardised, FittedTrend]:
    blend = Blend(dataset, parameters)
    rows = blend.standardised(sample.values_of(parameters.used))
    return blend, rows, fit_trend(blend, sample, rows, sample.y[:, None], sample.weights)


def _spread(fitted: FittedTrend) -> float:
    values = fitted.values
    span = float(np.ptp(values))  # Dividing by this keeps the squares from overflowing.
    return span * float((values / span).std()) if span else 1.0


def _first_weights(blend: Blend, rows: Standardised, values: np.ndarray) -> np.ndarray:
    """Return the coordinates' starting weights, with shape (kinds, columns).

    A number's weight is split between its z-score and its rank, unless it has only two values.
    """
    points, weights = rows.points, np.zeros((N_KINDS, values.shape[1]))
    is_inner = (points > points.min(axis=0)) & (points < points.max(axis=0))
    is_number, is_blank = ~blend.metric.nominal, np.isnan(values)
    weights[RANK] = (is_number & is_inner.any(axis=0)) / 2
    weights[VALUE] = (np.ptp(points, axis=0) > 0) - weights[RANK]
    weights[BLANK] = is_number & is_blank.any(axis=0) & ~is_blank.all(axis=0)
    if not weights.any():  # Every column is constant.
        weights[VALUE] = 1
    return weights * blend.metric.spec.weights


def _f_statistics(fitted: FittedTrend, sample: Dataset, width: int) -> np.ndarray:
    """Return each column's F statistic: the variance of its part of the trend, over chance."""
    proportions, unit = sample.weights / sample.weights.sum(), error_unit(sample)
    errors, columns = fitted.ridge.influence[:, 0] / unit / proportions, fitted.trend.terms.columns
    chance, found = proportions**2 @ errors**2 + 1e-18, np.zeros(width)
    for at in np.unique(columns):
        part = fitted.table[:, columns == at] @ (fitted.trend.slopes[columns == at, 0] / unit)
        found[at] = proportions @ (part - proportions @ part) ** 2 / chance / np.sum(columns == at)
    return found


class _Batch(NamedTuple):
    """Some left-out rows and their voters. The last three arrays have shape (rows, listed).

    Attributes
    ----------
    points : the rows' points, with the trend that was fitted without their groups.
    weights : each voting point's total row weight, without the left-out row.
    targets : each voting point's mean target, less that of the left-out row.
    gaps : the trend at the left-out row, less the trend at each voting point.
    """

    rows: np.ndarray
    points: np.ndarray
    voters: Neighbors
    weights: np.ndarray
    targets: np.ndarray
    gaps: np.ndarray


class Descent:
    def __init__(
        self, index: LocalIndex, start: LearnedKriging, ridge: Ridge, unit: float, threads: int
    ) -> None:
        """The index must be `by_group`, under the metric of `start`. `unit` scales the errors."""
        assert isinstance(index.metric, LearnedMetric)
        self.index, self.metric, self.choice = index, index.metric, VoterChoice(index)
        self.start, self.unit, self.threads = start, unit, threads
        self.k, sample = index.parameters.n_neighbors, index.dataset
        self.groups = sample.groups.codes if sample.groups else np.arange(len(sample))
        self._whitened = ridge.whitened
        influence = ridge.influence / start.trend_spread
        self._slopes = LeftOutSlopes(ridge.whitened, influence, self.groups)
        self._usual_square: float | None = None

    def run(self) -> LearnedKriging:
        usable = self.index.rows_with_neighbors()
        # A row with many neighbours takes long to krige, so a batch then has fewer rows.
        size, steps = min(_BATCH, _BATCH * USUAL_K // self.k), _SEARCHES * _STEPS_A_SEARCH
        # Every pass has the same batches, so one row more or less changes few of their rows.
        batches = np.array_split(usable[: steps * size], min(-(-len(usable) // size), steps))

        start = np.append(_START, np.zeros(len(self.metric.weights)))
        start[SCALE] = self._first_scale(usable[:_BATCH])
        pull, adam, vector = 2 * _PULL / _effective_size(self.index.dataset), _Adam(), start
        with progress.task(N_("Learning the distance"), steps) as advance:
            for part in slices(steps, _STEPS_A_SEARCH):
                some = [batches[step % len(batches)] for step in range(steps)[part]]
                rows = np.unique(np.concatenate(some))
                found = self._search(vector, rows)
                for at in map(rows.searchsorted, some):
                    gradient = self.gradient(vector, _taken(found, at)) + pull * (vector - start)
                    rate = _RATE * min(1, 1.6 * (1 - adam.steps / steps))
                    vector = vector - rate * adam.direction(gradient)
                    vector[STRENGTH] = np.clip(vector[STRENGTH], 0, 1)
                    advance(1)
        return self._learned(vector)

    def gradient(self, vector: np.ndarray, batch: _Batch) -> np.ndarray:
        """Return the gradient of the batch's mean squared error, relative to its running mean."""
        covariance, noise, voters = self._covariance(vector), _noise(vector), batch.voters
        adjusted = batch.targets + vector[STRENGTH] * batch.gaps
        noises, points = self.choice.noises(noise, voters, batch.weights), self.index.engine.points
        kriging = Kriging(covariance, points.cells, batch.points, voters.points, noises, adjusted)
        # The targets are relative to the left-out row's, so each estimate is its own error.
        errors = (kriging.weights * adjusted).sum(axis=1)
        by_estimate = self._loss_derivatives(errors, self.index.dataset.weights[batch.rows])
        partials = kriging.gradient()
        gradient = np.empty(len(vector))
        gradient[WEIGHTS] = by_estimate @ partials.weights
        gradient[SCALE] = gradient[WEIGHTS].sum()
        gradient[NOISE] = by_estimate @ partials.noise * (1 - _LEAST_NOISE / noise)
        gradient[RATE] = by_estimate @ partials.rate
        gradient[MIX] = by_estimate @ partials.mix * covariance.mix * (1 - covariance.mix)
        gradient[STRENGTH] = by_estimate @ (kriging.weights * batch.gaps).sum(axis=1)
        return gradient

    def _loss_derivatives(self, errors: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
        """Return the loss's derivative by each error. Outliers are weighted down."""
        proportions = row_weights / row_weights.sum()
        square = proportions @ errors**2 + _NO_ERROR
        self._usual_square = 0.8 * (self._usual_square or square) + 0.2 * square
        softened = proportions / (1 + _SOFTENING * errors**2 / self._usual_square)
        softened *= square / (softened @ errors**2 + _NO_ERROR)
        return 2 * softened * errors / self._usual_square

    def _covariance(self, vector: np.ndarray) -> Covariance:
        weights = self.metric.weights * np.exp(vector[SCALE] + vector[WEIGHTS])
        rate, mix = np.exp(vector[RATE]), 1 / (1 + np.exp(-vector[MIX]))
        return Covariance(weights, self.metric.n_numbers, float(rate), float(mix))

    def _first_scale(self, rows: np.ndarray) -> float:
        voters = self._search(np.zeros(len(_START) + len(self.metric.weights)), rows).voters
        reaches = np.where(voters.counts > 0, voters.distances, 0).max(axis=1)
        # An outlier's neighbours are very far, and a copy's are at 0, so both ends are clipped.
        reach = np.minimum(reaches, np.quantile(reaches, 0.9)).mean()
        return float(np.log(_FIRST_REACH / max(reach, 0.02 * self.metric.weights.sum())))

    def _search(self, vector: np.ndarray, rows: np.ndarray) -> _Batch:
        index, engine = self.index, self.index.engine
        by_group, positions = self._slopes.changes(rows)
        changes = by_group[positions, :, 0]
        points = engine.points_at(rows)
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
        # If the row is nearly all of its point's weight, rounding could leave none.
        weights = np.maximum(weights, 1e-9 * totals)
        relative = (targets.values[voters.points] - targets.row_values[rows, None]) / self.unit
        return _Batch(rows, points, voters, weights, relative * (totals / weights), gaps)

    def _voters(self, weights: np.ndarray, rows: np.ndarray, points: np.ndarray) -> Neighbors:
        index, shape = self.index, (len(rows), self.k + MOST_TIED)
        voters = Neighbors(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape, np.int32))

        def visit(positions: np.ndarray, found: Neighbors) -> None:
            for whole, part in zip(voters, self.choice.voters(found, self.k), strict=True):
                whole[positions, : part.shape[1]] = part

        metric = self.metric.manhattan.reweighted(weights / self.metric.weights)
        eligibility = index.engine.leaving_out(rows)
        request = Request(points, self.k, index.parameters.tie_tolerance, eligibility)
        index.engine.under(metric).search(request, visit, self.threads)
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


def _effective_size(sample: Dataset) -> float:
    """Return the effective sample size, given that a group's rows partly repeat one another."""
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
        return self._mean / (1 - 0.8**self.steps) / (spread + _DAMPING / len(gradient) ** 0.5)
