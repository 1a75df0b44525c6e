"""Offering a leaf's *hits*, the points that its codes cannot rule out, to the queries' buffers.

Where the codes are precise, a hit is offered at its lower bound, and the threshold allows for their
error. Any other hit is first measured in float64. So coarse codes cost only time, and never a
second search.
"""

from typing import Any

import numpy as np

from vecinos.engine.distances.base import L2, MAX_NORM
from vecinos.engine.points import Stored, prefetch_row, read_row
from vecinos.engine.search.candidates import SLACK, THRESHOLD, Quota, offer, score_of
from vecinos.engine.search.methods import integer_loops
from vecinos.engine.search.methods.tree_arrays import (
    CLIPPED,
    LEAF,
    LIMIT,
    MARGIN,
    QUERY,
    QUERY_ERROR,
    Exact,
    Job,
    caps_of,
)
from vecinos.engine.simd.compiler import Pointer, Singles, inlined
from vecinos.engine.simd.scalars import (
    add_in_any_order,
    add_square,
    as_float32,
    at,
    bits_of,
    count_bits,
    from_bits,
    lowest_bit,
    row_of,
)
from vecinos.engine.simd.tiles import MAX_SCORE, store_ranks

_PREFETCHED = 192  # This many bytes of every hit are fetched at once, and the rest in turn.


@inlined
def list_sorted(
    scores: Pointer, rows: int, points: Pointer, slot: int, ranks: Pointer, hits: Pointer
) -> int:
    """List a whole leaf, nearest first. Only the `rows`, a bit mask, keep their scores."""
    store_ranks(ranks, scores)
    for i in range(LEAF):
        hit = at(hits, 3 * ranks[i])
        hit[0], hit[1], hit[2] = slot, points[i], scores[i] if rows >> i & 1 else MAX_SCORE
    return LEAF


@inlined
def list_hits(scores: Pointer, rows: int, points: Pointer, slot: int, hits: Pointer) -> int:
    """List the `rows` of a leaf, which are a bit mask, and return how many there are."""
    count = count_bits(rows)
    while rows:
        i, rows = lowest_bit(rows), rows & rows - 1
        hits[0], hits[1], hits[2] = slot, points[i], scores[i]
        hits = at(hits, 3)
    return count


@inlined
def _squared_distance(row: Pointer, query: Pointer, factors: Pointer, width: int) -> float:
    total = 0.0
    for j in range(width):
        total = add_square(total, (row[j] - query[j]) * factors[j])
    return total


@inlined
def _is_beyond(row: Pointer, query: Pointer, factors: Singles, width: int, threshold: int) -> Any:
    """Return whether float32, which is twice as fast, proves that a point's score is too high."""
    total, factor = np.float32(0), np.float64(at(factors, 0)[0] if len(factors) == 1 else 1)
    for j in range(width if len(factors) == 1 else 0):
        total = add_square(total, row[j] - query[j])
    for j in range(0 if len(factors) == 1 else width):
        total = add_square(total, (row[j] - query[j]) * at(factors, j)[0])
    least = total * (factor * factor * (1 - (width + 8) * 2.0**-23))
    return 1e-25 < total < 1e35 and score_of(least) >= threshold


@inlined
def _coarse_distance(
    layout: integer_loops.Layout,
    points: Stored,
    exact: Exact,
    point: int,
    query: Pointer,
    caps: Pointer,
    scratch: Pointer,
) -> float:
    """Return the coarse distance to a point in float64, squared for L2."""
    (norm, numbers, pairs, _), (cells, cell_bytes, columns, _) = layout, points
    width, factors, blank_costs = len(exact.factors), at(exact.factors, 0), at(exact.blank_costs, 0)
    is_euclidean, stored = norm == L2 and pairs == numbers, at(cells, point * columns * cell_bytes)
    # Bytes and float32 are widened in registers, which is faster than through `scratch`.
    if is_euclidean and cell_bytes == 1 and columns == width:
        return _squared_distance(stored, query, factors, width)
    if is_euclidean and cell_bytes == 4 and columns == width:
        return _squared_distance(as_float32(stored), query, factors, width)
    row, total = read_row(points, point, scratch), 0.0
    if is_euclidean:
        return _squared_distance(row, query, factors, width)
    for j in range(width if norm == MAX_NORM else 0):
        gap = abs(row[j] - query[j]) * factors[j]
        total = max(total, gap if gap < caps[j] else caps[j])
    for j in range(0 if norm == MAX_NORM else width):
        x, blank_cost, cap = row[j], blank_costs[j], caps[j]
        gap = abs(x - query[j]) * factors[j]
        gap = gap if x == x else blank_cost
        gap = gap if gap < cap else cap
        total = add_in_any_order(total, gap * gap if norm == L2 else gap)
    return total


