"""Candidates, and the buffers in which search methods collect them.

Each query has a buffer of int64: its threshold, its length, and then its keys. A key holds a
32-bit score in its upper half and a point's number in its lower half, so keys sort by score.
A method offers every point that scores below the threshold, which falls as the buffer fills.

A short buffer is kept sorted, with vector instructions. A long one is appended to, and now and
then cut back to its lowest keys. Both are cheaper than a heap, whose branches are mispredicted.

No point outside the buffer scored below the threshold. The lower bound comes from that.
A radius search starts each threshold just beyond its radius, and has more room than it should need.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import measure
from vecinos.engine.simd.compiler import Pointer, inlined, subroutine
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.layout import aligned_zeros, rounded_up
from vecinos.engine.simd.scalars import INSERTED, at, bits_of, insert_sorted, lowest_bit
from vecinos.engine.simd.tiles import strip_below

THRESHOLD, _LENGTH, _KEYS = 0, INSERTED - 1, INSERTED  # positions in a buffer
NO_THRESHOLD = 2**31 - 1
LARGEST_REDUCED = 1e300  # a reduced distance that overflows counts as this
_NO_KEY = 2**63 - 1  # sorts last, and its lower half reads as point -1
_MOST_SORTED = 96


class Candidates(NamedTuple):
    points: np.ndarray  # (queries, listed), padded with -1; roughly nearest first, or by number
    lower_bounds: np.ndarray  # no other point is nearer than this; infinite if there is no other


class SearchMethod(ABC):
    cost_of_a_call = 0.0  # in nanoseconds, whatever the number of queries

    @abstractmethod
    def cost(self, size: int) -> float:
        """About how many nanoseconds a query takes."""

    @abstractmethod
    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        """At most `size` points for each query.

        With `radii`, the points that may be that near, by number. About `size` of them fit.
        """

    def first_size(self, depth: int) -> int:
        """How many candidates nearly always prove the nearest `depth`."""
        return depth + depth // 16 + 2


def new_buffers(n_queries: int, size: int, thresholds: np.ndarray | None = None) -> np.ndarray:
    if thresholds is not None:
        assert size > _MOST_SORTED, "only a buffer that is appended to may start unfilled"
        buffers = np.empty((n_queries, _KEYS + size + size // 2), np.int64)
        buffers[:, THRESHOLD], buffers[:, _LENGTH] = np.fmin(thresholds, NO_THRESHOLD), 0
        return buffers
    room = rounded_up(size + 1 if size <= _MOST_SORTED else 2 * size, INSERTED)
    buffers = aligned_zeros((n_queries, _KEYS + room), np.int64)
    buffers[:, THRESHOLD], buffers[:, _KEYS:] = NO_THRESHOLD, _NO_KEY
    return buffers


def sorted_keys(buffers: np.ndarray, size: int) -> np.ndarray:
    """The lowest `size` keys of each buffer. Read the thresholds only after this."""
    keys = buffers[:, _KEYS:]
    if size > _MOST_SORTED:
        keys.sort(axis=1)
        np.minimum(buffers[:, THRESHOLD], keys[:, size] >> 32, out=buffers[:, THRESHOLD])
    return keys[:, :size]


def listed_points(buffers: np.ndarray, size: int, by_number: bool) -> np.ndarray:
    """The points of `sorted_keys`, or else all the points of buffers that were given thresholds."""
    if not by_number:
        return sorted_keys(buffers, size).astype(np.int32)
    lengths = buffers[:, _LENGTH, None].astype(np.int32)
    places = np.arange(max(lengths.max(), 1), dtype=np.int32)
    points = buffers[:, _KEYS : _KEYS + len(places)].astype(np.int32)
    np.copyto(points, -1, where=places >= lengths)
    points.view(np.uint32).sort(axis=1)  # unsigned, so that the padding stays last
    return points


def with_padding(order: np.ndarray, multiple: int) -> np.ndarray:
    """Points' numbers, followed by -1 up to a multiple of some count."""
    return np.append(order, np.full(-len(order) % multiple, -1, np.int32))


