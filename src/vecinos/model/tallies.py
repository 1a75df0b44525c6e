"""The inner loops of a vote.

Each query lists points, nearest first, with a weight for each. `n_voters` says how many of them
vote at each k. The sums are running ones: each k only adds the voters that the last one lacked.
A query's `own_entries` loses the weight of its left-out row.
"""

import numpy as np

from vecinos.engine.search.neighbors import ROUNDING
from vecinos.engine.simd.compiler import Floats, FloatTable, Ints, IntTable, Longs, kernel
from vecinos.engine.simd.scalars import at

_HALF_MARGIN = 1e-9  # running sums of weights this near a half are at it


@kernel
def class_votes(
    points: IntTable,
    distances: FloatTable,
    n_voters: IntTable,
    weights: FloatTable,
    starts: Ints,
    entry_classes: Ints,
    entry_weights: Floats,
    own_entries: Longs,
    own_weights: Floats,
    class_sizes: FloatTable,
    class_weights: FloatTable,
    all_proba: Floats,
    winners: IntTable,
    scratch: Floats,
) -> None:
    """A tie between classes goes to the one whose voters have the smaller total distance,
    times the class's weight; then to the one that is commoner in training; then to
    the first in sorted order."""
    ks, n_classes, listed = n_voters.shape[1], class_sizes.shape[1], points.shape[1]
    votes, distance_sums = at(scratch, 0), at(scratch, n_classes)
    start, class_of, weight_of = at(starts, 0), at(entry_classes, 0), at(entry_weights, 0)
    for q in range(len(n_voters)):
        line = q % len(class_sizes) * n_classes
        size, class_weight = at(class_sizes, line), at(class_weights, line)
        point, distance = at(points, q * listed), at(distances, q * listed)
        weight, own, counted = at(weights, q * weights.shape[1]), at(own_entries, q)[0], 0
        for c in range(n_classes):
            votes[c] = distance_sums[c] = 0.0
        for place in range(q * ks, (q + 1) * ks):
            while counted < at(n_voters, place)[0]:
                for entry in range(start[point[counted]], start[point[counted] + 1]):
                    rows = weight_of[entry] - (at(own_weights, q)[0] if entry == own else 0.0)
                    votes[class_of[entry]] += weight[counted] * rows
                    distance_sums[class_of[entry]] += (
                        distance[counted] * rows * (weight[counted] > 0)
                    )
                counted += 1
            proba, total, best = at(all_proba, place * n_classes), 0.0, 0
            for c in range(n_classes):
                proba[c] = votes[c] * class_weight[c]
                total += proba[c]
                lead = proba[c] - proba[best]
                if abs(lead) <= ROUNDING * proba[best]:
                    lead = (
                        distance_sums[best] * class_weight[best]
                        - distance_sums[c] * class_weight[c]
                    )
                    if abs(lead) <= ROUNDING * distance_sums[best] * class_weight[best]:
                        lead = size[c] - size[best]
                best = c if lead > 0 else best
            for c in range(n_classes):
                proba[c] /= total
            at(winners, place)[0] = best


@kernel
def means(
    points: IntTable,
    n_voters: IntTable,
    weights: FloatTable,
    entry_weights: Floats,
    entry_values: Floats,
    own_entries: Longs,
    own_weights: Floats,
    own_values: Floats,
    results: Floats,
) -> None:
    """Each point has one entry."""
    ks = n_voters.shape[1]
    for q in range(len(n_voters)):
        listed, weight = at(points, q * points.shape[1]), at(weights, q * weights.shape[1])
        own, total_weight, total, counted = at(own_entries, q)[0], 0.0, 0.0, 0
        own_weight = at(own_weights, q)[0]
        own_sum = own_weight * at(own_values, q)[0]
        for place in range(q * ks, (q + 1) * ks):
            while counted < at(n_voters, place)[0]:
                point = np.int64(listed[counted])
                rows, is_own = at(entry_weights, point)[0], point == own
                total_weight += weight[counted] * (rows - own_weight * is_own)
                total += weight[counted] * (rows * at(entry_values, point)[0] - own_sum * is_own)
                counted += 1
            at(results, place)[0] = total / total_weight


def medians(queries: np.ndarray, values: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """For votes sorted by query and value. An even split gives the mean of the middle two."""
    totals = np.bincount(queries, votes)
    running, halves = np.cumsum(votes / totals[queries]), np.arange(len(totals)) + 0.5
    below, above = (np.searchsorted(running, halves + side * _HALF_MARGIN) for side in (-1, 1))
    return (values[below] + values[above]) / 2
