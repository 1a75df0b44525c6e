"""Exact search in which only some rows are eligible: those of the query's label, and earlier.

With the points sorted by label and then by time, a query's eligible points are one range. A short
range is measured whole. A long one is searched in a block, which has an index of its own: the
label's points, or the first half, quarter, ... of them. The least block that holds the range is at
least half eligible. Its other candidates are dropped, and its lower bound holds for the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.index import Index
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import Verifier

_SHORT_RANGE = 48  # points; measuring so many costs a query what a search does
_PAIRS_WORTH_A_SEARCH = 2**17  # of a query and a point; with fewer, a block's calls cost the most
_PAIRS_WORTH_THREADS = 2**24  # a block with fewer is one thread's work
_SPARE_CANDIDATES, _LISTED_AT_ONCE = 4, 2**14
# Where time counts in the distance, half of the nearest are later, however few rows are.
CANDIDATES_FOR_AN_EARLIER_ONE = 3


@dataclass(frozen=True, eq=False)
class Keys:
    """Each row's label and time. With a label of -1 or a time of NaN, a row matches none."""

    labels: np.ndarray
    times: np.ndarray | None = None  # None if time is no constraint

    def take(self, rows: np.ndarray | slice) -> "Keys":
        return Keys(self.labels[rows], None if self.times is None else self.times[rows])

    def with_labels_split(self, codes: np.ndarray) -> "Keys":
        """Rows then match only if their `codes` do too."""
        pairs = self.labels * (codes.max() + 1) + codes
        return Keys(np.where(self.labels < 0, -1, pairs), self.times)

    @property
    def columns(self) -> list[np.ndarray]:
        return [self.labels] if self.times is None else [self.labels, self.times]


class Ranges(NamedTuple):
    """For each query, places in `SortedKeys.order`."""

    starts: np.ndarray
    lengths: np.ndarray  # of the eligible rows
    label_sizes: np.ndarray


class SortedKeys:
    """`order` lists the rows that can be eligible, by label and then by time."""

    def __init__(self, keys: Keys) -> None:
        self._times = np.empty(0) if keys.times is None else np.unique(keys.times)
        ranks = self._ranks(keys)
        self.order = np.argsort(ranks, kind="stable")[np.count_nonzero(ranks < 0) :]
        self._sorted = ranks[self.order]

    def _ranks(self, keys: Keys) -> np.ndarray:
        """One number for the label and the time; negative for a row that matches none."""
        if keys.times is None:
            return keys.labels
        ranks = keys.labels * (len(self._times) + 1) + np.searchsorted(self._times, keys.times)
        return np.where(np.isnan(keys.times), -1, ranks)

    def ranges(self, queries: Keys) -> Ranges:
        span = len(self._times) + 1
        first = queries.labels * span
        starts, ends = np.searchsorted(self._sorted, [first, first + span])
        stops = ends if queries.times is None else self._sorted.searchsorted(self._ranks(queries))
        return Ranges(starts, np.maximum(stops - starts, 0), ends - starts)

    def count(self, queries: Keys) -> np.ndarray:
        """How many rows are eligible for each query."""
        return self.ranges(queries).lengths


def count_outside_own_group(keys: Keys, groups: np.ndarray | None = None) -> np.ndarray:
    """For each row, how many others are eligible. With `groups`, those of its own are not."""
    own = keys.with_labels_split(np.arange(len(keys.labels)) if groups is None else groups)
    return SortedKeys(keys).count(keys) - SortedKeys(own).count(own)


def duplicates_among(table: np.ndarray, keys: Keys | None) -> DuplicateGroups:
    """Identical rows are one point only if they are eligible for the same queries."""
    return DuplicateGroups.among(table if keys is None else np.column_stack([table, *keys.columns]))


class ConstrainedSearch:
    """An index and the `keys` of its rows, whose merged duplicates must have equal keys."""

    def __init__(self, index: Index, keys: Keys | None) -> None:
        self.index = index
        self.sorted = SortedKeys(keys.take(index.duplicates.representatives)) if keys else None
        self._blocks: dict[tuple[int, int], Index] = {}
        self._scans: dict[tuple[int, int], BruteForce] = {}

    def for_queries(self, keys: Keys | None) -> Index:
        """An index for just these queries, in this order. One with no eligible row is skipped."""
        if self.sorted is None:
            return self.index
        assert keys is not None
        return _EligibleIndex(self, self.sorted.order, self.sorted.ranges(keys))

    def scan(self, start: int, size: int) -> BruteForce:
        assert self.sorted is not None
        if (start, size) not in self._scans:
            points = self.index.points.take(self.sorted.order[start : start + size])
            self._scans[start, size] = BruteForce(self.index.metric, points)
        return self._scans[start, size]

    def block(self, start: int, size: int) -> Index:
        if (start, size) not in self._blocks:
            points = self.scan(start, size).points
            unmerged = DuplicateGroups.unmerged(size)
            self._blocks[start, size] = Index(self.index.metric, points, unmerged)
        return self._blocks[start, size]


class _Block(NamedTuple):
    start: int
    size: int
    positions: np.ndarray  # of the queries that search it

    @property
    def pairs(self) -> int:
        return self.size * len(self.positions)


# From some queries' positions, and their candidates as places in their ranges, to the points.
_Select = Callable[[np.ndarray, Candidates], Candidates]


@dataclass(frozen=True, kw_only=True)
class _BlockVerifier(Verifier):
    """Hands a block's eligible candidates to the verifier of the `whole` index."""

    whole: Verifier
    select: _Select

    def verify(self, positions: np.ndarray, candidates: Candidates, visit: Visit) -> np.ndarray:
        return self.whole.verify(positions, self.select(positions, candidates), visit)


