"""Merging identical rows, so that a million of them cost a search no more than one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from vecinos.engine.points import Points
from vecinos.engine.search.threads import batches
from vecinos.engine.simd.compiler import FloatTable, Longs, kernel
from vecinos.engine.simd.scalars import at, bits_of

_DUPLICATES_WORTH_MERGING = 8  # Rows are merged if a sample of them has this many duplicates.
_CELLS_PER_BATCH = 2**16  # Rows are widened and hashed in batches that stay in the cache.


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
    def among(cls, table: np.ndarray) -> "DuplicateGroups":
        """Group the rows that are equal bit for bit, if a sample shows that it is worth it."""
        # If the usual group has g rows, a sample of this size has about 8 * (g - 1) duplicates.
        sample_size = min(len(table), int(4 * len(table) ** 0.5))
        sample = row_hashes(
            table[np.random.default_rng(0).choice(len(table), sample_size, replace=False)]
        )
        if sample_size - len(np.unique(sample)) < _DUPLICATES_WORTH_MERGING:
            return cls.unmerged(len(table))
        rows = np.arange(len(table))
        _, first, inverse = np.unique(row_hashes(table), return_index=True, return_inverse=True)
        first_equal = first[inverse]
        bits = table.view(f"u{table.itemsize}")
        for column in bits.T:  # A row whose hash matches by accident stays alone.
            first_equal = np.where(column[first_equal] == column, first_equal, rows)
        is_first = first_equal == rows
        return cls((np.cumsum(is_first) - 1)[first_equal], np.flatnonzero(is_first))

    @property
    def merged(self) -> bool:
        """Whether any group has more than one row."""
        return len(self.representatives) < len(self.group_of)

    def distinct(self, points: Points) -> Points:
        """Return one point for each group, given one for each row."""
        return points.take(self.representatives) if self.merged else points

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return how many of `rows` each group holds."""
        counts = np.bincount(self.group_of[rows], minlength=len(self.representatives))
        return counts.astype(np.int32)

    @cached_property
    def _by_group(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of group, and where each group starts among them."""
        sizes = self.counts()
        return np.argsort(self.group_of, kind="stable"), np.cumsum(sizes) - sizes

    def members(self, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return the first `counts` rows of each of `groups`, one group after another."""
        rows, starts = self._by_group
        offsets = np.repeat(starts[groups] - (np.cumsum(counts) - counts), counts)
        return rows[offsets + np.arange(len(offsets))]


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
