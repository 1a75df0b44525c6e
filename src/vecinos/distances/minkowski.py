"""Euclidean, Manhattan, Chebyshev and Minkowski: the p-norm of the columns' scaled gaps.

A column weight multiplies that column's term. A nominal mismatch is a gap of 1, a missing
category is a level of its own, and a missing number takes the training median.
"""

import math
from dataclasses import dataclass

import numpy as np

from vecinos.distances import recipe as r
from vecinos.distances.base import Bound, Distance, Space
from vecinos.distances.recipe import (
    CATEGORY,
    COLUMNS,
    CONSTANTS,
    FACTOR,
    HEADER,
    ROLE,
    TERM,
    WEIGHT,
)
from vecinos.distances.sample import Sample
from vecinos.distances.scaling import SCALINGS, Scaling
from vecinos.distances.sketch import GAPS, LARGEST_GAP, SQUARES, Sketch
from vecinos.schema.columns import UNSEEN
from vecinos.simd.compiler import Pointer, inlined
from vecinos.simd.lanes import PANEL, equal, larger, load, smaller, splat, where
from vecinos.simd.scalars import at

POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
_STEPS = {2.0: r.EUCLIDEAN, 1.0: r.MANHATTAN, math.inf: r.CHEBYSHEV}
_BLANK_CATEGORY = -1.0
_MOST_DUMMIES = 12
_POWER, _HAS_LEVELS = CONSTANTS, CONSTANTS + 1


@inlined
def _difference(panel: Pointer, query: Pointer, recipe: Pointer, j: int) -> Pointer:
    term, x = at(recipe, HEADER + TERM * j), load(at(panel, j * PANEL))
    if recipe[_HAS_LEVELS] and (term[ROLE] == CATEGORY or query[j] == UNSEEN):
        return where(equal(x, query[j]), 0.0, term[WEIGHT])
    return (x - query[j]) * term[FACTOR]


@inlined
def squared_euclidean(panel: Pointer, query: Pointer, recipe: Pointer) -> Pointer:
    total = splat(0.0)
    for j in range(int(recipe[COLUMNS])):
        difference = _difference(panel, query, recipe, j)
        total += difference * difference
    return total


@inlined
def manhattan(panel: Pointer, query: Pointer, recipe: Pointer) -> Pointer:
    total = splat(0.0)
    for j in range(int(recipe[COLUMNS])):
        total += abs(_difference(panel, query, recipe, j))
    return total


@inlined
def chebyshev(panel: Pointer, query: Pointer, recipe: Pointer) -> Pointer:
    largest = splat(0.0)
    for j in range(int(recipe[COLUMNS])):
        largest = larger(largest, abs(_difference(panel, query, recipe, j)))
    return largest


@inlined
def minkowski(panel: Pointer, query: Pointer, recipe: Pointer) -> Pointer:
    """In units of the largest gap, so that a high power cannot overflow."""
    p, total = recipe[_POWER], splat(0.0)
    unit = smaller(larger(chebyshev(panel, query, recipe), 1e-300), 1e300)
    for j in range(int(recipe[COLUMNS])):
        total += (abs(_difference(panel, query, recipe, j)) / unit) ** p
    return unit * total ** (1 / p)


