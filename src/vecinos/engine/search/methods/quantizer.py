"""Scalar quantisation: rounding numbers to small integers, which changes a distance only slightly.

Each block of a tree has its own *frame*: an origin and a gain, fitted to the block's points. A
coordinate becomes the code `round((value - origin) * gain)`, and one unit of a code is a *step*. So
steps are small where points are dense. A query is encoded again for each block that it visits.

Rounding moves a point by a known number of steps, its *error*. By the triangle inequality, the
distance between two points' codes, less both errors, is a lower bound on their real distance.

A block's outliers, and distant queries, do not fit in a code. Under the L2 norm they are pulled in
to a sphere, and a coordinate that is still too large is clipped. Neither ever moves two points
apart, so the lower bounds stay true.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L2, MAX_NORM, CoarseMetric
from vecinos.engine.search.methods.integer_loops import Layout
from vecinos.engine.simd.compiler import Floats, Longs, Pointer, inlined, subroutine
from vecinos.engine.simd.lanes import (
    PANEL,
    is_blank,
    larger,
    least_of_lanes,
    load,
    smaller,
    splat,
    store,
    store_as_int16,
    sum_of_lanes,
    where,
)
from vecinos.engine.simd.layout import rounded_up
from vecinos.engine.simd.scalars import as_int16, at
from vecinos.engine.simd.tiles import (
    BYTE_BIAS,
    BYTES_PER_PACK,
    MAX_BYTE_CODE,
    byte_terms,
    pack_bytes,
)

# Positions in a frame. Its points' largest error and squared length are set as they are encoded.
# After the header come the origin, and then the steps for one unit of each coordinate.
GAIN, ERROR, LONGEST, _HEADER = 0, 1, 2, 4
N_PROBES = 16  # A frame is fitted to this many of its block's points.
# A sum of rotated columns is tested after each run of this many lines, and any other less often.
_ROTATED_SEGMENT, _SEGMENT = 8, 32

# The limits below are in steps. They keep the integer loops from overflowing.

# Any difference of two codes must fit in an int16.
_MAX_CODE = 16000
# Where blanks have a code, the others are kept far below it, so that a blank's gap nearly always
# reaches its cap. The greatest difference, 22767 + 10000, still fits in an int16.
BLANK_CODE = 22767
_MAX_CODE_WITH_BLANKS = 10000
# The mismatches of categories may have this L2 norm in all. Added to the squared distance of two
# points within `_MAX_CODE` of the origin, its square still fits in an int32.
_MAX_MISMATCH_NORM = 31000
_MAX_CAP = 2**15 - 1
# A block's usual points are within this of its origin, which leaves room for queries around it.
_USUAL_LENGTH = 4000
# Under L1 they are within this many times that, well below where two 16-bit sums saturate.
_L1_LENGTHS = 6
# A probe may make the steps at most this many times as large as the median probe would.
_MAX_OUTLIER = 12
# `pmaddubsw` sums half a squared distance in 16 bits, which wrap round beyond this distance.
_MAX_BYTE_DISTANCE = 362
_FAR = 1e90  # Even bytes are pulled in to this, so that their squares stay finite.
_ROUNDER = 1.5 * 2**52  # Adding and subtracting this rounds a float64 to a whole number.


class Codebook(NamedTuple):
    """How the points of a tree are encoded, in every frame.

    Attributes
    ----------
    layout : see `integer_loops`.
    in_bytes : whether the leaves hold bytes, which only the Euclidean distance can use.
    is_expanded : whether they hold int16 that have been through `expand`, and have no boxes.
    segment : a Euclidean sum may be abandoned after each run of this many lines.
    columns : the column of each code: first the numbers, and then the categories. Each part is
        padded with -1 to an even length, since the loops read two codes at a time.
    arranged : the same, but with each part padded to whole panels, as `encode` reads a row.
    factors : those of the numbers, padded with zeros to whole panels.
    max_error, max_code, radius : the limits, in steps, on a point's rounding error, on a code, and
        on the length of a point.
    """

    layout: Layout
    in_bytes: bool
    is_expanded: bool
    segment: int
    columns: Longs
    arranged: Longs
    factors: Floats
    max_error: float
    max_code: float
    radius: float


def _padded(columns: np.ndarray, multiple: int) -> np.ndarray:
    return np.array(columns.tolist() + [-1] * (-len(columns) % multiple), np.int64)


def in_columns(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return these columns of a table, padded to whole panels. Column -1 is zeros."""
    out = np.zeros((len(table), rounded_up(len(columns), PANEL)))
    np.copyto(out[:, : len(columns)], table.take(columns, axis=1), where=columns >= 0)
    return out


