"""The training rows that vote for each of some queries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.data.queries import all_blank
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.search.neighbors import Neighbors
from vecinos.model.index import LocalIndex

Weigh = Callable[[np.ndarray, Neighbors], tuple[Neighbors, np.ndarray]]  # `Aggregator.weigh`

_DIGITS_OF_A_WEIGHT = 12  # beyond which two differ only by rounding


@dataclass(frozen=True, eq=False)
class Voters:
    """A line for each query and voter: by query, and nearest first. A query's weights sum to 1."""

    queries: np.ndarray
    rows: np.ndarray
    distances: np.ndarray
    weights: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """Each query's first line; and then the end."""
        return np.append(0, np.bincount(self.queries).cumsum())

    @cached_property
    def ranks(self) -> np.ndarray:
        """From 1 within each query: the heaviest first, and of equal weights the nearest."""
        order = np.lexsort((-self.weights.round(_DIGITS_OF_A_WEIGHT), self.queries))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(1, len(order) + 1) - self.starts[self.queries]
        return ranks

    def mean(self, amounts: np.ndarray) -> np.ndarray:
        """For each query, the weighted mean of its voters' lines of `amounts`."""
        return np.add.reduceat(amounts * self.weights[:, None], self.starts[:-1])


def find_voters(
    index: LocalIndex, queries: np.ndarray, weigh: Weigh, row_weights: np.ndarray, threads: int
) -> Voters:
    """For a blank query, everyone votes. Some row must be eligible for each query.

    Under a pool of distances, a voter has its mean weight, and its distance under the index's own.
    """
    parameters, blank, n_rows = index.parameters, all_blank(queries), len(index.cells)
    k, tolerance, asked = parameters.n_neighbors, parameters.tie_tolerance, np.flatnonzero(~blank)
    everyone = np.tile(np.arange(n_rows), np.count_nonzero(blank))
    parts = [
        (
            np.repeat(np.flatnonzero(blank), n_rows),
            everyone,
            np.full(len(everyone), np.nan),
            row_weights[everyone] / row_weights.sum(),
        )
    ]

    def visit(positions: np.ndarray, found: Neighbors, _: object) -> None:
        found, weights = weigh(queries[asked[positions]], found)
        near = np.nonzero(found.counts)
        counts, weights = found.counts[near], weights[near]
        rows = index.engine.duplicates.members(found.points[near], counts)
        query, weights = np.repeat(near[0], counts), np.repeat(weights, counts) * row_weights[rows]
        shares = weights / np.bincount(query, weights)[query]
        distances = np.repeat(found.distances[near], counts)
        parts.append((asked[positions][query], rows, distances, shares))

    if len(asked):
        index.search(queries[asked], parameters.depth(k), tolerance, visit, threads)
    query, rows, distances, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys := query * n_rows + rows)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    first = order[starts]
    weights = np.add.reduceat(weights[order], starts) / np.bincount(query, weights)[query[first]]
    voters = Voters(query[first], rows[first], distances[first], weights)
    if index.n_distances > 1:
        groups = index.engine.duplicates.group_of[voters.rows]
        for at, point in zip(asked.tolist(), index.embed(queries[asked]), strict=True):
            lines = slice(*voters.starts[at : at + 2])
            points = index.engine.points[groups[lines]]
            voters.distances[lines] = distance_matrix(index.metric, points, point[None])[0]
    order = np.lexsort((voters.distances, voters.queries))
    return Voters(voters.queries, voters.rows[order], voters.distances[order], weights[order])
