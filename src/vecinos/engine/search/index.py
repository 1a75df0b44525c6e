"""The index, which answers a `Request` for the neighbours of some queries."""

from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.constrained import Blocks, ConstrainedSearcher, Keys
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.request import Eligibility, Request
from vecinos.engine.search.rounds import Searcher
from vecinos.engine.search.verify import RadiusVerifier, Verifier

_EXPECTED_IN_A_RADIUS = 16  # A radius search is planned for this many points.


def duplicates_among(
    table: np.ndarray, keys: Keys | None, groups: np.ndarray | None = None
) -> DuplicateGroups:
    """Group the identical rows that are also eligible for the same queries."""
    columns = [*(keys.columns if keys else ()), *([] if groups is None else [groups])]
    return DuplicateGroups.among(np.column_stack([table, *columns]) if columns else table)


class Index:
    """Searches the `points` that a metric gave for the training rows.

    The rows' `keys` and `groups` are needed only by requests whose `Eligibility` refers to them.
    Identical rows with the same keys and group become one point, unless `duplicates` is given.

    Attributes
    ----------
    points : one for each group of `duplicates`.
    counts : how many training rows each of those stands for.
    """

    def __init__(
        self,
        metric: Metric,
        points: Points,
        duplicates: DuplicateGroups | None = None,
        keys: Keys | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        self.metric, self.keys, self.groups = metric, keys, groups
        self.duplicates = duplicates or duplicates_among(points.cells, keys, groups)
        self.points, self.counts = self.duplicates.distinct(points), self.duplicates.counts()
        self.searcher = Searcher(metric, self.points)

    def __getstate__(self) -> dict[str, Any]:
        # The blocks are built for one metric and one processor, so no copy or pickle has them.
        return {name: value for name, value in vars(self).items() if name != "_blocks"}

    def under(self, metric: Metric) -> "Index":
        """Return an index of the same points, under a metric that embeds rows in the same way."""
        index = copy(self)
        index.metric, index.searcher = metric, Searcher(metric, self.points)
        return index

    def build(self, threads: int) -> None:
        """Build now whatever a search would build, so that no later query waits for it."""
        searchers = [self.searcher] if self.keys is None else self._blocks.large_searchers()
        for searcher in searchers:
            searcher.planner.build(threads)

    def points_at(self, rows: np.ndarray) -> np.ndarray:
        """Return the points of some training rows."""
        return self.points[self.duplicates.group_of[rows]]

    def leaving_out(self, rows: np.ndarray) -> Eligibility:
        """Return the rules for training rows as queries: each is left out, with its group."""
        keys = self.keys and self.keys.take(rows)
        if self.groups is None:
            return Eligibility(keys, own_rows=rows)
        return Eligibility(keys, own_groups=self.groups[rows])

    def search(self, request: Request, visit: Visit, threads: int) -> None:
        """Answer a request, by giving `visit` the neighbours of a chunk of queries at a time.

        A query whose keys match no row is not visited.
        """
        verifier, searcher = self.verifier(request), self.searcher_for(request)
        for positions, depth in self._first_depths(request):
            searcher.search_until_verified(
                verifier, request.queries, positions, depth, visit, threads
            )

    def searcher_for(self, request: Request) -> Searcher | ConstrainedSearcher:
        """Return what proposes the request's candidates, all of which match its keys."""
        keys = request.eligibility.keys
        return self.searcher if keys is None else ConstrainedSearcher(self._blocks, keys)

    def verifier(self, request: Request) -> Verifier:
        """Return what measures the request's candidates, once it has dropped the ineligible."""
        rules = request.eligibility
        own = None if rules.own_rows is None else self.duplicates.group_of[rules.own_rows]
        question = self.metric, self.points, self.counts, request.queries
        ineligible = partial(self.ineligible, rules)
        if request.radii is None:
            verifier = Verifier(*question, request.k, request.tolerance, own, ineligible=ineligible)
            if rules.keys is None and rules.own_groups is None:
                verifier.needs_every_tie = request.needs_every_tie
                verifier.has_copies = self.duplicates.merged
            return verifier
        return RadiusVerifier(*question, 0, 0.0, own, ineligible=ineligible, radii=request.radii)

    def ineligible(
        self, rules: Eligibility, positions: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray | None:
        """Return a mask of the candidates that these queries may not have, or None if none.

        Two rules need no mask: the searcher proposes only points that match the keys, and the
        verifier counts one row fewer at the point of a query's own row.
        """
        if rules.own_groups is None:
            return None
        return self._group_of_point[candidates] == rules.own_groups[positions, None]

    def _first_depths(self, request: Request) -> list[tuple[np.ndarray, int]]:
        """Split the queries into batches, each with how many candidates to ask for at first."""
        rules, positions = request.eligibility, request.positions
        if request.radii is not None:
            return [(positions, _EXPECTED_IN_A_RADIUS)]
        depth = request.k + (rules.own_rows is not None)
        if rules.own_groups is None:
            return [(positions, depth)]
        # A query's whole group may be nearer than any eligible row. Queries are batched by the
        # size of their group, so that one large group does not deepen every search.
        sizes = np.bincount(self._group_of_point)[rules.own_groups[positions]]
        magnitudes = np.frexp(sizes // max(depth // 4, 1))[1]
        batches = (magnitudes == magnitude for magnitude in np.unique(magnitudes))
        return [
            (positions[batch], min(depth + int(sizes[batch].max()), len(self.points)))
            for batch in batches
        ]

    @cached_property
    def _blocks(self) -> Blocks:
        assert self.keys is not None
        return Blocks(self.metric, self.points, self.keys.take(self.duplicates.representatives))

    @cached_property
    def _group_of_point(self) -> np.ndarray:
        assert self.groups is not None
        return self.groups[self.duplicates.representatives]
