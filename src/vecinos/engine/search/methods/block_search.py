"""The search of one block of a tree, by a few queries together."""

from typing import Any

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L2
from vecinos.engine.search.candidates import MAX_OFFERS, NO_THRESHOLD, THRESHOLD, Quota, settle
from vecinos.engine.search.methods import integer_loops, quantizer
from vecinos.engine.search.methods.hits import list_hits, list_sorted, offer_batch
from vecinos.engine.search.methods.quantizer import ERROR, GAIN, LONGEST
from vecinos.engine.search.methods.tree_arrays import (
    BLOCK,
    BOX_LIMIT,
    BOX_SCORES,
    CLIPPED,
    CODES,
    FIRST,
    LEAF,
    LEAST,
    LEAVES,
    LIMIT,
    LISTED,
    MARGIN,
    OFFSET,
    QUERY,
    QUERY_ERROR,
    RANKS,
    REACH,
    SCORES,
    SHRINK,
    TAKEN,
    Job,
    Nodes,
    Scratch,
    caps_of,
)
from vecinos.engine.search.windows import Filter, has_rules, passes
from vecinos.engine.simd.compiler import IntTable, Pointer, Registers, inlined
from vecinos.engine.simd.scalars import at, count_bits, do_not_unroll, from_bits, lowest_bit, row_of
from vecinos.engine.simd.tiles import (
    BYTE_BIAS,
    MAX_SCORE,
    add,
    any_below,
    least_row,
    load_tile,
    rows_below,
    rows_in_range,
    rows_with_bit,
    store_least,
    store_ranks,
    store_rows,
    store_tile,
)

_FIRST_LEAVES = 3  # A query starts with this many leaves, nearest first, to get a low threshold.
_SURE = 3.0  # A guessed threshold allows for this many standard deviations.
_BYTE_RADIUS = 1.25  # A distant query is pulled in to this many times the longest point's bytes.
_SATURATED = 2.0**16 - 1


@inlined
def set_reach(state: Pointer, threshold: int, norm: int, stretch: float, error: float) -> None:
    reduced = from_bits(threshold << 32)
    reach = ((np.sqrt(reduced) if norm == L2 else reduced) * stretch + error) * MARGIN
    box_limit = reach * reach if norm == L2 else reach
    state[REACH], state[BOX_LIMIT] = reach, box_limit if threshold > 0 else 0.0


@inlined
def _limit(state: Pointer, norm: int, gain: float) -> Any:
    """Return an integer score that no point within a query's reach can have.

    If the query is s u, where u is what was encoded and no point is longer than r, then
    |s u - x|^2 >= s |u - x|^2 + (s - 1) (s |u|^2 - r^2). So a distant query keeps a close bound.
    """
    steps = state[REACH] * gain
    if state[SHRINK] < 1:
        steps = np.sqrt(max((steps * steps - state[OFFSET]) * state[SHRINK], 0.0))
    steps += state[QUERY_ERROR]
    score = steps * steps if norm == L2 else steps
    return np.int64(score) + 1 if score < MAX_SCORE - 1 else MAX_SCORE


@inlined
def _two_of(bits: int) -> tuple[int, int, int]:
    """Return the positions of the two lowest bits, or of the only one twice, and the other bits."""
    rest = bits & bits - 1
    return lowest_bit(bits), lowest_bit(rest if rest else bits), rest & rest - 1


@inlined
def _both(first: Pointer, a: int, b: int, stride: int) -> tuple[Pointer, Pointer]:
    return at(first, a * stride), at(first, b * stride)


@inlined
def _stored(tile: Registers, scores: Pointer, stride: int, limits: Pointer, a: int, b: int) -> int:
    """Store the scores of slots `a` and `b`, and return a mask of those that have a hit."""
    store_tile(_both(scores, a, b, stride), tile)
    first, second = any_below(tile, np.int64(limits[a]), np.int64(limits[b]))
    return first << a | second << b


