"""A linear trend, in each number's z-score and rank and in the categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import Moments
from vecinos.engine.search.threads import slices
from vecinos.model.index import LocalIndex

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
    def chosen(cls, index: LocalIndex) -> "Terms":
        """Of the heaviest columns, as many as are affordable."""
        metric, points = _minkowski(index), index.points
        levels = {
            at: _common_levels(points[:, at]) for at in np.flatnonzero(metric.nominal).tolist()
        }
        sizes = 2 * (metric.scaling.factors > 0)
        sizes[list(levels)] = [len(codes) for codes in levels.values()]
        kept = (sizes > 0) & _affordable(metric.spec.weights, sizes)
        flags = [(at, code) for at, codes in levels.items() if kept[at] for code in codes]
        columns, codes = np.array(flags, np.int64).reshape(-1, 2).T
        return cls(np.flatnonzero(kept & ~metric.nominal), columns, codes)

    def __len__(self) -> int:
        return 2 * len(self.numbers) + len(self.level_columns)

    @cached_property
    def _codes_of(self) -> dict[int, np.ndarray]:
        columns = self.level_columns
        return {at: self.level_codes[columns == at] for at in np.unique(columns).tolist()}

    def table(self, index: LocalIndex, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(rows, terms)"""
        flags = [points[:, [at]] == codes for at, codes in self._codes_of.items()]
        return np.hstack([*self._of_numbers(index, values, points), *flags]) * self._shrinkage(
            index
        )

    def times(
        self, slopes: np.ndarray, index: LocalIndex, values: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """`table @ slopes`. A row has at most one flag for a column, so that slope is looked up."""
        slopes, first = slopes * self._shrinkage(index)[:, None], 2 * len(self.numbers)
        total = np.hstack(self._of_numbers(index, values, points)) @ slopes[:first]
        for at, codes in self._codes_of.items():
            by_code = np.zeros((codes.max() + 3, slopes.shape[1]))  # from -1, and one for the rest
            by_code[codes + 1] = slopes[first : first + len(codes)]
            total += by_code[np.clip(points[:, at] + 1, 0, len(by_code) - 1).astype(np.intp)]
            first += len(codes)
        return total

    def _shrinkage(self, index: LocalIndex) -> np.ndarray:
        """Shrinking a term raises its penalty, so a weak column needs more evidence."""
        columns = np.concatenate([self.numbers, self.numbers, self.level_columns])
        return np.sqrt(index.metric.spec.weights[columns])

    def _of_numbers(
        self, index: LocalIndex, values: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The z-scores and the ranks, with each number clamped to its training range.

        Under the "blend" scaling a point is the mean of z-score and rank, so it gives the rank.
        """
        metric, numbers = _minkowski(index), self.numbers
        whole = metric.statistics.moments
        moments = Moments(*(part[numbers] for part in whole))
        cells = metric.filled(values)[:, numbers]
        seen = np.isfinite(cells)  # a level that training lacked counts as an average one
        z = (np.clip(cells, moments.low, moments.high) - moments.mean) / moments.deviation
        ranks = 2 * np.clip(points[:, numbers], *index.ends[:, numbers]) - z
        return z * seen, ranks * seen


@dataclass(frozen=True, eq=False)
class Trend:
    terms: Terms
    slopes: np.ndarray  # (terms, outputs)
    strength: float  # the share of a voter's gap from the query that it is moved by

    def at(self, index: LocalIndex, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(rows, outputs), times the strength."""
        trend = np.empty((len(values), self.slopes.shape[1]))
        for part in slices(len(values), _CELLS_AT_ONCE // values.shape[1] + 1):
            trend[part] = self.terms.times(self.slopes, index, values[part], points[part])
        return self.strength * trend


def _minkowski(index: LocalIndex) -> Minkowski:
    assert isinstance(index.metric, Minkowski)
    return index.metric


def _common_levels(cells: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(cells, return_counts=True)
    too_rare = np.sort(counts)[-_MOST_LEVELS - 1] if len(counts) > _MOST_LEVELS else 1
    return codes[(counts > too_rare) & (counts < len(cells))]


def _affordable(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The heaviest columns whose terms fit. Columns of equal weight go or stay together."""
    order = np.argsort(-weights)
    beyond = weights[order][np.cumsum(sizes[order]) > _MOST_TERMS]
    return weights > beyond.max(initial=0)
