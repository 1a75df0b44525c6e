"""Voting for a number: the weighted mean of the voters' targets, or their weighted median."""

import numpy as np

from vecinos.simd.compiler import Floats, FloatTable, IntTable, Longs, kernel
from vecinos.simd.scalars import at
from vecinos.voting.ballots import Ballots, Outcome, Register
from vecinos.voting.ties import Neighbours

_HALF_MARGIN = 1e-9  # running sums of weights this near a half are at it


class MeanBallots(Ballots):
    """Each group is one ballot, which holds its rows' total."""

    width = 1

    def __init__(
        self, register: Register, targets: np.ndarray, masses: np.ndarray, rows: np.ndarray
    ) -> None:
        self.register, self.masses, self.amounts = register, masses, masses * targets
        self.ballot_masses = register.sums(rows, masses)
        self.ballot_amounts = register.sums(rows, self.amounts)

    def tally(
        self,
        neighbours: Neighbours,
        voters: np.ndarray,
        weights: np.ndarray,
        own_rows: np.ndarray | None,
    ) -> Outcome:
        outcome = self.blank_outcome(*voters.shape)
        own = self.register.left_out(own_rows, len(voters), self.masses, self.amounts)
        ballots = self.ballot_masses, self.ballot_amounts
        _average(neighbours.groups, voters, weights, *ballots, *own, outcome.estimates.ravel())
        return outcome

    def overall(self, own_rows: np.ndarray | None) -> Outcome:
        _, mass, amount = self.register.left_out(own_rows, 1, self.masses, self.amounts)
        means = (self.ballot_amounts.sum() - amount) / (self.ballot_masses.sum() - mass)
        return Outcome(means[:, None, None], np.zeros((1, 1), np.int32))

    def row_masses(self, rows: np.ndarray) -> np.ndarray:
        return self.masses[rows]


@kernel
def _average(
    groups: IntTable,
    voters: IntTable,
    weights: FloatTable,
    masses: Floats,
    amounts: Floats,
    own_groups: Longs,
    own_masses: Floats,
    own_amounts: Floats,
    means: Floats,
) -> None:
    ks = voters.shape[1]
    for q in range(len(voters)):
        listed, weight = at(groups, q * groups.shape[1]), at(weights, q * weights.shape[1])
        own, mass, amount, counted = at(own_groups, q)[0], 0.0, 0.0, 0
        own_mass, own_amount = at(own_masses, q)[0], at(own_amounts, q)[0]
        for place in range(q * ks, (q + 1) * ks):
            while counted < at(voters, place)[0]:
                group = np.int64(listed[counted])
                mass += weight[counted] * (at(masses, group)[0] - own_mass * (group == own))
                amount += weight[counted] * (at(amounts, group)[0] - own_amount * (group == own))
                counted += 1
            at(means, place)[0] = amount / mass


class MedianBallots(Ballots):
    width = 1

    def __init__(self, register: Register, masses: np.ndarray, rows: np.ndarray) -> None:
        self.register, self.masses = register, masses
        self.ballot_masses = register.sums(rows, masses)

    def tally(
        self,
        neighbours: Neighbours,
        voters: np.ndarray,
        weights: np.ndarray,
        own_rows: np.ndarray | None,
    ) -> Outcome:
        outcome, starts = self.blank_outcome(*voters.shape), self.register.starts
        own, own_mass = self.register.left_out(own_rows, len(voters), self.masses)
        queries, places = np.nonzero(np.arange(voters.max()) < voters[:, -1:])
        groups = neighbours.groups[queries, places]
        counts = starts[groups + 1] - starts[groups]
        queries, places = np.repeat(queries, counts), np.repeat(places, counts)
        ballots = np.repeat(starts[groups + 1] - np.cumsum(counts), counts) + np.arange(len(places))
        order = np.lexsort((self.register.choices[ballots], queries))
        queries, places, ballots = queries[order], places[order], ballots[order]
        masses = self.ballot_masses[ballots] - own_mass[queries] * (ballots == own[queries])
        votes, values = masses * weights[queries, places], self.register.choices[ballots]
        for i in range(voters.shape[1]):
            cast = np.flatnonzero((places < voters[queries, i]) & (votes > 0))
            outcome.estimates[:, i, 0] = weighted_medians(queries[cast], values[cast], votes[cast])
        return outcome

    def overall(self, own_rows: np.ndarray | None) -> Outcome:
        order, medians = np.argsort(self.register.choices), []
        for own, mass in zip(*self.register.left_out(own_rows, 1, self.masses), strict=True):
            votes = self.ballot_masses[order] - mass * (order == own)
            values = self.register.choices[order[votes > 0]]
            medians.append(weighted_medians(np.zeros(len(values), int), values, votes[votes > 0]))
        return Outcome(np.array(medians)[:, None], np.zeros((1, 1), np.int32))

    def row_masses(self, rows: np.ndarray) -> np.ndarray:
        return self.masses[rows]


def weighted_medians(queries: np.ndarray, values: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """For votes sorted by query and value. An even split gives the mean of the middle two."""
    totals = np.bincount(queries, votes)
    running, halves = np.cumsum(votes / totals[queries]), np.arange(len(totals)) + 0.5
    below, above = (np.searchsorted(running, halves + side * _HALF_MARGIN) for side in (-1, 1))
    return (values[below] + values[above]) / 2