@inlined
def _score_bytes(
    lines: Pointer, count: int, segment: int, slots: IntTable, limits: Pointer, n_slots: int
) -> int:
    """Score a leaf of `count` lines for every slot, and return a mask of those that have a hit.

    No branch depends on that, since hits are rare and would be mispredicted.
    """
    stride = slots.shape[1]
    codes, with_hits = at(slots, (stride + CODES) // 2), 0
    if count <= segment:
        for a in range(0, n_slots, 2):
            do_not_unroll()
            found = integer_loops.halved_squared_l2(
                lines, _both(codes, a, a + 1, stride), 0, count, count
            )
            with_hits |= _stored(found, at(slots, SCORES), stride, limits, a, a + 1)
        return with_hits
    first_bias = (count - 1) // segment * BYTE_BIAS
    for a in range(0, n_slots, 2):
        queries, out = _both(codes, a, a + 1, stride), _both(at(slots, SCORES), a, a + 1, stride)
        start, terms, bias, below = 0, count, first_bias, 1
        while below and start < count:
            found = integer_loops.halved_squared_l2(
                lines, queries, start, min(start + segment, count), terms
            )
            if start:  # There are too few registers to hold the total too.
                found = add(found, load_tile(out))
            store_tile(out, found)
            first, second = any_below(found, limits[a] + bias, limits[a + 1] + bias)
            start, terms, bias, below = (
                start + segment,
                terms + 1,
                bias - BYTE_BIAS,
                first + 2 * second,
            )
        with_hits |= below << a
    return with_hits


@inlined
def _score_expanded(
    lines: Pointer, count: int, slots: IntTable, limits: Pointer, n_slots: int
) -> int:
    stride, with_hits = slots.shape[1], 0
    for a in range(0, n_slots, 2):
        do_not_unroll()
        queries = _both(at(slots, CODES), a, a + 1, stride)
        found = integer_loops.expanded_squared_l2(lines, queries, count)
        with_hits |= _stored(found, at(slots, SCORES), stride, limits, a, a + 1)
    return with_hits


@inlined
def _score_int16(
    layout: integer_loops.Layout,
    segment: int,
    lines: Pointer,
    slots: IntTable,
    limits: Pointer,
    visitors: int,
) -> int:
    """Do the same for a leaf of int16, and for only the slots in the bit mask `visitors`."""
    (norm, numbers, pairs, _), stride, with_hits = layout, slots.shape[1], 0
    is_euclidean = norm == L2 and pairs == numbers
    while visitors and is_euclidean:
        a, b, visitors = _two_of(visitors)
        queries, own_limits = (
            _both(at(slots, CODES), a, b, stride),
            (np.int64(limits[a]), np.int64(limits[b])),
        )
        found = integer_loops.squared_l2(lines, queries, pairs, segment, own_limits)
        with_hits |= _stored(found, at(slots, SCORES), stride, limits, a, b)
    while visitors:
        a, b, visitors = _two_of(visitors)
        found = integer_loops.scores(layout, lines, 0, _both(at(slots, CODES), a, b, stride))
        with_hits |= _stored(found, at(slots, SCORES), stride, limits, a, b)
    return with_hits


@inlined
def _guessed(quota: Quota, fraction: float) -> Any:
    """Return the quota for the first `fraction` of a flat tree.

    Its points are shuffled, so a tenth of them holds about a tenth of the nearest, and so on.
    Keeping few more than that makes the threshold fall early. If the guess is too low, the lower
    bound is still true, and the query is searched again.
    """
    keep, spare, room, is_sorted = quota
    expected = keep * fraction
    return min(keep, np.int64(expected + _SURE * np.sqrt(expected)) + 3), spare, room, is_sorted


@inlined
def _set_limit(job: Job, slot: int, gain: float) -> None:
    """Convert a slot's reach to a limit on scores, and drop the leaves whose boxes are beyond."""
    book, scratch, strips = job.book, job.scratch, at(job.scratch.strips, 0)
    limit = _limit(row_of(scratch.states, np.int64(strips[QUERY + slot])), book.layout[0], gain)
    if book.in_bytes:
        n_segments = (quantizer.byte_lines(book) - 1) // book.segment + 1
        strips[LIMIT + slot] = (limit >> 1) + (2 - BYTE_BIAS) * n_segments + 1
    else:
        strips[LIMIT + slot] = limit
        finished = strips[FIRST + slot] if limit <= strips[LISTED + slot] else 0
        strips[LEAVES + slot] &= rows_below(row_of(scratch.slots, slot), limit) & ~finished


@inlined
def _enter(job: Job, frame: Pointer, q: int, codes: Pointer) -> None:
    """Encode a query in a block's frame, and note in its state what that has lost."""
    book, _, _, queries, scratch = job
    (norm, numbers, pairs, _), radius, state = book.layout, book.radius, row_of(scratch.states, q)
    if book.in_bytes:
        radius = min(_BYTE_RADIUS * np.sqrt(frame[LONGEST]) + 1, radius)
    row, steps = row_of(queries.arranged, q), at(scratch.cells, 0)
    squares, moved = quantizer.encode(book, row, frame, radius, steps, codes)
    state[QUERY_ERROR], state[SHRINK] = frame[ERROR] + quantizer.error_of(book, moved), 1.0
    if norm == L2 and frame[LONGEST] <= radius * radius < squares:
        scale = np.sqrt(squares) / radius
        state[SHRINK] = 1 / scale
        state[OFFSET] = (scale - 1) * (scale * radius * radius - frame[LONGEST])
    if norm == CAPPED_L1 or pairs > numbers:
        caps = caps_of(queries.code_caps, q)
        quantizer.encode_caps(caps, 2 * pairs, frame[GAIN], at(codes, pairs))
    if book.is_expanded:
        quantizer.expand(codes, pairs, -2)
    # Beyond this many steps, a distance may have been shortened by clipping, or have saturated.
    state[CLIPPED] = _SATURATED
    if max(squares, frame[LONGEST]) > book.max_code**2:
        state[CLIPPED] = book.max_code - np.sqrt(squares)


@inlined
def _copy(source: Pointer, out: Pointer, count: int) -> None:
    for j in range(count):
        out[j] = source[j]


@inlined
def _admit(
    job: Job, frame: Pointer, boxes: Pointer, highs: int, n_slots: int, is_new: bool
) -> tuple[int, int]:
    """Encode the slots' queries, and find the leaves whose boxes are within the reach of each.

    Unless the frame `is_new` to them, their codes have been kept. Return a bit mask of all those
    leaves, and one of the slots that have no threshold yet.
    """
    book, _, _, queries, scratch = job
    (norm, numbers, pairs, capped), slots = book.layout, scratch.slots
    strips, stride, leaves, starters = at(scratch.strips, 0), slots.shape[1], 0, 0
    for slot in range(n_slots):
        q, own = np.int64(strips[QUERY + slot]), row_of(slots, slot)
        codes = at(own, (stride + CODES) // 2 if book.in_bytes else CODES)
        if is_new:
            _enter(job, frame, q, at(own, CODES))
            if book.in_bytes:
                quantizer.as_bytes(at(own, CODES), book, True, codes)
        kept = row_of(scratch.codes, q)
        _copy(codes if is_new else kept, kept if is_new else codes, scratch.codes.shape[1])
    layout = norm, min(numbers, highs), min(pairs, highs), capped
    for a in range(0, n_slots if highs else 0, 2):
        codes, out = (
            _both(at(slots, CODES), a, a + 1, stride),
            _both(at(slots, BOX_SCORES), a, a + 1, stride),
        )
        store_tile(out, integer_loops.scores(layout, boxes, highs, codes))
    for slot in range(LEAF):
        strips[LEAVES + slot] = strips[FIRST + slot] = 0
    for slot in range(n_slots):
        q = np.int64(strips[QUERY + slot])
        strips[LEAVES + slot] = rows_in_range(at(boxes, 2 * highs * LEAF), at(queries.stops, q)[0])
        _set_limit(job, slot, frame[GAIN])
        leaves |= strips[LEAVES + slot] & 0xFFFFFFFF
        starters |= (row_of(queries.buffers, q)[THRESHOLD] == NO_THRESHOLD) << slot
    return leaves, starters


@inlined
def _settle(job: Job, slot: int, gain: float, quota: Quota) -> None:
    """Lower a slot's threshold and its limits after some offers."""
    book, _, exact, queries, scratch = job
    q = np.int64(at(scratch.strips, QUERY)[slot])
    state, buffer = row_of(scratch.states, q), row_of(queries.buffers, q)
    before = buffer[THRESHOLD]
    settle(buffer, quota, exact.weights)
    if buffer[THRESHOLD] < before:
        set_reach(state, buffer[THRESHOLD], book.layout[0], exact.stretch, at(queries.errors, q)[0])
        _set_limit(job, slot, gain)


@inlined
def _passing(test: Filter, q: int, points: Pointer, rows: int, work: Pointer) -> int:
    """Return those of a leaf's `rows`, which are a bit mask, that pass a query's filter."""
    kept = 0
    work[3] += count_bits(rows)
    while rows:
        i, rows = lowest_bit(rows), rows & rows - 1
        kept |= np.int64(passes(test, q, np.int64(points[i]))) << i
    return kept


@inlined
def _list_nearest(scratch: Scratch, order: Pointer, slot: int, n_leaves: int, keep: int) -> int:
    """List a few more than the `keep` nearest rows of a slot's first leaves, and return how many.

    Each row of a strip keeps its least score over those leaves. The rank of `keep` among these
    minima is close to that among all the scores, and is found without a branch.
    """
    strips, n_hits, rank = at(scratch.strips, 0), 0, min(keep + keep // 4, LEAF - 1)
    least, ranks = at(strips, LEAST), at(strips, RANKS)
    store_rows(least, row_of(scratch.first_scores, 0), -1)
    for i in range(1, n_leaves):
        store_least(least, row_of(scratch.first_scores, i))
    store_ranks(ranks, least)
    listed = np.int64(least[lowest_bit(rows_below(ranks, rank + 1) & ~rows_below(ranks, rank))])
    strips[LISTED + slot] = listed
    for i in range(n_leaves):
        scores, points = row_of(scratch.first_scores, i), at(order, strips[TAKEN + i] * LEAF)
        n_hits += list_hits(
            scores, rows_below(scores, listed), points, slot, row_of(scratch.hits, n_hits)
        )
    return n_hits


@inlined
def search_block(
    job: Job, nodes: Nodes, block: int, start: int, n_slots: int, whole_quota: Quota, guesses: bool
) -> None:
    """Search a block for the queries in the first slots, or a flat tree's run from leaf `start`.

    A query with no threshold first scores its nearest leaves alone, and is offered the nearest of
    their rows. Then each leaf is taken once, by all the queries that still need it.
    """
    book, _, _, queries, scratch = job
    frame, boxes = row_of(nodes.frames, block), row_of(nodes.leaf_boxes, block)
    highs, slots = nodes.leaf_boxes.shape[1] // (2 * LEAF), scratch.slots
    strips, order = at(scratch.strips, 0), at(nodes.order, block * BLOCK)
    limits, work, quota = at(strips, LIMIT), at(scratch.work, 0), whole_quota
    leaves, starters = _admit(job, frame, boxes, highs, n_slots, start == 0)
    leaves, starters = (leaves, starters) if highs else (1, 0)
    leaf, n_first, n_hits, every_slot = start - 1, 0, 0, (1 << n_slots) - 1
    work[1] += n_slots
    while leaves:
        is_first, left = starters != 0, 0
        if is_first:
            slot = lowest_bit(starters)
            left = strips[LEAVES + slot] & ~strips[FIRST + slot] & 0xFFFFFFFF
            if not left:
                starters &= starters - 1
                continue
            leaf, visitors = least_row(row_of(slots, slot), left), 1 << slot
        elif highs:
            leaf, leaves = lowest_bit(leaves), leaves & leaves - 1
            visitors = rows_with_bit(at(strips, LEAVES), leaf)
        else:
            leaf, visitors = leaf + 1, every_slot
            leaves = 1 if leaf + 1 < min(start + nodes.run, len(nodes.leaves)) else 0
            quota = _guessed(whole_quota, (leaf + 1) / len(nodes.leaves)) if guesses else quota
        work[2] += count_bits(visitors)

        lines, points = row_of(nodes.leaves, block * LEAF + leaf), at(order, leaf * LEAF)
        if book.in_bytes:
            count = quantizer.byte_lines(book)
            with_hits = visitors & _score_bytes(lines, count, book.segment, slots, limits, n_slots)
        elif book.is_expanded:
            with_hits = visitors & _score_expanded(lines, book.layout[2], slots, limits, n_slots)
        else:
            with_hits = _score_int16(book.layout, book.segment, lines, slots, limits, visitors)
        with_hits, batch_size = visitors if is_first else with_hits, min(quota[0] + 1, MAX_OFFERS)
        while with_hits:
            slot, with_hits = lowest_bit(with_hits), with_hits & with_hits - 1
            scores, q = at(row_of(slots, slot), SCORES), np.int64(strips[QUERY + slot])
            stop, hits = at(queries.stops, q)[0], row_of(scratch.hits, n_hits)
            rows = rows_below(scores, np.int64(limits[slot])) & rows_in_range(points, stop)
            if strips[FIRST + slot] >> (leaf & LEAF - 1) & 1:
                rows &= ~rows_below(scores, np.int64(strips[LISTED + slot]))
            if has_rules(queries.filter):
                rows = _passing(queries.filter, q, points, rows, work)
            if is_first:
                store_rows(row_of(scratch.first_scores, n_first), scores, rows)
                strips[TAKEN + n_first], n_first = leaf, n_first + 1
                strips[FIRST + slot] |= 1 << leaf
                if left == 1 << leaf or n_first >= _FIRST_LEAVES + quota[0] // 8:
                    n_hits = _list_nearest(scratch, order, slot, n_first, quota[0])
                    starters, n_first, batch_size = starters & starters - 1, 0, MAX_OFFERS
            elif count_bits(rows) > batch_size:  # The nearest of them may rule out the others.
                n_hits += list_sorted(scores, rows, points, slot, at(strips, RANKS), hits)
            else:
                n_hits += list_hits(scores, rows, points, slot, hits)
        if not is_first and leaves and n_hits < batch_size:
            continue

        done = np.int64(0)
        while done < n_hits:
            done, offered = offer_batch(job, frame[GAIN], done, n_hits, batch_size, quota)
            while offered:
                slot, offered = lowest_bit(offered), offered & offered - 1
                _settle(job, slot, frame[GAIN], quota)
        n_hits = 0
