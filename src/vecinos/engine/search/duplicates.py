"""Merging identical rows, so that a million of them cost a search no more than one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from vecinos.engine.points import Points
from vecinos.engine.search.neighbors import Neighbors, Visit
from vecinos.engine.search.threads import batches, run_all
from vecinos.engine.simd.compiler import Bytes, FloatTable, Ints, Longs, kernel
from vecinos.engine.simd.scalars import as_int32, at, bits_of, prefetch

_DUPLICATES_WORTH_MERGING = 8  # Rows are merged if a sample of them has this many duplicates.
_MIN_QUERIES_TO_MERGE = 512  # Fewer take little longer to search than to compare.
_CELLS_PER_BATCH = 2**16  # Rows are widened and hashed in batches that stay in the cache.
_BYTES_PER_TASK = 2**21
_MIXER = 0x2545F4914F6CDD1D  # Multiplying by this carries every bit of a sum into the upper ones.


@dataclass(frozen=True)
class DuplicateGroups:
    """Groups of identical rows. Where duplicates are rare, each row is a group of its own."""

    group_of: np.ndarray  # for each row, the number of its group
    representatives: np.ndarray  # for each group, its first row

    @classmethod
    def unmerged(cls, count: int) -> "DuplicateGroups":
        """Return groups in which each of `count` rows stands alone."""
        rows = np.arange(count)
        return cls(rows, rows)

    @classmethod
    def among(cls, table: np.ndarray, threads: int = 1) -> "DuplicateGroups":
        """Group the rows that are equal bit for bit, if a sample shows that it is worth it."""
        # If the usual group has g rows, a sample of this size has about 8 * (g - 1) duplicates.
        sample_size = min(len(table), int(4 * len(table) ** 0.5))
        sample = row_hashes(
            table[np.random.default_rng(0).choice(len(table), sample_size, replace=False)]
        )
        if sample_size - len(np.unique(sample)) < _DUPLICATES_WORTH_MERGING:
            return cls.unmerged(len(table))
        group_of, firsts, hashes = (np.empty(len(table), np.int64) for _ in range(3))
        cells = np.ascontiguousarray(table).view(np.uint8)
        salts = (_salts(cells.shape[1]) >> 16).astype(np.int32)
        parts = batches(len(cells), cells.shape[1], _BYTES_PER_TASK)
        run_all(lambda part: _hash_bytes(cells[part].ravel(), salts, hashes[part]), parts, threads)
        slots = np.full(1 << (len(table) * 5 // 4).bit_length(), -1, np.int32)
        n_groups = _group(cells.ravel(), hashes, slots, group_of, firsts)
        return cls(group_of, firsts[:n_groups].copy())

    @property
    def merged(self) -> bool:
        """Whether any group has more than one row."""
        return len(self.representatives) < len(self.group_of)

    def apart(self, rows: np.ndarray) -> "DuplicateGroups":
        """Return these groups, but with each of `rows` in a group of its own."""
        labels = self.group_of.copy()
        labels[rows] = len(self.representatives) + rows
        _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
        representatives = np.sort(firsts)
        return DuplicateGroups(representatives.searchsorted(firsts)[codes], representatives)

    def distinct(self, points: Points, threads: int = 1) -> Points:
        """Return one point for each group, given one for each row."""
        return points.take(self.representatives, threads) if self.merged else points

    def counts(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return how many of `rows` each group holds."""
        counts = np.bincount(self.group_of[rows], minlength=len(self.representatives))
        return counts.astype(np.int32)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.counts(slice(None)) if self.merged else np.ones(len(self.group_of), np.int32)

    @cached_property
    def by_group(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of group, and where each group starts among them, or the last ends."""
        rows, starts = (
            np.empty_like(self.group_of, np.int32),
            np.zeros(len(self.sizes) + 1, np.int32),
        )
        np.cumsum(self.sizes, out=starts[1:])
        _counting_sort(np.ascontiguousarray(self.group_of, np.int64), starts.copy(), rows)
        return rows, starts

    def members(self, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the first `counts` rows of each of `groups`, one group after another."""
        rows, starts = self.by_group
        offsets = np.repeat(starts[groups] - (np.cumsum(counts) - counts), counts)
        return rows[offsets + np.arange(len(offsets))].astype(np.intp)


def without_copies(
    queries: np.ndarray, positions: np.ndarray, visit: Visit
) -> tuple[np.ndarray, Visit]:
    """Return the distinct queries' positions, and a `visit` that gives their copies the answers."""
    if len(positions) < _MIN_QUERIES_TO_MERGE:
        return positions, visit
    alike = DuplicateGroups.among(queries if len(positions) == len(queries) else queries[positions])
    if not alike.merged:
        return positions, visit

    def visit_copies(searched: np.ndarray, found: Neighbors) -> None:
        groups = group_at[searched]
        copies = positions[alike.members(groups, sizes := alike.sizes[groups])]
        lists = np.arange(len(searched)).repeat(sizes)
        for part in batches(len(copies), found.points.shape[1]):
            visit(copies[part], Neighbors(*(one.take(lists[part], axis=0) for one in found)))

    group_at = np.empty(len(queries), np.int64)
    group_at[positions] = alike.group_of
    return positions[alike.representatives], visit_copies


def row_hashes(table: np.ndarray, by_value: bool = False) -> np.ndarray:
    """Return a uint64 hash of the bits of each row's cells.

    With `by_value`, all blanks hash alike, and so do 0 and -0.
    """
    hashes = np.empty(len(table), np.int64)
    for part in batches(len(table), table.shape[1], _CELLS_PER_BATCH):
        cells = np.ascontiguousarray(table[part], np.float64)
        _hash_rows(cells, _salts(table.shape[1]), by_value, hashes[part])
    return hashes.view(np.uint64)


@lru_cache(maxsize=16)
def _salts(count: int) -> np.ndarray:
    """Return a fixed odd multiplier for each column, so that swapping two cells changes a hash."""
    return np.random.default_rng(0).integers(2**62, size=count) * 2 + 1


@kernel
def _hash_rows(cells: FloatTable, salts: Longs, by_value: bool, hashes: Longs) -> None:
    for i in range(len(cells)):
        row, total = at(cells, i * len(salts)), np.uint64(0)
        for j in range(len(salts)):
            x, salt = row[j], np.uint64(at(salts, j)[0])
            bits = np.uint64(bits_of((x + 0.0 if x == x else np.nan) if by_value else x))
            mixed = (bits ^ bits >> np.uint64(32)) * salt
            total += (mixed ^ mixed >> np.uint64(29)) * salt
        at(hashes, i)[0] = total


@kernel
def _hash_bytes(cells: Bytes, all_salts: Ints, hashes: Longs) -> None:
    size, salts = len(all_salts), at(all_salts, 0)
    for i in range(len(hashes)):
        row, total = at(cells, i * size), 0
        for j in range(size >> 2):
            total += as_int32(row)[j] * salts[j]
        for j in range(size & -4, size):
            total += row[j] * salts[j]
        at(hashes, i)[0] = (total ^ total >> 29) * _MIXER


@kernel
def _group(cells: Bytes, all_hashes: Longs, table: Ints, group_of: Longs, all_firsts: Longs) -> int:
    """Number the distinct rows in order, through a hash table, and return how many there are."""
    hashes, firsts, count = at(all_hashes, 0), at(all_firsts, 0), len(group_of)
    slots, groups = at(table, 0), at(group_of, 0)
    size, mask, n_groups = len(cells) // count, len(table) - 1, 0
    for i in range(count):
        prefetch(at(table, hashes[min(i + 8, count - 1)] >> 32 & mask))
        slot, row = hashes[i] >> 32 & mask, at(cells, i * size)
        while True:
            first, differences = np.int64(slots[slot]), 1
            if first >= 0 and hashes[first] == hashes[i]:
                other, differences = at(cells, first * size), 0
                for j in range(size >> 2):
                    differences |= as_int32(row)[j] ^ as_int32(other)[j]
                for j in range(size & -4, size):
                    differences |= row[j] ^ other[j]
            if first < 0 or not differences:
                break
            slot = slot + 1 & mask
        if first < 0:
            slots[slot], firsts[n_groups], groups[i] = i, i, n_groups
            n_groups += 1
        else:
            groups[i] = groups[first]
    return n_groups


@kernel
def _counting_sort(group_of: Longs, next_places: Ints, rows: Ints) -> None:
    for row in range(len(rows)):
        place = at(next_places, at(group_of, row)[0])
        at(rows, place[0])[0] = row
        place[0] += 1