def codebook_for(coarse: CoarseMetric, is_rotated: bool, is_flat: bool, in_bytes: bool) -> Codebook:
    numbers, categories = np.flatnonzero(~coarse.categories), np.flatnonzero(coarse.categories)
    columns, arranged = (
        np.concatenate([_padded(numbers, by), _padded(categories, by)]) for by in (2, PANEL)
    )
    has_caps = coarse.has_point_caps[columns] & (columns >= 0)
    capped = np.flatnonzero(has_caps).max(initial=-1) // 2 + 1
    layout = coarse.norm, (len(numbers) + 1) // 2, len(columns) // 2, int(capped)
    factors = np.zeros(rounded_up(len(numbers), PANEL))
    factors[: len(numbers)] = coarse.factors[numbers]
    max_code = _MAX_CODE_WITH_BLANKS if coarse.norm == CAPPED_L1 else _MAX_CODE
    limits = (MAX_BYTE_CODE, _FAR) if in_bytes else (max_code, _MAX_CODE)
    error = {L2: len(numbers) ** 0.5, MAX_NORM: 1}.get(coarse.norm, len(numbers)) / 2
    segment = _ROTATED_SEGMENT if is_rotated else _SEGMENT
    is_expanded = is_flat and coarse.is_euclidean and not in_bytes
    return Codebook(
        layout,
        in_bytes,
        is_expanded,
        segment,
        columns,
        arranged,
        factors,
        error,
        *map(float, limits),
    )


def room_for_codes(book: Codebook) -> int:
    """Return the int32 of scratch space for one row: whole panels of codes, and then its caps."""
    return rounded_up(2 * book.layout[2], BYTES_PER_PACK) + PANEL // 2


def fit_frames(
    codebook: Codebook, coarse: CoarseMetric, blank_costs: np.ndarray, probes: np.ndarray
) -> np.ndarray:
    """Return a frame for each block, from `probes` of shape (blocks, `N_PROBES`, columns).

    A poor frame only costs speed.
    """
    categories, norm = coarse.categories, coarse.norm
    numbers, costs = probes[..., ~categories], coarse.factors[categories]
    width, padded = numbers.shape[2], len(codebook.factors)
    with np.errstate(all="ignore"):
        origins = numbers.mean(axis=1) if codebook.in_bytes else _medians(numbers)
        origins[~np.isfinite(origins)] = 0
        centred = (numbers - origins[:, None]) * codebook.factors[:width]
        gaps = np.fmax(abs(centred), 0)
        if len(costs):
            levels = probes[..., categories]
            gaps = np.concatenate([gaps, (levels != levels[:, ::-1]) * costs], axis=2)
        gains = np.array([byte_gain(centred[0])]) if codebook.in_bytes else _gains(gaps, norm)
    # If a block's probes are all alike, the distance between near neighbours sets its scale.
    gains[~((gains > 1e-120) & (gains < 1e120))] = codebook.max_code / 4 / coarse.typical
    # The cost of a mismatch or a blank must fit, even if the block has none within it.
    if norm == L2 and costs.any():
        gains = np.minimum(gains, _MAX_MISMATCH_NORM / math.hypot(*costs))
    elif most := max(costs.max(initial=0), np.fmax.reduce(blank_costs, initial=0)):
        gains = np.minimum(gains, codebook.max_code / most)
    frames = np.zeros((len(probes), _HEADER + 2 * padded))
    frames[:, GAIN], frames[:, _HEADER : _HEADER + width] = gains, origins
    frames[:, _HEADER + padded :] = gains[:, None] * codebook.factors
    return frames


