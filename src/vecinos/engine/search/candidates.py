"""Candidates, and the buffers in which search methods collect them.

Each query has a buffer of int64: its length, its threshold, and then its keys. A key holds a
32-bit score in its upper half and a point's number in its lower half, so keys sort by score.
A method appends every point that scores below the threshold. When the buffer has grown, it is
cut back to its lowest keys and the threshold falls, which is cheaper than keeping a heap.

No point outside the buffer scored below the threshold. The lower bound comes from that.
"""

from typing import NamedTuple, Protocol

import numpy as np

from vecinos.engine.simd.compiler import LongTable, Pointer, inlined, kernel, subroutine
from vecinos.engine.simd.lanes import PANEL, lanes_below, load
from vecinos.engine.simd.scalars import at, bits_of, lowest_bit

LENGTH, THRESHOLD, KEYS = range(3)  # positions in a buffer
NO_THRESHOLD = 2**31 - 1
LARGEST_REDUCED = 1e300  # a reduced distance that overflows counts as this
_NO_KEY = 2**63 - 1  # sorts last, and its lower half reads as point -1
_SPARE_KEYS = 64  # a whole panel may be appended before the length is checked


class Candidates(NamedTuple):
    points: np.ndarray  # (queries, size), roughly nearest first, padded with -1
    lower_bounds: np.ndarray  # no other point is nearer than this; infinite if there is no other


class SearchMethod(Protocol):
    cost: float  # about how many nanoseconds a query takes

    def candidates(self, queries: np.ndarray, size: int) -> Candidates:
        """At most `size` points for each query."""


def new_buffers(n_queries: int, size: int) -> np.ndarray:
    buffers = np.empty((n_queries, KEYS + 2 * size + _SPARE_KEYS), np.int64)
    buffers[:, LENGTH], buffers[:, THRESHOLD] = 0, NO_THRESHOLD
    return buffers


def finish_buffers(buffers: np.ndarray, size: int) -> np.ndarray:
    """Cut the buffers to `size` and return their points. Read the thresholds only after this."""
    _cut_and_pad(buffers, size)
    return np.sort(buffers[:, KEYS : KEYS + size], axis=1).astype(np.int32)


def reduced_lower_bounds(buffers: np.ndarray) -> np.ndarray:
    """The thresholds as reduced distances, for buffers that `push` has filled."""
    thresholds = buffers[:, THRESHOLD]
    bounds = np.fmin((thresholds << 32).view(np.float64), LARGEST_REDUCED)
    return np.where(thresholds == NO_THRESHOLD, np.inf, bounds)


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


@inlined
def cut(buffer: Pointer, keep: int) -> None:
    """Keep the `keep` lowest keys. The lowest score that is dropped becomes the threshold."""
    _quickselect(at(buffer, KEYS), buffer[LENGTH], keep)
    buffer[LENGTH], buffer[THRESHOLD] = keep, buffer[KEYS + keep] >> 32


@subroutine
def push(buffer: Pointer, reduced: Pointer, first_point: int, count: int, size: int) -> None:
    """Append those of `count` consecutive points that score below the threshold.

    The score is the upper half of the float64 reduced distance, which rounds it down.
    """
    for start in range(0, count, PANEL):
        hits = lanes_below(load(at(reduced, start)), buffer[THRESHOLD] << 32)
        while hits:
            i = start + lowest_bit(hits)
            hits &= hits - 1
            buffer[KEYS + buffer[LENGTH]] = bits_of(reduced[i]) >> 32 << 32 | first_point + i
            buffer[LENGTH] += i < count  # the padding of the last panel is not kept
        if buffer[LENGTH] > 2 * size:
            cut(buffer, size)


@kernel
def _cut_and_pad(buffers: LongTable, size: int) -> None:
    for q in range(len(buffers)):
        buffer = at(buffers, q * buffers.shape[1])
        if buffer[LENGTH] > size:
            cut(buffer, size)
        for i in range(buffer[LENGTH], size):
            buffer[KEYS + i] = _NO_KEY
