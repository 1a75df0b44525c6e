"""A trend, and the z-scores and ranks that both it and Auto's distances are made from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.auto.logistic import Logistic, by_class, fit_logistic, proba_of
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
KNOTS, _MOST_CURVE_TERMS = 4, 200
_CELLS_PER_BATCH = 2**15  # Standardising makes several copies of a batch, which must fit the cache.


class Standardised(NamedTuple):
    """Some rows in four forms, each of shape (rows, columns that count)."""

    points: np.ndarray  # under the "blend" scaling; for a category, its code
    z: np.ndarray  # z-scores, after clamping to the training range
    ranks: np.ndarray  # ranks, standardised as the z-scores are
    blanks: np.ndarray  # as in `Blend.matching_blanks`


class Blend:
    """The "blend" scaling of the columns that count: the mean of z-score and scaled rank."""

    def __init__(self, dataset: Dataset, parameters: Parameters) -> None:
        self.cells, self.constraints = dataset.cells_of(parameters.used), parameters.constraints
        metric = metric_of(dataset, parameters, self.cells)
        assert isinstance(metric, Minkowski)
        self.metric, moments = metric, metric.statistics.moments
        self._ends = metric.embed(np.array([moments.low, moments.high]))
        self._saved = parameters.scale_as_trained(dataset)

    @cached_property
    def with_blanks(self) -> np.ndarray:
        """The numeric columns in which some training row is blank, or was in training."""
        metric = self.metric
        found = np.flatnonzero(metric.statistics.with_blanks & ~metric.nominal)
        found = found[np.isnan(self.cells[:, found]).any(axis=0)]  # Statistics blank outliers too.
        return np.union1d(found, self.blanks_that_match[0]) if self._saved else found

    def matching_blanks(self, queries: np.ndarray) -> np.ndarray:
        """Return a mask of the queries' blanks that match the same blank in a training row.

        Many rows that lack a number show what its blank means. But a match would hand the vote to
        them even if they were few, or nearly empty. So a blank matches only if many rows have it
        that are no emptier than the query.
        """
        is_blank = np.isnan(queries)
        if is_blank.any():
            counted, emptiness = self.blanks_that_match
            is_blank &= is_blank[:, counted].sum(axis=1, keepdims=True) >= emptiness
        return is_blank

    @cached_property
    def blanks_that_match(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns whose blanks count, and how many a query needs for each column's to match."""
        if saved := self._saved:
            assert saved.blank_columns is not None and saved.emptiness is not None
            return saved.blank_columns, saved.emptiness
        is_blank, least = (
            np.isnan(self.cells[:, self.with_blanks]),
            np.full(len(self._ends.T), np.inf),
        )
        counts = is_blank.sum(axis=1)
        for at, rows in zip(self.with_blanks, is_blank.T, strict=True):
            if rows.sum() >= _MANY_BLANKS:
                least[at] = np.sort(counts[rows])[_MANY_BLANKS - 1]
        return self.with_blanks, least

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
        blanks = self.matching_blanks(values)
        return Standardised(points, np.where(seen, z, 0), np.where(seen, ranks, 0), blanks)


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the regression: z-scores, ranks, curves, flags for a blank, one-hot levels.

    Attributes
    ----------
    numbers : the columns that have a z-score and a rank, among those that count.
    level_columns, level_codes : the column and the level of each one-hot term. -1 is a blank.
    curved : the columns that also have a broken line over their ranks, with a term for each knot.
    rank_ends : the least and the greatest rank of each of those, with shape (2, curved).
    flagged : the numeric columns whose blank has a term.
    """

    numbers: np.ndarray
    level_columns: np.ndarray
    level_codes: np.ndarray
    curved: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    rank_ends: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))
    flagged: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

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
        kept = (sizes > 0) & _affordable(metric.spec.weights, sizes, _MOST_TERMS)
        flags = [(at, code) for at, codes in levels.items() if kept[at] for code in codes]
        columns, codes = np.array(flags, np.int64).reshape(-1, 2).T
        return cls(np.flatnonzero(kept & ~metric.nominal), columns, codes)

    def with_curves(self, blend: Blend, rows: Standardised) -> "Terms":
        """Add curves for the heaviest numbers with over two values, and flags for common blanks."""
        ranks = rows.ranks[:, self.numbers]
        ends = np.array([ranks.min(axis=0), ranks.max(axis=0)])
        sizes = KNOTS * ((ranks > ends[0]) & (ranks < ends[1])).any(axis=0)
        weights = blend.metric.spec.weights[self.numbers]
        kept = (sizes > 0) & _affordable(weights, sizes, _MOST_CURVE_TERMS)
        flagged = np.flatnonzero(rows.blanks.any(axis=0))
        return replace(self, curved=self.numbers[kept], rank_ends=ends[:, kept], flagged=flagged)

    def moved(self, places: np.ndarray) -> "Terms":
        """Return the same terms for a table in which column i is at `places[i]`."""
        return replace(
            self,
            numbers=places[self.numbers],
            level_columns=places[self.level_columns],
            curved=places[self.curved],
            flagged=places[self.flagged],
        )

    def shrinkage(self, weights: np.ndarray) -> np.ndarray:
        """Return a factor for each term, from the columns' weights.

        Shrinking a term raises its penalty, so a weak column needs more evidence, and its curve
        still more.
        """
        factors, first = np.sqrt(weights[self.columns]), 2 * len(self.numbers)
        factors[first : first + KNOTS * len(self.curved)] **= 2
        return factors

    @property
    def columns(self) -> np.ndarray:
        """The column that each term comes from."""
        numbers = [self.numbers] * 2 + [self.curved] * KNOTS
        return np.concatenate([*numbers, self.flagged, self.level_columns])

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
        first = len(slopes) - len(self.level_codes)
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
        lines = [part.take(self.numbers, axis=1) for part in (rows.z, rows.ranks)]
        low, high = self.rank_ends
        places = (rows.ranks[:, self.curved] - low) * ((KNOTS + 1) / (high - low))
        curves = [np.maximum(1 - abs(places - knot), 0) for knot in range(1, KNOTS + 1)]
        return np.hstack([*lines, *curves, rows.blanks[:, self.flagged]])


@dataclass(frozen=True, eq=False)
class Trend:
    terms: Terms
    slopes: np.ndarray  # (terms, outputs)
    strength: float  # the fraction of the gap in trend by which a voter's target is adjusted
    intercepts: np.ndarray | None = None  # Only a logistic trend has them.

    def at(self, blend: Blend, values: np.ndarray) -> np.ndarray:
        """Return the trend at these rows, with shape (rows, outputs)."""
        trend = np.empty((len(values), self.slopes.shape[1]))
        for part in batches(len(values), values.shape[1], _CELLS_PER_BATCH):
            trend[part] = self.terms.times(self.slopes, blend.standardised(widened(values[part])))
        return trend if self.intercepts is None else proba_of(trend + self.intercepts)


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
    """Fit a linear trend to a sample, with terms that are chosen and scaled on the whole table."""
    terms = Terms.chosen(blend)
    table, shrinkage = terms.table(rows), terms.shrinkage(blend.metric.spec.weights)
    if blend.constraints.same:
        # Neighbours share these values, so only differences among rows that share them count.
        keys = KeyEncoder(blend.constraints, sample).keys
        labels = np.unique(keys.labels, return_inverse=True)[1]
        table, outputs = (_within(labels, part, weights) for part in (table, outputs))
    groups = sample.groups.codes if sample.groups else None
    ridge = fit_ridge(table * shrinkage, outputs, weights, error_unit(sample), groups)
    return FittedTrend(Trend(terms, ridge.slopes * shrinkage[:, None], 1.0), ridge, table)


def fit_class_trend(blend: Blend, sample: Dataset, rows: Standardised) -> tuple[Trend, Logistic]:
    """Fit a logistic trend to a sample, at full strength."""
    terms, n_classes = Terms.chosen(blend).with_curves(blend, rows), sample.schema.y.n_outputs
    shrinkage = terms.shrinkage(blend.metric.spec.weights)
    groups = sample.groups.codes if sample.groups else None
    found = fit_logistic(terms.table(rows) * shrinkage, sample.y, n_classes, sample.weights, groups)
    slopes = by_class(found.slopes * shrinkage[:, None], n_classes)
    return Trend(terms, slopes, 1.0, by_class(found.intercepts, n_classes)), found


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


def _affordable(weights: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """Return a mask of the heaviest columns whose terms fit. Equal weights are treated alike."""
    order = np.argsort(-weights)
    beyond = weights[order][np.cumsum(sizes[order]) > most]
    return weights > beyond.max(initial=0)
