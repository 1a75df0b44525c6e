"""One search over all rows that serves every fold exactly, each with its own fitted metric.

Candidates are found once, with some to spare, under a shared metric that is fitted to all rows.
A fold drops the candidates that it does not train on, and measures the rest by its own metric.

Each fold rescales the columns slightly. No distance can shrink by more than the smallest of those
scale ratios, so the shared lower bound, times that ratio, holds for the fold. A query that this
bound cannot verify is searched again, and a fold with no such bound gets a search of its own.
"""

from functools import cached_property

import numpy as np

from vecinos import progress
from vecinos.engine.distances.base import Metric, MetricSpec
from vecinos.engine.distances.leave_one_out import LeaveOneOutStatistics
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.constrained import (
    CANDIDATES_FOR_AN_EARLIER_ONE,
    ConstrainedSearch,
    Keys,
    duplicates_among,
)
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.index import Index
from vecinos.engine.search.left_out_ranks import RankVerifier
from vecinos.engine.search.neighbors import Neighbors, Visit, count_with_ties
from vecinos.engine.search.threads import query_chunks, run_all, slices
from vecinos.engine.search.verify import Verifier
from vecinos.language import N_

_LEAST_ROWS_PER_CANDIDATE = 12  # on smaller tables, a fold's own search is cheaper than sharing
_MOST_SHARED_CANDIDATES = 2**26  # over all queries, to limit memory
_N_PILOTS, _NEARLY_TIED = 24, 0.01
_LEAST_RATIO = 0.8  # below this, the shared lower bounds would verify too few queries
_LEAVE_ONE_OUT_CELLS = 2**19  # rows times columns in one batch, to limit memory


