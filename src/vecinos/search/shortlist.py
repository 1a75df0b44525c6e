"""Collecting the rows with the lowest scores.

A key is a 32-bit score above a 32-bit row number. Each query appends keys to its own buffer
and, now and then, cuts it to the lowest few: that is cheaper than keeping a heap. The buffer
starts with its length and its limit; no row that was left out scored below the limit.
"""

from typing import NamedTuple, Protocol

import numpy as np

from vecinos.simd.compiler import LongTable, Pointer, inlined, kernel, subroutine
from vecinos.simd.lanes import PANEL, lanes_below, load
from vecinos.simd.scalars import at, bits_of, lowest_bit

LENGTH, LIMIT, KEYS = range(3)
NO_LIMIT = 2**31 - 1
LARGEST_RAW = 1e300  # an overflow counts as this
_NO_KEY = 2**63 - 1
_OVERFLOW_ROOM = 64


class Shortlist(NamedTuple):
    rows: np.ndarray  # (queries, size), roughly nearest first, padded with -1
    floors: np.ndarray  # no other row is nearer than this; infinite if there is no other


class Method(Protocol):
    cost: float  # about how many nanoseconds a query takes

    def shortlist(self, queries: np.ndarray, size: int) -> Shortlist: ...


def new_buffers(queries: int, size: int) -> np.ndarray:
    buffers = np.empty((queries, KEYS + 2 * size + _OVERFLOW_ROOM), np.int64)
    buffers[:, LENGTH], buffers[:, LIMIT] = 0, NO_LIMIT
    return buffers


def listed_rows(buffers: np.ndarray, size: int) -> np.ndarray:
    """Cut the buffers to `size`, which settles their limits, and give their rows."""
    _close(buffers, size)
    return np.sort(buffers[:, KEYS : KEYS + size], axis=1).astype(np.int32)


def raw_floors(buffers: np.ndarray) -> np.ndarray:
    """The limits, where a score is the upper half of a float64."""
    limits = buffers[:, LIMIT]
    floors = np.fmin((limits << 32).view(np.float64), LARGEST_RAW)
    return np.where(limits == NO_LIMIT, np.inf, floors)


@subroutine
def select(keys: Pointer, count: int, place: int) -> None:
    """Put the key that belongs at `place` there, with the lower ones before it. Keys differ."""
    low, high = 0, count - 1
    while low < high:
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
    select(at(buffer, KEYS), buffer[LENGTH], keep)
    buffer[LENGTH], buffer[LIMIT] = keep, buffer[KEYS + keep] >> 32


@subroutine
def offer(buffer: Pointer, raw: Pointer, first_row: int, count: int, size: int) -> None:
    """Take in those of `count` consecutive rows whose raw scores are below the limit."""
    for start in range(0, count, PANEL):
        hits = lanes_below(load(at(raw, start)), buffer[LIMIT] << 32)
        while hits:
            i = start + lowest_bit(hits)
            hits &= hits - 1
            buffer[KEYS + buffer[LENGTH]] = bits_of(raw[i]) >> 32 << 32 | first_row + i
            buffer[LENGTH] += i < count
        if buffer[LENGTH] > 2 * size:
            cut(buffer, size)


@kernel
def _close(buffers: LongTable, size: int) -> None:
    for q in range(len(buffers)):
        buffer = at(buffers, q * buffers.shape[1])
        if buffer[LENGTH] > size:
            cut(buffer, size)
        for i in range(buffer[LENGTH], size):
            buffer[KEYS + i] = _NO_KEY