def _medians(probes: np.ndarray) -> np.ndarray:
    """Return a middle value of each block's probes, in each column. Blanks sort last."""
    ordered = np.sort(probes, axis=1)
    middle = ordered[:, probes.shape[1] // 2]
    return np.where(middle == middle, middle, ordered[:, 0])


def _gains(gaps: np.ndarray, norm: int) -> np.ndarray:
    if norm == L2:
        lengths = np.sqrt(np.einsum("bpj,bpj->bp", gaps, gaps))
    else:
        lengths = gaps.max(axis=2)
        if norm != MAX_NORM:
            lengths = np.maximum(lengths, gaps.sum(axis=2) / _L1_LENGTHS)
    lengths.sort(axis=1)
    medians, longest = lengths[:, gaps.shape[1] // 2], lengths[:, -1]
    most = np.where(medians > 0, _MAX_OUTLIER * medians, np.inf)
    return _USUAL_LENGTH / np.maximum(np.minimum(longest / 2, most), medians)


def byte_gain(centred: np.ndarray) -> float:
    """Return the largest gain at which few cells are clipped, and few sums wrap round."""
    count, width = centred.shape
    gain = MAX_BYTE_CODE / np.sort(abs(centred).max(axis=1))[count * 9 // 10]
    if not BYTE_BIAS:
        return gain
    # Each sum takes two of every four columns of a segment.
    squares = np.zeros((count, rounded_up(width, 4 * _SEGMENT)))
    squares[:, :width] = np.square(centred - np.roll(centred, 1, axis=0))
    distances = np.sqrt(np.einsum("psjhc->psh", squares.reshape(count, -1, _SEGMENT, 2, 2)))
    return min(
        gain, _MAX_BYTE_DISTANCE / (distances.mean(axis=0) + 3.5 * distances.std(axis=0)).max()
    )


@subroutine
def _pull_in(steps: Pointer, count: int, radius: float) -> float:
    """Shorten a vector to `radius`, and return its squared length before that."""
    total = splat(0.0)
    for j in range(0, count, PANEL):
        x = larger(smaller(load(at(steps, j)), 10 * _FAR), -10 * _FAR)
        store(at(steps, j), x)
        total += x * x
    squares = sum_of_lanes(total)
    shrink = radius / np.sqrt(squares)
    for j in range(0, count, PANEL):
        store(at(steps, j), load(at(steps, j)) * shrink)
    return squares


@inlined
def encode(
    book: Codebook, row: Pointer, frame: Pointer, radius: float, steps: Pointer, out: Pointer
) -> tuple[float, float]:
    """Write the int16 codes of a row that is `arranged`. `steps` must have room for its numbers.

    Return the square of its length, or under other norms of its largest cell, and its squared
    rounding error.
    """
    (norm, numbers, pairs, _), count = book.layout, len(book.factors)
    codes, total = as_int16(out), splat(0.0)
    for j in range(0, count, PANEL):
        origin = at(frame, _HEADER + j)
        x = (load(at(row, j)) - load(origin)) * load(at(origin, count))
        store(at(steps, j), x)
        total = total + x * x if norm == L2 else larger(x * x, total)
    squares = sum_of_lanes(total) if norm == L2 else -least_of_lanes(splat(0.0) - total)
    if norm == L2 and not squares <= radius * radius:
        squares = _pull_in(steps, count, radius)
    total = splat(0.0)
    for j in range(0, count, PANEL):
        x = larger(smaller(load(at(steps, j)), book.max_code), -book.max_code)
        rounded = x + _ROUNDER - _ROUNDER
        if book.in_bytes:
            total += (rounded - x) * (rounded - x)
        elif norm == CAPPED_L1:
            rounded = where(is_blank(load(at(row, j))), float(BLANK_CODE), rounded)
        store_as_int16(at(codes, j), rounded)
    for j in range(0, 2 * (pairs - numbers), PANEL):
        # Levels beyond the range share a code. That can hide a mismatch, which lowers the bound.
        levels = load(at(row, count + j))
        x = smaller(levels - float(_MAX_CAP), BLANK_CODE - 1.0)
        store_as_int16(at(codes, 2 * numbers + j), where(is_blank(levels), float(BLANK_CODE), x))
    return squares, sum_of_lanes(total) if book.in_bytes else 0.0


@inlined
def error_of(book: Codebook, squared_error: float) -> float:
    """Return the most steps that rounding has moved a point, with a little for float64's own."""
    return (np.sqrt(squared_error) if book.in_bytes else book.max_error) * 1.001 + 0.001


@inlined
def encode_caps(caps: Pointer, count: int, gain: float, out: Pointer) -> None:
    """Convert caps, padded to whole panels, to steps. Rounding down keeps the bounds true."""
    for j in range(0, count, PANEL):
        store_as_int16(at(as_int16(out), j), smaller(load(at(caps, j)) * gain, float(_MAX_CAP)))


@inlined
def expand(codes: Pointer, pairs: int, factor: int) -> None:
    """Append the codes' sum of squares, and multiply them: a point's by 1, a query's by -2."""
    cells, total = as_int16(codes), 0
    for j in range(2 * pairs):
        total += cells[j] * cells[j]
        cells[j] *= factor
    codes[pairs] = total


@inlined
def byte_lines(book: Codebook) -> int:
    return book.layout[1] + 1 >> 1


@inlined
def as_bytes(codes: Pointer, book: Codebook, is_query: bool, out: Pointer) -> None:
    """Convert codes to `byte_lines` elements of four bytes, followed by each segment's own term.

    The codes must be padded with zeros to a whole `BYTES_PER_PACK`, and are overwritten.
    """
    lines, segment, n_segments = byte_lines(book), book.segment, 0
    for start in range(0, lines, segment):
        packed = 0
        for j in range(start, min(start + segment, lines), BYTES_PER_PACK // 4):
            packed += pack_bytes(at(codes, 2 * j), at(out, j), is_query)
        codes[n_segments] = byte_terms(packed, is_query)
        n_segments += 1
    for j in range(n_segments):
        out[lines + j] = codes[j]
