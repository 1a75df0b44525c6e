"""A fitted kNN, on arrays: a distance, an index and the ballots."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.distances.catalogue import learn_distance
from vecinos.distances.sample import Sample
from vecinos.estimators.electorate import Electorate
from vecinos.estimators.repeats import fingerprints, repeat_training_rows
from vecinos.estimators.sampling import rows_to_score, sample_rows
from vecinos.estimators.setting import Setting, check_k
from vecinos.features.census import Census, count_rows
from vecinos.features.training import Training
from vecinos.search.index import Index
from vecinos.search.nearest import nearest_rows
from vecinos.voting.ballots import Ballots
from vecinos.voting.poll import Poll
from vecinos.voting.ties import Neighbours, count_voters
from vecinos.voting.weights import WEIGHTINGS

_ROWS_FOR_FAR = 5000
_FAR_QUANTILE = 0.99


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

    def __init__(self, training: Training, setting: Setting) -> None:
        # Without a target nothing votes, and `nearest` may yet be asked for a smaller k.
        check_k(setting.n_neighbors, len(training) if training.target else None)
        self.training, self.setting = training, setting
        self.values = setting.used_values(training.values)
        self.distance = learn_distance(setting.space(training), Sample.whole(self.values))
        self.index = Index(self.distance, self.distance.embed(self.values))

    def refitted(self, training: Training) -> "Core":
        """The same model, learned from other rows."""
        k = min(self.setting.n_neighbors, len(training))
        return Core(training, replace(self.setting, n_neighbors=k))

    @cached_property
    def census(self) -> Census:
        return count_rows(self.training)

    @cached_property
    def ballots(self) -> Ballots:
        electorate = Electorate(self.training, self.setting, self.index.twins)
        return electorate.ballots(np.arange(len(self.training)))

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
                self.distance.embed(queries[asked]),
                progress.counting(poll.visit, advance),
            )
            self.index.search(points, rules.depth, rules.tolerance, visit, threads, own)
        return Predictions(poll.outcome.estimates[:, 0], poll.outcome.winners[:, 0])

    def leave_one_out(self, threads: int) -> tuple[np.ndarray, Predictions]:
        """Training rows, each predicted by the others under the fitted distance."""
        check_k(self.setting.n_neighbors, len(self.values) - 1, "the table less a held-out row")
        rows = rows_to_score(self.training.y)
        return rows, self.predict(self.values[rows], threads, rows)

    def are_training_rows(self, queries: np.ndarray, truth: np.ndarray) -> bool:
        trained = fingerprints(self.values, self.training.y.values)
        return repeat_training_rows(fingerprints(queries, truth), trained)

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
        point = self.distance.embed(query[None])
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
