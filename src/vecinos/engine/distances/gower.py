"""Gower's distance for mixed columns: the weighted mean of the columns' dissimilarities.

A number adds |a - b| / range, and a category adds 1 if it differs. The mean leaves out a binary
column that is absent in both rows, and any column in which the query has a blank.

R's daisy also leaves out a column in which the training row has a blank. In a search that would
make a nearly empty row everyone's neighbour, so such a blank costs the column's mean gap.
"""

from dataclasses import dataclass

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import (
    CAPPED_L1,
    UNSEEN,
    CoarseMetric,
    Metric,
    MetricSpec,
    RelativeBound,
)
from vecinos.engine.distances.scaling import SCALINGS, Scaler
from vecinos.engine.distances.statistics import Statistics, inverse
from vecinos.engine.simd.compiler import Pointer, Registers, inlined
from vecinos.engine.simd.lanes import PANEL, equal, is_blank, load, splat, where
from vecinos.engine.simd.scalars import at


@inlined
def gower(panel: Pointer, query: Pointer, params: Pointer) -> Registers:
    """Return Gower's distance from the query to each point of a panel.

    If no column counts, the distance is 0 for rows that share an absence, and otherwise 1.
    """
    counts_blanks = params[kp.CONSTANTS]
    total, counted, if_none_counts = splat(0.0), splat(0.0), splat(1.0)
    for j in range(int(params[kp.N_COLUMNS])):
        column = at(params, kp.HEADER_SIZE + kp.COLUMN_SIZE * j)
        x, q = load(at(panel, j * PANEL)), query[j]
        if q != q:  # The query's cell is blank.
            continue
        if column[kp.ROLE] == kp.CATEGORY or q == UNSEEN:
            gap = where(equal(x, q), 0.0, column[kp.WEIGHT])
        else:
            gap = abs(x - q) * column[kp.FACTOR]
        weight = where(is_blank(x), column[kp.WEIGHT] * counts_blanks, column[kp.WEIGHT])
        if column[kp.ROLE] == kp.PRESENCE and q == 0:
            weight = where(equal(x, 0.0), 0.0, weight)
            if_none_counts = where(equal(x, 0.0), 0.0, if_none_counts)
        total += where(is_blank(x), column[kp.BLANK], gap)
        counted += weight
    return where(equal(counted, 0.0), if_none_counts, total / counted)


def _scaler(spec: MetricSpec) -> Scaler:
    """Return the scaling to apply. Dividing by the range undoes any other linear scaling."""
    return SCALINGS["range" if SCALINGS[spec.scale].is_linear else spec.scale]


def _range_of_vector(deviations: np.ndarray) -> np.ndarray:
    """Return about the largest mean gap between the coordinates of two vectors.

    No two rows span every coordinate's range at once. So this is the usual mean gap plus three of
    its standard deviations, which for a normal coordinate are 1.13 and 0.85 times its own.
    """
    spread = 0.85 * np.linalg.norm(deviations, axis=-1, keepdims=True) / deviations.shape[-1]
    return 1.13 * deviations.mean(axis=-1, keepdims=True) + 3 * spread


