"""Exact search in which only some rows are eligible: those of the query's label, and earlier.

With the points sorted by label and then by time, a query's eligible points are one range. A short
range is measured whole. A long one is searched in a block, which has a `Searcher` of its own. A
block is all of a label's points, or the first half, quarter, ... of them, so the smallest block
that holds a range is at least half eligible. Candidates beyond the range are dropped, and the
block's lower bound still holds for the points that were not proposed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.rounds import Searcher
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import Verifier

_SHORT_RANGE = 48  # Measuring this many points takes a query about as long as a search does.
# The work of a block is counted in pairs of a query and a point. Below the first limit, the
# overhead of a search outweighs that work. Below the second, it is not worth sharing among threads.
_PAIRS_WORTH_A_SEARCH, _PAIRS_WORTH_THREADS = 2**17, 2**24
_SPARE_CANDIDATES = 4
_LISTED_PER_BATCH = 2**14  # Small blocks share a call of the verifier, up to this many candidates.
# If time is part of the distance too, half of the nearest rows are later, and so are not eligible.
CANDIDATES_FOR_AN_EARLIER_ONE = 3


@dataclass(frozen=True, eq=False)
class Keys:
    """Each row's label and time. A row with a label of -1 or a time of NaN matches no other."""

    labels: np.ndarray
    times: np.ndarray | None = None  # None if time is no constraint

    def take(self, rows: np.ndarray | slice) -> "Keys":
        return Keys(self.labels[rows], None if self.times is None else self.times[rows])

    @property
    def columns(self) -> list[np.ndarray]:
        return [self.labels] if self.times is None else [self.labels, self.times]


class Ranges(NamedTuple):
    """Where each query's eligible rows lie in `SortedKeys.order`."""

    starts: np.ndarray
    lengths: np.ndarray
    label_sizes: np.ndarray  # how many rows have the query's label, whatever their time


class SortedKeys:
    """`order` lists the rows that can be eligible, by label and then by time."""

    def __init__(self, keys: Keys) -> None:
        self._times = np.empty(0) if keys.times is None else np.unique(keys.times)
        ranks = self._ranks(keys)
        self.order = np.argsort(ranks, kind="stable")[np.count_nonzero(ranks < 0) :]
        self._sorted = ranks[self.order]

    def _ranks(self, keys: Keys) -> np.ndarray:
        """Combine label and time into one sort key, which is negative if a row matches none."""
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
        """Return how many rows are eligible for each query."""
        return self.ranges(queries).lengths


def count_outside_own_group(keys: Keys, groups: np.ndarray | None = None) -> np.ndarray:
    """Count the rows that are eligible for each row, not counting itself or its own group."""
    groups = np.arange(len(keys.labels)) if groups is None else groups
    # Under these keys, two rows match only if they are in the same group too.
    own = Keys(np.where(keys.labels < 0, -1, keys.labels * (groups.max() + 1) + groups), keys.times)
    return SortedKeys(keys).count(keys) - SortedKeys(own).count(own)


class Blocks:
    """The points of an index in the order of their keys. Each block is built when first needed."""

    def __init__(self, metric: Metric, points: Points, keys: Keys) -> None:
        self.metric, self.points, self.sorted = metric, points, SortedKeys(keys)
        self._searchers: dict[tuple[int, int], Searcher] = {}

    def searcher(self, start: int, size: int) -> Searcher:
        if (start, size) not in self._searchers:
            points = self.points.take(self.sorted.order[start : start + size])
            self._searchers[start, size] = Searcher(self.metric, points)
        return self._searchers[start, size]


class _Block(NamedTuple):
    start: int
    size: int
    positions: np.ndarray  # of the queries that search it

    @property
    def pairs(self) -> int:
        return self.size * len(self.positions)


