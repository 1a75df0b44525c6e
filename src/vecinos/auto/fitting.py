"""Fitting a kriging model to a sample: the trend, the `Descent`, and what follows it in each task.

A regression then drops its weak columns. A classifier, which starts without those, is calibrated.
"""

from dataclasses import replace

import numpy as np

from vecinos.auto.calibration import CANDIDATES, calibrate, rescaled
from vecinos.auto.descent import Descent
from vecinos.auto.factors import scaled_kriging
from vecinos.auto.kriged import BLANK, N_KINDS, RANK, VALUE, KrigedVote, LearnedKriging
from vecinos.auto.left_out import LeftOutClasses, LeftOutNumbers
from vecinos.auto.order import shuffles
from vecinos.auto.selection import rows_left_out
from vecinos.auto.trend import (
    Blend,
    FittedTrend,
    Standardised,
    error_unit,
    fit_class_trend,
    fit_trend,
)
from vecinos.data.dataset import Dataset
from vecinos.engine.kriging import Covariance
from vecinos.engine.search.threads import slices
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import held_out_of
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters

# A column that showed no relevance starts at this weight, unless there are so many of them that
# together they would weigh more than two of the strongest.
_LEAST_WEIGHT, _WEAK_TOGETHER = 0.04, 2.0
_TREND_WEIGHT = 0.5
_NEGLIGIBLE = 0.02  # A column with less than this fraction of the heaviest weight is dropped.
# A weak column stays if its weight grows by this factor, or if its F statistic exceeds this.
_CLEAR = 2.0
_ROWS_KRIGED = 512  # A classifier leaves this many rows out at a time.


def learn_classes(
    options: Options,
    parameters: Parameters,
    dataset: Dataset,
    sample: Dataset,
    factors: np.ndarray,
    threads: int,
) -> tuple[FittedKNN, Predictions]:
    """Learn a classifier from a sample, and return its leave-one-out predictions too."""
    sample, blend = _shuffled(sample, parameters), Blend(dataset, parameters)
    values = sample.values_of(parameters.used)
    rows = blend.standardised(values)
    trend, logistic = fit_class_trend(blend, sample, rows)
    start = LearnedKriging(_first_weights(blend, rows, values), trend, 1.0, 0.0, 1.0, 1.0, 1.0)
    index = LocalIndex(sample, parameters, start.metric(blend), by_group=True)
    left_out = LeftOutClasses(index, logistic, threads)
    learned = scaled_kriging(Descent(left_out, start).run(), factors, parameters.used)

    judges = rows_left_out(index, len(CANDIDATES))
    votes, gaps, trends = _left_out_parts(left_out, learned, judges)
    strength, calibration = calibrate(votes, gaps, trends, sample.y[judges], sample.weights[judges])
    learned = replace(learned, trend=replace(trend, strength=strength), calibration=calibration)

    totals = learned.weights.sum(axis=0)
    # A constant column has no coordinate, and keeps the weight that it came with.
    totals = np.where(totals > 0, totals / totals.max(), blend.metric.spec.weights)
    model = FittedKNN.of(options, _with_weights(parameters, totals), dataset, learned)
    vote = model.aggregator
    assert isinstance(vote, KrigedVote)
    proba = vote.smoothed(rescaled(votes + strength * gaps), trends)
    return model, held_out_of(sample, judges, vote.likeliest(proba))


def _left_out_parts(
    left_out: LeftOutClasses, learned: LearnedKriging, rows: np.ndarray
) -> np.ndarray:
    """Return the rows' kriged flags, gaps in trend and trends, as (3, rows, classes)."""
    metric = learned.metric(left_out.metric.blend)
    covariance = Covariance(metric.weights, metric.n_numbers, learned.rate, learned.mix)
    k = min(left_out.index.parameters.n_neighbors, len(left_out.sample) - 1)
    parts = np.empty((3, len(rows), len(left_out.outputs.T)))
    for part in slices(len(rows), _ROWS_KRIGED):
        batch = left_out.batch(covariance.weights, rows[part], k)
        weights = left_out.solve(covariance, learned.noise, batch).weights[:, None]
        errors, gaps = ((weights @ amounts)[:, 0] for amounts in (batch.targets, batch.gaps))
        flags = left_out.outputs[batch.rows]
        parts[:, part] = flags + errors, gaps, np.maximum(flags + batch.trend_errors, 0)
    return parts


def learn_numbers(
    dataset: Dataset, sample: Dataset, parameters: Parameters, may_ignore: bool, threads: int
) -> tuple[Parameters, LearnedKriging]:
    """Learn a regression from a sample.

    The column weights of `parameters` are the columns' relevance, and the descent starts from
    them. The parameters that are returned have the learned weights.
    """
    sample = _shuffled(sample, parameters)
    relevance = np.array(parameters.column_weights)[parameters.used]
    is_weak = relevance < _LEAST_WEIGHT
    least = min(_LEAST_WEIGHT, _WEAK_TOGETHER / max(is_weak.sum(), 1))
    first = _with_weights(parameters, np.maximum(relevance, least))
    blend, rows, fitted = _trend(dataset, sample, first)
    weights = _first_weights(blend, rows, sample.values_of(first.used))
    # The descent has its own start for the covariance's three numbers.
    start = LearnedKriging(weights, fitted.trend, _spread(fitted), _TREND_WEIGHT, 1.0, 1.0, 1.0)

    index = LocalIndex(sample, first, start.metric(blend), by_group=True)
    learned = Descent(LeftOutNumbers(index, fitted.ridge, start.trend_spread, threads), start).run()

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


def _shuffled(sample: Dataset, parameters: Parameters) -> Dataset:
    return sample.take(np.argsort(shuffles(sample, parameters.used, 1)[0]))
