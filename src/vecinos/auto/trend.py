"""A linear trend, in each number's z-score and rank and in the categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.auto.blend import Blend, Standardised
from vecinos.auto.ridge import Ridge, fit_ridge
from vecinos.data.constraints import Eligibility
from vecinos.data.dataset import Dataset
from vecinos.engine.points import widened
from vecinos.engine.search.threads import slices

_MOST_LEVELS = 100  # of one column; the rarer ones get no term
_MOST_TERMS = 1500
_CELLS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Terms:
    """Which of the columns that count have terms: first all z-scores, then ranks, then levels."""

    numbers: np.ndarray  # columns, with a z-score and a rank each
    level_columns: np.ndarray  # for each level's flag, its column
    level_codes: np.ndarray  # and its code; -1 is a blank

    @classmethod
    def chosen(cls, blend: Blend) -> "Terms":
        """Of the heaviest columns, as many as are affordable."""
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
        """For each term."""
        return np.concatenate([self.numbers, self.numbers, self.level_columns])

    @cached_property
    def _codes_of(self) -> dict[int, np.ndarray]:
        columns = self.level_columns
        return {at: self.level_codes[columns == at] for at in np.unique(columns).tolist()}

    def table(self, rows: Standardised) -> np.ndarray:
        """(rows, terms)"""
        flags = [rows.points[:, [at]] == codes for at, codes in self._codes_of.items()]
        return np.hstack([self._of_numbers(rows), *flags])

    def times(self, slopes: np.ndarray, rows: Standardised) -> np.ndarray:
        """`table @ slopes`. A row has at most one flag for a column, so that slope is looked up."""
        first = 2 * len(self.numbers)
        # Not by BLAS, whose rounding depends on a row's place: identical rows must stay identical.
        total = np.einsum("rt,ot->ro", self._of_numbers(rows), slopes[:first].T.copy())
        for at, codes in self._codes_of.items():
            by_code = np.zeros((codes.max() + 3, slopes.shape[1]))  # from -1, and one for the rest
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
    strength: float  # the share of a voter's gap from the query that it is moved by

    def at(self, blend: Blend, values: np.ndarray) -> np.ndarray:
        """(rows, outputs), times the strength."""
        trend = np.empty((len(values), self.slopes.shape[1]))
        for part in slices(len(values), _CELLS_AT_ONCE // values.shape[1] + 1):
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
    """To a sample, in the terms of the whole table."""
    terms = Terms.chosen(blend)
    # Shrinking a term raises its penalty, so a weak column needs more evidence.
    table, shrinkage = terms.table(rows), np.sqrt(blend.metric.spec.weights[terms.columns])
    if blend.constraints.same:
        # Neighbours share these values, so only differences among rows that share them count.
        keys = Eligibility(blend.constraints, sample).keys
        labels = np.unique(keys.labels, return_inverse=True)[1]
        table, outputs = (_within(labels, part, weights) for part in (table, outputs))
    groups = sample.groups.codes if sample.groups else None
    ridge = fit_ridge(table * shrinkage, outputs, weights, error_unit(sample), groups)
    return FittedTrend(Trend(terms, ridge.slopes * shrinkage[:, None], 1.0), ridge, table)


def _within(labels: np.ndarray, table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row, less the mean of those with its label."""
    from scipy.sparse import csr_array

    shares = weights / np.bincount(labels, weights)[labels]
    return table - (csr_array((shares, (labels, np.arange(len(labels))))) @ table)[labels]


def error_unit(dataset: Dataset) -> float:
    """Errors are squared in this unit, so that no size of target overflows or vanishes."""
    return 1.0 if dataset.schema.y.has_classes else float(np.ptp(dataset.y)) or 1.0


def _common_levels(cells: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(cells, return_counts=True)
    too_rare = np.sort(counts)[-_MOST_LEVELS - 1] if len(counts) > _MOST_LEVELS else 1
    return codes[(counts > too_rare) & (counts < len(cells))]


def _affordable(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The heaviest columns whose terms fit. Columns of equal weight go or stay together."""
    order = np.argsort(-weights)
    beyond = weights[order][np.cumsum(sizes[order]) > _MOST_TERMS]
    return weights > beyond.max(initial=0)
