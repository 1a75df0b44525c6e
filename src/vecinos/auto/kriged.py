"""The neighbours' adjusted values or class flags, kriged under a learned distance."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from vecinos.auto.adjusted import Adjusted, summed_by_point, weighted_sums
from vecinos.auto.calibration import Calibration, rescaled
from vecinos.auto.order import trained_order
from vecinos.auto.trend import Blend, Trend
from vecinos.data.dataset import Dataset, usual_group_size
from vecinos.data.queries import Queries
from vecinos.data.sampling import evenly
from vecinos.engine.distances.base import CoarseMetric, Metric, MetricSpec, in_batches
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import ColumnStatistics, inverse
from vecinos.engine.kriging import Covariance, Kriging
from vecinos.engine.points import Points, widened
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.language import N_
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters
from vecinos.model.voting.aggregators import Aggregator
from vecinos.model.voting.weights import WEIGHTINGS

# The kinds of coordinate. A category has only its value: two of them are 0 or 1 apart.
VALUE, RANK, BLANK = range(3)
N_KINDS = 3
# The work of a query grows with the cube of its neighbours.
USUAL_K, _MOST_K_FOR_GROUPS, MOST_K = 32, 128, 256
MOST_TIED = 32  # At most this many points that tie with the k-th are added to a system.
# Whatever a row weighs, its noise stays within these, so that every system can be solved.
_NOISE_RANGE = 1e-6, 1e100


class LearnedMetric(Metric):
    """A weighted Manhattan distance over coordinates that are derived from the columns.

    A point is the trend, then the numbers' z-scores, ranks and flags for a blank, and then the
    categories. A coordinate of weight 0 is left out, as the trend is for classes.

    Attributes
    ----------
    kinds, columns : the kind and the source column of each coordinate after the trend.
    n_trends : 1 if the trend is a coordinate, or 0.
    weights : the weight of each coordinate.
    n_numbers : how many coordinates come before the categories.
    """

    def __init__(
        self, blend: Blend, weights: np.ndarray, trend: Trend, spread: float, trend_weight: float
    ) -> None:
        """`weights` is (kinds, columns). The trend's coordinate is in units of its `spread`."""
        super().__init__(blend.metric.spec, blend.metric.statistics)
        self.blend = blend
        self._trend = replace(trend, slopes=trend.slopes / spread)
        kinds, columns = np.nonzero(weights)
        is_category = blend.metric.nominal[columns]
        order = np.argsort(is_category, kind="stable")
        self.kinds, self.columns = kinds[order], columns[order]
        self.n_trends = int(trend_weight > 0)
        self.weights = np.append([trend_weight][: self.n_trends], weights[self.kinds, self.columns])
        self.n_numbers = len(self.weights) - int(is_category.sum())
        self.manhattan = _manhattan(self.weights, self.n_numbers)
        self.kernel_params = self.manhattan.kernel_params

    def embed(self, values: np.ndarray) -> np.ndarray:
        return in_batches(self._coordinates, values)

    def points(self, values: np.ndarray) -> Points:
        return Points(self.for_gaps(widened(values)))

    def _coordinates(self, values: np.ndarray, every_blank: bool = False) -> np.ndarray:
        rows = self.blend.standardised(values)
        # Unlike the trend, the distance sees how far a number lies beyond the training range.
        z = np.where(np.isfinite(rows.points), 2 * rows.points - rows.ranks, 0)
        flags = np.isnan(values) if every_blank else rows.blanks
        by_kind = np.hstack(
            [np.where(self.blend.metric.nominal, rows.points, z), rows.ranks, flags]
        )
        kept = by_kind.take(self.kinds * values.shape[1] + self.columns, axis=1)
        if not self.n_trends:
            return kept
        return np.hstack([self._trend.terms.times(self._trend.slopes, rows), kept])

    def coarse_metric(self, typical: float) -> CoarseMetric:
        return self.manhattan.coarse_metric(typical)

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        """Embed rows with a flag for every blank, as the training rows are."""
        return in_batches(partial(self._coordinates, every_blank=True), values)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Sum the gaps of each column's coordinates. The trend belongs to none, and is omitted."""
        gaps = self.manhattan.column_gaps(values, query)[:, self.n_trends :]
        by_column = np.zeros((len(gaps), len(self.spec.kinds)))
        for kind in range(N_KINDS):
            by_column[:, self.columns[self.kinds == kind]] += gaps[:, self.kinds == kind]
        return by_column

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        return N_("numbers taken as z-scores and as ranks")


