"""Voting for a class.

A split vote goes to the class whose voters have the smaller total distance, then to the class
commoner in training, then to the first in sorted order.
"""

import numpy as np

from vecinos.simd.compiler import Floats, FloatTable, Ints, IntTable, Longs, kernel
from vecinos.simd.scalars import at
from vecinos.voting.ballots import Ballots, Outcome, Register
from vecinos.voting.ties import ROUNDING, Neighbours


class ClassBallots(Ballots):
    def __init__(
        self,
        register: Register,
        labels: np.ndarray,
        masses: np.ndarray,
        rows: np.ndarray,
        class_weights: np.ndarray,
        balanced: bool,
    ) -> None:
        self.register, self.labels, self.masses = register, labels, masses
        self.class_weights, self.balanced, self.width = class_weights, balanced, len(class_weights)
        self.ballot_masses = register.sums(rows, masses)
        self.sizes = np.bincount(register.choices, self.ballot_masses, minlength=self.width)

    def _classes(self, own_rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each class's size and weight: one line, or a line for each query."""
        sizes = self.sizes[None]
        if own_rows is not None:
            own = self.labels[own_rows, None] == np.arange(self.width)
            sizes = sizes - own * self.masses[own_rows, None]
        if self.balanced:
            return sizes, np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        return sizes, np.tile(self.class_weights, (len(sizes), 1))

    def tally(
        self,
        neighbours: Neighbours,
        voters: np.ndarray,
        weights: np.ndarray,
        own_rows: np.ndarray | None,
    ) -> Outcome:
        outcome, register = self.blank_outcome(*voters.shape), self.register
        _tally(
            neighbours.groups,
            neighbours.distances,
            voters,
            weights,
            register.starts,
            register.choices,
            self.ballot_masses,
            *register.left_out(own_rows, len(voters), self.masses),
            *self._classes(own_rows),
            outcome.estimates.ravel(),
            outcome.winners,
            np.empty(2 * self.width),
        )
        return outcome

    def overall(self, own_rows: np.ndarray | None) -> Outcome:
        sizes, weights = self._classes(own_rows)
        votes = sizes * weights
        leading = votes >= votes.max(axis=1, keepdims=True) * (1 - ROUNDING)
        shares = votes / votes.sum(axis=1, keepdims=True)
        return Outcome(shares[:, None], (sizes * leading).argmax(axis=1)[:, None])

    def row_masses(self, rows: np.ndarray) -> np.ndarray:
        return self.masses[rows] * self._classes(None)[1][0, self.labels[rows]]


@kernel
def _tally(
    groups: IntTable,
    distances: FloatTable,
    voters: IntTable,
    weights: FloatTable,
    starts: Ints,
    labels: Ints,
    masses: Floats,
    own_ballots: Longs,
    own_masses: Floats,
    class_sizes: FloatTable,
    class_weights: FloatTable,
    all_shares: Floats,
    winners: IntTable,
    scratch: Floats,
) -> None:
    """Running sums: each k only adds the voters that the last one lacked."""
    ks, classes, listed = voters.shape[1], class_sizes.shape[1], groups.shape[1]
    votes, apart = at(scratch, 0), at(scratch, classes)
    start, label_of, mass_of = at(starts, 0), at(labels, 0), at(masses, 0)
    for q in range(len(voters)):
        line = q % len(class_sizes) * classes
        size, boost = at(class_sizes, line), at(class_weights, line)
        group, distance = at(groups, q * listed), at(distances, q * listed)
        weight, own, counted = at(weights, q * weights.shape[1]), at(own_ballots, q)[0], 0
        for c in range(classes):
            votes[c] = apart[c] = 0.0
        for place in range(q * ks, (q + 1) * ks):
            while counted < at(voters, place)[0]:
                for ballot in range(start[group[counted]], start[group[counted] + 1]):
                    mass = mass_of[ballot] - (at(own_masses, q)[0] if ballot == own else 0.0)
                    votes[label_of[ballot]] += weight[counted] * mass
                    apart[label_of[ballot]] += distance[counted] * mass * (weight[counted] > 0)
                counted += 1
            shares, total, best = at(all_shares, place * classes), 0.0, 0
            for c in range(classes):
                shares[c] = votes[c] * boost[c]
                total += shares[c]
                lead = shares[c] - shares[best]
                if abs(lead) <= ROUNDING * shares[best]:
                    lead = apart[best] * boost[best] - apart[c] * boost[c]
                    if abs(lead) <= ROUNDING * apart[best] * boost[best]:
                        lead = size[c] - size[best]
                best = c if lead > 0 else best
            for c in range(classes):
                shares[c] /= total
            at(winners, place)[0] = best
