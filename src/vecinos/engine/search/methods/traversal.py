"""The order in which queries search the blocks of a tree, in one pass.

Each query first searches its nearest block, its *home*. The other blocks are then taken in turn,
each with all the queries that its box cannot rule out. That is done twice: for the blocks that are
well within a query's reach, which lower it, and then for the rest. Where boxes skip nearly
everything, this is an ordinary tree search. Where they skip little, it is a scan that stays in the
cache.
"""

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L2, MAX_NORM
from vecinos.engine.points import Stored
from vecinos.engine.search.candidates import LARGEST_REDUCED, THRESHOLD, Quota
from vecinos.engine.search.methods.block_search import search_block, set_reach
from vecinos.engine.search.methods.quantizer import Codebook
from vecinos.engine.search.methods.tree_arrays import (
    BOX_LIMIT,
    BRANCH,
    LEAF,
    MARGIN,
    NEAR_LIMIT,
    QUERY,
    Exact,
    Job,
    Nodes,
    Queries,
    Scratch,
    caps_of,
)
from vecinos.engine.simd.compiler import (
    Floats,
    Longs,
    Pointer,
    inlined,
    kernel,
    large_kernel,
)
from vecinos.engine.simd.lanes import (
    PANEL,
    is_below,
    lanes_below,
    larger,
    least_of_lanes,
    load,
    smaller,
    splat,
    store,
    where,
)
from vecinos.engine.simd.scalars import at, lowest_bit, row_of

_NEAR = 0.1  # A box is near if it is within this fraction of the limit that a query's home left.


@inlined
def _score_boxes(
    norm: int, panel: Pointer, factors: Floats, queries: Queries, q: int, out: Pointer
) -> None:
    """Write the reduced distance to each box of a panel, or infinity if none of it is eligible."""
    query, caps, stop = (
        row_of(queries.coordinates, q),
        caps_of(queries.caps, q),
        at(queries.stops, q)[0],
    )
    width, total = len(factors), splat(0.0)
    for j in range(width):
        low, high = load(at(panel, j * PANEL)), load(at(panel, (width + j) * PANEL))
        gap = larger(larger(low - query[j], splat(query[j]) - high), 0.0) * at(factors, j)[0]
        if norm == CAPPED_L1:
            gap = smaller(gap, load(at(panel, (2 * width + j) * PANEL)))
        gap = smaller(gap, caps[j])
        total = (
            larger(total, gap) if norm == MAX_NORM else total + (gap * gap if norm == L2 else gap)
        )
    is_eligible = is_below(load(at(panel, 3 * width * PANEL)), float(stop))
    store(out, where(is_eligible, smaller(total, LARGEST_REDUCED), np.inf))


@inlined
def _least(scores: Pointer, count: int) -> int:
    """Return the position of the least of some panels of scores."""
    least = splat(np.inf)
    for i in range(0, count, PANEL):
        least = smaller(least, load(at(scores, i)))
    just_above = least_of_lanes(least) * MARGIN + 1e-300
    for i in range(0, count, PANEL):
        lanes = lanes_below(load(at(scores, i)), just_above)
        if lanes:
            return i + lowest_bit(lanes)
    return 0


@kernel
def locate(norm: int, nodes: Nodes, queries: Queries) -> None:
    """Score every branch for each query, and find the nearest block of the nearest."""
    n_branches, factors = len(nodes.block_boxes), nodes.box_factors
    for q in range(len(queries.points)):
        scores, blocks = row_of(queries.branch_scores, q), row_of(queries.block_scores, q)
        branch = 0
        if n_branches > 1:
            for panel in range(len(nodes.branch_boxes)):
                boxes = row_of(nodes.branch_boxes, panel)
                _score_boxes(norm, boxes, factors, queries, q, at(scores, panel * PANEL))
            branch = _least(scores, n_branches)
        else:
            store(scores, splat(0.0))
        _score_boxes(norm, row_of(nodes.block_boxes, branch), factors, queries, q, blocks)
        at(queries.homes, q)[0] = branch * PANEL + _least(blocks, np.int64(PANEL))


