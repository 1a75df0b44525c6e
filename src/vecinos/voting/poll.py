"""Collecting the outcome for many queries, as their neighbours arrive."""

from dataclasses import dataclass

import numpy as np

from vecinos.voting.ballots import Ballots, Outcome
from vecinos.voting.ties import Neighbours, count_voters
from vecinos.voting.weights import WEIGHTINGS


@dataclass(frozen=True)
class Rules:
    """How votes are taken, at each of some increasing `ks`."""

    ks: np.ndarray
    weights: str
    tolerance: float

    @property
    def depth(self) -> int:
        """How many neighbours the search must be sure of."""
        return int(self.ks[-1]) + WEIGHTINGS[self.weights].depends_on_k

    def tally(
        self, ballots: Ballots, neighbours: Neighbours, own_rows: np.ndarray | None = None
    ) -> Outcome:
        voters = count_voters(neighbours, self.ks, self.tolerance)
        weighting = WEIGHTINGS[self.weights]
        if not weighting.depends_on_k:
            weights = weighting.weigh(neighbours, self.depth, voters[:, -1])
            return ballots.tally(neighbours, voters, weights, own_rows)
        outcome = ballots.blank_outcome(*voters.shape)
        for i, k in enumerate(self.ks.tolist()):
            weights = np.ascontiguousarray(weighting.weigh(neighbours, k, voters[:, i]))
            one = ballots.tally(neighbours, voters[:, i : i + 1].copy(), weights, own_rows)
            outcome.estimates[:, i : i + 1], outcome.winners[:, i : i + 1] = one
        return outcome


class Poll:
    """`visit` receives the neighbours of the `asked` queries; the others are wholly blank."""

    def __init__(
        self, rules: Rules, ballots: Ballots, blank: np.ndarray, own_rows: np.ndarray | None = None
    ) -> None:
        self.rules, self.ballots, self.own_rows = rules, ballots, own_rows
        self.asked = np.flatnonzero(~blank)
        self.outcome = ballots.blank_outcome(len(blank), len(rules.ks))
        if len(self.asked) < len(blank):
            self._record(blank, ballots.overall(self._own(blank)))

    def visit(self, positions: np.ndarray, neighbours: Neighbours) -> None:
        queries = self.asked[positions]
        self._record(queries, self.rules.tally(self.ballots, neighbours, self._own(queries)))

    def _own(self, queries: np.ndarray) -> np.ndarray | None:
        return None if self.own_rows is None else self.own_rows[queries]

    def _record(self, queries: np.ndarray, outcome: Outcome) -> None:
        self.outcome.estimates[queries], self.outcome.winners[queries] = outcome
