"""The arrays that the kernels of a tree's search share, and the positions within them."""

from typing import NamedTuple

import numpy as np

from vecinos.engine.points import Stored
from vecinos.engine.search.candidates import MAX_OFFERS
from vecinos.engine.search.methods import quantizer
from vecinos.engine.search.methods.quantizer import Codebook
from vecinos.engine.search.windows import Filter
from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Longs,
    LongTable,
    Pointer,
    Singles,
    SingleTable,
    inlined,
)
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.layout import aligned_zeros
from vecinos.engine.simd.scalars import row_of
from vecinos.engine.simd.tiles import STRIP_ROWS

LEAF = STRIP_ROWS
BLOCK = LEAF * LEAF
MARGIN = 1 + 1e-9  # A query reaches this much farther, to cover the rounding of float64.

# These are positions in the state of a query. It reaches as far as a point can be and still be
# offered, and the limit on a box is the same as a reduced distance. `BRANCH` is the one
# whose blocks were last scored. The last four describe the query in the current block's frame.
REACH, BOX_LIMIT, NEAR_LIMIT, BRANCH, QUERY_ERROR, SHRINK, OFFSET, CLIPPED = range(8)
# Up to `LEAF` queries search a block together, each in a *slot*. These strips have an element for
# each slot: its query, a bit mask of its leaves, its limit on their scores, a bit mask of its first
# leaves, and the score below which the rows of those have been listed. The last three are scratch.
QUERY, LEAVES, LIMIT, FIRST, LISTED, RANKS, LEAST, TAKEN = (strip * LEAF for strip in range(8))
# A slot's own row holds the scores of the boxes, those of the current leaf, and the query's codes.
# Any bytes are in the second half of those.
BOX_SCORES, SCORES, CODES = (strip * LEAF for strip in range(3))


class Nodes(NamedTuple):
    order: Ints  # the points of each leaf, padded with -1 to whole blocks
    leaves: IntTable  # the lines of each leaf
    # For each block, the lines of its leaves' lowest codes, highest codes and first points.
    leaf_boxes: IntTable
    frames: FloatTable
    block_boxes: FloatTable  # a panel for each branch
    branch_boxes: FloatTable
    box_factors: Floats
    run: int  # All the queries search this many leaves of a flat tree before any goes on.


class Exact(NamedTuple):
    """How to take the coarse distance in float64, and how much longer it can be in the tree."""

    factors: Floats  # huge for a category, so that any mismatch reaches its cap
    # The same in float32 if the points are too, or only one if all are equal; otherwise empty.
    single_factors: Singles
    blank_costs: Floats
    stretch: float
    trust: float  # A hit whose codes are this many errors away from the query is not measured.
    weights: Ints  # see `Wanted`


class Queries(NamedTuple):
    points: FloatTable
    singles: SingleTable  # the same in float32, if that is exact and of use; otherwise empty
    coordinates: FloatTable  # the same, but rotated if the tree is, and padded to whole panels
    arranged: FloatTable  # the same, as the codebook arranges them
    caps: FloatTable  # a row for each query, or one for all
    code_caps: FloatTable  # the same, in the order of the codes
    errors: Floats  # of the rotation
    stops: Longs  # Only points with lower numbers are eligible.
    filter: Filter  # They must also pass this.
    homes: Longs  # each query's nearest block
    branch_scores: FloatTable
    block_scores: FloatTable  # those of one branch, which at first is the branch of the home
    buffers: LongTable


class Scratch(NamedTuple):
    states: FloatTable
    strips: Ints
    slots: IntTable
    first_scores: IntTable  # a strip for each of one query's first leaves
    codes: IntTable  # each query's codes, which a flat tree keeps from one run to the next
    waiting: LongTable  # for each block of a branch, how many queries wait for it, and which
    hits: IntTable  # the slot, the point and the score of each hit that waits to be measured
    batch: LongTable  # the same for those being measured, with their exact scores
    cells: FloatTable  # one row of steps, and one of a widened point
    work: Longs  # how many queries, and how many blocks, leaves and hits they have had


class Job(NamedTuple):
    book: Codebook
    points: Stored
    exact: Exact
    queries: Queries
    scratch: Scratch


def new_scratch(book: Codebook, nodes: Nodes, queries: Queries) -> Scratch:
    count, width = queries.points.shape
    room, has_runs = quantizer.room_for_codes(book), nodes.run < len(nodes.leaves)
    return Scratch(
        np.zeros((count, CLIPPED + 1)),
        aligned_zeros((TAKEN + LEAF,), np.int32),
        aligned_zeros((LEAF, CODES + (1 + book.in_bytes) * room), np.int32),
        np.empty((LEAF, LEAF), np.int32),
        np.empty((count, has_runs * min(2 * nodes.leaves.shape[1] // LEAF, room)), np.int32),
        np.empty((PANEL, count + 1), np.int64),
        np.empty((BLOCK + MAX_OFFERS, 3), np.int32),
        np.empty((MAX_OFFERS, 3), np.int64),
        aligned_zeros((2, max(width, queries.arranged.shape[1])), np.float64),
        np.array([count, 0, 0, 0]),
    )


@inlined
def caps_of(caps: FloatTable, q: int) -> Pointer:
    return row_of(caps, q if len(caps) > 1 else 0)
