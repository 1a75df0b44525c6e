"""Measuring shortlisted rows exactly, and sorting them by (distance, row)."""

from dataclasses import dataclass, field

import numpy as np

from vecinos.distances.base import Bound, Distance
from vecinos.distances.measure import measure
from vecinos.distances.recipe import BLANK, FACTOR, FILLS, GRAIN, HEADER, ROUNDING, TERM
from vecinos.search.shortlist import LARGEST_RAW, Shortlist
from vecinos.simd.compiler import (
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Longs,
    Pointer,
    inlined,
    kernel,
)
from vecinos.simd.lanes import PANEL, gather, is_blank, load, store, where
from vecinos.simd.layout import empty_panels
from vecinos.simd.scalars import at, prefetch
from vecinos.voting.ties import Neighbours, reach

_FLOOR_MARGIN = 1 - 1e-11  # for the rounding of float64 itself


@dataclass(frozen=True)
class Ranking:
    """Which voters are wanted for which queries, and by what distance."""

    distance: Distance  # with one recipe, or one for each query
    points: np.ndarray
    copies: np.ndarray  # how many training rows each point stands for; 0 leaves it out
    queries: np.ndarray
    k: int
    tolerance: float
    own_groups: np.ndarray | None = None  # for each query, a point that loses one copy
    bound: Bound = field(default_factory=Bound)  # from the distance that made the shortlists

    def settle(self, positions: np.ndarray, shortlist: Shortlist) -> tuple[np.ndarray, Neighbours]:
        """Which of the queries at `positions` have all their voters listed, and their lists."""
        rows, floors = shortlist
        own = np.full(len(rows), -1) if self.own_groups is None else self.own_groups[positions]
        recipe = self.distance.recipe
        recipes = recipe[None] if recipe.ndim == 1 else recipe[positions]
        groups, copies = np.empty((2, *rows.shape), np.int32)
        raw, kth = np.empty(rows.shape), np.empty(len(rows))
        scratch = empty_panels(PANEL, self.points.shape[1] + 1).ravel()
        asked = self.queries.take(positions, axis=0), own.astype(np.int32), recipes, self.k
        _rank(
            self.points,
            self.copies,
            *asked,
            rows,
            groups,
            copies,
            raw,
            kth,
            scratch,
            np.empty(PANEL, np.int64),
        )
        ratio, slack = (
            part[positions] if isinstance(part, np.ndarray) else part for part in self.bound
        )
        needed = reach(self.distance.finish(kth), self.tolerance) + slack
        settled = (floors == np.inf) | (needed < np.minimum(floors, 1e300) * ratio * _FLOOR_MARGIN)
        if not settled.all():
            groups, raw, copies = groups[settled], raw[settled], copies[settled]
        return settled, Neighbours(groups, self.distance.finish(raw), copies)

    def cost(self, size: int) -> float:
        """About how many nanoseconds it takes to rank one list."""
        return size * (20 + self.points.shape[1] * (0.5 + self.distance.cell_cost))


@inlined
def _fill_blanks(panel: Pointer, query: Pointer, recipe: Pointer, width: int) -> None:
    for j in range(width):
        fill, cells = recipe[HEADER + TERM * j + BLANK], load(at(panel, j * PANEL))
        store(at(panel, j * PANEL), where(is_blank(cells), fill, cells))
        query[j] = query[j] if query[j] == query[j] else fill


@inlined
def _differs_by_rounding(lane: Pointer, query: Pointer, recipe: Pointer, width: int) -> bool:
    for j in range(width):
        allowed = recipe[ROUNDING] * (abs(lane[j * PANEL]) + recipe[GRAIN])
        if (
            not abs(lane[j * PANEL] - query[j]) <= allowed
            and recipe[HEADER + TERM * j + FACTOR] > 0
        ):
            return False
    return True


@inlined
def _sort(raw: Pointer, groups: Pointer, count: int) -> None:
    """Shell's sort; for the usual short, nearly sorted list it is an insertion sort."""
    gap = 1
    while gap * 256 < count:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, count):
            score, group = raw[i], groups[i]
            while i >= gap and (
                raw[i - gap] > score or (raw[i - gap] == score and groups[i - gap] > group)
            ):
                raw[i], groups[i] = raw[i - gap], groups[i - gap]
                i -= gap
            raw[i], groups[i] = score, group
        gap //= 3


@kernel
def _rank(
    points: FloatTable,
    all_copies: Ints,
    queries: FloatTable,
    own_groups: Ints,
    recipes: FloatTable,
    k: int,
    listed: IntTable,
    out_groups: IntTable,
    out_copies: IntTable,
    out_raw: FloatTable,
    out_kth: Floats,
    scratch: Floats,
    offsets: Longs,
) -> None:
    width, size, held = points.shape[1], listed.shape[1], at(all_copies, 0)
    scores, panel, chosen = at(scratch, 0), at(scratch, PANEL), at(offsets, 0)
    for q in range(len(queries)):
        query, recipe = at(queries, q * width), at(recipes, q % len(recipes) * recipes.shape[1])
        groups, copies, raw = (
            at(out_groups, q * size),
            at(out_copies, q * size),
            at(out_raw, q * size),
        )
        own, count, needed = own_groups[q], 0, 0.0
        for i in range(size):
            group = at(listed, q * size)[i]
            if group >= 0:
                groups[count] = group
                count += held[group] > (group == own)
        for start in range(0, count, PANEL):
            lanes = min(PANEL, count - start)
            for ahead in range(start + PANEL if start else 0, min(start + 2 * PANEL, count)):
                for j in range(0, min(width, 32), 8):
                    prefetch(at(points, groups[ahead] * width + j))
            for lane in range(lanes, PANEL):
                chosen[lane] = 0
            for lane in range(lanes):
                chosen[lane] = groups[start + lane] * width
            for j in range(width):
                store(at(panel, j * PANEL), gather(at(points, j), chosen))
            if recipe[FILLS]:
                _fill_blanks(panel, query, recipe, width)
            measure(panel, np.int64(1), query, recipe, scores)
            for lane in range(lanes):
                score = scores[lane] if scores[lane] < LARGEST_RAW else LARGEST_RAW
                if _differs_by_rounding(at(panel, lane), query, recipe, width):
                    needed, score = score if score > needed else needed, 0.0
                raw[start + lane] = score
        _sort(raw, groups, np.int64(count))
        seen, kth = 0, np.inf
        for i in range(count):
            copies[i] = held[groups[i]] - (groups[i] == own)
            kth = raw[i] if seen < k else kth
            seen += copies[i]
        at(out_kth, q)[0] = np.inf if seen < k else kth if kth > needed else needed
        for i in range(count, size):
            groups[i], copies[i], raw[i] = 0, 0, np.inf
