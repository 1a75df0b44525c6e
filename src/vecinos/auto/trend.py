"""A linear trend, and the z-scores and ranks that both it and Auto's distances are made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.auto.ridge import Ridge, fit_ridge
from vecinos.data.constraints import KeyEncoder
from vecinos.data.dataset import Dataset
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import inverse
from vecinos.engine.points import widened
from vecinos.engine.search.threads import batches
from vecinos.model.index import metric_of
from vecinos.model.parameters import Parameters

_MOST_LEVELS = 100  # A column's rarer levels, beyond this many, get no term.
_MOST_TERMS = 1500
_MANY_BLANKS = 20
_CELLS_PER_BATCH = 2**15  # Standardising makes several copies of a batch, which must fit the cache.


class Standardised(NamedTuple):
    """Some rows in three forms, each of shape (rows, columns that count)."""

    points: np.ndarray  # under the "blend" scaling; for a category, its code
    z: np.ndarray  # z-scores, after clamping to the training range
    ranks: np.ndarray  # ranks, standardised as the z-scores are


class Blend:
    """The "blend" scaling of the columns that count: the mean of z-score and scaled rank."""

    def __init__(self, dataset: Dataset, parameters: Parameters) -> None:
        self.cells, self.constraints = dataset.cells_of(parameters.used), parameters.constraints
        metric = metric_of(dataset, parameters, self.cells)
        assert isinstance(metric, Minkowski)
        self.metric, moments = metric, metric.statistics.moments
        self._ends = metric.embed(np.array([moments.low, moments.high]))

    @cached_property
    def with_blanks(self) -> np.ndarray:
        """The numeric columns in which some training row is blank."""
        metric = self.metric
        found = np.flatnonzero(metric.statistics.with_blanks & ~metric.nominal)
        return found[np.isnan(self.cells[:, found]).any(axis=0)]  # Statistics blank outliers too.

    def matching_blanks(self, queries: np.ndarray) -> np.ndarray:
        """Return a mask of the queries' blanks that match the same blank in a training row.

        Many rows that lack a number show what its blank means. But a match would hand the vote to
        them even if they were few, or nearly empty. So a blank matches only if many rows have it
        that are no emptier than the query.
        """
        is_blank = np.isnan(queries)
        if is_blank.any():
            is_blank &= is_blank[:, self.with_blanks].sum(axis=1, keepdims=True) >= self._emptiness
        return is_blank

    @cached_property
    def _emptiness(self) -> np.ndarray:
        """For each column, how many blanks a query must have for its blank there to match."""
        is_blank, least = (
            np.isnan(self.cells[:, self.with_blanks]),
            np.full(len(self._ends.T), np.inf),
        )
        counts = is_blank.sum(axis=1)
        for at, rows in zip(self.with_blanks, is_blank.T, strict=True):
            if rows.sum() >= _MANY_BLANKS:
                least[at] = np.sort(counts[rows])[_MANY_BLANKS - 1]
        return least

    def standardised(self, values: np.ndarray) -> Standardised:
        """Return some rows' points, z-scores and ranks.

        A point is the mean of the z-score and the rank, so the rank is recovered from the other
        two. Both are 0 for a category, and for an ordered level that training lacked.
        """
        metric, moments = self.metric, self.metric.statistics.moments
        cells, points = metric.filled(values), metric.embed(values)
        seen = np.isfinite(cells) & ~metric.nominal & (metric.scaling.factors > 0)
        z = (np.clip(cells, moments.low, moments.high) - moments.mean) * inverse(moments.deviation)
        ranks = 2 * np.clip(points, *self._ends) - z
        return Standardised(points, np.where(seen, z, 0), np.where(seen, ranks, 0))


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the regression: first all z-scores, then ranks, then one-hot levels.

    Attributes
    ----------
    numbers : the columns that have a z-score and a rank, among those that count.
    level_columns, level_codes : the column and the level of each one-hot term. -1 is a blank.
    """

    numbers: np.ndarray
    level_columns: np.ndarray
    level_codes: np.ndarray

    @classmethod
    def chosen(cls, blend: Blend) -> "Terms":
        """Choose the terms of the heaviest columns, up to a limit on their number."""
        metric = blend.metric
        levels = {
            at: _common_levels(np.nan_to_num(widened(blend.cells[:, at]), nan=-1))
            for at in np.flatnonzero(metric.nominal).tolist()
        }
        sizes = 2 * (metric.scaling.factors > 0)
        sizes[list(levels)] = [len(codes) for codes in levels.values()]
        kept = (sizes > 0) & _affordable(metric.spec.weights, sizes)
        flags = [(at, code) for at, codes in levels.items() if kept[at] for code in codes]
        columns, codes = np.array(flags, np.int64).reshape(-1, 2).T
        return cls(np.flatnonzero(kept & ~metric.nominal), columns, codes)

    @property
    def columns(self) -> np.ndarray:
        """The column that each term comes from."""
        return np.concatenate([self.numbers, self.numbers, self.level_columns])

    @cached_property
    def _codes_of(self) -> dict[int, np.ndarray]:
        columns = self.level_columns
        return {at: self.level_codes[columns == at] for at in np.unique(columns).tolist()}

    def table(self, rows: Standardised) -> np.ndarray:
        """Return the design matrix, of shape (rows, terms)."""
        flags = [rows.points[:, [at]] == codes for at, codes in self._codes_of.items()]
        return np.hstack([self._of_numbers(rows), *flags])

    def times(self, slopes: np.ndarray, rows: Standardised) -> np.ndarray:
        """Return `table(rows) @ slopes`, looking each level's slope up instead of encoding it."""
        first = 2 * len(self.numbers)
        # BLAS is avoided, since it rounds by a row's place, and identical rows must stay identical.
        total = np.einsum("rt,ot->ro", self._of_numbers(rows), slopes[:first].T.copy())
        for at, codes in self._codes_of.items():
            # The first entry is for a blank, and the last for any level that has no term.
            by_code = np.zeros((codes.max() + 3, slopes.shape[1]))
            by_code[codes + 1] = slopes[first : first + len(codes)]
            total += by_code[np.clip(rows.points[:, at] + 1, 0, len(by_code) - 1).astype(np.intp)]
            first += len(codes)
        return total

    def _of_numbers(self, rows: Standardised) -> np.ndarray:
        return np.hstack([part.take(self.numbers, axis=1) for part in (rows.z, rows.ranks)])


