"""Limits as windows: a row is eligible if each of some values lies in an interval of the query's.

A `WindowTree` is a k-d tree over those values alone, whatever the distance measures. It finds the
few leaves that a window touches, so that their rows can be counted or measured.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.engine.points import Points
from vecinos.engine.search.methods.kd_order import Gaps, kd_order
from vecinos.engine.simd.compiler import FloatTable, Ints, Longs, Pointer, inlined, kernel
from vecinos.engine.simd.lanes import PANEL, lanes_below, larger, load, splat
from vecinos.engine.simd.layout import aligned_zeros, rounded_up
from vecinos.engine.simd.scalars import at, count_bits, lowest_bit, row_of

_N_PROBES = 512  # This many rows show how wide the windows are, and leaves how many they touch.
_NARROWEST = 1e-4  # No window counts as narrower than this fraction of its column's range.
_NO_GROUPS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Limited:
    """Each row's limited values, and the intervals in which its neighbours' values must lie.

    Attributes
    ----------
    values, lows, highs : (rows, columns). An interval includes its low end only. NaN is in none.
    chord : if it is not negative, the last three columns are a point in space, and a neighbour's
        must also be nearer than this.
    """

    values: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    chord: float = -1.0

    def take(self, rows: np.ndarray | slice) -> "Limited":
        return Limited(self.values[rows], self.lows[rows], self.highs[rows], self.chord)

    def after(self, values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> "Limited":
        """Return these limits with one more column, which comes first."""
        pairs = (values, self.values), (lows, self.lows), (highs, self.highs)
        values, lows, highs = map(np.column_stack, pairs)
        return Limited(values, lows, highs, self.chord)

    def windows(self) -> np.ndarray:
        """Return each query's row as kernels read it: lows, highs, centre and squared chord."""
        count, width = self.values.shape
        table = np.zeros((count, 2 * width + 4))
        table[:, :width], table[:, width : 2 * width] = self.lows, self.highs
        if self.chord >= 0:
            table[:, -4:-1], table[:, -1] = self.values[:, -3:], self.chord**2
        return table

    def admits(self, rows: "Limited") -> np.ndarray:
        """Return whether each of some rows lies in the window of the query at its position."""
        inside = np.all((rows.values >= self.lows) & (rows.values < self.highs), axis=1)
        if self.chord < 0:
            return inside
        gaps = rows.values[:, -3:] - self.values[:, -3:]
        return inside & (np.square(gaps).sum(axis=1) < self.chord**2)


class Filter(NamedTuple):
    """Rules for some queries, for a method that tests each point as it comes upon it."""

    windows: FloatTable = np.empty((0, 0))  # from `Limited.windows`; empty if there are no limits
    values: FloatTable = np.empty((0, 0))  # a row for each point
    own_groups: Longs = _NO_GROUPS  # the group that each query leaves out; empty if none does
    groups: Longs = _NO_GROUPS  # that of each point


NO_FILTER = Filter()


@inlined
def has_rules(test: Filter) -> bool:
    return len(test.windows) + len(test.own_groups) > 0


@inlined
def passes(test: Filter, q: int, point: int) -> bool:
    """Return whether a point is outside a query's group, or else whether it is in its window."""
    if len(test.own_groups):
        return at(test.groups, point)[0] != at(test.own_groups, q)[0]
    width, window = test.values.shape[1], row_of(test.windows, q)
    values, inside = row_of(test.values, point), True
    for j in range(width):
        inside &= (values[j] >= window[j]) & (values[j] < window[width + j])
    if window[2 * width + 3] > 0:
        total = 0.0
        for j in range(3):
            gap = values[width - 3 + j] - window[2 * width + j]
            total += gap * gap
        inside &= total < window[2 * width + 3]
    return inside


class Panels(NamedTuple):
    """A tree's arrays. A leaf is a panel of rows, and a block is a panel of leaves."""

    order: Ints  # the rows of each leaf, padded with -1
    leaves: FloatTable  # each leaf's values, column by column, padded with NaN
    leaf_boxes: FloatTable  # for each block, its leaves' lowest values and then their highest
    block_boxes: FloatTable  # the same for each panel of blocks


