"""A k-d tree with wide nodes, whose leaves hold small integer codes. `traversal` searches it.

The tree has no pointers. A *leaf* is `LEAF` consecutive points of `kd_order`, a *block* is `LEAF`
consecutive leaves, and a *branch* is `PANEL` consecutive blocks. Each has a bounding box. Those of
branches and blocks are in float64. A block's leaves and their boxes are in its own frame of codes;
see `quantizer`.

Where boxes would skip little, the tree is *flat*: its points are shuffled, and form one block that
has no boxes. Only a flat tree may hold bytes, which are twice as fast as int16 but coarse.
"""

from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, CoarseMetric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import (
    NO_WEIGHTS,
    SLACK,
    Candidates,
    SearchMethod,
    Wanted,
    new_buffers,
    read_buffers,
)
from vecinos.engine.search.methods import quantizer, traversal
from vecinos.engine.search.methods.kd_order import Gaps
from vecinos.engine.search.methods.rotation import Rotation
from vecinos.engine.search.methods.tree_arrays import LEAF, Exact, Queries, new_scratch
from vecinos.engine.search.methods.tree_building import build_nodes
from vecinos.engine.search.threads import batches, run_all
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.layout import rounded_up

# Boxes of rotated points cover only this many columns. More would skip little more.
_BOX_COLUMNS = 32
_NARROW = 48  # With no more columns than this, measuring a point twice would not pay.
# The codes are trusted for a distance of this many times their error. With more columns, more
# points lie within that error of a query's last neighbour, and all of those must be verified.
_MIN_TRUST, _TRUST_PER_COLUMN = 40, 3
_BLOCKS_IN_CACHE = 48  # In a larger tree, sorting all the queries repays its time.
_CELLS_PER_BATCH = 2**16  # Queries are located in batches that stay in the cache.
_NS_PER_QUERY, _NS_PER_LINE, _NS_PER_CANDIDATE = 500, 1, 60
_NS_PER_HIT = 12  # to test a point against a window, or to measure it
_NO_SINGLES = np.empty((0, 0), np.float32)


class Coding(NamedTuple):
    """What a tree's leaves hold."""

    rotation: Rotation | None = None
    is_flat: bool = False
    in_bytes: bool = False

    @property
    def kind(self) -> tuple[int, bool, bool]:
        """The same, with the number of axes in place of the rotation."""
        return self.rotation.width if self.rotation else 0, self.is_flat, self.in_bytes


