"""A fitted kNN, on arrays: a distance, an index and the ballots."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.distances.catalogue import learn_distance
from vecinos.distances.sample import Sample
from vecinos.estimators.electorate import Electorate
from vecinos.estimators.repeats import Overlap, coarse_fingerprints, overlap
from vecinos.estimators.sampling import rows_to_score, sample_rows
from vecinos.estimators.setting import Setting, check_k
from vecinos.features.census import Census, count_rows
from vecinos.features.checks import Profile
from vecinos.features.training import Training
from vecinos.search.index import Index
from vecinos.search.nearest import nearest_rows
from vecinos.search.twins import Twins
from vecinos.voting.ballots import Ballots
from vecinos.voting.poll import Poll
from vecinos.voting.ties import Neighbours, count_voters
from vecinos.voting.weights import WEIGHTINGS

_ROWS_FOR_FAR = 5000
_FAR_QUANTILE = 0.99
_ROWS_PROFILED = 1000


class Predictions(NamedTuple):
    estimates: np.ndarray  # (queries, classes) shares, or (queries, 1) values
    winners: np.ndarray  # the plain vote's classes; 0 in regression


class Voters(NamedTuple):
    """The training rows that vote for one query, nearest first. Their weights sum to 1."""

    rows: np.ndarray
    distances: np.ndarray
    weights: np.ndarray


def all_blank(values: np.ndarray) -> np.ndarray:
    blank = np.isnan(values[:, 0])
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    return blank


class Core:
    """Queries are tables of values, with the columns that the setting uses."""

    has_rows = True  # here, and not on a cluster

    def __init__(self, training: Training, setting: Setting, by_group: bool = False) -> None:
        """With `by_group`, the index merges identical rows only within one of their groups."""
        # Without a target nothing votes, and `nearest` may yet be asked for a smaller k.
        check_k(setting.n_neighbors, len(training) if training.target else None)
        self.training, self.setting = training, setting
        self.values = setting.used_values(training.values)
        space = setting.space(training)
        self._sample = Sample.whole(space.tamed(self.values))
        self.distance = learn_distance(space, self._sample)
        points, twins = self.distance.embed(self.values), None
        if by_group and training.groups:
            twins = Twins.among(np.column_stack([points, training.groups.codes]))
        self.index = Index(self.distance, points, twins)

    def refitted(self, training: Training, threads: int) -> "Core":
        """The same model, learned from other rows."""
        k = min(self.setting.n_neighbors, len(training))
        return Core(training, replace(self.setting, n_neighbors=k))

    @cached_property
    def census(self) -> Census:
        return count_rows(self.training)

    @cached_property
    def grouped_training(self) -> Training:
        """With its copies found. A model that is never validated need not look for them."""
        if self.setting.plain_calibration or self.training.groups:
            return self.training
        return self.training.with_copies_grouped(self.setting.used)

    def calibration_weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.setting.plain_calibration else self.training.weights_of(rows)

    @cached_property
    def profile(self) -> tuple[Profile, np.ndarray, np.ndarray] | None:
        """Of some training rows, and each column's lowest and highest value among all."""
        moments = self._sample.moments
        some = self.values[sample_rows(len(self.values), _ROWS_PROFILED)]
        return Profile.of(some, moments.low, moments.high), moments.low, moments.high

    @cached_property
    def ballots(self) -> Ballots:
        electorate = Electorate(self.training, self.setting, self.index.twins)
        return electorate.ballots(np.arange(len(self.training)))

    def clamped(self, queries: np.ndarray) -> np.ndarray:
        return self.distance.clamped(queries)

    def predict(
        self, queries: np.ndarray, threads: int, own_rows: np.ndarray | None = None
    ) -> Predictions:
        """`own_rows` names, for each query, a training row that does not vote."""
        rules = self.setting.rules()
        poll = Poll(rules, self.ballots, all_blank(queries), own_rows)
        asked = slice(None) if len(poll.asked) == len(queries) else poll.asked
        own = None if own_rows is None else own_rows[asked]
        with progress.task("Predicting", len(poll.asked)) as advance:
            points, visit = (
                self.distance.embed(self.distance.clamped(queries[asked])),
                progress.counting(poll.visit, advance),
            )
            self.index.search(points, rules.depth, rules.tolerance, visit, threads, own)
        return Predictions(poll.outcome.estimates[:, 0], poll.outcome.winners[:, 0])

    def leave_one_out(self, threads: int) -> tuple[np.ndarray, Predictions]:
        """Training rows, each predicted by the others under the fitted distance."""
        check_k(self.setting.n_neighbors, len(self.values) - 1, "the table less a held-out row")
        rows = rows_to_score(self.training.y)
        return rows, self.predict(self.values[rows], threads, rows)

    def overlap(self, queries: np.ndarray, truth: np.ndarray) -> Overlap:
        trained, natural = coarse_fingerprints(self.values, self.training.y.values), None
        groups = self.grouped_training.groups
        # Many copies were made on purpose. A few are how such rows come, new ones too.
        if groups and groups.source == "copies" and groups.codes.max() < 0.8 * len(trained):
            natural = trained[np.unique(groups.codes, return_index=True)[1]]
        return overlap(coarse_fingerprints(queries, truth), trained, natural)

    def nearest(
        self, queries: np.ndarray | None, k: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and training rows. With no queries, each training row's among the others."""
        if queries is not None:
            check_k(k, len(self.values))
            return nearest_rows(self.index, self.distance.embed(queries), k, threads)
        check_k(k, len(self.values) - 1, "the table less the row itself")
        rows = np.arange(len(self.values))
        return nearest_rows(self.index, self.distance.embed(self.values), k, threads, rows)

    def voters(self, query: np.ndarray) -> Voters:
        """Those of one row of values. For a blank row, everyone votes."""
        if np.isnan(query).all():
            rows = np.arange(len(self.values))
            masses = self.ballots.row_masses(rows)
            return Voters(rows, np.full(len(rows), np.nan), masses / masses.sum())
        rules = self.setting.rules()
        found: list[Neighbours] = []
        point = self.distance.embed(self.distance.clamped(query[None]))
        self.index.search(point, rules.depth, rules.tolerance, lambda _, n: found.append(n), 1)
        neighbours, count = found[0], count_voters(found[0], rules.ks, rules.tolerance)[:, 0]
        weights = WEIGHTINGS[rules.weights].weigh(neighbours, self.setting.n_neighbors, count)
        groups, distances, copies, weights = (
            part[0, : count[0]] for part in (*neighbours, weights)
        )
        rows, distances = self.index.twins.members(groups, copies), np.repeat(distances, copies)
        weights = np.repeat(weights, copies) * self.ballots.row_masses(rows)
        order = np.lexsort((rows, distances))
        return Voters(rows[order], distances[order], weights[order] / weights.sum())

    @cached_property
    def far_distance(self) -> float:
        """How near the nearest different row is, for all but the loneliest training rows."""
        points = self.index.points
        points = points[np.unique(points.view(f"V{8 * points.shape[1]}"), return_index=True)[1]]
        if len(points) == 1:
            return 0.0
        rows = sample_rows(len(points), _ROWS_FOR_FAR)
        apart, _ = nearest_rows(Index(self.distance, points), points[rows], 1, 1, rows)
        return float(np.quantile(apart, _FAR_QUANTILE, method="higher"))