class _EligibleIndex(Index):
    def __init__(self, search: ConstrainedSearch, order: np.ndarray, ranges: Ranges) -> None:
        vars(self).update(vars(search.index))  # its points and counts, without a copy
        self._search, self._ranges = search, ranges
        self._order = order if len(order) else np.zeros(1, int)  # for `take`; no range holds it
        self._own_groups: tuple[np.ndarray, np.ndarray] | None = None  # of points, and of queries

    def search_other_groups(
        self,
        queries: np.ndarray,
        rows: np.ndarray,
        groups: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
        threads: int,
    ) -> None:
        self._own_groups = groups[self.duplicates.representatives], groups[rows]
        self.search(queries, k, tolerance, visit, threads)

    def search_until_verified(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
    ) -> None:
        lengths = self._ranges.lengths
        pending = pending[lengths[pending] > 0]
        is_short = lengths[pending] <= max(_SHORT_RANGE, 2 * depth)
        self._measure_whole(verifier, pending[is_short], visit, threads)
        blocks = list(self._blocks(pending[~is_short]))
        small = [block for block in blocks if block.pairs < _PAIRS_WORTH_A_SEARCH]
        failed = self._scan_together(verifier, queries, small, depth, visit, threads)
        blocks = [block for block in blocks if block.pairs >= _PAIRS_WORTH_A_SEARCH]

        def search(block: _Block, threads: int = 1) -> None:
            index, positions = self._search.block(block.start, block.size), block.positions
            question = index.metric, index.points, index.counts, queries, verifier.k, 0.0
            within = _BlockVerifier(*question, whole=verifier, select=self._eligible)
            deeper = self._depth_for(block, depth)
            index.search_until_verified(within, queries, positions, deeper, visit, threads)

        for block in blocks:
            if block.pairs >= _PAIRS_WORTH_THREADS:
                search(block, threads)
        blocks = [block for block in blocks if block.pairs < _PAIRS_WORTH_THREADS]
        run_all(search, [*blocks, *self._blocks(failed)], threads)

    def _depth_for(self, block: _Block, depth: int) -> int:
        is_all_eligible = (self._ranges.lengths[block.positions] == block.size).all()
        return depth if is_all_eligible else int(CANDIDATES_FOR_AN_EARLIER_ONE * depth)

    def _scan_together(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        blocks: list[_Block],
        depth: int,
        visit: Visit,
        threads: int,
    ) -> np.ndarray:
        """One round by brute force, in which many blocks share each call of the verifier.

        It returns the positions of the queries that are still pending.
        """

        def scan(some: list[_Block]) -> np.ndarray:
            size = max(self._depth_for(block, depth) for block in some) + _SPARE_CANDIDATES
            found = [
                self._search.scan(start, n_points).candidates(queries[positions], size)
                for start, n_points, positions in some
            ]
            positions = np.concatenate([block.positions for block in some])
            joined = Candidates(*map(np.concatenate, zip(*found, strict=True)))
            return verifier.verify(positions, self._eligible(positions, joined), visit)

        listed = np.cumsum([len(block.positions) * depth for block in blocks], dtype=int)
        batches = [[blocks[at] for at in run] for run in _equal_runs(listed // _LISTED_AT_ONCE)]
        return np.concatenate([np.empty(0, int), *run_all(scan, batches, threads)])

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        is_short = self._ranges.lengths <= size
        found = self._whole_ranges(np.arange(len(queries)), size)
        advance(int(is_short.sum()))
        for start, n_points, positions in self._blocks(np.flatnonzero(~is_short)):
            index = self._search.block(start, n_points)
            nearest = index.candidates(queries[positions], size, threads, advance)
            found.points[positions], found.lower_bounds[positions] = self._eligible(
                positions, nearest
            )
        return found

    def _blocks(self, positions: np.ndarray) -> Iterator[_Block]:
        starts, lengths, label_sizes = (part[positions] for part in self._ranges)
        sizes = label_sizes >> np.frexp(label_sizes // lengths)[1] - 1
        for alike in _equal_runs(starts * (len(self._order) + 1) + sizes):
            yield _Block(int(starts[alike[0]]), int(sizes[alike[0]]), positions[alike])

    def _measure_whole(
        self, verifier: Verifier, positions: np.ndarray, visit: Visit, threads: int
    ) -> None:
        """In batches of about one length, so that little of a list is padding."""
        lengths, batches = self._ranges.lengths, []
        for alike in _equal_runs(np.frexp(lengths[positions])[1]):
            some = positions[alike]
            size = int(lengths[some].max())
            chunks = query_chunks(len(some), verifier.cost(size), size, threads)
            batches += [(some[chunk], size) for chunk in chunks]

        def measure(batch: tuple[np.ndarray, int]) -> None:
            verifier.verify(batch[0], self._whole_ranges(*batch), visit)

        run_all(measure, batches, threads)

    def _whole_ranges(self, positions: np.ndarray, size: int) -> Candidates:
        places = np.arange(size)[None]
        return self._eligible(positions, Candidates(places, np.full(len(positions), np.inf)))

    def _eligible(self, positions: np.ndarray, candidates: Candidates) -> Candidates:
        places, (starts, lengths, _) = candidates.points, self._ranges
        points = self._order.take(starts[positions, None] + places, mode="clip").astype(np.int32)
        dropped = (places < 0) | (places >= lengths[positions, None])
        if self._own_groups is not None:
            of_points, of_queries = self._own_groups
            dropped |= of_points[points] == of_queries[positions, None]
        points[dropped] = -1
        return Candidates(points, candidates.lower_bounds)


def _equal_runs(values: np.ndarray) -> list[np.ndarray]:
    """For each distinct value, the positions that hold it."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else []
