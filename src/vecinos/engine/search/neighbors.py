"""The result of a search, and R's rule for ties: every row as near as the k-th is a neighbour."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from vecinos.engine.simd.compiler import FloatTable, IntTable, Longs, kernel
from vecinos.engine.simd.scalars import at

ROUNDING = 1e-12  # Two results whose relative difference is below this count as equal.
Distances = TypeVar("Distances", float, np.ndarray)


class Neighbors(NamedTuple):
    """Three arrays of shape (queries, listed), nearest first.

    A list holds the k nearest rows and all that tie with them; `count_with_ties` says where those
    end. After them may come other points, and then padding: count 0 at an infinite distance.
    In a radius search, a list holds all points within the radius and a few more, unsorted.
    """

    points: np.ndarray  # positions in `Index.points`, which are also the duplicate groups
    distances: np.ndarray
    counts: np.ndarray  # how many identical training rows the point stands for


# Receives the positions of some queries, and their neighbours. Worker threads call it, at the
# same time and in any order, and each query that is answered arrives exactly once.
Visit = Callable[[np.ndarray, Neighbors], None]


def visiting_among(visit: Visit, positions: np.ndarray) -> Visit:
    """Adapt `visit` to a search of only some of its queries: those at these `positions`."""
    return lambda searched, found: visit(positions[searched], found)


def tie_radius(kth_distance: Distances, tolerance: float) -> Distances:
    """Return the largest distance that ties with the k-th. The tolerance applies to squares."""
    return kth_distance * ((1 + tolerance) ** 0.5 * (1 + ROUNDING))


def count_with_ties(neighbors: Neighbors, ks: np.ndarray, tolerance: float) -> np.ndarray:
    """Count the listed points that hold the k nearest rows and their ties, for each k.

    `ks` must be increasing. The result has shape (queries, ks).
    """
    lengths = np.empty((len(neighbors.points), len(ks)), np.int32)
    _count_with_ties(neighbors.distances, neighbors.counts, ks, tie_radius(1.0, tolerance), lengths)
    return lengths


@kernel
def _count_with_ties(
    all_distances: FloatTable, all_counts: IntTable, ks: Longs, stretch: float, lengths: IntTable
) -> None:
    size = all_distances.shape[1]
    for q in range(len(lengths)):
        distances, counts = at(all_distances, q * size), at(all_counts, q * size)
        kth, rows, end = 0, np.int64(counts[0]), 1
        for i in range(len(ks)):
            while rows < ks[i] and kth + 1 < size and counts[kth + 1] > 0:
                kth += 1
                rows += counts[kth]
            while end < size and distances[end] <= distances[kth] * stretch:
                end += 1
            at(lengths, q * len(ks))[i] = end
