"""Exactly k training rows for each query, with ties broken by row number."""

import numpy as np

from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.request import EVERY_ROW, Eligibility, Request


def nearest_rows(
    index: Index, queries: np.ndarray, k: int, threads: int, eligibility: Eligibility = EVERY_ROW
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and rows, each of shape (queries, k), in order of (distance, row).

    Where fewer than k rows are eligible, NaN and -1 follow them.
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
