"""The index, which answers a `Request` for the neighbours of some queries."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.constrained import Blocks, ConstrainedSearcher, Keys
from vecinos.engine.search.duplicates import DuplicateGroups, without_copies
from vecinos.engine.search.grouped import GroupedSearcher
from vecinos.engine.search.limited import LimitedSearcher
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.request import Eligibility, Request
from vecinos.engine.search.rounds import Searcher
from vecinos.engine.search.threads import batches
from vecinos.engine.search.verify import RadiusVerifier, Verifier

_EXPECTED_IN_A_RADIUS = 16  # A radius search is planned for this many points.


def duplicates_among(
    table: np.ndarray, keys: Keys | None, groups: np.ndarray | None = None, threads: int = 1
) -> DuplicateGroups:
    """Group the identical rows that are also eligible for the same queries."""
    columns = [*(keys.columns if keys else ()), *([] if groups is None else [groups])]
    return DuplicateGroups.among(np.column_stack([table, *columns]) if columns else table, threads)


class Index:
    """Searches the `points` that a metric gave for the training rows.

    The rows' `keys` and `groups` are needed only by requests whose `Eligibility` refers to them.
    Identical rows with the same keys and group become one point, unless `duplicates` is given.
    The rows in `unmerged` stay apart, so that a request can name them.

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
        unmerged: Sequence[int] = (),
        threads: int = 1,
    ) -> None:
        self.metric, self.keys, self.groups = metric, keys, groups
        self.duplicates = duplicates or duplicates_among(points.cells, keys, groups, threads)
        if len(unmerged) and self.duplicates.merged:
            self.duplicates = self.duplicates.apart(np.asarray(unmerged))
        self.points, self.counts = self.duplicates.distinct(points, threads), self.duplicates.sizes
        is_merged = self.duplicates.merged
        self._point_keys = (
            keys.take(self.duplicates.representatives) if keys and is_merged else keys
        )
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
        keys = self._point_keys
        searchers = (
            [self.searcher] if keys is None or keys.limited else self._blocks.large_searchers()
        )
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
        positions, rules = request.positions, request.eligibility
        if self.duplicates.merged and request.depends_only_on_queries:
            positions, visit = without_copies(request.queries, positions, visit)
        if (only := rules.only) is not None:
            named, positions = positions[only[positions, 0] >= 0], positions[only[positions, 0] < 0]
            for part in batches(len(named), only.shape[1]):
                points = self._points_of(only[named[part]])
                verifier.verify(
                    named[part], Candidates(points, np.full(len(points), np.inf)), visit
                )
        for some, depth in self._first_depths(request, positions):
            searcher.search_until_verified(verifier, request.queries, some, depth, visit, threads)

    def searcher_for(
        self, request: Request
    ) -> Searcher | GroupedSearcher | ConstrainedSearcher | LimitedSearcher:
        """Return what proposes the request's candidates, all of which match its keys."""
        keys, own_groups = request.eligibility.keys, request.eligibility.own_groups
        if keys is None and own_groups is not None:
            return GroupedSearcher(self.searcher, self._group_of_point, own_groups)
        if keys is None:
            return self.searcher
        if keys.limited and self._point_keys:
            return LimitedSearcher(self.searcher, self._point_keys, keys)
        return ConstrainedSearcher(self._blocks, keys)

    def verifier(self, request: Request) -> Verifier:
        """Return what measures the request's candidates, once it has dropped the ineligible."""
        rules = request.eligibility
        own = None if rules.own_rows is None else self.duplicates.group_of[rules.own_rows]
        question = self.metric, self.points, self.counts, request.queries
        ineligible = partial(self.ineligible, rules)
        if request.radii is None:
            verifier = Verifier(*question, request.k, request.tolerance, own, ineligible=ineligible)
            if rules.keys is None and rules.own_groups is None and rules.excluded is None:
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
        dropped = None
        if rules.own_groups is not None:
            dropped = self._group_of_point[candidates] == rules.own_groups[positions, None]
        if rules.excluded is not None:
            # One number stands for a query and a point, so that one call compares all the pairs.
            firsts = np.arange(len(positions))[:, None] * (len(self.points) + 1)
            excluded = firsts + self._points_of(rules.excluded[positions])
            is_excluded = np.isin(firsts + candidates, excluded)
            dropped = is_excluded if dropped is None else dropped | is_excluded
        return dropped

    def _points_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the points of some rows that a request names, keeping their padding of -1."""
        points = np.where(rows >= 0, self.duplicates.group_of[rows], -1).astype(np.int32)
        assert (self.counts[points[rows >= 0]] == 1).all()
        return points

    def _first_depths(
        self, request: Request, positions: np.ndarray
    ) -> list[tuple[np.ndarray, int]]:
        """Split the queries into batches, each with how many candidates to ask for at first."""
        rules = request.eligibility
        if request.radii is not None:
            return [(positions, _EXPECTED_IN_A_RADIUS)]
        depth = request.k + (rules.own_rows is not None)
        drops_groups = rules.own_groups is not None and rules.keys is not None
        if not drops_groups and rules.excluded is None:
            return [(positions, depth)]
        # All the rows that a query leaves out may be nearer than any eligible row. Queries are
        # batched by their number, so that one large group does not deepen every search.
        sizes = np.zeros(len(positions), int)
        if rules.own_groups is not None and drops_groups:
            sizes += np.bincount(self._group_of_point)[rules.own_groups[positions]]
        if rules.excluded is not None:
            sizes += np.count_nonzero(rules.excluded[positions] >= 0, axis=1)
        magnitudes = np.frexp(sizes // max(depth // 4, 1))[1]
        alike = (magnitudes == magnitude for magnitude in np.unique(magnitudes))
        return [
            (positions[batch], min(depth + int(sizes[batch].max()), len(self.points)))
            for batch in alike
        ]

    @cached_property
    def _blocks(self) -> Blocks:
        assert self._point_keys is not None
        return Blocks(self.metric, self.points, self._point_keys)

    @cached_property
    def _group_of_point(self) -> np.ndarray:
        """The group of each point, or -1 if the `duplicates` that were given mix groups in it."""
        assert self.groups is not None
        groups, point_of = self.groups[self.duplicates.representatives], self.duplicates.group_of
        groups[point_of[groups[point_of] != self.groups]] = -1
        return groups