class KDTree(SearchMethod):
    """Serves any metric that has a `CoarseMetric`.

    Attributes
    ----------
    work : the queries searched so far, and the blocks, leaves and points that they measured.
    """

    def __init__(self, coarse: CoarseMetric, points: Points, coding: Coding, threads: int) -> None:
        self.coarse, self.points, self.coding = coarse, points, coding
        self.work = np.zeros(4, np.int64)
        table, space, n_boxed = points, coarse, 0 if coding.is_flat else points.width
        if rotation := coding.rotation:
            table, ones = Points(rotation.rotated(points, threads)), np.ones(rotation.width)
            space = CoarseMetric(L2, ones, ones == 0, coarse.typical * rotation.stretch)
            n_boxed = min(n_boxed, rotation.width, _BOX_COLUMNS)
        self.exact = _exact_for(coarse, points, coding)
        self.codebook = quantizer.codebook_for(space, rotation is not None, *coding[1:])
        self.nodes = build_nodes(
            table,
            space,
            self.codebook,
            n_boxed,
            self.exact.blank_costs,
            points.cells[0].nbytes,
            threads,
        )
        self._usual_caps = self._with_code_caps(coarse.usual_caps)

    def cost(self, count: int) -> float:
        n_queries, _, n_leaves, _ = self.work.tolist()
        # Before any query, the guess is that a tree measures the square root of its leaves.
        guess = len(self.nodes.leaves) ** (1 if self.coding.is_flat else 0.5)
        visited = n_leaves / n_queries if n_queries else guess
        lines = self.nodes.leaves.shape[1] // LEAF
        return _NS_PER_QUERY + visited * (lines + 4) * _NS_PER_LINE + count * _NS_PER_CANDIDATE

    def trial_cost(self, queries: np.ndarray, wanted: Wanted) -> float:
        """Search for some queries, and estimate from the work done what one of them costs."""
        before = self.work.copy()
        self.candidates(queries, wanted)
        _, _, n_leaves, n_hits = ((self.work - before) / len(queries)).tolist()
        scoring = n_leaves * (self.nodes.leaves.shape[1] // LEAF + 4) * _NS_PER_LINE
        return _NS_PER_QUERY + scoring + n_hits * _NS_PER_HIT + wanted.size * _NS_PER_CANDIDATE

    def in_order(self, queries: np.ndarray, positions: np.ndarray, threads: int) -> np.ndarray:
        """Sort the queries by their nearest block, so that adjacent ones read the same memory."""
        if len(positions) <= LEAF or len(self.nodes.frames) <= _BLOCKS_IN_CACHE:
            return positions

        def homes(part: slice) -> np.ndarray:
            some, no_buffers = queries.take(positions[part], axis=0), np.empty((0, 0), np.int64)
            return self._located(some, Wanted(0), no_buffers).homes

        parts = batches(len(positions), queries.shape[1] + PANEL, _CELLS_PER_BATCH)
        return positions[self._by_home(np.concatenate(run_all(homes, parts, threads)))]

    def _by_home(self, homes: np.ndarray) -> np.ndarray:
        # NumPy sorts 16 bits by radix. With more blocks than that, adjacent ones share a key.
        shift = max(len(self.nodes.frames).bit_length() - 16, 0)
        return (homes >> shift).astype(np.uint16).argsort(kind="stable")

    def _with_code_caps(self, caps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return caps, quantizer.in_columns(caps, self.codebook.columns)

    def _located(self, queries: np.ndarray, wanted: Wanted, buffers: np.ndarray) -> Queries:
        """Return the queries as the kernels take them, with the nearest block of each.

        Without `buffers`, what only a search needs is left out.
        """
        count, rotation, book = len(queries), self.coding.rotation, self.codebook
        cells = rotation.rotated(Points(queries)) if rotation else queries
        coordinates = arranged = np.zeros((count, rounded_up(cells.shape[1], PANEL)))
        coordinates[:, : cells.shape[1]] = cells
        if len(buffers) and book.layout[1] < book.layout[2]:
            arranged = quantizer.in_columns(queries, book.arranged)
        caps = self.coarse.query_caps(queries)
        has_singles = len(buffers) and len(self.exact.single_factors)
        located = Queries(
            np.require(queries, requirements=["C", "W"]),
            _in_float32(queries) if has_singles else _NO_SINGLES,
            coordinates,
            arranged,
            *(self._usual_caps if caps is None else self._with_code_caps(caps)),
            rotation.errors(queries) if rotation and len(buffers) else np.zeros(count),
            wanted.stops_among(len(self.points), count),
            wanted.filter,
            np.zeros(count, np.int64),
            np.empty((count, len(self.nodes.branch_boxes) * PANEL)),
            np.empty((count, PANEL)),
            buffers,
        )
        if not self.coding.is_flat:
            traversal.locate(self.coarse.norm, self.nodes, located)
        return located

    def candidates(self, queries: np.ndarray, wanted: Wanted) -> Candidates:
        coarse, book, count, radii = self.coarse, self.codebook, len(queries), wanted.radii
        power = 2 if coarse.norm == L2 else 1
        if radii is not None:
            with np.errstate(over="ignore"):
                radii = coarse.coarse_radii(queries, radii) ** power
        located = self._located(queries, wanted, new_buffers(count, wanted.quota, radii))
        if wanted.floors is not None:
            slack = coarse.coarse_radii(queries, wanted.floors) * (-1.0 if power == 2 else 1.0)
            located.buffers[:, SLACK] = slack.view(np.int64)
        # Only a blank or an unseen level gives a number a cap, so most tables need none.
        norm, numbers, pairs, capped = book.layout
        if norm == CAPPED_L1 and not capped and np.isinf(located.caps[:, ~coarse.categories]).all():
            book = book._replace(layout=(L1, numbers, pairs, 0))
        exact = self.exact if self.coding.is_flat else self.exact._replace(weights=wanted.weights)
        guesses = self.coding.is_flat and radii is None and wanted.size < len(self.points)
        scratch = new_scratch(book, self.nodes, located)
        traversal.search(
            book,
            self.nodes,
            self.points.stored,
            exact,
            located,
            scratch,
            wanted.quota,
            guesses,
            self._by_home(located.homes),
        )
        self.work += scratch.work
        points, bounds = read_buffers(located.buffers, wanted)
        # The verifier adds the same terms in another order.
        bounds = (np.sqrt(bounds) if power == 2 else bounds) * (1 - 1e-12)
        true_bounds = coarse.lower_bounds(queries, bounds)
        if not true_bounds.all():
            true_bounds[(true_bounds == 0) & (bounds > 0)] = np.nan
        return Candidates(points, true_bounds)


def _exact_for(coarse: CoarseMetric, points: Points, coding: Coding) -> Exact:
    blank_costs = np.full(points.width, np.nan)  # NaN marks a column that has no blanks.
    if coarse.has_point_caps.any():
        costs = coarse.point_caps(blank_costs[None])[0]
        blank_costs = np.where(coarse.has_point_caps, costs, np.nan)
    factors, singles = Gaps.of(coarse.factors, coarse.categories).factors, np.empty(0, np.float32)
    is_single = points.cells.dtype == np.float32 and not len(points.inverse_lengths)
    is_in_range = (factors < 1e15) & ((factors > 1e-15) | (factors == 0))
    if is_single and coarse.is_euclidean and points.width > _NARROW and is_in_range.all():
        singles = factors[: None if np.ptp(factors) else 1].astype(np.float32)
    rotation = coding.rotation
    is_whole = not coding.in_bytes and (rotation is None or rotation.width == points.width)
    trust = float(max(_MIN_TRUST, _TRUST_PER_COLUMN * points.width)) if is_whole else np.inf
    stretch = rotation.stretch if rotation else 1.0
    return Exact(factors, singles, blank_costs, stretch, trust, NO_WEIGHTS)


def _in_float32(queries: np.ndarray) -> np.ndarray:
    """Return the queries in float32 if that is exact, and otherwise an empty table."""
    with np.errstate(over="ignore"):
        singles = queries.astype(np.float32, order="C")
    return singles if np.array_equal(singles, queries) else _NO_SINGLES