@dataclass(frozen=True, eq=False)
class Trend:
    terms: Terms
    slopes: np.ndarray  # (terms, outputs)
    strength: float  # the fraction of the gap in trend by which a voter's target is adjusted

    def at(self, blend: Blend, values: np.ndarray) -> np.ndarray:
        """Return the trend at these rows times the strength, with shape (rows, outputs)."""
        trend = np.empty((len(values), self.slopes.shape[1]))
        for part in batches(len(values), values.shape[1], _CELLS_PER_BATCH):
            trend[part] = self.terms.times(self.slopes, blend.standardised(widened(values[part])))
        return self.strength * trend


class FittedTrend(NamedTuple):
    trend: Trend  # at full strength
    ridge: Ridge
    table: np.ndarray  # the terms of the rows that it was fitted to

    @property
    def values(self) -> np.ndarray:
        return self.table @ self.trend.slopes


def fit_trend(
    blend: Blend, sample: Dataset, rows: Standardised, outputs: np.ndarray, weights: np.ndarray
) -> FittedTrend:
    """Fit a trend to a sample, with terms that are chosen and scaled on the whole table."""
    terms = Terms.chosen(blend)
    # Shrinking a term raises its penalty, so a weak column needs more evidence.
    table, shrinkage = terms.table(rows), np.sqrt(blend.metric.spec.weights[terms.columns])
    if blend.constraints.same:
        # Neighbours share these values, so only differences among rows that share them count.
        keys = KeyEncoder(blend.constraints, sample).keys
        labels = np.unique(keys.labels, return_inverse=True)[1]
        table, outputs = (_within(labels, part, weights) for part in (table, outputs))
    groups = sample.groups.codes if sample.groups else None
    ridge = fit_ridge(table * shrinkage, outputs, weights, error_unit(sample), groups)
    return FittedTrend(Trend(terms, ridge.slopes * shrinkage[:, None], 1.0), ridge, table)


def _within(labels: np.ndarray, table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Subtract from each row the weighted mean of the rows with its label."""
    from scipy.sparse import csr_array

    proportions = weights / np.bincount(labels, weights)[labels]
    return table - (csr_array((proportions, (labels, np.arange(len(labels))))) @ table)[labels]


def error_unit(dataset: Dataset) -> float:
    """Return the unit in which errors are squared, so that no square overflows or vanishes."""
    return 1.0 if dataset.schema.y.has_classes else float(np.ptp(dataset.y)) or 1.0


def _common_levels(cells: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(cells, return_counts=True)
    too_rare = np.sort(counts)[-_MOST_LEVELS - 1] if len(counts) > _MOST_LEVELS else 1
    return codes[(counts > too_rare) & (counts < len(cells))]


def _affordable(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return a mask of the heaviest columns whose terms fit. Equal weights are treated alike."""
    order = np.argsort(-weights)
    beyond = weights[order][np.cumsum(sizes[order]) > _MOST_TERMS]
    return weights > beyond.max(initial=0)
