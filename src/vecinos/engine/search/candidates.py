"""Candidates, and the buffers in which search methods collect them.

Each query has a buffer of int64: its threshold, its length, and then its keys. A key holds a
32-bit score in its upper half and a point's number in its lower half, so keys sort by score.
A method appends every point that scores below the threshold. When the buffer has grown, it is
cut back to its lowest keys and the threshold falls. That is cheaper than keeping a heap, or a
sorted list.

Every point that scored below the final threshold is in the buffer, so the threshold gives the
lower bound. A radius search starts each threshold just beyond its radius, and makes the buffers
so large that they are seldom cut.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import measure
from vecinos.engine.simd.compiler import Pointer, inlined, subroutine
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.scalars import at, bits_of, lowest_bit
from vecinos.engine.simd.tiles import strip_below

THRESHOLD, _LENGTH, _KEYS = range(3)  # positions in a buffer
NO_THRESHOLD = 2**31 - 1
LARGEST_REDUCED = 1e300  # A reduced distance that overflows counts as this.
_SLACK = 8  # A buffer is cut when it exceeds the keys that it keeps by a third, plus this many.
_NO_KEY = 2**63 - 1  # This sorts last, and its lower half reads as point -1.


class Candidates(NamedTuple):
    points: np.ndarray  # (queries, listed), padded with -1; roughly nearest first, or by number
    lower_bounds: np.ndarray  # no other point is nearer than this; infinite if there is no other


class SearchMethod(ABC):
    """A way to propose candidates. The subclasses are in `methods`."""

    cost_of_a_call = 0.0  # in nanoseconds, whatever the number of queries

    @abstractmethod
    def cost(self, size: int) -> float:
        """Estimate how many nanoseconds it takes to find `size` candidates for one query."""

    @abstractmethod
    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        """Return at most `size` candidates for each query, roughly nearest first.

        With `radii`, return the points that may be within each radius, in order of their numbers.
        If many more than `size` are, some are dropped, and the lower bound shows it.
        """

    def first_size(self, depth: int) -> int:
        """Return how many candidates are nearly always enough to prove the nearest `depth`."""
        return depth + depth // 16 + 2


def new_buffers(n_queries: int, size: int, thresholds: np.ndarray | None = None) -> np.ndarray:
    """Return an empty buffer for each query. A radius search gives starting `thresholds`."""
    buffers = np.empty((n_queries, _KEYS + size + size // 3 + _SLACK + 1), np.int64)
    buffers[:, _LENGTH] = 0
    if thresholds is None:
        buffers[:, THRESHOLD], buffers[:, _KEYS:] = NO_THRESHOLD, _NO_KEY
    else:  # A radius search uses little of its large buffers, so clearing them would waste time.
        buffers[:, THRESHOLD] = np.fmin(thresholds, NO_THRESHOLD)
    return buffers


def sorted_keys(buffers: np.ndarray, size: int) -> np.ndarray:
    """Sort each buffer, and return its lowest `size` keys.

    This lowers the thresholds to cover the keys that it drops, so read them only afterwards.
    """
    keys = buffers[:, _KEYS:]
    keys.sort(axis=1)
    np.minimum(buffers[:, THRESHOLD], keys[:, size] >> 32, out=buffers[:, THRESHOLD])
    return keys[:, :size]


def listed_points(buffers: np.ndarray, size: int, by_number: bool) -> np.ndarray:
    """Return the numbers of each buffer's points, padded with -1.

    They are the best `size` in order of score or, with `by_number`, all of them in order of number.
    """
    if not by_number:
        return sorted_keys(buffers, size).astype(np.int32)
    lengths = buffers[:, _LENGTH, None].astype(np.int32)
    places = np.arange(max(lengths.max(), 1), dtype=np.int32)
    points = buffers[:, _KEYS : _KEYS + len(places)].astype(np.int32)
    np.copyto(points, -1, where=places >= lengths)
    points.view(np.uint32).sort(axis=1)  # Sorting as unsigned keeps the padding last.
    return points


def with_padding(order: np.ndarray, multiple: int) -> np.ndarray:
    """Return the points' numbers, followed by -1 until the length is a multiple of `multiple`."""
    return np.append(order, np.full(-len(order) % multiple, -1, np.int32))


