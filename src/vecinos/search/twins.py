"""Merging identical rows, so that a million ties cost one neighbour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_TWINS_WORTH_MERGING = 8


@dataclass(frozen=True)
class Twins:
    """Groups of identical rows. Where twins are too few to matter, each row is its own group."""

    group_of: np.ndarray  # for each row
    leaders: np.ndarray  # for each group, its first row

    @classmethod
    def among(cls, table: np.ndarray) -> "Twins":
        rows = np.arange(len(table))
        # This many rows hold about 8 * (g - 1) twins when the usual group has g rows.
        probes = min(len(table), int(4 * len(table) ** 0.5))
        sample = row_hashes(
            table[np.random.default_rng(0).choice(len(table), probes, replace=False)]
        )
        if probes - len(np.unique(sample)) < _TWINS_WORTH_MERGING:
            return cls(rows, rows)
        _, first, inverse = np.unique(row_hashes(table), return_index=True, return_inverse=True)
        leader = first[inverse]
        for column in table.view(np.int64).T:  # a row that only shares its hash stays alone
            leader = np.where(column[leader] == column, leader, rows)
        is_leader = leader == rows
        return cls((np.cumsum(is_leader) - 1)[leader], np.flatnonzero(is_leader))

    @property
    def merged(self) -> bool:
        return len(self.leaders) < len(self.group_of)

    def distinct(self, table: np.ndarray) -> np.ndarray:
        return table[self.leaders] if self.merged else table

    def copies(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of `rows` each group holds."""
        return np.bincount(self.group_of[rows], minlength=len(self.leaders)).astype(np.int32)

    @cached_property
    def _by_group(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = self.copies()
        return np.argsort(self.group_of, kind="stable"), np.cumsum(sizes) - sizes

    def members(self, groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The first `counts` rows of each of `groups`, one group after another."""
        rows, starts = self._by_group
        offsets = np.repeat(starts[groups] - (np.cumsum(counts) - counts), counts)
        return rows[offsets + np.arange(len(offsets))]


def row_hashes(table: np.ndarray) -> np.ndarray:
    salts = np.random.default_rng(0).integers(2**62, size=table.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(table), np.uint64)
    batch = 2**16 // table.shape[1] + 1
    for start in range(0, len(table), batch):
        cells = table[start : start + batch].view(np.uint64)
        mixed = (cells ^ cells >> np.uint64(32)) * salts
        hashes[start : start + batch] = (mixed ^ mixed >> np.uint64(29)) @ salts
    return hashes
