"""Gower's distance for mixed columns: the weighted mean of the columns' dissimilarities.

A number adds |a - b| / range, a category 1 if it differs. A binary column is left out when
absent in both rows, and any column when the query has a blank in it. A blank in a training
row is left out by R's daisy; a search charges it, or a nearly empty row would be everyone's
neighbour.
"""

from dataclasses import dataclass

import numpy as np

from vecinos.distances import recipe as r
from vecinos.distances.base import Bound, Distance, Space
from vecinos.distances.recipe import (
    BLANK,
    CATEGORY,
    COLUMNS,
    CONSTANTS,
    FACTOR,
    HEADER,
    PRESENCE,
    ROLE,
    TERM,
    WEIGHT,
)
from vecinos.distances.sample import Sample
from vecinos.distances.scaling import SCALINGS, inverse
from vecinos.distances.sketch import CAPPED_GAPS, Sketch
from vecinos.schema.columns import UNSEEN
from vecinos.simd.compiler import Pointer, inlined
from vecinos.simd.lanes import PANEL, equal, is_blank, load, splat, where
from vecinos.simd.scalars import at


@inlined
def gower(panel: Pointer, query: Pointer, recipe: Pointer) -> Pointer:
    blanks_count = recipe[CONSTANTS]
    total, counted, when_none_counts = splat(0.0), splat(0.0), splat(1.0)
    for j in range(int(recipe[COLUMNS])):
        term, x, q = at(recipe, HEADER + TERM * j), load(at(panel, j * PANEL)), query[j]
        if q != q:
            continue
        if term[ROLE] == CATEGORY or q == UNSEEN:
            gap = where(equal(x, q), 0.0, term[WEIGHT])
        else:
            gap = abs(x - q) * term[FACTOR]
        weight = where(is_blank(x), term[WEIGHT] * blanks_count, term[WEIGHT])
        if term[ROLE] == PRESENCE and q == 0:
            weight = where(equal(x, 0.0), 0.0, weight)
            when_none_counts = where(equal(x, 0.0), 0.0, when_none_counts)
        total += where(is_blank(x), term[BLANK], gap)
        counted += weight
    return where(equal(counted, 0.0), when_none_counts, total / counted)


class Gower(Distance):
    cell_cost = 0.3
    charges_blanks = True

    def __init__(self, space: Space, sample: Sample) -> None:
        self.space = space
        ordered = space.of_kind("numeric", "ordinal")
        self.roles = np.where(
            ordered, r.NUMBER, np.where(space.of_kind("binary"), PRESENCE, CATEGORY)
        )
        scaler = SCALINGS["range" if SCALINGS[space.scale].is_linear else space.scale]
        self.scaling = scaler.learn(sample, ordered)
        low, high = self.embed(np.array([sample.moments.low, sample.moments.high]))
        factors = np.where(ordered, inverse(high - low), 1.0)
        self.with_blanks = sample.with_blanks
        charges = np.zeros_like(factors)
        for j in np.flatnonzero(self.with_blanks & self.charges_blanks).tolist():
            cells = sample.column(j)
            if j in self.scaling.reshapes:
                cells = self.scaling.reshapes[j](cells)
            charges[..., j] = typical_gap(cells, self.roles[j], sample.left_out[..., j])
        self.factors = factors * space.weights
        self.charges = charges * self.factors
        self.recipe = r.write_recipe(
            r.GOWER, self.roles, self.factors, space.weights, self.charges, (self.charges_blanks,)
        )

    def embed(self, values: np.ndarray) -> np.ndarray:
        return self.scaling.reshaped(values)

    def sketch(self, typical: float) -> Sketch:
        weights = self.space.weights
        blank_binary = (self.roles == PRESENCE) & self.with_blanks
        rebate = float((self.charges / weights)[blank_binary].min(initial=min(1.5 * typical, 0.9)))
        return _GowerSketch(CAPPED_GAPS, self.factors, typical * weights.sum(), self, rebate)

    def bound_from(self, other: Distance) -> Bound | None:
        assert isinstance(other, Gower)
        if not SCALINGS[self.space.scale].is_linear:
            return None
        mine = np.concatenate([self.factors, self.charges[..., self.with_blanks]], axis=-1)
        theirs = np.concatenate([other.factors, other.charges[self.with_blanks]])
        return Bound((mine[..., theirs > 0] / theirs[theirs > 0]).min(axis=-1, initial=1.0))

    @classmethod
    def can_leave_out(cls, space: Space) -> bool:
        return SCALINGS[space.scale].is_linear

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        rows, point = self.embed(values), self.embed(query[None])
        by_level = (self.roles == CATEGORY) | (point == UNSEEN)
        gaps = abs(rows - np.where(by_level, 0, point)) * self.factors
        gaps = np.where(by_level, (rows != point) * self.space.weights, gaps)
        return np.where(np.isnan(point), 0, np.where(np.isnan(rows), self.charges, gaps))

    @classmethod
    def preparation(cls, space: Space) -> str:
        scaler = SCALINGS[space.scale]
        return f"numbers {(SCALINGS['range'] if scaler.is_linear else scaler).meaning}"


