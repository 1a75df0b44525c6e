"""The training rows nearest to each query: exactly k of them, or all that are within a radius."""

from itertools import pairwise

import numpy as np

from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.request import EVERY_ROW, Eligibility, Request


def nearest_rows(
    index: Index, queries: np.ndarray, k: int, threads: int, eligibility: Eligibility = EVERY_ROW
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and rows, each of shape (queries, k), in order of (distance, row).

    So ties are broken by row number. Where fewer than k rows are eligible, NaN and -1 follow them.
    """
    distances, rows = np.full((len(queries), k), np.nan), np.full((len(queries), k), -1, np.intp)
    own_rows = eligibility.own_rows

    def visit(positions: np.ndarray, found: Neighbors) -> None:
        # Lists are sorted by reduced distance. A square root can make two of those equal, and
        # then their rows may be out of order.
        apart, points = found.distances.ravel(), found.points.ravel()
        tied = np.flatnonzero(apart[1:] == apart[:-1])
        is_swapped = (points[tied + 1] < points[tied]) & (apart[tied] < np.inf)
        are_few = found.counts.shape[1] < k or not found.counts[:, k - 1].all()
        if index.duplicates.merged or are_few or is_swapped.any():
            own = None if own_rows is None else own_rows[positions]
            distances[positions], rows[positions] = _first_rows(index, found, k, own)
        else:
            distances[positions], rows[positions] = found.distances[:, :k], found.points[:, :k]

    index.search(Request(queries, k, 0.0, eligibility), visit, threads)
    return distances, rows


def _first_rows(
    index: Index, found: Neighbors, k: int, own_rows: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Expand each point into its rows, sort them, and keep the first k of each query."""
    near = np.arange(found.points.shape[1]) < count_with_ties(found, np.array([k]), 0.0)
    near &= found.counts > 0
    points = found.points[near]
    counts = np.minimum(index.counts[points], k + 1)  # one to spare for the query's own row
    rows = index.duplicates.members(points, counts)
    queries = np.repeat(np.nonzero(near)[0], counts)
    distances = np.repeat(found.distances[near], counts)
    is_own = np.zeros(len(rows), bool) if own_rows is None else rows == own_rows[queries]
    order = np.lexsort((rows, distances, is_own, queries))
    places = np.searchsorted(queries, np.arange(len(near)))[:, None] + np.arange(k)
    is_listed = np.arange(k) < np.bincount(queries[~is_own], minlength=len(near))[:, None]
    first = np.append(order, -1)[np.where(is_listed, places, -1)]
    return np.append(distances, np.nan)[first], np.append(rows, -1)[first]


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
