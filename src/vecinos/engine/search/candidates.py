"""Candidates, and the buffers in which search methods collect them.

Each query has a buffer of int64: a short header, and then its keys. A key holds a 32-bit score in
its upper half and a point's number in its lower half, so keys sort by score. A method offers every
point that scores below the buffer's threshold. Once the buffer holds enough, the threshold falls to
just beyond the last that is needed, so the points that tie with that one are kept too.

Every point that scored below the final threshold is in the buffer, so the threshold gives the
lower bound. A radius search starts each threshold just beyond its radius, and keeps so many points
that it seldom falls.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from vecinos.engine.search.windows import NO_FILTER, Filter
from vecinos.engine.simd.compiler import Ints, LongTable, Pointer, inlined, kernel, subroutine
from vecinos.engine.simd.scalars import SORTED_IN_REGISTERS, at, bits_of, from_bits, insert_sorted

# These are positions in a buffer. If some scores are only lower bounds, the slack holds the bits of
# the most by which their distances may be too low: negative if those scores are of the squares.
THRESHOLD, _LENGTH, _NEXT_CUT, SLACK, _KEYS = range(5)
LARGEST_REDUCED = 1e300  # A reduced distance that overflows counts as this.
# These are the scores of 2^1013, which is beyond that, and of 2^-960, whose square root is normal.
NO_THRESHOLD, _MIN_THRESHOLD = 2036 << 20, 63 << 20
# Up to this many keys are kept sorted. More are appended, and cut back when they have grown by a
# third, which is cheaper than a heap.
_SHORT_LIST = 32
_ROOM_FOR_TIES = 64
MAX_OFFERS = 32  # This many points may be offered between two calls of `settle`.
_NO_KEY = 2**63 - 1  # This sorts last, and its lower half reads as point -1.
_EMPTY = np.array([NO_THRESHOLD, 0, 0, 0, *[_NO_KEY] * SORTED_IN_REGISTERS])
NO_WEIGHTS = np.empty(0, np.int32)

# How many keys a buffer keeps, by how much a score may exceed the last of those and still tie with
# it, how many keys it has room for, and whether they are kept sorted.
Quota = tuple[int, int, int, bool]


class Candidates(NamedTuple):
    points: np.ndarray  # (queries, listed), padded with -1; roughly nearest first, or by number
    # No other point is nearer than this. It is infinite if there is no other, and NaN if unknown.
    lower_bounds: np.ndarray


class Wanted(NamedTuple):
    """Which points a method should list for some queries. Each array has an entry for each query.

    Attributes
    ----------
    size : how many of the nearest.
    tolerance : if given, also those whose squared distance is within this fraction of the last.
    floors : if given, also those that are no more than this farther than the last.
    weights : unless empty, how many each point may count as, towards `size`.
    radii : only points within these distances, which are then listed in order of their numbers.
    stops : only points whose numbers are below these. The lower bound says nothing of the others.
    filter : only points that pass it, with the same proviso.
    tied, n_tied : of the points at exactly this reduced distance, only the first `n_tied` by number
        need be listed, and the lower bound may ignore the rest. It applies only with `radii`.
    """

    size: int
    tolerance: float | None = None
    floors: np.ndarray | None = None
    weights: np.ndarray = NO_WEIGHTS
    radii: np.ndarray | None = None
    stops: np.ndarray | None = None
    tied: np.ndarray | None = None
    n_tied: int = 0
    filter: Filter = NO_FILTER

    @property
    def quota(self) -> Quota:
        # A score has 20 bits of fraction, so doubling a distance adds 2^20 to it.
        spare = 0 if self.tolerance is None else int(min(self.tolerance, 8) * 2**21) + 2
        room = self.size + self.size // 3 + _ROOM_FOR_TIES
        return self.size, spare, room, bool(self.size <= _SHORT_LIST)

    def stops_among(self, n_points: int, n_queries: int) -> np.ndarray:
        return np.full(n_queries, n_points) if self.stops is None else self.stops


class SearchMethod(ABC):
    """A way to propose candidates. The subclasses are in `methods`."""

    @abstractmethod
    def cost(self, count: int) -> float:
        """Estimate how many nanoseconds it takes to find `count` candidates for one query."""

    @abstractmethod
    def candidates(self, queries: np.ndarray, wanted: Wanted) -> Candidates:
        """Return each query's candidates. If too many tie, the lower bound shows that."""

    def in_order(self, queries: np.ndarray, positions: np.ndarray, threads: int) -> np.ndarray:
        """Return the `positions` of some queries, in the order that is fastest to search."""
        return positions


def new_buffers(n_queries: int, quota: Quota, reduced_radii: np.ndarray | None) -> np.ndarray:
    buffers = np.empty((n_queries, _KEYS + quota[2] + MAX_OFFERS), np.int64)
    buffers[:, : len(_EMPTY)] = _EMPTY
    if reduced_radii is not None:
        beyond = np.maximum((reduced_radii.view(np.int64) >> 32) + 1, _MIN_THRESHOLD)
        buffers[:, THRESHOLD] = np.where(reduced_radii < LARGEST_REDUCED, beyond, NO_THRESHOLD)
    return buffers