class Daisy(Gower):
    """Gower's distance exactly as R's daisy has it, the same in both directions."""

    charges_blanks = False


def typical_gap(cells: np.ndarray, role: int, left_out: np.ndarray) -> np.ndarray:
    """The mean gap over the pairs of a column's sorted cells that count, less one cell's pairs."""
    n, leaves = len(cells), ~np.isnan(left_out)
    if n < 2:
        return np.zeros_like(left_out)
    if role == CATEGORY:
        totals = n - np.bincount(cells.astype(np.intp))[cells.astype(np.intp)]
    else:
        steps, below = np.diff(cells), np.arange(1.0, n)
        to_lower, to_higher = np.cumsum(steps * below), np.cumsum(steps[::-1] * below)[::-1]
        totals = np.append(0, to_lower) + np.append(to_higher, 0)
    own = totals.take(np.searchsorted(cells, left_out), mode="clip") * leaves
    kept = n - leaves
    absent = (np.count_nonzero(cells == 0) - (left_out == 0)) * (role == PRESENCE)
    pairs = (kept * (kept - 1) - absent * (absent - 1)) / 2
    return np.maximum(totals.sum() / 2 - own, 0) / np.maximum(pairs, 1)


@dataclass(frozen=True)
class _GowerSketch(Sketch):
    """The sum of the dissimilarities, from which `floors` bounds their mean.

    Where the query lacks a binary trait, a row that has it (or a blank) adds to the divisor
    too. Such a cell is sketched `rebate` cheaper, and `floors` adds that back to both sides.
    """

    distance: Gower
    rebate: float

    def row_caps(self, points: np.ndarray) -> np.ndarray:
        d = self.distance
        charges = d.charges - (d.roles == PRESENCE) * self.rebate * d.space.weights
        return np.where(np.isnan(points), np.maximum(charges, 0), np.inf)

    def query_caps(self, points: np.ndarray) -> np.ndarray:
        d = self.distance
        caps = np.where((d.roles == CATEGORY) | (points == UNSEEN), d.space.weights, np.inf)
        caps = np.where(self._absent(points), (1 - self.rebate) * d.space.weights, caps)
        return np.where(np.isnan(points), 0, caps)

    def _absent(self, queries: np.ndarray) -> np.ndarray:
        return (self.distance.roles == PRESENCE) & (queries == 0)

    def floors(self, queries: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        absent, weights = self._absent(queries), self.distance.space.weights
        optional = (absent * weights).sum(axis=1)
        certain = (~(absent | np.isnan(queries)) * weights).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            with_all = (bounds + self.rebate * optional) / (certain + optional)
            floors = np.minimum(bounds / certain, with_all)
        return np.where(certain + optional > 0, np.nan_to_num(floors, posinf=np.inf), 0)
