"""Exactly k training rows for each query, in order of (distance, row)."""

import numpy as np

from vecinos.search.index import Index
from vecinos.voting.ties import Neighbours, count_voters


def nearest_rows(
    index: Index, queries: np.ndarray, k: int, threads: int, own_rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)

    def visit(positions: np.ndarray, found: Neighbours) -> None:
        # Lists are in order of raw score, and a square root can make two of those equal.
        tied = found.distances[:, 1:] == found.distances[:, :-1]
        if index.twins.merged or (tied & (found.groups[:, 1:] < found.groups[:, :-1])).any():
            own = None if own_rows is None else own_rows[positions]
            distances[positions], rows[positions] = _first_rows(index, found, k, own)
        else:
            distances[positions], rows[positions] = found.distances[:, :k], found.groups[:, :k]

    index.search(queries, k, 0.0, visit, threads, own_rows)
    return distances, rows


def _first_rows(
    index: Index, found: Neighbours, k: int, own_rows: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    listed = np.arange(found.groups.shape[1]) < count_voters(found, np.array([k]), 0.0)
    groups = found.groups[listed]
    counts = np.minimum(index.copies[groups], k + 1)  # one to spare for the query's own row
    rows = index.twins.members(groups, counts)
    queries = np.repeat(np.nonzero(listed)[0], counts)
    distances = np.repeat(found.distances[listed], counts)
    is_own = np.zeros(len(rows), bool) if own_rows is None else rows == own_rows[queries]
    order = np.lexsort((rows, distances, is_own, queries))
    first = order[np.searchsorted(queries, np.arange(len(listed)))[:, None] + np.arange(k)]
    return distances[first], rows[first]
