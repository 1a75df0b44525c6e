"""The training rows nearest to each query: exactly k of them, or all that are within a radius."""

from itertools import pairwise

import numpy as np

from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors
from vecinos.engine.search.request import EVERY_ROW, Eligibility, Request
from vecinos.engine.simd.compiler import FloatTable, Ints, IntTable, Longs, LongTable, kernel
from vecinos.engine.simd.scalars import at, prefetch


def nearest_rows(
    index: Index, queries: np.ndarray, k: int, threads: int, eligibility: Eligibility = EVERY_ROW
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and rows, each of shape (queries, k), in order of (distance, row).

    So ties are broken by row number. Where fewer than k rows are eligible, NaN and -1 follow them.
    """
    distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    if eligibility.keys is not None:  # A query that matches no row is not visited.
        distances[:], rows[:] = np.nan, -1
    own_rows, duplicates = eligibility.own_rows, index.duplicates
    members = duplicates.by_group if duplicates.merged else (np.empty(0, np.int32),) * 2

    def visit(positions: np.ndarray, found: Neighbors) -> None:
        own = (
            np.full(len(positions), -1)
            if own_rows is None
            else own_rows[positions].astype(np.int64)
        )
        _first_rows(*found, *members, own, positions, distances, rows)

    index.search(Request(queries, k, 0.0, eligibility, needs_every_tie=False), visit, threads)
    return distances, rows


@kernel
def _first_rows(
    points: IntTable,
    all_distances: FloatTable,
    counts: IntTable,
    members: Ints,
    starts: Ints,
    own_rows: Longs,
    positions: Longs,
    out_distances: FloatTable,
    out_rows: LongTable,
) -> None:
    """Expand each point into its rows, and write each query's first k at its position.

    The lists are nearly in order already. But the rows of tied points interleave, and a square root
    can make two distances equal. Without `members`, each point is one row.
    """
    size, k = points.shape[1], out_rows.shape[1]
    for q in range(len(points)):
        distances, rows = (
            at(out_distances, at(positions, q)[0] * k),
            at(out_rows, at(positions, q)[0] * k),
        )
        length, ahead = 0, min(q + 4, len(points) - 1)
        for j in range(0, k + 7, 8):
            prefetch(at(out_distances, at(positions, ahead)[0] * k + j))
            prefetch(at(out_rows, at(positions, ahead)[0] * k + j))
        for i in range(min(size, k) if len(members) else 0):
            prefetch(at(starts, np.int64(at(points, ahead * size)[i])))
            soon = np.int64(at(points, (q + ahead) // 2 * size)[i])
            prefetch(at(members, np.int64(at(starts, soon)[0])))
        for i in range(q * size, (q + 1) * size):
            point, distance = np.int64(at(points, i)[0]), at(all_distances, i)[0]
            if not at(counts, i)[0] or (length == k and distance > distances[k - 1]):
                break
            first, stop = (at(starts, point)[0], at(starts, point)[1]) if len(members) else (0, 1)
            for member in range(first, stop):
                row, place = np.int64(at(members, member)[0]) if len(members) else point, length
                if row == at(own_rows, q)[0]:
                    continue
                while place and distances[place - 1] == distance and rows[place - 1] > row:
                    if place < k:
                        distances[place], rows[place] = distance, rows[place - 1]
                    place -= 1
                if place == k:
                    break
                distances[place], rows[place], length = distance, row, min(length + 1, k)
        for place in range(length, k):
            distances[place], rows[place] = np.nan, -1


class RowLists:
    """For each query, an array of `distances` and one of `rows`. Threads may `put` at once.

    With `by_distance` a list is in order of (distance, row). Otherwise it stays as it is put.
    """

    def __init__(self, n_queries: int, by_distance: bool) -> None:
        self.distances, self.rows = np.empty(n_queries, object), np.empty(n_queries, object)
        self.by_distance = by_distance

    def put(
        self, positions: np.ndarray, lengths: np.ndarray, distances: np.ndarray, rows: np.ndarray
    ) -> None:
        """`distances` and `rows` hold the lists of the queries at `positions`, end to end."""
        if self.by_distance and len(rows):
            order = _by_distance(lengths, distances, rows)
            distances, rows = distances[order], rows[order]
        ends = [0, *np.cumsum(lengths).tolist()]
        for lists, flat in ((self.distances, distances), (self.rows, rows.astype(np.intp))):
            views = [flat[start:end] for start, end in pairwise(ends)]
            lists[positions] = np.fromiter(views, object, len(views))


def rows_within(
    index: Index,
    queries: np.ndarray,
    radii: np.ndarray,
    threads: int,
    eligibility: Eligibility = EVERY_ROW,
    by_distance: bool = False,
) -> RowLists:
    """Return the eligible rows that are no farther from each query than its radius."""
    lists, own_rows = RowLists(len(queries), by_distance), eligibility.own_rows

    def visit(positions: np.ndarray, found: Neighbors) -> None:
        # Padding is at an infinite distance, and must stay outside even an infinite radius.
        inside = found.distances <= np.minimum(radii[positions, None], np.finfo(float).max)
        distances, rows = found.distances[inside], found.points[inside]
        if not index.duplicates.merged:
            lists.put(positions, np.count_nonzero(inside, axis=1), distances, rows)
            return
        lengths, counts = found.counts.sum(axis=1, where=inside), index.counts[rows]
        distances, rows = np.repeat(distances, counts), index.duplicates.members(rows, counts)
        if own_rows is not None:
            queried = np.repeat(np.nonzero(inside)[0], counts)
            is_other = rows != own_rows[positions][queried]
            distances, rows = distances[is_other], rows[is_other]
        lists.put(positions, lengths, distances, rows)

    index.search(Request(queries, eligibility=eligibility, radii=radii), visit, threads)
    return lists


def _by_distance(lengths: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the order that sorts each list by (distance, row).

    NumPy sorts plain integers several times faster than pairs, so one key packs the list's number,
    the distance's leading bits, and the position. Keys whose leading bits tie are sorted again.
    """
    n_low, n_high = len(rows).bit_length(), len(lengths).bit_length()
    keys = distances.view(np.int64) >> n_high + n_low << n_low | np.arange(len(rows))
    keys |= np.repeat(np.arange(len(lengths)) << 63 - n_high, lengths)
    keys.sort()
    order, leading = keys & (1 << n_low) - 1, keys >> n_low
    is_close = np.zeros(len(rows) + 1, bool)
    is_close[1:-1] = leading[1:] == leading[:-1]
    close = np.flatnonzero(is_close[1:] | is_close[:-1])
    some = order[close]
    order[close] = some[np.lexsort((rows[some], distances[some], leading[close]))]
    return order
