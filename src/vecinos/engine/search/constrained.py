"""Exact search in which only some rows are eligible: those of the query's label, and earlier.

With the points sorted by label and then by time, a query's eligible points are one range. A short
range is measured whole. A long one is searched in a block, which has a `Searcher` of its own. A
block is all of a label's points, or the first quarter, sixteenth, ... of them, so a query has at
least a quarter of the smallest block that holds its range. The search itself skips the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates, Wanted
from vecinos.engine.search.methods.planner import MIN_POINTS_FOR_A_TREE
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.rounds import Searcher
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import Verifier
from vecinos.engine.search.windows import Limited, WindowTree

_SHORT_RANGE = 48  # Measuring this many points takes a query about as long as a search does.
# The work of a block is counted in pairs of a query and a point. Below the first limit, the
# overhead of a search outweighs that work. Below the second, it is not worth sharing among threads.
_PAIRS_WORTH_A_SEARCH, _PAIRS_WORTH_THREADS = 2**17, 2**24
_LISTED_PER_BATCH = 2**14  # Small blocks share a call of the verifier, up to this many candidates.
_HALVINGS_PER_BLOCK = 2  # More would build fewer blocks, and leave more of each one ineligible.


@dataclass(frozen=True, eq=False)
class Keys:
    """Each row's label, time and limits. With a label of -1 or a NaN, it matches no other row."""

    labels: np.ndarray
    times: np.ndarray | None = None  # None if time is no constraint
    limited: Limited | None = None

    def __getstate__(self) -> dict[str, Any]:
        # The tree is laid out for this processor's registers, so it is not pickled.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: np.ndarray | slice) -> "Keys":
        times = None if self.times is None else self.times[rows]
        return Keys(self.labels[rows], times, self.limited and self.limited.take(rows))

    @property
    def columns(self) -> list[np.ndarray]:
        times = [] if self.times is None else [self.times]
        return [self.labels, *times, *(self.limited.values.T if self.limited else ())]

    @cached_property
    def sorted(self) -> "SortedKeys":
        return SortedKeys(self)

    @cached_property
    def tree(self) -> WindowTree:
        """The rows by their limited values, which must exist, and by their labels and times too."""
        return WindowTree(self._as_limits(self))

    def windows_of(self, queries: "Keys") -> np.ndarray:
        """Return the windows of some queries, over the columns of the `tree`."""
        return self._as_limits(queries).windows()

    @cached_property
    def _has_labels(self) -> bool:
        return bool(self.labels.any())

    def _as_limits(self, keys: "Keys") -> Limited:
        limited, labels = keys.limited, np.where(keys.labels < 0, np.nan, keys.labels)
        assert limited is not None
        if keys.times is not None:
            limited = limited.after(keys.times, np.full(len(labels), -np.inf), keys.times)
        if self._has_labels:
            return limited.after(labels, labels, labels + 1)
        if keys.labels.any():  # Every row has the label 0, so a query with another matches none.
            limited = replace(limited, highs=np.where(labels[:, None] == 0, limited.highs, np.nan))
        return limited

    def count(self, queries: "Keys", most: int = 1) -> np.ndarray:
        """Return how many of these rows are eligible for each query, but no more than `most`."""
        if self.limited:
            return self.tree.count(self.windows_of(queries), most)
        return np.minimum(self.sorted.count(queries), most)

    def admits(self, rows: "Keys") -> np.ndarray:
        """Return whether each of some rows is eligible for the query at its position."""
        found = (rows.labels == self.labels) & (self.labels >= 0)
        if self.times is not None and rows.times is not None:
            found &= rows.times < self.times
        return found & self.limited.admits(rows.limited) if self.limited and rows.limited else found


class Ranges(NamedTuple):
    """Where each query's eligible rows lie in `SortedKeys.order`."""

    starts: np.ndarray
    lengths: np.ndarray
    label_sizes: np.ndarray  # how many rows have the query's label, whatever their time


class SortedKeys:
    """`order` lists the rows that can be eligible, by label and then by time."""

    def __init__(self, keys: Keys) -> None:
        self._times, ranks = np.empty(0), keys.labels.astype(np.int64)
        if keys.times is not None:
            self._times, places = np.unique(keys.times, return_inverse=True)
            ranks = np.where(np.isnan(keys.times), -1, ranks * (len(self._times) + 1) + places)
        self.order = _stable_order(ranks)[np.count_nonzero(ranks < 0) :]
        self._sorted = ranks[self.order]

    def _ranks(self, keys: Keys) -> np.ndarray:
        """Combine label and time into one sort key, which is negative if a row matches none."""
        if keys.times is None:
            return keys.labels
        ranks = keys.labels * (len(self._times) + 1) + _places(self._times, keys.times)
        return np.where(np.isnan(keys.times), -1, ranks)

    def ranges(self, queries: Keys) -> Ranges:
        span = len(self._times) + 1
        first = queries.labels * span
        starts, ends = _places(self._sorted, first), _places(self._sorted, first + span)
        stops = ends if queries.times is None else _places(self._sorted, self._ranks(queries))
        return Ranges(starts, np.maximum(stops - starts, 0), ends - starts)

    def count(self, queries: Keys) -> np.ndarray:
        """Return how many rows are eligible for each query."""
        return self.ranges(queries).lengths


