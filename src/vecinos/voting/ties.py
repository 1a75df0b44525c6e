"""R's rule for tied distances: everyone as near as the k-th neighbour votes."""

from typing import NamedTuple, TypeVar

import numpy as np

from vecinos.simd.compiler import FloatTable, IntTable, Longs, kernel
from vecinos.simd.scalars import at

ROUNDING = 1e-12  # two results this close, relatively, are the same number
Distances = TypeVar("Distances", float, np.ndarray)


class Neighbours(NamedTuple):
    """(queries, listed), nearest first. A neighbour is a group of identical training rows.

    Lists are padded with neighbours that have no copies.
    """

    groups: np.ndarray
    distances: np.ndarray
    copies: np.ndarray


def reach(kth_distance: Distances, tolerance: float) -> Distances:
    """How far away a voter may be. The tolerance is on squared distances."""
    return kth_distance * ((1 + tolerance) ** 0.5 * (1 + ROUNDING))


def count_voters(neighbours: Neighbours, ks: np.ndarray, tolerance: float) -> np.ndarray:
    """(queries, ks): how many of the listed neighbours vote, for increasing `ks`."""
    counts = np.empty((len(neighbours.groups), len(ks)), np.int32)
    _count(neighbours.distances, neighbours.copies, ks, reach(1.0, tolerance), counts)
    return counts


@kernel
def _count(
    all_distances: FloatTable, all_copies: IntTable, ks: Longs, stretch: float, counts: IntTable
) -> None:
    size = all_distances.shape[1]
    for q in range(len(counts)):
        distances, copies = at(all_distances, q * size), at(all_copies, q * size)
        kth, rows, end = 0, np.int64(copies[0]), 1
        for i in range(len(ks)):
            while rows < ks[i] and kth + 1 < size and copies[kth + 1] > 0:
                kth += 1
                rows += copies[kth]
            while end < size and distances[end] <= distances[kth] * stretch:
                end += 1
            at(counts, q * len(ks))[i] = end
