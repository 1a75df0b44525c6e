"""A fitted Auto model, on arrays: pooled votes, adjusted along a trend."""

from dataclasses import replace

import numpy as np

from vecinos import progress
from vecinos.auto.comparing import Comparer
from vecinos.auto.learning import Learned, learn
from vecinos.auto.outcomes import Outcomes
from vecinos.auto.pool import tilted
from vecinos.auto.terms import Terms, points_of
from vecinos.distances.measure import distance_matrix
from vecinos.errors import VecinosError
from vecinos.estimators.core import Core, Predictions, Voters, all_blank
from vecinos.estimators.setting import Setting
from vecinos.features.training import Training
from vecinos.voting.ties import Neighbours, count_voters

_NEGLIGIBLE_WEIGHT = 1e-12


class AutoCore(Core):
    """Its own index, with the learned weights, lists neighbours. Those of the pool vote."""

    def __init__(self, training: Training, setting: Setting, learned: Learned) -> None:
        super().__init__(training, setting)
        self.outcomes, points = Outcomes(self), points_of(self)
        self.pool = [tilted(self, points, tilt) for tilt in learned.tilts]
        self.learned, self._terms = learned, Terms(self)
        if learned.slopes is not None and len(learned.slopes) != len(self._terms):
            raise VecinosError("the trend does not fit the training rows")
        self._trends = self._trend(self.values, points)
        self._comparer = Comparer(self, self._trends)

    def refitted(self, training: Training, threads: int) -> "AutoCore":
        """Everything learned again. It keeps these columns, so that it reads the same queries."""
        wishes = replace(self.learned.wishes, threshold=None)
        return AutoCore(
            training, *learn(training, self.setting, wishes, threads, _NEGLIGIBLE_WEIGHT)
        )

    def _trend(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        if self.learned.slopes is None:
            return np.zeros((len(values), 1))
        return self.learned.strength * self._terms.times(self.learned.slopes, values, points)

    def predict(
        self, queries: np.ndarray, threads: int, own_rows: np.ndarray | None = None
    ) -> Predictions:
        """`own_rows` do not vote, but they have shaped the weights and the trend."""
        rules, k = self.setting.rules(), self.setting.n_neighbors
        queries, asked = self.clamped(queries), np.flatnonzero(~all_blank(queries))
        points = self.distance.embed(queries[asked])
        trends = self._trend(queries[asked], points)
        own = None if own_rows is None else own_rows[asked]
        total = np.zeros((len(asked), self.outcomes.width))

        def visit(positions: np.ndarray, neighbours: Neighbours) -> None:
            voters = count_voters(neighbours, rules.ks, rules.tolerance)[:, 0]
            absent = None if own is None else own[positions]
            votes, gaps, _ = self._comparer.compare(
                neighbours, rules.weights, k, voters, trends[positions], absent
            )
            total[positions] += votes + gaps

        with progress.task("Predicting", len(asked) * len(self.pool)) as advance:
            counted = progress.counting(visit, advance)
            for member in self.pool:
                member.index.search(points, rules.depth, rules.tolerance, counted, threads, own)
        estimates = np.tile(self.outcomes.mean, (len(queries), 1))
        estimates[asked] = self.outcomes.smoothed(self.outcomes.clipped(total / len(self.pool)), k)
        return self.outcomes.predictions(estimates)

    def voters(self, query: np.ndarray) -> Voters:
        """Those of any distance in the pool, with their mean weight and their learned distance."""
        if np.isnan(query).all():
            return super().voters(query)
        found = [Core.voters(member, query) for member in self.pool]
        rows, places = np.unique(np.concatenate([v.rows for v in found]), return_inverse=True)
        weights = np.bincount(places, np.concatenate([v.weights for v in found])) / len(found)
        points = self.index.points[self.index.twins.group_of[rows]]
        point = self.distance.embed(self.clamped(query[None]))
        distances = distance_matrix(self.distance, points, point)[0]
        order = np.lexsort((rows, distances))
        return Voters(rows[order], distances[order], weights[order])

    def adjustments(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, outcomes): what the trend adds to each row's target, for this query."""
        adjustments = np.zeros((len(rows), self.outcomes.width))
        if not np.isnan(query).all():
            trend = self._trend(query[None], self.distance.embed(query[None]))
            adjustments += trend - self._trends[rows]
        return adjustments