def read_buffers(buffers: np.ndarray, wanted: Wanted) -> tuple[np.ndarray, np.ndarray]:
    """Return the points in filled buffers, and lower bounds on the others' reduced distances."""
    width = _finish(buffers, wanted.quota)
    keys, thresholds = buffers[:, _KEYS : _KEYS + width], buffers[:, THRESHOLD]
    if wanted.radii is None and wanted.size > _SHORT_LIST:
        keys.sort(axis=1)
    points = keys.astype(np.int32)
    if wanted.radii is not None:
        points.view(np.uint32).sort(axis=1)  # Sorting as unsigned keeps the padding last.
    bounds = np.minimum((thresholds << 32).view(np.float64), LARGEST_REDUCED)
    bounds[thresholds == NO_THRESHOLD] = np.inf
    return points, bounds


@subroutine
def _quickselect(keys: Pointer, count: int, place: int) -> None:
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


@inlined
def _beyond_ties(buffer: Pointer, key: int, spare: int) -> int:
    """Return a threshold above every point that may tie with this one, if ties are wanted."""
    if not spare:
        return key >> 32
    reduced, slack = from_bits(key), from_bits(buffer[SLACK])
    reduced = (np.sqrt(reduced) - slack) ** 2 if slack < 0 else reduced + slack
    return max(score_of(reduced) + spare, _MIN_THRESHOLD)


@subroutine
def _cut(buffer: Pointer, quota: Quota) -> None:
    """Keep the lowest keys and those that tie with them, or as many as there is room for."""
    (keep, spare, room, _), keys, length = quota, at(buffer, _KEYS), buffer[_LENGTH]
    _quickselect(keys, length, keep - 1)
    threshold, kept = min(buffer[THRESHOLD], _beyond_ties(buffer, keys[keep - 1], spare)), keep
    for i in range(keep, length):
        keys[kept] = key = keys[i]
        kept += key >> 32 < threshold
    if kept > room - 8:
        threshold, kept = min(threshold, keys[keep - 1] >> 32), keep
    buffer[THRESHOLD], buffer[_LENGTH] = threshold, kept
    buffer[_NEXT_CUT] = min(kept + keep // 3 + 8, room)


@inlined
def offer(buffer: Pointer, score: int, point: int, quota: Quota) -> None:
    """Add a point that scores below the threshold to a buffer."""
    keys, place, key = at(buffer, _KEYS), buffer[_LENGTH], np.int64(score) << 32 | point
    buffer[_LENGTH] += 1
    if quota[3] and place < SORTED_IN_REGISTERS:
        insert_sorted(keys, key)
        return
    while quota[3] and place and keys[place - 1] > key:
        keys[place] = keys[place - 1]
        place -= 1
    keys[place] = key


@inlined
def settle(buffer: Pointer, quota: Quota, weights: Ints) -> None:
    """Lower a buffer's threshold after some offers, and drop the keys that are now beyond it."""
    (keep, spare, room, is_sorted), keys, length = quota, at(buffer, _KEYS), buffer[_LENGTH]
    if not is_sorted:
        if length >= max(buffer[_NEXT_CUT], keep):
            _cut(buffer, quota)
        return
    if len(weights):
        needed, total = 1, 0
        for i in range(min(length, keep - 1)):
            total += at(weights, keys[i] & 0xFFFFFFFF)[0]
            needed += total < keep
        keep = needed
    if length >= keep:
        threshold = min(buffer[THRESHOLD], _beyond_ties(buffer, keys[keep - 1], spare))
        if length >= room and keys[room - 1] >> 32 <= threshold:
            # Too many tie. They stay listed, since they show how far a second search must look.
            threshold, keep = keys[room - 1] >> 32, room
        while keep < length and keys[keep] >> 32 < threshold:
            keep += 1
        buffer[THRESHOLD], buffer[_LENGTH] = threshold, keep


@inlined
def score_of(reduced: float) -> int:
    """Return the upper 32 bits of a reduced distance, which sort as it does and round it down."""
    return bits_of(reduced if reduced < LARGEST_REDUCED else LARGEST_REDUCED) >> 32


@kernel
def _finish(buffers: LongTable, quota: Quota) -> int:
    """Cut every buffer, and pad it to the length of the longest. Return that length."""
    longest = 1
    for q in range(len(buffers)):
        buffer = at(buffers, q * buffers.shape[1])
        if not quota[3] and quota[0] < buffer[_LENGTH]:
            _cut(buffer, quota)
        longest = max(longest, buffer[_LENGTH])
    for q in range(len(buffers)):
        buffer = at(buffers, q * buffers.shape[1])
        for i in range(buffer[_LENGTH], longest):
            buffer[_KEYS + i] = _NO_KEY
    return longest
