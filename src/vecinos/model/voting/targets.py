"""What the training rows at each point of an index vote for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.neighbors import Neighbors
from vecinos.metrics.counts import running_totals


@dataclass(frozen=True, eq=False)
class PointTargets:
    """The targets at each point of an index.

    Identical rows are one point, and those of them with the same target are one *entry*, so a vote
    costs the same however many rows are tied. A point's entries are consecutive. Where targets are
    `averaged`, a point has one entry, with its rows' weighted mean.
    """

    starts: np.ndarray  # each point's first entry, followed by the number of entries
    values: np.ndarray  # for each entry, a class or a number
    weights: np.ndarray
    entry_of_row: np.ndarray
    row_values: np.ndarray
    row_weights: np.ndarray
    averaged: bool
    trained_sizes: np.ndarray | None = None  # the classes' sizes, if rows have since changed

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        weights: np.ndarray,
        averaged: bool,
        duplicates: DuplicateGroups | None = None,
    ) -> "PointTargets":
        """Return the targets of all rows. Without `duplicates`, each row is a point."""
        if duplicates is None or not duplicates.merged:
            starts = np.arange(len(y) + 1, dtype=np.int32)
            return cls(starts, y, weights, np.arange(len(y)), y, weights, averaged)
        distinct, codes = np.unique(y * (not averaged), return_inverse=True)
        keys, entry_of_row = np.unique(
            duplicates.group_of * len(distinct) + codes, return_inverse=True
        )
        points = np.arange(len(duplicates.representatives) + 1)
        starts = np.searchsorted(keys // len(distinct), points).astype(np.int32)
        values = distinct[keys % len(distinct)]
        return cls(starts, values, weights, entry_of_row, y, weights, averaged).among(slice(None))

    def among(self, rows: np.ndarray | slice) -> "PointTargets":
        """Return the targets when only these rows vote. A row may be listed several times."""
        entries, weights = self.entry_of_row[rows], self.row_weights[rows]
        totals, values = np.bincount(entries, weights, minlength=len(self.values)), self.values
        if self.averaged and len(self.values) < len(self.row_values):
            sums = np.bincount(entries, weights * self.row_values[rows], minlength=len(values))
            values = np.divide(sums, totals, out=np.zeros_like(sums), where=totals > 0)
        return replace(self, values=values, weights=totals)

    @cached_property
    def running_weights(self) -> np.ndarray:
        """The cumulative weight within each point, whose entries are in order of value."""
        return running_totals(self.weights, self.starts)

    def entries(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the entries of some points, one point after another, and how many each has."""
        ends = self.starts[points + 1]
        counts = ends - self.starts[points]
        return np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum()), counts


class Votes(NamedTuple):
    """The neighbours of some queries, with all that is needed to tally them."""

    neighbors: Neighbors
    targets: PointTargets
    n_voters: np.ndarray  # (queries, ks): how many of the listed neighbours vote at each k
    weights: np.ndarray  # (queries, listed)
    own_rows: np.ndarray | None  # for each query, a training row that does not vote

    def left_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the entry, weight and target of each query's own row. Entry -1 means none."""
        targets, rows, count = self.targets, self.own_rows, len(self.n_voters)
        if rows is None:
            return np.full(count, -1), np.zeros(count), np.zeros(count)
        return targets.entry_of_row[rows], targets.row_weights[rows], targets.row_values[rows]
