"""What the training rows vote for, and the counting of their votes.

Identical rows are one neighbour. Those of them that also vote alike are one ballot, so a
tally costs the same however many rows are tied.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.voting.ties import Neighbours


class Outcome(NamedTuple):
    """For each query and each k."""

    estimates: np.ndarray  # (queries, ks, classes) shares of the vote, or (queries, ks, 1) values
    winners: np.ndarray  # (queries, ks) classes; 0 in regression


@dataclass(frozen=True)
class Register:
    """Which ballot each training row is on. A group's ballots are consecutive."""

    ballot_of: np.ndarray  # for each row
    starts: np.ndarray  # for each group, and then the end
    choices: np.ndarray  # for each ballot

    @classmethod
    def of(cls, group_of: np.ndarray, groups: int, choices: np.ndarray) -> "Register":
        if groups == len(group_of):
            return cls(group_of, np.arange(groups + 1, dtype=np.int32), choices)
        distinct, codes = np.unique(choices, return_inverse=True)
        keys, ballot_of = np.unique(group_of * len(distinct) + codes, return_inverse=True)
        starts = np.searchsorted(keys // len(distinct), np.arange(groups + 1)).astype(np.int32)
        return cls(ballot_of, starts, distinct[keys % len(distinct)])

    def sums(self, rows: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """For each ballot, the total of `amounts` over those of `rows` that are on it."""
        return np.bincount(self.ballot_of[rows], amounts[rows], minlength=len(self.choices))

    def left_out(
        self, own_rows: np.ndarray | None, queries: int, *amounts: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """For each query, the ballot that loses a row (or -1), and that row's `amounts`."""
        if own_rows is None:
            return np.full(queries, -1), *(np.zeros(queries) for _ in amounts)
        return self.ballot_of[own_rows], *(amount[own_rows] for amount in amounts)


class Ballots(ABC):
    """The votes of some training rows. `own_rows` names a row that abstains for each query."""

    width: int  # of an estimate

    @abstractmethod
    def tally(
        self,
        neighbours: Neighbours,
        voters: np.ndarray,
        weights: np.ndarray,
        own_rows: np.ndarray | None,
    ) -> Outcome:
        """`voters` is (queries, ks): how many neighbours vote at each k."""

    @abstractmethod
    def overall(self, own_rows: np.ndarray | None) -> Outcome:
        """The vote of all rows, for a query that says nothing."""

    @abstractmethod
    def row_masses(self, rows: np.ndarray) -> np.ndarray:
        """What each row weighs before its distance is looked at."""

    def blank_outcome(self, queries: int, ks: int) -> Outcome:
        return Outcome(np.empty((queries, ks, self.width)), np.zeros((queries, ks), np.int32))