class Gower(Metric):
    """Gower's distance. Without `counts_blanks` it is exactly R's daisy, which is symmetric."""

    ignores_linear_scaling = True
    blank_rule = "mean gap"

    def __init__(
        self, spec: MetricSpec, statistics: Statistics, counts_blanks: bool = True
    ) -> None:
        super().__init__(spec, statistics)
        self.supports_leave_one_out = SCALINGS[spec.scale].is_linear
        ordered = spec.of_kind("numeric", "ordinal")
        self.roles = np.where(
            ordered, kp.NUMBER, np.where(spec.of_kind("binary"), kp.PRESENCE, kp.CATEGORY)
        )
        self.scaling = _scaler(spec).fit(statistics, ordered & ~spec.in_vectors)
        low, high = self.embed(np.array([statistics.moments.low, statistics.moments.high]))
        ranges = high - low
        for vector in spec.vectors:
            ranges[..., vector] = _range_of_vector(statistics.moments.deviation[..., vector])
        self.factors = np.where(ordered, inverse(ranges), 1.0) * spec.weights
        gaps = np.zeros_like(self.factors)
        for j in np.flatnonzero(statistics.with_blanks & counts_blanks).tolist():
            gaps[..., j] = statistics.mean_gap(j, spec.kinds[j], self.scaling.transforms.get(j))
        self.blank_costs = gaps * self.factors
        self.kernel_params = kp.pack_params(
            kp.GOWER, self.roles, self.factors, spec.weights, self.blank_costs, (counts_blanks,)
        )

    def embed(self, values: np.ndarray) -> np.ndarray:
        return self.scaling.transformed(values)

    def pairwise(self, values: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        daisy = Gower(self.spec, self.statistics, counts_blanks=False)
        matrix = Metric.pairwise(daisy, values, others)
        if others is None:  # A wholly blank row would otherwise be at distance 1 from itself.
            np.fill_diagonal(matrix, 0)
        return matrix

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        return self.embed(values)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        point = np.atleast_2d(query)
        by_level = (self.roles == kp.CATEGORY) | (point == UNSEEN)
        gaps = abs(values - np.where(by_level, 0, point)) * self.factors
        gaps = np.where(by_level, (values != point) * self.spec.weights, gaps)
        return np.where(np.isnan(point), 0, np.where(np.isnan(values), self.blank_costs, gaps))

    def coarse_metric(self, typical: float) -> CoarseMetric:
        weights = self.spec.weights
        # The bound is tightest for a discount near the distances sought. It may not exceed the
        # cost of a blank in a binary column, since it is taken off that cost.
        blank_binary = (self.roles == kp.PRESENCE) & self.statistics.with_blanks
        costs = self.blank_costs[blank_binary] / weights[blank_binary]
        discount = costs.min(initial=min(1.5 * typical, 0.9))
        categories, typical = self.roles != kp.NUMBER, typical * weights.sum()
        return _CoarseGower(CAPPED_L1, self.factors, categories, typical, self, float(discount))

    def bound_relative_to(self, shared: Metric) -> RelativeBound | None:
        """Bound by the factor or blank cost that shrinks most, since no distance shrinks more."""
        assert isinstance(shared, Gower)
        if not SCALINGS[self.spec.scale].is_linear:
            return None
        with_blanks = self.statistics.with_blanks
        in_fold = np.concatenate([self.factors, self.blank_costs[..., with_blanks]], axis=-1)
        in_all = np.concatenate([shared.factors, shared.blank_costs[with_blanks]])
        ratio = (in_fold[..., in_all > 0] / in_all[in_all > 0]).min(axis=-1, initial=1.0)
        return RelativeBound(ratio)

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        return _scaler(spec).meaning


@dataclass(frozen=True)
class _CoarseGower(CoarseMetric):
    """The sum of the dissimilarities, from which `lower_bounds` bounds their mean.

    The mean's divisor varies by row: a binary column that is absent in the query counts only if
    the row has a presence or a blank there. The coarse sum takes `discount` times the column's
    weight off each such cell. If those cells weigh w in all, the true distance is then at least

        (coarse + discount * w) / (weight of the columns that always count + w).

    That is monotonic in w, so it is least either when w is 0 or when w is as large as can be.
    """

    metric: Gower
    discount: float

    @property
    def has_point_caps(self) -> np.ndarray:
        return self.metric.statistics.with_blanks

    def point_caps(self, points: np.ndarray) -> np.ndarray:
        """Cap a blank at its cost. Its code is far from every number, so it reaches the cap."""
        metric = self.metric
        discounts = (metric.roles == kp.PRESENCE) * self.discount * metric.spec.weights
        return np.where(np.isnan(points), np.maximum(metric.blank_costs - discounts, 0), np.inf)

    @property
    def usual_caps(self) -> np.ndarray:
        return np.where(self.categories, self.metric.spec.weights, np.inf)[None]

    def query_caps(self, queries: np.ndarray) -> np.ndarray | None:
        """Cap a mismatch at its column's weight, less any discount, and a blank at 0."""
        if self._is_plain(queries):
            return None
        weights = self.metric.spec.weights
        caps = np.where(self.categories | (queries == UNSEEN), weights, np.inf)
        caps = np.where(self._absent(queries), (1 - self.discount) * weights, caps)
        return np.ascontiguousarray(np.where(np.isnan(queries), 0, caps))

    def _is_plain(self, queries: np.ndarray) -> bool:
        """Return whether every column counts in full for every query, to save several passes."""
        return kp.PRESENCE not in self.metric.roles and bool(queries.max(initial=0) < UNSEEN)

    def _absent(self, queries: np.ndarray) -> np.ndarray:
        return (self.metric.roles == kp.PRESENCE) & (queries == 0)

    def _weights(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each query, the weight of the columns that must count, and that may."""
        weights = self.metric.spec.weights
        if self._is_plain(queries):
            return np.full(len(queries), weights.sum()), np.zeros(len(queries))
        absent = self._absent(queries)
        must_count = np.einsum("ij,j->i", ~(absent | np.isnan(queries)), weights)
        return must_count, np.einsum("ij,j->i", absent, weights)

    def coarse_radii(self, queries: np.ndarray, radii: np.ndarray) -> np.ndarray:
        must_count, may_count = self._weights(queries)
        radii = np.minimum(radii, 1e150)
        return radii * must_count + np.maximum(radii - self.discount, 0) * may_count

    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        must_count, may_count = self._weights(queries)
        with np.errstate(divide="ignore", invalid="ignore"):
            if_all_count = (coarse + self.discount * may_count) / (must_count + may_count)
            bounds = np.minimum(coarse / must_count, if_all_count)
        return np.where(must_count + may_count > 0, np.fmax(bounds, 0), 0)