class ConstrainedSearcher:
    """Does what a `Searcher` does, for one batch of queries and only among their eligible points.

    A query for which no point is eligible is never visited.
    """

    def __init__(self, blocks: Blocks, query_keys: Keys) -> None:
        self._blocks, self._ranges = blocks, blocks.sorted.ranges(query_keys)
        # `take` refuses an empty array. No range includes the placeholder.
        self._order = blocks.sorted.order if len(blocks.sorted.order) else np.zeros(1, int)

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
        blocks = list(self._by_block(pending[~is_short]))
        small = [block for block in blocks if block.pairs < _PAIRS_WORTH_A_SEARCH]
        failed = self._scan_together(verifier, queries, small, depth, visit, threads)
        blocks = [block for block in blocks if block.pairs >= _PAIRS_WORTH_A_SEARCH]

        def search(block: _Block, threads: int = 1) -> None:
            deeper = self._depth_for(block, depth)
            self._blocks.searcher(block.start, block.size).search_until_verified(
                verifier, queries, block.positions, deeper, visit, threads, self._in_range
            )

        for block in blocks:
            if block.pairs >= _PAIRS_WORTH_THREADS:
                search(block, threads)
        blocks = [block for block in blocks if block.pairs < _PAIRS_WORTH_THREADS]
        run_all(search, [*blocks, *self._by_block(failed)], threads)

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
        """Run one round by brute force, in which many blocks share each call of the verifier.

        Return the positions of the queries that are still pending.
        """

        def scan(some: list[_Block]) -> np.ndarray:
            size = max(self._depth_for(block, depth) for block in some) + _SPARE_CANDIDATES
            found = []
            for start, n_points, positions in some:
                brute_force = self._blocks.searcher(start, n_points).planner.brute_force
                found.append(brute_force.candidates(queries[positions], size))
            positions = np.concatenate([block.positions for block in some])
            joined = Candidates(*map(np.concatenate, zip(*found, strict=True)))
            return verifier.verify(positions, self._in_range(positions, joined), visit)

        listed = np.cumsum([len(block.positions) * depth for block in blocks], dtype=int)
        runs = _positions_by_value(listed // _LISTED_PER_BATCH)
        batches = [[blocks[at] for at in run] for run in runs]
        return np.concatenate([np.empty(0, int), *run_all(scan, batches, threads)])

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        is_short = self._ranges.lengths <= size
        found = self._whole_ranges(np.arange(len(queries)), size)
        advance(int(is_short.sum()))
        for start, n_points, positions in self._by_block(np.flatnonzero(~is_short)):
            searcher = self._blocks.searcher(start, n_points)
            nearest = searcher.candidates(queries[positions], size, threads, advance)
            found.points[positions], found.lower_bounds[positions] = self._in_range(
                positions, nearest
            )
        return found

    def _by_block(self, positions: np.ndarray) -> Iterator[_Block]:
        """Group the queries by the smallest block that holds their range."""
        starts, lengths, label_sizes = (part[positions] for part in self._ranges)
        sizes = label_sizes >> np.frexp(label_sizes // lengths)[1] - 1
        for alike in _positions_by_value(starts * (len(self._order) + 1) + sizes):
            yield _Block(int(starts[alike[0]]), int(sizes[alike[0]]), positions[alike])

    def _measure_whole(
        self, verifier: Verifier, positions: np.ndarray, visit: Visit, threads: int
    ) -> None:
        """Measure every point of short ranges, batched by length to keep the padding small."""
        lengths, batches = self._ranges.lengths, []
        for alike in _positions_by_value(np.frexp(lengths[positions])[1]):
            some = positions[alike]
            size = int(lengths[some].max())
            chunks = query_chunks(len(some), verifier.cost(size), size, threads)
            batches += [(some[chunk], size) for chunk in chunks]

        def measure(batch: tuple[np.ndarray, int]) -> None:
            verifier.verify(batch[0], self._whole_ranges(*batch), visit)

        run_all(measure, batches, threads)

    def _whole_ranges(self, positions: np.ndarray, size: int) -> Candidates:
        places = np.arange(size)[None]
        return self._in_range(positions, Candidates(places, np.full(len(positions), np.inf)))

    def _in_range(self, positions: np.ndarray, candidates: Candidates) -> Candidates:
        """Turn places in a block into points, and drop those beyond each query's range."""
        places, (starts, lengths, _) = candidates.points, self._ranges
        points = self._order.take(starts[positions, None] + places, mode="clip").astype(np.int32)
        points[(places < 0) | (places >= lengths[positions, None])] = -1
        return Candidates(points, candidates.lower_bounds)


def _positions_by_value(values: np.ndarray) -> list[np.ndarray]:
    """Return, for each distinct value, the positions that hold it."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else []
