"""Every training row within a distance of each query."""

from itertools import pairwise

import numpy as np

from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors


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
    own_rows: np.ndarray | None = None,
    by_distance: bool = False,
) -> RowLists:
    """The rows that are no farther from each query than its radius.

    `own_rows` names, for each query, a training row to leave out.
    """
    lists = RowLists(len(queries), by_distance)

    def visit(positions: np.ndarray, found: Neighbors) -> None:
        # Padding is infinitely far, and so may a radius be.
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

    index.search_within(queries, radii, visit, threads, own_rows)
    return lists


def _by_distance(lengths: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The order that sorts each list. NumPy sorts plain integers several times faster than pairs,
    so a key packs the list's number, the distance's leading bits, and the position."""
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