class FoldSearch:
    """Searches in which both the training rows and the queries are rows of `values`.

    The points in the `Neighbors` that it finds are groups of `duplicates`. With `keys`, only
    eligible rows are found, and every query must have one.
    """

    def __init__(
        self, spec: MetricSpec, values: np.ndarray, threads: int, keys: Keys | None = None
    ) -> None:
        self.spec, self.values, self.threads, self.keys = spec, values, threads, keys
        self.duplicates = duplicates_among(values, keys)
        self._without_wild = spec.without_wild_cells(values)
        self._statistics = ColumnStatistics(self._without_wild, keeps_columns=True)
        self._shared_metric = fit_metric(spec, ColumnStatistics(self._without_wild))
        self._expected: tuple[np.ndarray, int] | None = None  # rows, and candidates for each
        self._candidates: Candidates | None = None

    @cached_property
    def _index(self) -> Index:
        return Index(self._shared_metric, self._shared_metric.points(self.values), self.duplicates)

    @cached_property
    def _constrained(self) -> ConstrainedSearch:
        return ConstrainedSearch(self._index, self.keys)

    def _keys_of(self, rows: np.ndarray) -> Keys | None:
        return self.keys and self.keys.take(rows)

    def _index_for(self, rows: np.ndarray) -> Index:
        return self._constrained.for_queries(self._keys_of(rows))

    @cached_property
    def _fold_points(self) -> Points:
        """The points that the folds' own metrics measure."""
        return self.duplicates.distinct(self._shared_metric.points_for_folds(self.values))

    def _index_points(self, rows: np.ndarray) -> np.ndarray:
        return self._index.points[self.duplicates.group_of[rows]]

    def expect(self, rows: np.ndarray, k: int, share: float) -> None:
        """Prepare to share one search among the calls of `search` that follow.

        `rows` are all that those calls will hold out, in increasing order. `share` is the least
        share of the table that any of them trains on.
        """
        # A fold keeps k of about k / share candidates. The rest allow for chance and rescaling.
        size = int(k / share * 1.15 + 3 * (k / share) ** 0.5) + 4
        n_points = len(self.duplicates.representatives)
        is_worth_sharing = min(size, n_points) * _LEAST_ROWS_PER_CANDIDATE <= len(self.values)
        if is_worth_sharing and size < n_points:
            size = max(size, self._usual_ties(rows, int(k / share) + 1) * 9 // 8 + 4)
        if self.keys and self.keys.times is not None:
            size *= CANDIDATES_FOR_AN_EARLIER_ONE
        size = min(size, n_points)
        is_worth_sharing &= size * len(rows) <= _MOST_SHARED_CANDIDATES
        is_new = self._expected is None or not np.array_equal(rows, self._expected[0])
        if self._candidates is not None and (is_new or size > self._candidates.points.shape[1]):
            self._candidates = None
        self._expected = (rows, size) if is_worth_sharing else None

    def _usual_ties(self, rows: np.ndarray, k: int) -> int:
        """How many points are about as near as the k-th row, for nearly all of some pilot rows."""
        lengths: list[np.ndarray] = []

        def count(_: np.ndarray, found: Neighbors) -> None:
            lengths.append(count_with_ties(found, np.array([k]), _NEARLY_TIED))

        pilots = rows[:: len(rows) // _N_PILOTS + 1]
        self._index_for(pilots).search(
            self._index_points(pilots), k, _NEARLY_TIED, count, self.threads
        )
        return int(np.quantile(np.concatenate(lengths), 0.9))

    def search(
        self, train: np.ndarray, test: np.ndarray, k: int, tolerance: float, visit: Visit
    ) -> None:
        """Search for the `test` rows among the `train` rows, under a metric fitted to `train`.

        `visit` gets positions in `test`. A row may be in `train` more than once.
        """
        metric = fit_metric(self.spec, ColumnStatistics(self._without_wild, train))
        counts = self.duplicates.counts(train)
        bound = metric.bound_relative_to(self._shared_metric) if self._expected else None
        if self._expected is None or bound is None or bound.ratio < _LEAST_RATIO:
            self._search_alone(metric, counts, test, k, tolerance, visit)
            return
        # Clamping a date moves the query, so the shared candidates are no longer its own.
        if metric.date_ranges and (moved := self._is_clamped(metric, test)).any():
            self._search_alone(metric, counts, test[moved], k, tolerance, _among(visit, moved))
            test, visit = test[~moved], _among(visit, ~moved)
        if not len(test):
            return
        rows, size = self._expected
        shared, places = self._shared_candidates(rows, size), np.searchsorted(rows, test)
        queries = self._fold_points[self.duplicates.group_of[test]]
        verifier = Verifier(metric, self._fold_points, counts, queries, k, tolerance, bound=bound)

        def verify(part: slice) -> np.ndarray:
            candidates = Candidates(shared.points[places[part]], shared.lower_bounds[places[part]])
            return verifier.verify(np.arange(part.start, part.stop), candidates, visit)

        listed = shared.points.shape[1]
        parts = query_chunks(len(test), verifier.cost(listed), listed, self.threads)
        pending = np.concatenate(run_all(verify, parts, self.threads))
        if len(pending):
            self._index_for(test).search_until_verified(
                verifier, self._index_points(test), pending, 2 * size, visit, self.threads
            )

    def _is_clamped(self, metric: Metric, rows: np.ndarray) -> np.ndarray:
        values, dates = self.values[rows], list(self.spec.dates)
        return (abs(metric.clamped(values)[:, dates] - values[:, dates]) > 0).any(axis=1)

    def _shared_candidates(self, rows: np.ndarray, size: int) -> Candidates:
        if self._candidates is None:
            with progress.task(N_("Searching"), len(rows)) as advance:
                queries = self._index_points(rows)
                self._candidates = self._index_for(rows).candidates(
                    queries, size, self.threads, advance
                )
        return self._candidates

    def _search_alone(
        self,
        metric: Metric,
        counts: np.ndarray,
        test: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
    ) -> None:
        """Search with an index of this fold's own, over the groups that it has rows of."""
        groups = np.flatnonzero(counts).astype(np.int32)
        rows = self.duplicates.representatives[groups]
        points = metric.points(self.values.take(rows, axis=0))
        queries = metric.embed(metric.clamped(self.values[test]))
        unmerged = DuplicateGroups.unmerged(len(groups))
        search = ConstrainedSearch(Index(metric, points, unmerged), self._keys_of(rows))
        search.for_queries(self._keys_of(test)).search_until_verified(
            Verifier(metric, points, counts[groups], queries, k, tolerance),
            queries,
            np.arange(len(test)),
            k,
            lambda positions, found: visit(positions, found._replace(points=groups[found.points])),
            self.threads,
        )

    def leave_each_out(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Search for each of `rows` among all other rows, under a metric fitted without it."""
        clamped = self._has_an_extreme_date(rows)
        if clamped.any():
            self._refit_for_each(rows[clamped], k, tolerance, _among(visit, clamped))
            rows, visit = rows[~clamped], _among(visit, ~clamped)
        if self._shared_metric.is_data_independent:
            self._index_for(rows).search(
                self._index_points(rows), k, tolerance, visit, self.threads, rows
            )
        elif self._shared_metric.supports_leave_one_out(self.spec):
            self._fit_all_at_once(rows, k, tolerance, visit)
        else:
            self._refit_for_each(rows, k, tolerance, visit)

    def _has_an_extreme_date(self, rows: np.ndarray) -> np.ndarray:
        """Which rows have a date outside the range of all other rows, and so get clamped."""
        extreme = np.zeros(len(rows), bool)
        for position in self.spec.dates:
            if len(known := self._statistics.column(position)) > 1:
                dates = self.values[rows, position]
                extreme |= (dates < known[1]) | (dates > known[-2])
        return extreme

    def _fit_all_at_once(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Leave-one-out with one metric for a batch of rows, and kernel parameters for each row."""
        points, counts = self._fold_points, self._index.counts
        for part in slices(len(rows), _LEAVE_ONE_OUT_CELLS // self.values.shape[1] + 1):
            metric = fit_metric(self.spec, LeaveOneOutStatistics(self._statistics, rows[part]))
            bound = metric.bound_relative_to(self._shared_metric)
            assert bound is not None
            own = self.duplicates.group_of[rows[part]]
            verifier = Verifier(metric, points, counts, points[own], k, tolerance, own, bound)
            queries = self._index_points(rows[part])
            if not SCALINGS[self.spec.scale].is_linear:
                values = self.values[self.duplicates.representatives]
                verifier = RankVerifier.of(metric, values, counts, own, k, tolerance, bound)
                queries = verifier.queries
            self._index_for(rows[part]).search_until_verified(
                verifier,
                queries,
                np.arange(len(own)),
                k + k // 8 + 3,
                _shifted(visit, part.start),
                self.threads,
            )

    def _refit_for_each(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Leave-one-out as one fold for each row: slow, but right for any metric."""
        self.expect(rows, k, 1.0)
        all_rows = np.arange(len(self.values))
        for position, row in enumerate(rows):
            train, test = np.delete(all_rows, row), rows[position : position + 1]
            self.search(train, test, k, tolerance, _shifted(visit, position))


def _among(visit: Visit, chosen: np.ndarray) -> Visit:
    """`visit`, for a search of only the queries in the mask `chosen`."""
    places = np.flatnonzero(chosen)
    return lambda positions, found: visit(places[positions], found)


def _shifted(visit: Visit, offset: int) -> Visit:
    """`visit`, for a search of the queries from `offset` on."""
    return lambda positions, found: visit(positions + offset, found)