def reduced_lower_bounds(buffers: np.ndarray) -> np.ndarray:
    """The thresholds as reduced distances, where the scores are those of `score_panels`."""
    thresholds = buffers[:, THRESHOLD]
    bounds = np.fmin((thresholds << 32).view(np.float64), LARGEST_REDUCED)
    return np.where(thresholds == NO_THRESHOLD, np.inf, bounds)


def thresholds_beyond(metric: Metric, radii: np.ndarray | None) -> np.ndarray | None:
    """The least scores of `score_panels` that no point within these distances has."""
    if radii is None:
        return None
    reduced = metric.to_reduced(radii)
    return np.where(reduced < LARGEST_REDUCED, (reduced.view(np.int64) >> 32) + 1, NO_THRESHOLD)


@subroutine
def _quickselect(keys: Pointer, count: int, place: int) -> None:
    """Put the key that belongs at `place` there, with the lower ones before it. All keys differ."""
    low, high = 0, count - 1
    while low < high:
        # The pivot is the median of three keys.
        a, b, c = low + (high - low) // 4, low + (high - low) // 2, high - (high - low) // 4
        if (keys[a] < keys[b]) != (keys[a] < keys[c]):
            b = a
        elif (keys[c] < keys[a]) != (keys[c] < keys[b]):
            b = c
        pivot, keys[b], split = keys[b], keys[high], low
        for i in range(low, high):  # no branch depends on a key, so none is mispredicted
            key = keys[i]
            keys[i], keys[split] = keys[split], key
            split += key < pivot
        keys[high], keys[split] = keys[split], pivot
        if split >= place:
            high = split - 1
        if split <= place:
            low = split + 1


@subroutine
def _cut(buffer: Pointer, keep: int) -> None:
    """Keep the `keep` lowest keys. The lowest score that is dropped becomes the threshold."""
    keys = at(buffer, _KEYS)
    _quickselect(keys, buffer[_LENGTH], keep)
    buffer[THRESHOLD] = min(buffer[THRESHOLD], keys[keep] >> 32)
    for i in range(keep, buffer[_LENGTH]):
        keys[i] = _NO_KEY
    buffer[_LENGTH] = keep


@inlined
def offer(buffer: Pointer, score: int, point: int, keep: int, size: int) -> None:
    """Add a point to a buffer made for `size`, of which at least the lowest `keep` are kept."""
    key, keys = np.int64(score) << 32 | point, at(buffer, _KEYS)
    if size <= _MOST_SORTED:
        # The length stays 0, and so is below every key, as `insert_sorted` needs.
        for start in range(keep & -INSERTED, -1, -INSERTED):
            insert_sorted(at(keys, start), key)
        buffer[THRESHOLD] = min(buffer[THRESHOLD], keys[keep] >> 32)
    else:
        keys[buffer[_LENGTH]] = key
        buffer[_LENGTH] += 1
        if buffer[_LENGTH] > keep + keep // 3 + 4:
            _cut(buffer, keep)


@subroutine
def score_panels(
    panels: Pointer, count: int, query: Pointer, params: Pointer, scratch: Pointer, scores: Pointer
) -> None:
    """Score `count` points by the upper half of their reduced distance, which rounds it down."""
    measure(panels, count // PANEL, query, params, scratch)
    for i in range(count):
        scores[i] = bits_of(scratch[i] if scratch[i] < LARGEST_REDUCED else LARGEST_REDUCED) >> 32


@inlined
def offer_strip(buffer: Pointer, scores: Pointer, points: Pointer, size: int) -> None:
    """Offer those of a strip of `points` that score below the threshold. Padding is -1."""
    hits = strip_below(scores, buffer[THRESHOLD])
    while hits:
        lane = lowest_bit(hits)
        hits &= hits - 1
        if points[lane] >= 0:
            offer(buffer, scores[lane], points[lane], size, size)