@inlined
def _append(listed: Pointer, q: int) -> None:
    listed[0] += 1
    listed[listed[0]] = q


@large_kernel
def search(
    book: Codebook,
    nodes: Nodes,
    points: Stored,
    exact: Exact,
    queries: Queries,
    scratch: Scratch,
    quota: Quota,
    guesses: bool,
    by_home: Longs,
) -> None:
    """Fill the queries' buffers.

    Each step lists the queries that wait for each of a panel of blocks, and then searches those
    blocks. The first steps each take a run of queries with one home, and the others a branch.
    """
    norm, count, homes, states = (
        book.layout[0],
        len(queries.points),
        at(queries.homes, 0),
        scratch.states,
    )
    for q in range(count):
        threshold, error = row_of(queries.buffers, q)[THRESHOLD], at(queries.errors, q)[0]
        set_reach(row_of(states, q), threshold, norm, exact.stretch, error)
        row_of(states, q)[BRANCH] = homes[q] // PANEL
    job, waiting = Job(book, points, exact, queries, scratch), scratch.waiting
    in_order, block_scores = at(by_home, 0), queries.block_scores
    n_branches = len(nodes.block_boxes) if len(nodes.frames) > 1 else 0
    n_started, step, reached = 0, -1, 0
    while n_started < count or step + 1 < 2 * n_branches:
        for lane in range(PANEL):
            row_of(waiting, lane)[0] = 0
        if n_started < count:
            first_block = homes[in_order[n_started]]
            while n_started < count and homes[in_order[n_started]] == first_block:
                _append(at(waiting, 0), in_order[n_started])
                n_started += 1
        else:
            step += 1
            for q in range(0 if step else count):
                row_of(states, q)[NEAR_LIMIT] = _NEAR * row_of(states, q)[BOX_LIMIT]
            branch, which = step % n_branches, NEAR_LIMIT if step < n_branches else BOX_LIMIT
            first_block, reached = branch * PANEL, reached >> 1 if branch else 0
            for q in range(0 if branch % PANEL else count):
                scores = load(at(row_of(queries.branch_scores, q), branch))
                reached |= lanes_below(scores, row_of(states, q)[which])
            for q in range(count if reached & 1 else 0):
                state, out = row_of(states, q), row_of(block_scores, q)
                if row_of(queries.branch_scores, q)[branch] < state[which]:
                    panel, home = row_of(nodes.block_boxes, branch), homes[q] - first_block
                    if state[BRANCH] != branch:
                        _score_boxes(norm, panel, nodes.box_factors, queries, q, out)
                        state[BRANCH] = branch
                    near = lanes_below(load(out), state[NEAR_LIMIT])
                    if which == BOX_LIMIT:
                        near = lanes_below(load(out), state[BOX_LIMIT]) & ~near
                    near &= ~(1 << home) if 0 <= home < PANEL else -1
                    while near:
                        _append(row_of(waiting, lowest_bit(near)), q)
                        near &= near - 1
        for lane in range(PANEL):
            listed, n_left = at(row_of(waiting, lane), 1), 0
            for i in range(listed[-1]):  # A threshold may have fallen since its query was listed.
                listed[n_left] = q = listed[i]
                n_left += step < 0 or row_of(block_scores, q)[lane] < row_of(states, q)[BOX_LIMIT]
            for start in range(0, len(nodes.leaves), nodes.run):
                for i in range(0, n_left, LEAF):
                    n_slots = min(n_left - i, LEAF)
                    for slot in range(n_slots):
                        at(scratch.strips, QUERY)[slot] = listed[i + slot]
                    search_block(job, nodes, first_block + lane, start, n_slots, quota, guesses)