class Minkowski(Distance):
    grows_by_column = True

    def __init__(self, space: Space, sample: Sample) -> None:
        self.space, self.sample = space, sample
        self.p = POWERS.get(space.metric, space.p)
        if self.p not in _STEPS:
            self.cell_cost = 20
        self.nominal = space.of_kind("nominal")
        self.scaling: Scaling = SCALINGS[space.scale].learn(sample, ~self.nominal)
        spans = self.scaling.factors * (sample.moments.high - sample.moments.low)
        self.write_recipe(self.scaling.factors, float(spans.max()))

    def write_recipe(self, factors: np.ndarray, widest_span: float) -> None:
        weights = self.space.weights ** (1 if math.isinf(self.p) else 1 / self.p)
        self.factors = np.where(self.nominal, 1.0, factors) * weights
        # Squares of gaps far from 1 would overflow or vanish; a power of two rescales exactly.
        exponent = math.frexp(widest_span)[1]
        self.unit = 2.0**exponent if abs(exponent) > 300 else 1.0
        fills = bool(self.sample.with_blanks.any())
        self.recipe = r.write_recipe(
            _STEPS.get(self.p, r.MINKOWSKI),
            np.where(self.nominal, CATEGORY, r.NUMBER),
            self.factors / self.unit,
            weights / self.unit,
            self._fills() if fills else 0.0,
            constants=(self.p, not self.space.of_kind("numeric").all()),
            fills=fills,
        )

    def filled(self, values: np.ndarray) -> np.ndarray:
        blank = np.isnan(values)
        return np.where(blank, self._fills(), values) if blank.any() else values

    def _fills(self) -> np.ndarray:
        return np.where(self.nominal, _BLANK_CATEGORY, self.sample.quartiles[1])

    def embed(self, values: np.ndarray) -> np.ndarray:
        return self.scaling.reshaped(self.filled(values))

    def embed_for_folds(self, values: np.ndarray) -> np.ndarray:
        return values

    def finish(self, raw: np.ndarray) -> np.ndarray:
        distances = np.sqrt(raw) if self.p == 2 else raw
        return distances if self.unit == 1 else distances * self.unit

    def sketch(self, typical: float) -> Sketch:
        levels = np.array([len(column.levels) for column in self.space.columns])
        return _NormSketch.of(self.p, self.factors, np.where(self.nominal, levels + 1, 0), typical)

    def bound_from(self, other: Distance) -> Bound | None:
        assert isinstance(other, Minkowski)
        counts, with_blanks = other.factors > 0, other.sample.with_blanks
        if not SCALINGS[self.space.scale].is_linear or (self.p < 1 and with_blanks.any()):
            return None
        ratio = (self.factors[..., counts] / other.factors[counts]).min(axis=-1, initial=2.0)
        if not with_blanks.any():
            return Bound(ratio)
        # A gap changes by at most what the column's median has moved.
        moved = abs(self._fills() - other._fills()) * self.factors
        return Bound(ratio, np.linalg.norm(moved[..., with_blanks], self.p, axis=-1))

    @classmethod
    def can_leave_out(cls, space: Space) -> bool:
        return SCALINGS[space.scale].is_linear and POWERS.get(space.metric, space.p) >= 1

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        rows, point = self.embed(values), self.embed(query[None])
        by_level = self.nominal | (point == UNSEEN)
        gaps = abs(rows - np.where(by_level, 0, point)) * self.factors
        gaps = np.where(
            by_level, (rows != point) * r.part_of(self.recipe, WEIGHT) * self.unit, gaps
        )
        return gaps if math.isinf(self.p) else (gaps / max(gaps.max(), 1e-300)) ** self.p

    @classmethod
    def preparation(cls, space: Space) -> str:
        return f"numbers {SCALINGS[space.scale].meaning}"


@dataclass(frozen=True)
class _NormSketch(Sketch):
    """Numbers as they are, and each nominal column as a few dummies that its levels share."""

    sources: np.ndarray  # the column of the points behind each coordinate
    dummies: np.ndarray  # how many dummies that column has; 0 for a number
    marks: np.ndarray  # which of them this coordinate is
    ratio: float  # the least p-norm of a vector whose norm under `step` is 1

    @classmethod
    def of(cls, p: float, factors: np.ndarray, levels: np.ndarray, typical: float) -> Sketch:
        step, norm = (GAPS, 1) if p < 1.8 else (SQUARES, 2) if p < 6 else (LARGEST_GAP, math.inf)
        dummies = np.minimum(levels, _MOST_DUMMIES)
        copies = np.maximum(dummies, 1) * (factors > 0)
        sources = np.repeat(np.arange(len(factors)), copies)
        marks = np.arange(len(sources)) - np.repeat(np.cumsum(copies) - copies, copies)
        heights = factors / np.where(dummies, 2 ** (1 / norm), 1)  # a mismatch shows in two
        ratio = max(int(np.count_nonzero(factors)), 1) ** min(1 / p - 1 / norm, 0)
        return cls(step, heights[sources], typical, sources, dummies[sources], marks, ratio)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        dummy = self.dummies > 0
        if len(self.sources) == points.shape[1] and not dummy.any():
            return points
        coordinates = points.take(self.sources, axis=1)
        codes = np.minimum(coordinates[:, dummy], 2**31).astype(np.int64)
        coordinates[:, dummy] = codes % self.dummies[dummy] == self.marks[dummy]
        return coordinates

    def floors(self, queries: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        # An unseen level in a column of ranks has no place to be sketched at.
        unplaced = (queries[:, self.sources[self.dummies == 0]] == UNSEEN).any(axis=1)
        return np.where(unplaced, 0, bounds * self.ratio)
