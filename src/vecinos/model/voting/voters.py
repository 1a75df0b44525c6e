"""The training rows that vote for each of some queries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.engine.search.neighbors import Neighbors
from vecinos.engine.search.request import Request
from vecinos.model.index import LocalIndex

Weigh = Callable[[np.ndarray, Neighbors], tuple[Neighbors, np.ndarray]]  # `Aggregator.weigh`

_DIGITS_OF_A_WEIGHT = 12  # Weights that agree to this many digits differ only by rounding.


@dataclass(frozen=True, eq=False)
class Voters:
    """An entry for each query and voter, by query and then nearest first.

    The weights of each query sum to 1.
    """

    queries: np.ndarray
    rows: np.ndarray
    distances: np.ndarray
    weights: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        """The position of each query's first entry, followed by the number of entries."""
        return np.append(0, np.bincount(self.queries).cumsum())

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each voter's rank within its query, from 1: by weight, and then by nearness."""
        order = np.lexsort((-self.weights.round(_DIGITS_OF_A_WEIGHT), self.queries))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(1, len(order) + 1) - self.starts[self.queries]
        return ranks

    def take(self, entries: np.ndarray) -> "Voters":
        columns = self.queries, self.rows, self.distances, self.weights
        return Voters(*(column[entries] for column in columns))

    def mean(self, amounts: np.ndarray) -> np.ndarray:
        """Return each query's weighted mean of `amounts`, which has a row for each entry."""
        return np.add.reduceat(amounts * self.weights[:, None], self.starts[:-1])


def find_voters(
    index: LocalIndex, request: Request, weigh: Weigh, row_weights: np.ndarray, threads: int
) -> Voters:
    """Return the voters of each query, for all of which some training row must be eligible.

    Every row votes for a query that the request skips.
    """
    blank, n_rows = request.is_skipped, len(index.cells)
    everyone = np.tile(np.arange(n_rows), np.count_nonzero(blank))
    queries, distances = np.repeat(np.flatnonzero(blank), n_rows), np.full(len(everyone), np.nan)
    parts = [(queries, everyone, distances, row_weights[everyone] / row_weights.sum())]

    def visit(positions: np.ndarray, found: Neighbors) -> None:
        found, weights = weigh(request.queries[positions], found)
        near = np.nonzero(found.counts)
        counts, weights = found.counts[near], weights[near]
        rows = index.engine.duplicates.members(found.points[near], counts)
        query, weights = np.repeat(near[0], counts), np.repeat(weights, counts) * row_weights[rows]
        proportions = weights / np.bincount(query, weights)[query]
        distances = np.repeat(found.distances[near], counts)
        parts.append((positions[query], rows, distances, proportions))

    index.search(request, visit, threads)
    query, rows, distances, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((rows, distances, query))
    return Voters(query[order], rows[order], distances[order], weights[order])