def _places(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Do what `np.searchsorted` does, which is several times faster for values in order."""
    places, order = np.empty(len(values), np.int64), np.argsort(values)
    places[order] = ordered.searchsorted(values[order])
    return places


def _stable_order(values: np.ndarray) -> np.ndarray:
    """Return a stable argsort of some integers. NumPy sorts plain ones much faster, if they fit."""
    shift = len(values).bit_length()
    if int(abs(values).max(initial=0)).bit_length() + shift > 62:
        return np.argsort(values, kind="stable")
    return np.sort(values.astype(np.int64) << shift | np.arange(len(values))) & (1 << shift) - 1


def count_outside_own_group(
    keys: Keys, groups: np.ndarray | None = None, most: int = 1
) -> np.ndarray:
    """Count, up to `most`, the rows that are eligible for each row, but for its own group."""
    groups = np.arange(len(keys.labels)) if groups is None else groups
    if keys.limited:
        return keys.tree.count(keys.windows_of(keys), most, groups, groups)
    # Under these keys, two rows match only if they are in the same group too.
    own = Keys(np.where(keys.labels < 0, -1, keys.labels * (groups.max() + 1) + groups), keys.times)
    return np.minimum(keys.sorted.count(keys) - own.sorted.count(own), most)


class Blocks:
    """The points of an index in the order of their keys. Each block is built when first needed."""

    def __init__(self, metric: Metric, points: Points, keys: Keys) -> None:
        self.metric, self.points, self.sorted = metric, points, keys.sorted
        self._keys = keys
        self._searchers: dict[tuple[int, int], Searcher] = {}

    def searcher(self, start: int, size: int) -> Searcher:
        if (start, size) not in self._searchers:
            points = self.points.take(self.sorted.order[start : start + size])
            self._searchers.setdefault((start, size), Searcher(self.metric, points))
        return self._searchers[start, size]

    def large_searchers(self) -> Iterator[Searcher]:
        """Yield the searcher of every block that may repay a tree."""
        labels = self._keys.labels[self.sorted.order]
        _, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            while size >= MIN_POINTS_FOR_A_TREE:
                yield self.searcher(start, size)
                size = 0 if self._keys.times is None else size >> _HALVINGS_PER_BLOCK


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
            self._blocks.searcher(block.start, block.size).search_until_verified(
                verifier, queries, block.positions, depth, visit, threads, self
            )

        for block in blocks:
            if block.pairs >= _PAIRS_WORTH_THREADS:
                search(block, threads)
        blocks = [block for block in blocks if block.pairs < _PAIRS_WORTH_THREADS]
        run_all(search, [*blocks, *self._by_block(failed)], threads)

    def narrowed(self, positions: np.ndarray, wanted: Wanted) -> Wanted:
        return wanted._replace(stops=self._ranges.lengths[positions])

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
            found = []
            for start, n_points, positions in some:
                brute_force = self._blocks.searcher(start, n_points).planner.brute_force
                wanted = self.narrowed(positions, verifier.wanted(positions, depth))
                found.append(brute_force.candidates(queries[positions], wanted))
            positions = np.concatenate([block.positions for block in some])
            points = np.full((len(positions), max(one.points.shape[1] for one in found)), -1)
            for end, (listed, _) in zip(
                accumulate(len(one.points) for one in found), found, strict=True
            ):
                points[end - len(listed) : end, : listed.shape[1]] = listed
            joined = Candidates(points, np.concatenate([one.lower_bounds for one in found]))
            return verifier.verify(positions, self.renumbered(positions, joined), visit)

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
            nearest = searcher.candidates(queries, size, threads, advance, self, positions)
            found.points[positions], found.lower_bounds[positions] = nearest
        return found

    def _by_block(self, positions: np.ndarray) -> Iterator[_Block]:
        """Group the queries by the smallest block that holds their range."""
        starts, lengths, label_sizes = (part[positions] for part in self._ranges)
        halvings = np.frexp(label_sizes // lengths)[1] - 1
        sizes = label_sizes >> halvings - halvings % _HALVINGS_PER_BLOCK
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
        return self.renumbered(positions, Candidates(places, np.full(len(positions), np.inf)))

    def renumbered(self, positions: np.ndarray, candidates: Candidates) -> Candidates:
        """Turn places in a block into points, and drop those beyond each query's range."""
        places, (starts, lengths, _) = candidates.points, self._ranges
        points = self._order.take(starts[positions, None] + places, mode="clip").astype(np.int32)
        points[(places < 0) | (places >= lengths[positions, None])] = -1
        return Candidates(points, candidates.lower_bounds)


def _positions_by_value(values: np.ndarray) -> list[np.ndarray]:
    """Return, for each distinct value, the positions that hold it."""
    order = _stable_order(values)
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else []
