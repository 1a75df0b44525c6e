"""Ways to put columns on one scale, learned from training rows.

A linear scaling never changes the values. It gives each column a factor, which the kernels apply
to the difference of two unscaled values. So a large offset loses no digits, equal differences stay
exactly equal, and all folds of a cross-validation can share the same points.

To add a scaling, write a function like `_standard` and give it a line in `SCALINGS`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from vecinos.engine.distances.statistics import Statistics, Transform, inverse, runs_of
from vecinos.language import N_

BINS = 10
_MANY = 1000
_MAX_Z = 1e100  # Z-scores are clipped to this, so that their squares stay finite.


@dataclass(frozen=True)
class Scaling:
    """A fitted scaling: a scaled value is (transformed value - centre) * factor.

    Attributes
    ----------
    transforms : for a scaling that is not linear, a function for each column position.
    """

    centres: np.ndarray
    factors: np.ndarray
    transforms: dict[int, Transform] = field(default_factory=dict)

    def transformed(self, values: np.ndarray) -> np.ndarray:
        if not self.transforms:
            return values
        values = values.copy()
        for position, transform in self.transforms.items():
            cells = values[..., position]
            np.copyto(cells, transform(cells), where=np.isfinite(cells))
        return values


def _unscaled(statistics: Statistics, _: np.ndarray) -> Scaling:
    filled = statistics.moments.filled
    return Scaling(np.zeros_like(filled), (filled > 0).astype(float))


def _standard(statistics: Statistics, _: np.ndarray) -> Scaling:
    return Scaling(statistics.moments.mean, inverse(statistics.moments.deviation))


def _range(statistics: Statistics, _: np.ndarray) -> Scaling:
    moments = statistics.moments
    return Scaling(moments.low, inverse(moments.high - moments.low))


def _robust(statistics: Statistics, _: np.ndarray) -> Scaling:
    """Scale by the interquartile range, or by the standard deviation where that range is 0."""
    first, median, third = statistics.quartiles
    spreads = np.where(third > first, third - first, statistics.moments.deviation)
    return Scaling(median, inverse(spreads))


class _MidRank:
    """Maps a value to its mid-rank among the training values, from 0 to 1.

    Tied values share the mean of their ranks. `knots` are the distinct training values, and a
    value between two of them is interpolated.
    """

    def __init__(self, cells: np.ndarray, binned: bool = False) -> None:
        self.knots, first, self.counts = runs_of(cells)
        self.ranks = (first + (self.counts - 1) / 2) / (len(cells) - 1)
        self.binned = binned

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        ranks = self._interpolated(cells)
        if self.binned:
            return np.minimum(np.floor(ranks * BINS + 1e-9), BINS - 1) / (BINS - 1)
        return ranks

    def _interpolated(self, cells: np.ndarray) -> np.ndarray:
        """Interpolate the ranks. Many integers in a short range use a table, which is faster."""
        low, high = self.knots[0], self.knots[-1]
        if 8 * (high - low + 100) < cells.size and abs(low) < 2**31:
            inside = np.clip(cells, low, high)
            if (inside == np.rint(inside)).all():
                whole = np.arange(math.floor(low), high + 1)
                return np.interp(whole, self.knots, self.ranks)[(inside - whole[0]).astype(np.intp)]
        if cells.ndim > 1 or min(cells.size, len(self.knots)) < _MANY:
            return np.interp(cells, self.knots, self.ranks)
        # In order, each cell lies among the knots near the last one, and needs no long search.
        order, ranks = np.argsort(cells), np.empty(len(cells))
        ranks[order] = np.interp(cells[order], self.knots, self.ranks)
        return ranks


def _rank(statistics: Statistics, ordered: np.ndarray, binned: bool = False) -> Scaling:
    """Replace the `ordered` columns that vary by their ranks, or by bins of those."""
    varies = statistics.moments.high > statistics.moments.low
    positions = np.flatnonzero(ordered & varies).tolist()
    transforms: dict[int, Transform] = {
        at: _MidRank(statistics.column(at), binned) for at in positions
    }
    return Scaling(np.zeros(len(varies)), varies.astype(float), transforms)


@dataclass(frozen=True)
class _Blend:
    """The mean of the z-score and the standardised rank, which halves the pull of a long tail."""

    rank: _MidRank
    rank_factor: float
    mean: float
    factor: float

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            z = np.clip((cells - self.mean) * self.factor, -_MAX_Z, _MAX_Z)
        return (z + (self.rank(cells) - 0.5) * self.rank_factor) / 2


def _blend(statistics: Statistics, ordered: np.ndarray) -> Scaling:
    means, factors = statistics.moments.mean, inverse(statistics.moments.deviation)
    transforms: dict[int, Transform] = {}
    for at in np.flatnonzero(ordered & (factors > 0)).tolist():
        rank = _MidRank(statistics.column(at))
        deviation = float(np.repeat(rank.ranks, rank.counts).std(ddof=1))
        transforms[at] = _Blend(rank, 1 / deviation, means[at], factors[at])
    return Scaling(np.zeros(len(factors)), (factors > 0).astype(float), transforms)


@dataclass(frozen=True)
class Scaler:
    """An entry of `SCALINGS`."""

    fit: Callable[[Statistics, np.ndarray], Scaling]  # It takes a mask of the columns to scale.
    meaning: str
    is_linear: bool = True
    skips_outliers: bool = False  # whether it is fitted without `MetricSpec.outliers`
    # About how many standard deviations of a normal column become 1. None if nothing is scaled.
    deviations: float | None = 1.0

    def with_vectors(
        self, scaling: Scaling, statistics: Statistics, vectors: Sequence[np.ndarray]
    ) -> Scaling:
        """Give all the coordinates of each vector one factor, which keeps its distances' ratios."""
        if not vectors or self.deviations is None:
            return scaling
        factors = scaling.factors.copy()
        for vector in vectors:
            variances = np.square(statistics.moments.deviation[..., vector])
            spread = self.deviations * np.sqrt(variances.mean(axis=-1, keepdims=True))
            factors[..., vector] = inverse(spread)
        return replace(scaling, factors=factors)


SCALINGS: dict[str | None, Scaler] = {
    "auto": Scaler(
        _standard,
        N_("numbers centred and divided by the standard deviation, wild cells aside"),
        skips_outliers=True,
    ),
    "standard": Scaler(_standard, N_("numbers centred and divided by the standard deviation")),
    "range": Scaler(_range, N_("numbers divided by the range"), deviations=5.0),
    "robust": Scaler(_robust, N_("numbers divided by the interquartile range"), deviations=1.35),
    "rank": Scaler(
        _rank, N_("numbers replaced by their ranks, from 0 to 1"), is_linear=False, deviations=3.5
    ),
    "bins": Scaler(
        partial(_rank, binned=True),
        N_("numbers cut into {n} quantile bins, from 0 to 1", n=BINS),
        is_linear=False,
        deviations=3.5,
    ),
    "blend": Scaler(
        _blend,
        N_("numbers replaced by the mean of z-score and standardised rank"),
        is_linear=False,
        skips_outliers=True,
    ),
    None: Scaler(_unscaled, N_("numbers not scaled"), deviations=None),
}
