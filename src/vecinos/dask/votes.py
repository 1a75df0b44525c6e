"""Listing each shard's possible voters, merging the lists, and counting them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from vecinos.dask.shards import Shard, Shards
from vecinos.dask.tasks import in_groups, later
from vecinos.distances.base import Distance
from vecinos.estimators.core import all_blank
from vecinos.estimators.electorate import Electorate
from vecinos.estimators.setting import Setting
from vecinos.features.target import Target
from vecinos.features.training import Training
from vecinos.search.index import Index
from vecinos.search.threads import slices
from vecinos.search.twins import Twins
from vecinos.voting.ballots import Ballots, Outcome
from vecinos.voting.classes import ClassBallots
from vecinos.voting.poll import Rules
from vecinos.voting.ties import Neighbours, count_voters

_MERGED_AT_ONCE = 8
_CELLS_SORTED_AT_ONCE = 2**18


class Votes(NamedTuple):
    """A line for each query and each ballot near it. Identical rows that vote alike share one."""

    queries: np.ndarray
    distances: np.ndarray
    copies: np.ndarray
    choices: np.ndarray  # a class, or a number
    masses: np.ndarray

    @classmethod
    def none(cls, target: Target) -> "Votes":
        whole, real = np.empty(0, np.int32), np.empty(0)
        return cls(whole, real, whole, target.values[:0], real)

    @classmethod
    def joined(cls, lists: Sequence["Votes"]) -> "Votes":
        return cls(*map(np.concatenate, zip(*lists, strict=True)))

    def neighbours(self) -> Iterator[tuple[np.ndarray, Neighbours]]:
        """Some queries and their lines, nearest first, as the local engine would list them."""
        by_query, counts = np.argsort(self.queries, kind="stable"), np.bincount(self.queries)
        starts = np.cumsum(counts) - counts
        # Lists of like length go together, so that one long tie does not pad all the others.
        magnitudes = np.frexp(counts)[1]
        for magnitude in np.unique(magnitudes[counts > 0]):
            alike = np.flatnonzero(magnitudes == magnitude)
            places = np.arange(counts[alike].max())
            for part in slices(len(alike), _CELLS_SORTED_AT_ONCE // len(places) + 1):
                queries = alike[part]
                listed = places < counts[queries, None]
                lines = by_query[(starts[queries, None] + places) * listed]
                order = np.argsort(np.where(listed, self.distances[lines], np.inf), kind="stable")
                lines = np.take_along_axis(lines, order, axis=1).astype(np.int32)
                distances = np.where(listed, self.distances[lines], np.inf)
                yield queries, Neighbours(lines, distances, self.copies[lines] * listed)


class IndexedShard(Shard):
    """A shard that can be searched."""

    def __init__(self, training: Training, distance: Distance, *, setting: Setting) -> None:
        super().__init__(training)
        self.index = Index(distance, distance.embed(setting.used_values(training.values)))
        self.starts, self.copies, self.choices, self.masses = _shared_ballots(
            training, setting, self.index.twins
        )

    def __sizeof__(self) -> int:
        points, rows = self.index.points, len(self.training)
        own_points = 0 if points is self.training.values else points.nbytes
        return super().__sizeof__() + own_points + points.nbytes // 4 + 48 * rows

    def votes(self, queries: np.ndarray, *, rules: Rules, threads: int) -> Votes:
        asked, depth = np.flatnonzero(~all_blank(queries)), min(rules.depth, len(self.training))
        found = [Votes.none(self.training.y)]

        def visit(positions: np.ndarray, neighbours: Neighbours) -> None:
            lists, places = _within_reach(neighbours, depth, rules.tolerance)
            near = neighbours.distances[lists, places], neighbours.groups[lists, places]
            found.append(self._lines(asked[positions[lists]], *near))

        distance = self.index.distance
        points = distance.embed(
            distance.clamped(queries if len(asked) == len(queries) else queries[asked])
        )
        self.index.search(points, depth, rules.tolerance, visit, threads)
        return Votes.joined(found)

    def _lines(self, queries: np.ndarray, distances: np.ndarray, groups: np.ndarray) -> Votes:
        counts = self.starts[groups + 1] - self.starts[groups]
        ballots = np.arange(counts.sum()) + np.repeat(
            self.starts[groups + 1] - counts.cumsum(), counts
        )
        return Votes(
            np.repeat(queries.astype(np.int32), counts),
            np.repeat(distances, counts),
            self.copies[ballots],
            self.choices[ballots],
            self.masses[ballots],
        )


def _shared_ballots(training: Training, setting: Setting, twins: Twins) -> tuple[np.ndarray, ...]:
    """Where each group's ballots start, and each ballot's rows, choice and mass."""
    register, rows = Electorate(training, setting, twins).register, np.arange(len(training))
    choices, masses = register.choices, register.sums(rows, training.masses)
    if training.y.labels is None and setting.aggregate == "mean":
        choices = register.sums(rows, training.masses * training.y.values) / masses
    return register.starts, np.bincount(register.ballot_of).astype(np.int32), choices, masses


def _within_reach(found: Neighbours, depth: int, tolerance: float) -> tuple[np.ndarray, ...]:
    voters = count_voters(found, np.array([depth]), tolerance)
    return np.nonzero(np.arange(voters.max()) < voters)


def _nearest(lists: Sequence[Votes], *, rules: Rules) -> Votes:
    votes = Votes.joined(lists)
    kept = [
        found.groups[_within_reach(found, rules.depth, rules.tolerance)]
        for _, found in votes.neighbours()
    ]
    lines = np.concatenate([np.empty(0, np.int32), *kept])
    return Votes(*(part[lines] for part in votes))


def _voters(target: Target, choices: np.ndarray, masses: np.ndarray) -> Training:
    """A table with no columns, and a row for each ballot."""
    rows = np.arange(len(choices))
    cast = replace(target, values=choices)
    return Training((), np.empty((len(rows), 0)), False, rows, len(rows), cast, masses)


def _ballots(voters: Training, setting: Setting) -> Ballots:
    rows = voters.row_numbers
    return Electorate(voters, setting, Twins(rows, rows)).ballots(rows)


def _totals(training: Training, *, setting: Setting) -> Training:
    """The fewest ballots that give the vote of all these rows."""
    everyone = Twins(np.zeros(len(training), np.intp), np.arange(min(len(training), 1)))
    return _voters(training.y, *_shared_ballots(training, setting, everyone)[2:])


class _Whole(NamedTuple):
    """What a vote needs to know of all training rows."""

    target: Target
    overall: Outcome
    class_sizes: np.ndarray | None


def _whole(totals: Sequence[Training], *, setting: Setting) -> _Whole:
    target = replace(totals[0].y, values=np.empty(0))
    choices = np.concatenate([shard.y.values for shard in totals])
    masses = np.concatenate([shard.masses for shard in totals])
    ballots = _ballots(_voters(target, choices, masses), setting)
    sizes = ballots.sizes if isinstance(ballots, ClassBallots) else None
    return _Whole(target, ballots.overall(None), sizes)


def whole_of(shards: Shards, setting: Setting) -> Delayed:
    return later(_whole, shards.each(_totals, setting=setting), setting=setting)


def _tally(
    lists: Sequence[Votes], queries: np.ndarray, whole: _Whole, *, setting: Setting, rules: Rules
) -> Outcome:
    votes = Votes.joined(lists)
    ballots = _ballots(_voters(whole.target, votes.choices, votes.masses), setting)
    if isinstance(ballots, ClassBallots) and whole.class_sizes is not None:
        ballots.sizes = whole.class_sizes
    outcome = ballots.blank_outcome(len(queries), len(rules.ks))
    outcome.estimates[:], outcome.winners[:] = whole.overall  # a blank query has no lines
    for asked, found in votes.neighbours():
        outcome.estimates[asked], outcome.winners[asked] = rules.tally(ballots, found)
    return outcome


def outcome_of(
    lists: list[Delayed], queries: Delayed, whole: Delayed, setting: Setting, rules: Rules
) -> Delayed:
    """A task that gives the `Outcome`, from a task for each shard's `Votes`."""
    while len(lists) > _MERGED_AT_ONCE:
        lists = [later(_nearest, group, rules=rules) for group in in_groups(lists, _MERGED_AT_ONCE)]
    return later(_tally, lists, queries, whole, setting=setting, rules=rules)