class WindowTree:
    """The rows that can be eligible, in leaves of rows whose limited values are alike."""

    def __init__(self, limited: Limited) -> None:
        rows = np.flatnonzero(~np.isnan(limited.values).any(axis=1))
        values, width = limited.values.take(rows, axis=0), limited.values.shape[1]
        self.values, self._factors = np.ascontiguousarray(limited.values), np.ones(width)
        if len(rows) > PANEL:
            self._factors = _inverse_widths(limited.take(rows[:: len(rows) // _N_PROBES + 1]))
            by_leaf = self._kd_order(values, PANEL)
            rows, values = rows[by_leaf], values.take(by_leaf, axis=0)
        leaves = _in_panels(values)
        order = np.full(len(leaves) * PANEL, -1, np.int32)
        order[: len(rows)] = rows
        boxes = np.hstack([np.fmin.reduce(leaves, axis=2), np.fmax.reduce(leaves, axis=2)])
        self._boxes, leaf_boxes = boxes.T.copy(), _in_panels(boxes)
        lows, highs = leaf_boxes[:, :width], leaf_boxes[:, width:]
        blocks = np.hstack([np.fmin.reduce(lows, axis=2), np.fmax.reduce(highs, axis=2)])
        self.panels = Panels(order, *map(_flat, (leaves, leaf_boxes, _in_panels(blocks))))
        probes = np.random.default_rng(0).permutation(len(boxes))[:_N_PROBES]
        self._probes = _flat(_in_panels(boxes[np.sort(probes)]))
        self._leaves_per_probe = len(boxes) / len(probes)

    def _kd_order(self, values: np.ndarray, leaf: int) -> np.ndarray:
        gaps = Gaps.of(self._factors, np.zeros(len(self._factors), bool))
        return kd_order(Points(values), gaps, 1, leaf, in_halves=len(self._factors) > 1)

    def in_order(self, windows: np.ndarray, run: int) -> np.ndarray:
        """Order some windows so that each `run` of them, or two, or four, lie close together."""
        if len(windows) <= run:
            return np.arange(len(windows))
        width = len(self._factors)
        return self._kd_order(windows[:, width : 2 * width].copy(), run)

    def rows_near(self, window: np.ndarray) -> np.ndarray:
        """Return the rows of the leaves that a window's intervals touch."""
        width = len(self._factors)
        (lows, highs), ends = np.split(self._boxes, 2), window[: 2 * width, None]
        is_touched = ((lows < ends[width:]) & (highs >= ends[:width])).all(axis=0)
        rows = self.panels.order.reshape(-1, PANEL)[is_touched].ravel()
        return rows[rows >= 0]

    def count(
        self,
        windows: np.ndarray,
        most: int,
        groups: np.ndarray = _NO_GROUPS,
        own_groups: np.ndarray = _NO_GROUPS,
    ) -> np.ndarray:
        """Count the rows in each window up to `most`, leaving out those of the query's group."""
        counts = np.empty(len(windows), np.int64)
        both = (np.ascontiguousarray(codes, np.int64) for codes in (groups, own_groups))
        _count(self.panels, windows, most, *both, counts)
        return counts

    def n_touched(self, windows: np.ndarray) -> np.ndarray:
        """Estimate, from a sample of the leaves, how many each window touches."""
        counts = np.empty(len(windows), np.int64)
        _count_touched(self._probes, windows, counts)
        return counts * self._leaves_per_probe + 1


def around(windows: np.ndarray, size: int) -> np.ndarray:
    """Return, for each run of `size` windows, one whose intervals hold them all."""
    width, firsts = (windows.shape[1] - 4) // 2, np.arange(0, len(windows), size)
    lows = np.fmin.reduceat(windows[:, :width], firsts)
    highs = np.fmax.reduceat(windows[:, width : 2 * width], firsts)
    return np.hstack([lows, highs, np.zeros((len(firsts), 4))])


def _inverse_widths(sample: Limited) -> np.ndarray:
    """Return factors under which a usual window is about a cube, as a leaf then will be."""
    lowest, highest = sample.values.min(axis=0), sample.values.max(axis=0)
    # A window that is open on one side, as that of an earlier time is, spans half of the range.
    widths = np.median(sample.highs - np.maximum(sample.lows, lowest), axis=0)
    return 1 / np.maximum(widths, (highest - lowest) * _NARROWEST + 1e-50)


def _in_panels(table: np.ndarray) -> np.ndarray:
    """Return a table as (panels, columns, lanes), padded with NaN. There is at least one panel."""
    padded = np.full((rounded_up(max(len(table), 1), PANEL), table.shape[1]), np.nan)
    padded[: len(table)] = table
    panels = aligned_zeros((len(padded) // PANEL, table.shape[1], PANEL), np.float64)
    panels.transpose(0, 2, 1)[:] = padded.reshape(-1, PANEL, table.shape[1])
    return panels


def _flat(panels: np.ndarray) -> np.ndarray:
    return panels.reshape(len(panels), -1)


@inlined
def touching(boxes: FloatTable, panel: int, window: Pointer) -> int:
    """Return a bit mask of the boxes in a panel that a window touches."""
    lanes, width, found = row_of(boxes, panel), boxes.shape[1] // (2 * PANEL), -1
    for j in range(width):
        found &= lanes_below(load(at(lanes, j * PANEL)), window[width + j])
        found &= ~lanes_below(load(at(lanes, (width + j) * PANEL)), window[j])
    if found and window[2 * width + 3] > 0:
        total = splat(0.0)
        for j in range(width - 3, width):
            low, high = load(at(lanes, j * PANEL)), load(at(lanes, (width + j) * PANEL))
            centre = window[width + 3 + j]
            gap = larger(larger(low - centre, splat(centre) - high), 0.0)
            total += gap * gap
        found &= lanes_below(total, window[2 * width + 3])
    return found


@inlined
def inside(leaves: FloatTable, leaf: int, window: Pointer) -> int:
    """Return a bit mask of the rows of a leaf that lie in a window."""
    lanes, width, found = row_of(leaves, leaf), leaves.shape[1] // PANEL, -1
    for j in range(width):
        values = load(at(lanes, j * PANEL))
        found &= lanes_below(values, window[width + j]) & ~lanes_below(values, window[j])
    if window[2 * width + 3] > 0:
        total = splat(0.0)
        for j in range(3):
            gap = load(at(lanes, (width - 3 + j) * PANEL)) - window[2 * width + j]
            total += gap * gap
        found &= lanes_below(total, window[2 * width + 3])
    return found


@kernel
def _count(
    tree: Panels, windows: FloatTable, most: int, groups: Longs, own_groups: Longs, counts: Longs
) -> None:
    for q in range(len(windows)):
        window, count, panel = row_of(windows, q), 0, 0
        while panel < len(tree.block_boxes) and count < most:
            blocks = touching(tree.block_boxes, panel, window)
            while blocks and count < most:
                block, blocks = panel * PANEL + lowest_bit(blocks), blocks & blocks - 1
                leaves = touching(tree.leaf_boxes, block, window)
                while leaves and count < most:
                    leaf, leaves = block * PANEL + lowest_bit(leaves), leaves & leaves - 1
                    rows = inside(tree.leaves, leaf, window)
                    count += 0 if len(groups) else count_bits(rows)
                    while len(groups) and rows and count < most:
                        row = at(tree.order, leaf * PANEL + lowest_bit(rows))[0]
                        count += at(groups, np.int64(row))[0] != at(own_groups, q)[0]
                        rows &= rows - 1
            panel += 1
        at(counts, q)[0] = min(count, most)


@kernel
def _count_touched(boxes: FloatTable, windows: FloatTable, counts: Longs) -> None:
    for q in range(len(windows)):
        count = 0
        for panel in range(len(boxes)):
            count += count_bits(touching(boxes, panel, row_of(windows, q)))
        at(counts, q)[0] = count
