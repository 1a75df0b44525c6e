"""The inner loops of a vote.

Each query lists points, nearest first, with a weight for each. `n_voters` says how many of them
vote at each k. The sums are running ones: each k only adds the voters that the last one lacked.
If a query's own row is left out, `own_entries` names the entry that loses that row's weight.
"""

import numpy as np

from vecinos.engine.search.neighbors import ROUNDING
from vecinos.engine.simd.compiler import Floats, FloatTable, Ints, IntTable, Longs, kernel
from vecinos.engine.simd.scalars import at, lowest_bit

_HALF_MARGIN = 1e-9  # A running sum of weights that is this near to a half counts as a half.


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
    sparse_classes: Ints,
    sparse_spans: Longs,
    winners: IntTable,
    scratch: Floats,
    scratch_bits: Longs,
) -> None:
    """Write the probabilities and the winning class at each k.

    A tie between classes goes to the one whose voters have the smaller total distance,
    times the class's weight; then to the one that is commoner in training; then to
    the first in sorted order.

    Only the classes that have voters are written: to their places in `all_proba` or, if there
    are `sparse_spans`, as a `SparseProba`. `all_proba` and the scratch arrays start as zeros.
    """
    ks, n_classes, listed = n_voters.shape[1], class_sizes.shape[1], points.shape[1]
    votes, distance_sums = at(scratch, 0), at(scratch, n_classes)
    start, class_of, weight_of = at(starts, 0), at(entry_classes, 0), at(entry_weights, 0)
    words, is_sparse, written = (n_classes + 63) >> 6, len(sparse_spans) > 0, 0
    has_voters, voted, proba = at(scratch_bits, 0), at(scratch_bits, words), at(all_proba, 0)
    for q in range(len(n_voters)):
        offset = q % len(class_sizes) * n_classes
        size, class_weight = at(class_sizes, offset), at(class_weights, offset)
        point, distance = at(points, q * listed), at(distances, q * listed)
        weight, own = at(weights, q * weights.shape[1]), at(own_entries, q)[0]
        counted = n_voted = 0
        for place in range(q * ks, (q + 1) * ks):
            while counted < at(n_voters, place)[0]:
                for entry in range(start[point[counted]], start[point[counted] + 1]):
                    rows = weight_of[entry] - (at(own_weights, q)[0] if entry == own else 0.0)
                    c = np.int64(class_of[entry])
                    votes[c] += weight[counted] * rows
                    distance_sums[c] += distance[counted] * rows * (weight[counted] > 0)
                    has_voters[c >> 6] |= 1 << (c & 63)
                counted += 1
            n_voted, total, best, most = 0, 0.0, 0, 0.0
            for word in range(words):
                bits = has_voters[word]
                while bits:
                    c = voted[n_voted] = 64 * word + lowest_bit(bits)
                    bits &= bits - 1
                    n_voted += 1
                    vote = votes[c] * class_weight[c]
                    total += vote
                    lead = vote - most
                    if abs(lead) <= ROUNDING * most:
                        nearest = distance_sums[best] * class_weight[best]
                        lead = nearest - distance_sums[c] * class_weight[c]
                        if abs(lead) <= ROUNDING * nearest:
                            lead = size[c] - size[best]
                    if lead > 0:
                        best, most = c, vote
            at(winners, place)[0] = best
            for i in range(n_voted):
                c = voted[i]
                cell = written + i if is_sparse else place * n_classes + c
                proba[cell] = votes[c] * class_weight[c] / total
                if is_sparse:
                    at(sparse_classes, cell)[0] = c
            if is_sparse:
                span = at(sparse_spans, 2 * place)
                span[0], span[1] = written, written + n_voted
                written += n_voted
        for i in range(n_voted):
            votes[voted[i]] = distance_sums[voted[i]] = 0.0
            has_voters[voted[i] >> 6] = 0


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
    """Write the weighted mean at each k to `results`. Each point must have one entry."""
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


@kernel
def medians(
    points: IntTable,
    n_voters: IntTable,
    weights: FloatTable,
    starts: Ints,
    entry_values: Floats,
    running_weights: Floats,
    own_entries: Longs,
    own_weights: Floats,
    results: Floats,
    scratch: Longs,
) -> None:
    """Write the weighted median at each k to `results`.

    A point's entries are in order of value, and `running_weights` adds up their weights.

    It is a quickselect over each voter's range of entries, so a point of many rows costs only
    the logarithm of their number. An even split gives the mean of the middle two.
    """
    ks, listed = n_voters.shape[1], points.shape[1]
    start, value, running = at(starts, 0), at(entry_values, 0), at(running_weights, 0)
    voter, low, high = at(scratch, 0), at(scratch, listed), at(scratch, 2 * listed)
    cut = at(scratch, 3 * listed)
    for place in range(len(results)):
        q, count = place // ks, int(np.int64(at(n_voters, place)[0]))
        if place % ks and count == at(n_voters, place - 1)[0]:  # The voters are the same.
            at(results, place)[0] = at(results, place - 1)[0]
            continue
        point, weight = at(points, q * listed), at(weights, q * weights.shape[1])
        own, own_weight = at(own_entries, q)[0], at(own_weights, q)[0]
        middle, fraction = 0.0, 0.5 - _HALF_MARGIN
        for side in range(2):
            left, total = count, 0.0
            for i in range(count):
                voter[i], low[i], high[i] = i, start[point[i]], start[point[i] + 1]
                total += weight[i] * (running[high[i] - 1] - own_weight * (low[i] <= own < high[i]))
            # Find the least value whose votes, with all those below it, reach this fraction.
            below, found, reached = 0.0, 0.0, total
            while left:
                pivot, votes = value[low[left >> 1] + high[left >> 1] >> 1], below
                for i in range(left):
                    first, last = low[i], high[i]
                    while first < last:
                        if value[first + last >> 1] <= pivot:
                            first = (first + last >> 1) + 1
                        else:
                            last = first + last >> 1
                    cut[i] = first
                    if first > low[i]:
                        before = running[low[i] - 1] if low[i] > start[point[voter[i]]] else 0.0
                        rows = running[first - 1] - before - own_weight * (low[i] <= own < first)
                        votes += weight[voter[i]] * rows
                is_enough, kept = votes >= fraction * total, 0
                if is_enough:
                    found, reached = pivot, votes
                else:
                    below = votes
                for i in range(left):
                    first, last = (low[i], cut[i]) if is_enough else (cut[i], high[i])
                    last -= is_enough and last > first and value[last - 1] == pivot
                    voter[kept], low[kept], high[kept] = voter[i], first, last
                    kept += first < last
                left = kept
            middle, fraction = (middle + found) / 2 if side else found, 0.5 + _HALF_MARGIN
            if reached >= fraction * total:
                break
        at(results, place)[0] = middle