def _manhattan(weights: np.ndarray, n_numbers: int) -> Minkowski:
    """Return the Manhattan distance over coordinates that need no further scaling."""
    width = len(weights)
    spec = MetricSpec(
        name="manhattan",
        scale=None,
        weights=weights,
        kinds=("numeric",) * n_numbers + ("nominal",) * (width - n_numbers),
        column_names=("",) * width,
    )
    return Minkowski(spec, ColumnStatistics(np.zeros((1, width))))


def default_k(dataset: Dataset) -> int:
    """Return the k to use. Rows of one group repeat one another, so groups need a larger k."""
    size = round(usual_group_size(dataset.groups.codes)) if dataset.groups else 1
    return min(USUAL_K * size, _MOST_K_FOR_GROUPS)


@dataclass(frozen=True, eq=False)
class LearnedKriging:
    """What Auto's kriging learns beyond the `Parameters`.

    Attributes
    ----------
    weights : of the coordinates, with shape (kinds of coordinate, columns that count).
    trend_spread, trend_weight : the unit and the weight of the trend as a coordinate.
    rate, mix : as in `Covariance`.
    noise : the variance of a row of mean weight, where the covariance is at most 1.
    calibration : for classes, how the kriged flags become probabilities.
    """

    weights: np.ndarray
    trend: Trend
    trend_spread: float
    trend_weight: float
    rate: float
    mix: float
    noise: float
    calibration: Calibration | None = None

    def metric(self, blend: Blend) -> LearnedMetric:
        return LearnedMetric(blend, self.weights, self.trend, self.trend_spread, self.trend_weight)

    @property
    def adjustment(self) -> float:
        return self.trend.strength

    def build(
        self, dataset: Dataset, parameters: Parameters, before: Aggregator | None = None
    ) -> tuple[LocalIndex, "Kriged"]:
        metric = self.metric(Blend(dataset, parameters))
        covariance = Covariance(metric.weights, metric.n_numbers, self.rate, self.mix)
        known = trends = None
        if isinstance(before, Kriged):
            engine, trends = before.index.engine, before.trends
            cells, duplicates = engine.points.cells, engine.duplicates
            known = cells[duplicates.group_of] if duplicates.merged else cells
        index = LocalIndex(dataset, parameters, metric, known=known)
        if self.calibration:
            return index, KrigedVote(index, covariance, self, trends)
        return index, KrigedMean(index, covariance, self)


class VoterChoice:
    """Chooses which points of an index enter a query's system, and with what noise."""

    def __init__(self, index: LocalIndex) -> None:
        self.index, self.mean_weight = index, index.dataset.mean_weight
        self.point_weights = np.bincount(index.engine.duplicates.group_of, index.dataset.weights)

    def means(self, amounts: np.ndarray) -> np.ndarray:
        """Return each point's means of `amounts`, which has a row for each training row."""
        totals = self.point_weights[self.index.engine.duplicates.group_of]
        return summed_by_point(self.index, self.index.dataset.weights / totals, amounts)

    def voters(self, found: Neighbors, k: int) -> Neighbors:
        """Return the k nearest rows and their ties, padded with counts of 0.

        If too many points tie, an even sample of them in content order is taken, so that the
        result does not depend on the order of the table.
        """
        tolerance = self.index.parameters.tie_tolerance
        lengths = count_with_ties(found, np.array([k]), tolerance)
        places = np.tile(np.arange(min(lengths.max(), k + MOST_TIED)), (len(lengths), 1))
        for query in np.flatnonzero(lengths > places.shape[1]):
            distances = found.distances[query, : lengths[query, 0]]
            nearer = min(int(np.searchsorted(distances, distances[-1] / (1 + tolerance))), k - 1)
            tied = np.argsort(self._content_ranks[found.points[query, nearer : len(distances)]])
            places[query, nearer:] = nearer + tied[evenly(len(tied), places.shape[1] - nearer)]
        points, distances, counts = (np.take_along_axis(part, places, axis=1) for part in found)
        counts = counts * (places < lengths)
        return Neighbors(np.where(counts > 0, points, 0), distances, counts)

    @cached_property
    def _content_ranks(self) -> np.ndarray:
        """For each point, the place in content order of the first of its rows."""
        dataset = self.index.dataset
        order = trained_order(dataset, self.index.parameters.used)
        order = np.append(order, np.arange(len(order), len(dataset)))
        return np.unique(self.index.engine.duplicates.group_of[order], return_index=True)[1]

    def noises(self, noise: float, voters: Neighbors, weights: np.ndarray) -> np.ndarray:
        """Return each voter's noise. A point with the weight of n rows has 1/n of a row's.

        A class flag is all or nothing, so one voter in place of another would move a probability by
        its whole weight. For classes, the farther half of the voters therefore fades out by rank.
        """
        if self.index.dataset.schema.y.has_classes:
            k, n_voters = self.index.parameters.n_neighbors, np.count_nonzero(voters.counts, axis=1)
            from_last, weights = WEIGHTINGS["rank"].weigh(voters, k, n_voters), weights.copy()
            weights[:, : n_voters.max()] *= np.clip(2 * from_last / k, 1 / k, 1)
        with np.errstate(divide="ignore", over="ignore"):
            noises = np.clip(noise * (self.mean_weight / weights), *_NOISE_RANGE)
        return np.where(voters.counts > 0, noises, np.inf)