def reduced_lower_bounds(buffers: np.ndarray) -> np.ndarray:
    """Convert the thresholds to reduced distances, for buffers whose scores are `score_of` them."""
    thresholds = buffers[:, THRESHOLD]
    bounds = np.fmin((thresholds << 32).view(np.float64), LARGEST_REDUCED)
    return np.where(thresholds == NO_THRESHOLD, np.inf, bounds)


def exact_buffers(
    metric: Metric, n_queries: int, size: int, radii: np.ndarray | None
) -> np.ndarray:
    """Return buffers for `score_of` the metric's reduced distances, within any `radii`."""
    if radii is None:
        return new_buffers(n_queries, size)
    reduced = metric.to_reduced(radii)
    beyond = (reduced.view(np.int64) >> 32) + 1  # No point within the radius has this score.
    return new_buffers(n_queries, size, np.where(reduced < LARGEST_REDUCED, beyond, NO_THRESHOLD))


def exact_candidates(metric: Metric, buffers: np.ndarray, size: int, by_number: bool) -> Candidates:
    """Read the candidates from `exact_buffers` that a method has filled."""
    points = listed_points(buffers, size, by_number)
    return Candidates(points, metric.from_reduced(reduced_lower_bounds(buffers)))


@subroutine
def quickselect(keys: Pointer, count: int, place: int) -> None:
    """Move the key of rank `place` to that position, with all lower keys before it.

    The keys must all be different.
    """
    low, high = 0, count - 1
    while low < high:
        # The pivot is the median of three keys.
        a, b, c = low + (high - low) // 4, low + (high - low) // 2, high - (high - low) // 4
        if (keys[a] < keys[b]) != (keys[a] < keys[c]):
            b = a
        elif (keys[c] < keys[a]) != (keys[c] < keys[b]):
            b = c
        pivot, keys[b], split = keys[b], keys[high], low
        for i in range(low, high):  # No branch depends on a key, so none is mispredicted.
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
    quickselect(keys, buffer[_LENGTH], keep)
    buffer[THRESHOLD] = min(buffer[THRESHOLD], keys[keep] >> 32)
    for i in range(keep, buffer[_LENGTH]):
        keys[i] = _NO_KEY
    buffer[_LENGTH] = keep


@inlined
def offer(buffer: Pointer, score: int, point: int, keep: int) -> None:
    """Append a point to a buffer, and cut the buffer back to its lowest `keep` if it is full."""
    buffer[_KEYS + buffer[_LENGTH]] = np.int64(score) << 32 | point
    buffer[_LENGTH] += 1
    if buffer[_LENGTH] > keep + keep // 3 + _SLACK:
        _cut(buffer, keep)


@inlined
def score_of(reduced: float) -> int:
    """Return the upper 32 bits of a reduced distance, which sort as it does and round it down."""
    return bits_of(reduced if reduced < LARGEST_REDUCED else LARGEST_REDUCED) >> 32


@subroutine
def score_panels(
    panels: Pointer, count: int, query: Pointer, params: Pointer, scratch: Pointer, scores: Pointer
) -> None:
    """Measure `count` points, and write the `score_of` each."""
    measure(panels, count // PANEL, query, params, scratch)
    for i in range(count):
        scores[i] = score_of(scratch[i])


@inlined
def offer_strip(buffer: Pointer, scores: Pointer, points: Pointer, size: int) -> None:
    """Offer each of a strip of `points` that scores below the threshold. Padding is -1."""
    hits = strip_below(scores, buffer[THRESHOLD])
    while hits:
        lane = lowest_bit(hits)
        hits &= hits - 1
        if points[lane] >= 0:
            offer(buffer, scores[lane], points[lane], size)
