"""One search over all rows that serves every fold exactly, each with its own fitted metric.

Candidates are found once, with some to spare, under a shared metric that is fitted to all rows.
A fold drops the candidates that it does not train on, and measures the rest by its own metric.

Each fold rescales the columns slightly. No distance can shrink by more than the smallest of those
scale ratios, so the shared lower bound, times that ratio, holds for the fold. A query that this
bound cannot verify is searched again, and a fold with no such bound gets a search of its own.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from vecinos import progress
from vecinos.engine.distances.base import Metric, MetricSpec
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.distances.statistics import ColumnStatistics, LeaveOneOutStatistics
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.constrained import Keys
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.index import Index, duplicates_among
from vecinos.engine.search.neighbors import Neighbors, Visit, count_with_ties, visiting_among
from vecinos.engine.search.request import Eligibility, Request
from vecinos.engine.search.threads import batches, query_chunks, run_all
from vecinos.engine.search.verify import Verifier
from vecinos.language import N_

_MIN_ROWS_PER_CANDIDATE = 12  # On smaller tables, a fold's own search is cheaper than sharing.
_MAX_SHARED_CANDIDATES = 2**26  # This limits the memory that all queries' lists take.
# This many rows are searched in advance, to see how many others tie within this tolerance.
_N_PILOTS, _NEARLY_TIED = 24, 0.01
_MIN_RATIO = 0.8  # Below this, the shared lower bounds would verify too few queries.
_LEAVE_ONE_OUT_CELLS = 2**19  # This limits the rows times columns of one batch.


class FoldSearch:
    """Searches in which both the training rows and the queries are rows of `values`.

    The points in the `Neighbors` that it finds are groups of `duplicates`. With `keys`, only
    eligible rows are found, and every query must have one. Give the rows' `groups` only if no fold
    trains on the group of a row that it holds out. The shared search then skips that group.
    """

    def __init__(
        self,
        spec: MetricSpec,
        values: np.ndarray,
        threads: int,
        keys: Keys | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        self.spec, self.values, self.threads, self.keys = spec, values, threads, keys
        self.groups = None if keys else groups
        self.duplicates = duplicates_among(values, keys)
        self._without_outliers = spec.without_outliers(values)
        self._statistics = ColumnStatistics(self._without_outliers, keeps_columns=True)
        self._shared_metric = fit_metric(spec, ColumnStatistics(self._without_outliers))
        self._expected: tuple[np.ndarray, int] | None = None  # rows, and candidates for each
        self._candidates: Candidates | None = None

    @cached_property
    def _index(self) -> Index:
        points = self._shared_metric.points(self.values)
        return Index(self._shared_metric, points, self.duplicates, self.keys, self.groups)

    def _request(
        self, rows: np.ndarray, k: int, tolerance: float = 0.0, leave_out: bool = False
    ) -> Request:
        """Return the request that searches the shared index from some of its own rows."""
        keys, groups = self.keys and self.keys.take(rows), self.groups
        own_groups = None if leave_out or groups is None else groups[rows]
        eligibility = Eligibility(keys, rows if leave_out else None, own_groups)
        return Request(self._index.points_at(rows), k, tolerance, eligibility)

    @cached_property
    def _fold_points(self) -> Points:
        """The points that the folds' own metrics measure."""
        return self.duplicates.distinct(self._shared_metric.points_for_folds(self.values))

    def expect(self, rows: np.ndarray, k: int, fraction: float) -> None:
        """Prepare to share one search among the calls of `search` that follow.

        `rows` are all that those calls will hold out, in increasing order. `fraction` is the
        smallest part of the table that any of them trains on.
        """
        # A fold keeps k of about k / fraction candidates. The rest allow for chance and rescaling.
        size = int(k / fraction * 1.15 + 3 * (k / fraction) ** 0.5) + 4
        n_points = len(self.duplicates.representatives)
        is_worth_sharing = min(size, n_points) * _MIN_ROWS_PER_CANDIDATE <= len(self.values)
        if is_worth_sharing and size < n_points:
            size = max(size, self._usual_ties(rows, int(k / fraction) + 1) * 9 // 8 + 4)
        size = min(size, n_points)
        is_worth_sharing &= size * len(rows) <= _MAX_SHARED_CANDIDATES
        is_new = self._expected is None or not np.array_equal(rows, self._expected[0])
        if self._candidates is not None and (is_new or size > self._candidates.points.shape[1]):
            self._candidates = None
        self._expected = (rows, size) if is_worth_sharing else None

    def _usual_ties(self, rows: np.ndarray, k: int) -> int:
        """Estimate, from some pilot rows, how long a list must be to hold k rows and near ties."""
        lengths: list[np.ndarray] = []

        def count(_: np.ndarray, found: Neighbors) -> None:
            lengths.append(count_with_ties(found, np.array([k]), _NEARLY_TIED))

        pilots = rows[:: len(rows) // _N_PILOTS + 1]
        self._index.search(self._request(pilots, k, _NEARLY_TIED), count, self.threads)
        return int(np.quantile(np.concatenate(lengths), 0.9))

    def search(
        self, train: np.ndarray, test: np.ndarray, k: int, tolerance: float, visit: Visit
    ) -> None:
        """Search for the `test` rows among the `train` rows, under a metric fitted to `train`.

        `visit` gets positions in `test`. A row may be in `train` more than once.
        """
        metric = fit_metric(self.spec, ColumnStatistics(self._without_outliers, train))
        counts = self.duplicates.counts(train)
        bound = metric.bound_relative_to(self._shared_metric) if self._expected else None
        if self._expected is None or bound is None or bound.ratio < _MIN_RATIO:
            self._search_alone(metric, counts, test, k, tolerance, visit)
            return
        # Clamping a date moves the query, so the shared candidates are no longer its own.
        if metric.date_ranges and (moved := self._is_clamped(metric, test)).any():
            visit_moved = visiting_among(visit, np.flatnonzero(moved))
            self._search_alone(metric, counts, test[moved], k, tolerance, visit_moved)
            test, visit = test[~moved], visiting_among(visit, np.flatnonzero(~moved))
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
            request = self._request(test, k, tolerance)
            self._index.searcher_for(request).search_until_verified(
                verifier, request.queries, pending, 2 * size, visit, self.threads
            )

    def _is_clamped(self, metric: Metric, rows: np.ndarray) -> np.ndarray:
        values, dates = self.values[rows], list(self.spec.dates)
        return (abs(metric.clamped(values)[:, dates] - values[:, dates]) > 0).any(axis=1)

    def _shared_candidates(self, rows: np.ndarray, size: int) -> Candidates:
        if self._candidates is None:
            with progress.task(N_("Searching"), len(rows)) as advance:
                request = self._request(rows, size)
                self._candidates = self._index.searcher_for(request).candidates(
                    request.queries, size, self.threads, advance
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
        """Search with an index built for this fold alone, over the points that it trains on."""
        groups = np.flatnonzero(counts).astype(np.int32)
        rows = self.duplicates.representatives[groups]
        points = metric.points(self.values.take(rows, axis=0))
        queries = metric.embed(metric.clamped(self.values[test]))
        unmerged = DuplicateGroups.unmerged(len(groups))
        index = Index(metric, points, unmerged, self.keys and self.keys.take(rows))
        request = Request(queries, k, tolerance, Eligibility(self.keys and self.keys.take(test)))
        index.counts = counts[groups]  # Each point stands for as many rows as the fold trains on.

        def visit_groups(positions: np.ndarray, found: Neighbors) -> None:
            visit(positions, found._replace(points=groups[found.points]))

        index.search(request, visit_groups, self.threads)

    def leave_each_out(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Search for each of `rows` among all other rows, under a metric fitted without it."""
        clamped = self._has_an_extreme_date(rows)
        if clamped.any():
            visit_clamped = visiting_among(visit, np.flatnonzero(clamped))
            self._refit_for_each(rows[clamped], k, tolerance, visit_clamped)
            rows, visit = rows[~clamped], visiting_among(visit, np.flatnonzero(~clamped))
        if self._shared_metric.is_data_independent:
            request = self._request(rows, k, tolerance, leave_out=True)
            self._index.search(request, visit, self.threads)
        elif self._shared_metric.supports_leave_one_out:
            self._fit_all_at_once(rows, k, tolerance, visit)
        else:
            self._refit_for_each(rows, k, tolerance, visit)

    def _has_an_extreme_date(self, rows: np.ndarray) -> np.ndarray:
        """Return a mask of the rows whose date is outside the range of all others, so clamped."""
        extreme = np.zeros(len(rows), bool)
        for position in self.spec.dates:
            if len(known := self._statistics.column(position)) > 1:
                dates = self.values[rows, position]
                extreme |= (dates < known[1]) | (dates > known[-2])
        return extreme

    def _fit_all_at_once(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Leave each row out, with one metric for a batch that has kernel parameters for each."""
        points, depth = self._fold_points, k + k // 8 + 3
        for part in batches(len(rows), self.values.shape[1], _LEAVE_ONE_OUT_CELLS):
            metric = fit_metric(self.spec, LeaveOneOutStatistics(self._statistics, rows[part]))
            bound = metric.bound_relative_to(self._shared_metric)
            assert bound is not None
            request = self._request(rows[part], k, tolerance, leave_out=True)
            verifier = replace(
                self._index.verifier(request),
                metric=metric,
                points=points,
                queries=points[self.duplicates.group_of[rows[part]]],
                bound=bound,
            )
            visit_batch = visiting_among(visit, np.arange(part.start, part.stop))
            self._index.searcher_for(request).search_until_verified(
                verifier, request.queries, request.positions, depth, visit_batch, self.threads
            )

    def _refit_for_each(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Leave each row out as a fold of its own, which is slow but right for any metric."""
        self.expect(rows, k, 1.0)
        all_rows = np.arange(len(self.values))
        for position in np.arange(len(rows))[:, None]:
            test = rows[position]
            train = np.delete(all_rows, test)
            self.search(train, test, k, tolerance, visiting_among(visit, position))