class Kriged(Adjusted):
    """Neighbours that repeat one another share a weight, and some weights are negative."""

    trend: Trend

    def __init__(self, index: LocalIndex, covariance: Covariance, learned: LearnedKriging) -> None:
        super().__init__(index)
        assert isinstance(index.metric, LearnedMetric)
        self.blend, self.trend = index.metric.blend, learned.trend
        self.covariance, self.noise, self.choice = covariance, learned.noise, VoterChoice(index)
        self.strength, self._points = learned.trend.strength, index.engine.points.cells

    def with_vote(self, index: LocalIndex) -> Self:
        other = super().with_vote(index)
        other.choice = VoterChoice(index)
        return other

    def weigh(self, points: np.ndarray, found: Neighbors) -> tuple[Neighbors, np.ndarray]:
        voters, weights = self._kriged(points, found)
        return voters, weights / self.choice.point_weights[voters.points]

    def _kriged(self, points: np.ndarray, found: Neighbors) -> tuple[Neighbors, np.ndarray]:
        voters = self.choice.voters(found, self.parameters.n_neighbors)
        noises = self.choice.noises(self.noise, voters, self.choice.point_weights[voters.points])
        return voters, Kriging(self.covariance, self._points, points, voters.points, noises).weights


class KrigedMean(Kriged):
    def __init__(self, index: LocalIndex, covariance: Covariance, learned: LearnedKriging) -> None:
        super().__init__(index, covariance, learned)
        self._spread = learned.trend_spread  # The trend is coordinate 0.
        self.trends = self._spread * self._points[index.engine.duplicates.group_of, :1]

    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        return self._spread * points[:, :1]

    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        voters, weights = self._kriged(points, neighbors)
        gaps = points[:, :1] - self._points[voters.points, 0]
        adjusted = self.targets.values[voters.points] + self.strength * self._spread * gaps
        return (weights * adjusted).sum(axis=1, keepdims=True)


class KrigedVote(Kriged):
    """The weights do not depend on the targets, so one system serves every class.

    Class weights therefore multiply the final probabilities, and not the voters.
    """

    def __init__(
        self,
        index: LocalIndex,
        covariance: Covariance,
        learned: LearnedKriging,
        known: np.ndarray | None = None,
    ) -> None:
        """`known` are the trends of the first rows, if they have been worked out before."""
        super().__init__(index, covariance, learned)
        assert learned.calibration
        self.row_weights, self.calibration = index.dataset.weights, learned.calibration
        sizes = index.dataset.class_sizes
        self._prior = sizes / sizes.sum()
        self._class_weights = self.trained_mean * inverse(self._prior)
        known = np.empty((0, self.target.n_outputs)) if known is None else known
        self.trends = np.vstack([known, self.trend.at(self.blend, index.cells[len(known) :])])
        flags = self.outputs(np.arange(len(self.trends)))
        self._residuals = self.choice.means(flags - self.strength * self.trends)

    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        return self.trend.at(self.blend, self.index.clamped(queries))

    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        voters, weights = self._kriged(points, neighbors)
        return weighted_sums(weights, voters.points, self._residuals) + self.strength * trends

    def smoothed(self, estimates: np.ndarray, trends: np.ndarray) -> np.ndarray:
        proba = self.calibration.apply(estimates, trends, self._prior)
        return rescaled(proba * self._class_weights)