@inlined
def _measure_batch(job: Job, count: int, quota: Quota) -> int:
    """Measure and offer the batch's first `count` hits. Return a mask of the slots that took any.

    Each step has its own loop, so that waits for memory overlap and few branches are mispredicted.
    """
    book, points, exact, queries, scratch = job
    (cells, cell_bytes, columns, _), batch = points, at(scratch.batch, 0)
    of_slot, size, near, offered = at(scratch.strips, QUERY), cell_bytes * columns, 0, 0
    factors = exact.single_factors
    for i in range(count):
        prefetch_row(points, batch[3 * i + 1], _PREFETCHED)
    for i in range(count):
        if size > _PREFETCHED and i + 1 < count:
            prefetch_row(points, batch[3 * i + 4], 4096)
        q, point = np.int64(of_slot[batch[3 * i]]), batch[3 * i + 1]
        threshold, row = row_of(queries.buffers, q)[THRESHOLD], as_float32(at(cells, point * size))
        singles = row_of(queries.singles, q)
        if len(queries.singles) and _is_beyond(row, singles, factors, columns, threshold):
            continue
        query, caps, spare = row_of(queries.points, q), caps_of(queries.caps, q), scratch.cells
        reduced = _coarse_distance(book.layout, points, exact, point, query, caps, row_of(spare, 1))
        batch[3 * i + 2] = score_of(reduced)
        near |= (batch[3 * i + 2] < threshold) << i
    while near:
        hit, near = at(batch, 3 * lowest_bit(near)), near & near - 1
        offer(row_of(queries.buffers, np.int64(of_slot[hit[0]])), hit[2], hit[1], quota)
        offered |= 1 << hit[0]
    return offered


@inlined
def offer_batch(
    job: Job, gain: float, done: int, n_hits: int, size: int, quota: Quota
) -> tuple[int, int]:
    """Offer up to `size` of the listed hits, from number `done` on.

    Return how many are then done, and a bit mask of the slots whose buffers must be settled.
    """
    book, _, exact, queries, scratch = job
    is_squared, strips, batch = book.layout[0] == L2, at(scratch.strips, 0), scratch.batch
    step, n_to_measure, offered, n_taken = 1 / (gain * exact.stretch * MARGIN), 0, 0, 0
    while done < n_hits and n_taken < size:
        hit, done = row_of(scratch.hits, done), done + 1
        slot, point, score = np.int64(hit[0]), np.int64(hit[1]), hit[2]
        if score >= strips[LIMIT + slot]:  # The limit has fallen since the hit was listed.
            continue
        q, n_taken = np.int64(strips[QUERY + slot]), n_taken + 1
        state, buffer = row_of(scratch.states, q), row_of(queries.buffers, q)
        steps = np.sqrt(np.float64(score)) if is_squared else np.float64(score)
        error = state[QUERY_ERROR] + at(queries.errors, q)[0] * gain
        if not exact.trust * error <= steps < state[CLIPPED]:
            row_of(batch, n_to_measure)[0], row_of(batch, n_to_measure)[1] = slot, point
            n_to_measure += 1
            continue
        least = (steps - error) * step
        bound = score_of(least * least if is_squared else least)
        if bound < buffer[THRESHOLD]:
            offer(buffer, bound, point, quota)
            slack = max(2 * error * step, abs(from_bits(buffer[SLACK])))
            buffer[SLACK] = bits_of(-slack if is_squared else slack)
            offered |= 1 << int(slot)
    at(scratch.work, 3)[0] += n_taken
    return done, offered | (_measure_batch(job, n_to_measure, quota) if n_to_measure else 0)
