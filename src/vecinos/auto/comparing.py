"""A vote, beside the trend's mean over the same voters."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from vecinos.estimators.core import Core
from vecinos.voting.ties import Neighbours
from vecinos.voting.weights import WEIGHTINGS


class Comparison(NamedTuple):
    votes: np.ndarray  # (queries, outcomes)
    gaps: np.ndarray  # the same shape: the query's trend less the voters' mean trend
    shares: np.ndarray  # (queries, listed): the share of the vote for each unit of a voter's mass


class Comparer:
    """Identical rows are one neighbour, so masses and trends are summed over each group."""

    def __init__(self, core: Core, trends: np.ndarray) -> None:
        self.ballots, self.group_of = core.ballots, core.index.twins.group_of
        rows = np.arange(len(trends))
        self.masses = self.ballots.row_masses(rows)
        self.merged = core.index.twins.merged
        self._membership = csr_array((self.masses, (self.group_of, rows)))
        self._sums = self.by_group(np.column_stack([np.ones(len(rows)), trends]))

    def by_group(self, amounts: np.ndarray) -> np.ndarray:
        return self._membership @ amounts

    def compare(
        self,
        neighbours: Neighbours,
        kernel: str,
        k: int,
        voters: np.ndarray,
        trends: np.ndarray,
        own_rows: np.ndarray | None,
    ) -> Comparison:
        """For queries with these `trends`, whose first `voters` neighbours vote."""
        listed = int(voters.max())
        near = Neighbours(*(part[:, : listed + 1] for part in neighbours))
        weights = WEIGHTINGS[kernel].weigh(near, k, voters)[:, :listed]
        weights = weights * (np.arange(listed) < voters[:, None])
        outcome = self.ballots.tally(neighbours, voters[:, None].copy(), weights, own_rows)
        groups = neighbours.groups[:, :listed]
        layout = (
            weights.ravel(),
            groups.ravel(),
            np.arange(len(groups) + 1, dtype=np.int32) * listed,
        )
        sums = csr_array(layout, shape=(len(groups), len(self._sums))) @ self._sums
        # A query's own row has no gap from it, so only its mass needs taking out.
        gaps, total = sums[:, :1] * trends - sums[:, 1:], sums[:, :1]
        if own_rows is not None and self.merged:
            own = (weights * (groups == self.group_of[own_rows, None])).sum(axis=1)
            total = total - (own * self.masses[own_rows])[:, None]
        return Comparison(outcome.estimates[:, 0], gaps / total, weights / total)
