"""Merging identical rows, so that a million of them cost a search no more than one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.engine.points import Points

_DUPLICATES_WORTH_MERGING = 8  # in the sample that `among` takes


@dataclass(frozen=True)
class DuplicateGroups:
    """Groups of identical rows. Where duplicates are rare, each row is a group of its own."""

    group_of: np.ndarray  # for each row
    representatives: np.ndarray  # for each group, its first row

    @classmethod
    def among(cls, table: np.ndarray) -> "DuplicateGroups":
        """Group the rows that are equal bit for bit, if a sample shows that it is worth it."""
        rows = np.arange(len(table))
        # If the usual group has g rows, a sample of this size has about 8 * (g - 1) duplicates.
        sample_size = min(len(table), int(4 * len(table) ** 0.5))
        sample = row_hashes(
            table[np.random.default_rng(0).choice(len(table), sample_size, replace=False)]
        )
        if sample_size - len(np.unique(sample)) < _DUPLICATES_WORTH_MERGING:
            return cls(rows, rows)
        _, first, inverse = np.unique(row_hashes(table), return_index=True, return_inverse=True)
        first_equal = first[inverse]
        for column in _bits(table).T:  # a row that only shares its hash stays alone
            first_equal = np.where(column[first_equal] == column, first_equal, rows)
        is_first = first_equal == rows
        return cls((np.cumsum(is_first) - 1)[first_equal], np.flatnonzero(is_first))

    @property
    def merged(self) -> bool:
        """Whether any group has more than one row."""
        return len(self.representatives) < len(self.group_of)

    def distinct(self, points: Points) -> Points:
        """One of the rows' points for each group."""
        return points.take(self.representatives) if self.merged else points

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of `rows` each group holds."""
        return np.bincount(self.group_of[rows], minlength=len(self.representatives)).astype(
            np.int32
        )

    @cached_property
    def _by_group(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of group, and where each group starts among them."""
        sizes = self.counts()
        return np.argsort(self.group_of, kind="stable"), np.cumsum(sizes) - sizes

    def members(self, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The first `counts` rows of each of `groups`, one group after another."""
        rows, starts = self._by_group
        offsets = np.repeat(starts[groups] - (np.cumsum(counts) - counts), counts)
        return rows[offsets + np.arange(len(offsets))]


def _bits(table: np.ndarray) -> np.ndarray:
    return table.view(f"u{table.itemsize}")


def row_hashes(table: np.ndarray) -> np.ndarray:
    """A uint64 for each row of a table, from the bits of its cells."""
    salts = np.random.default_rng(0).integers(2**62, size=table.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(table), np.uint64)
    batch = 2**16 // table.shape[1] + 1
    for start in range(0, len(table), batch):
        cells = table[start : start + batch].astype(np.float64, copy=False).view(np.uint64)
        mixed = (cells ^ cells >> np.uint64(32)) * salts
        hashes[start : start + batch] = (mixed ^ mixed >> np.uint64(29)) @ salts
    return hashes
