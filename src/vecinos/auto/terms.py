"""The terms that the trend is linear in: each number's z-score and rank, and the categories."""

from typing import NamedTuple

import numpy as np

from vecinos.distances.minkowski import Minkowski
from vecinos.distances.sample import Moments
from vecinos.estimators.core import Core
from vecinos.search.threads import slices

_MOST_LEVELS = 100  # of one column; the rarer ones get no term
_MOST_TERMS = 1500
_CELLS_AT_ONCE = 2**22


def points_of(core: Core) -> np.ndarray:
    """A point for every training row, identical ones too."""
    index = core.index
    return index.points[index.twins.group_of] if index.twins.merged else index.points


class _Levels(NamedTuple):
    column: int
    codes: np.ndarray


class Terms:
    """Of a model with the "blend" scaling. A point is the mean of z-score and rank, so it
    gives the rank without a second look-up."""

    def __init__(self, core: Core) -> None:
        assert isinstance(core.distance, Minkowski)
        self.distance = distance = core.distance
        weights, moments, points = distance.space.weights, distance.sample.moments, points_of(core)
        levels = {
            at: _common_levels(points[:, at]) for at in np.flatnonzero(distance.nominal).tolist()
        }
        sizes = 2 * (distance.scaling.factors > 0)
        sizes[list(levels)] = [len(codes) for codes in levels.values()]
        kept = (sizes > 0) & _affordable(weights, sizes)
        self.numbers = np.flatnonzero(kept & ~distance.nominal)
        self.levels = [_Levels(at, codes) for at, codes in levels.items() if kept[at]]
        self.moments = Moments(*(part[self.numbers] for part in moments))
        self.ends = distance.embed(np.array([moments.low, moments.high]))[:, self.numbers]
        sources = [self.numbers, self.numbers, *(np.full(len(c), at) for at, c in self.levels)]
        # Shrinking a term raises its penalty, so a weak column needs more evidence.
        self.shrinkage = np.sqrt(weights[np.concatenate(sources)])

    def __len__(self) -> int:
        return len(self.shrinkage)

    def of(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(rows, terms), with each number clamped to its training range."""
        moments, cells = self.moments, self.distance.filled(values)[:, self.numbers]
        seen = np.isfinite(cells)  # a level that training lacked counts as an average one
        z = (np.clip(cells, moments.low, moments.high) - moments.mean) / moments.deviation
        ranks = 2 * np.clip(points[:, self.numbers], *self.ends) - z
        flags = [points[:, [at]] == codes for at, codes in self.levels]
        return np.hstack([z * seen, ranks * seen, *flags]) * self.shrinkage

    def times(self, slopes: np.ndarray, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        product = np.empty((len(values), slopes.shape[1]))
        for part in slices(len(values), _CELLS_AT_ONCE // (len(self) + 1) + 1):
            product[part] = self.of(values[part], points[part]) @ slopes
        return product


def _common_levels(cells: np.ndarray) -> np.ndarray:
    codes, counts = np.unique(cells, return_counts=True)
    too_rare = np.sort(counts)[-_MOST_LEVELS - 1] if len(counts) > _MOST_LEVELS else 1
    return codes[(counts > too_rare) & (counts < len(cells))]


def _affordable(weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The heaviest columns whose terms fit. Columns of equal weight go or stay together."""
    order = np.argsort(-weights)
    beyond = weights[order][np.cumsum(sizes[order]) > _MOST_TERMS]
    return weights > beyond.max(initial=0)
