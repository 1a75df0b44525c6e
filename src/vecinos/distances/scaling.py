"""Ways to put columns on one scale, learned from training rows.

A linear scaling never touches the values. It gives each column a factor, which the kernels
apply to the difference of two raw values: nothing is lost to a large offset, equal gaps stay
exactly equal, and every fold of a tuning run can share the same points.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from vecinos.distances.sample import Sample

BINS = 10
_FARTHEST_Z = 1e100
Reshape = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scaling:
    """A scaled value is (reshaped value - centre) * factor."""

    centres: np.ndarray
    factors: np.ndarray
    reshapes: dict[int, Reshape] = field(default_factory=dict)

    def reshaped(self, values: np.ndarray) -> np.ndarray:
        if not self.reshapes:
            return values
        values = values.copy()
        for position, reshape in self.reshapes.items():
            cells = values[:, position]
            known = np.isfinite(cells)
            cells[known] = reshape(cells[known])
        return values


def inverse(spreads: np.ndarray) -> np.ndarray:
    """1 / spread, or 0 for a constant column, which then adds nothing."""
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-300)


def _unscaled(sample: Sample, _: np.ndarray) -> Scaling:
    filled = sample.moments.filled
    return Scaling(np.zeros_like(filled), (filled > 0).astype(float))


def _standard(sample: Sample, _: np.ndarray) -> Scaling:
    return Scaling(sample.moments.mean, inverse(sample.moments.deviation))


def _range(sample: Sample, _: np.ndarray) -> Scaling:
    return Scaling(sample.moments.low, inverse(sample.moments.high - sample.moments.low))


def _robust(sample: Sample, _: np.ndarray) -> Scaling:
    first, median, third = sample.quartiles
    return Scaling(
        median, inverse(np.where(third > first, third - first, sample.moments.deviation))
    )


@dataclass(frozen=True)
class _Rank:
    """A value's mid-rank among the training values, from 0 to 1, interpolated between them."""

    knots: np.ndarray
    ranks: np.ndarray
    binned: bool

    @classmethod
    def among(cls, cells: np.ndarray, binned: bool) -> "_Rank":
        knots, first, counts = np.unique(cells, return_index=True, return_counts=True)
        return cls(knots, (first + (counts - 1) / 2) / (len(cells) - 1), binned)

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        ranks = np.interp(cells, self.knots, self.ranks)
        if self.binned:
            return np.minimum(np.floor(ranks * BINS + 1e-9), BINS - 1) / (BINS - 1)
        return ranks


def _rank(sample: Sample, ordered: np.ndarray, binned: bool = False) -> Scaling:
    varies = sample.moments.high > sample.moments.low
    positions = np.flatnonzero(ordered & varies).tolist()
    reshapes: dict[int, Reshape] = {at: _Rank.among(sample.column(at), binned) for at in positions}
    return Scaling(np.zeros(len(varies)), varies.astype(float), reshapes)


def _bins(sample: Sample, ordered: np.ndarray) -> Scaling:
    return _rank(sample, ordered, binned=True)


@dataclass(frozen=True)
class _Blend:
    """The mean of the z-score and the standardised rank: a long tail counts, but not for all."""

    rank: _Rank
    rank_factor: float
    mean: float
    factor: float

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = np.clip((cells - self.mean) * self.factor, -_FARTHEST_Z, _FARTHEST_Z)
        return (z + (self.rank(cells) - 0.5) * self.rank_factor) / 2


def _blend(sample: Sample, ordered: np.ndarray) -> Scaling:
    means, factors = sample.moments.mean, inverse(sample.moments.deviation)
    reshapes: dict[int, Reshape] = {}
    for at in np.flatnonzero(ordered & (factors > 0)).tolist():
        cells = sample.column(at)
        rank = _Rank.among(cells, binned=False)
        reshapes[at] = _Blend(rank, 1 / float(rank(cells).std(ddof=1)), means[at], factors[at])
    return Scaling(np.zeros(len(factors)), (factors > 0).astype(float), reshapes)


@dataclass(frozen=True)
class Scaler:
    learn: Callable[[Sample, np.ndarray], Scaling]  # from rows, and which columns to scale
    meaning: str
    is_linear: bool = True
    skips_wild_cells: bool = False


SCALINGS: dict[str | None, Scaler] = {
    "auto": Scaler(
        _standard, "centred and divided by the standard deviation, wild cells aside", True, True
    ),
    "standard": Scaler(_standard, "centred and divided by the standard deviation"),
    "range": Scaler(_range, "divided by the range"),
    "robust": Scaler(_robust, "divided by the interquartile range"),
    "rank": Scaler(_rank, "replaced by their ranks, from 0 to 1", is_linear=False),
    "bins": Scaler(_bins, f"cut into {BINS} quantile bins, from 0 to 1", is_linear=False),
    "blend": Scaler(_blend, "replaced by the mean of z-score and standardised rank", False, True),
    None: Scaler(_unscaled, "not scaled"),
}
