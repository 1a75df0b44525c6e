"""Euclidean, Manhattan, Chebyshev and Minkowski: the p-norm of the columns' scaled differences.

A column's weight multiplies that column's term. Different categories are 1 apart, a blank
category is a level of its own, and a blank number takes the training median. The Mahalanobis
distance is the Euclidean one, once the numbers are whitened by their covariance.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import (
    L1,
    L2,
    MAX_NORM,
    UNSEEN,
    CoarseMetric,
    Metric,
    MetricSpec,
    RelativeBound,
    in_batches,
    row_batches,
)
from vecinos.engine.distances.scaling import SCALINGS, Scaling
from vecinos.engine.distances.statistics import (
    MEDIAN,
    ColumnStatistics,
    SavedStatistics,
    Statistics,
)
from vecinos.engine.points import Points, widened
from vecinos.engine.simd.compiler import FloatTable, Pointer, Registers, inlined, kernel
from vecinos.engine.simd.lanes import PANEL, equal, larger, load, smaller, splat, where
from vecinos.engine.simd.scalars import at
from vecinos.language import N_

POWER_OF_NAME = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
_LOOP_OF_POWER = {2.0: kp.EUCLIDEAN, 1.0: kp.MANHATTAN, math.inf: kp.CHEBYSHEV}
_BLANK_CATEGORY = -1.0  # No real level has this code.
# The positions of two constants in the kernel parameters: p, and whether any column is not numeric.
_POWER, _HAS_LEVELS = kp.CONSTANTS, kp.CONSTANTS + 1

# A direction with less than this fraction of the largest variance comes from collinear columns.
# It holds only rounding errors, and is dropped.
_MIN_VARIANCE = 1e-12


@inlined
def _difference(panel: Pointer, query: Pointer, params: Pointer, j: int) -> Registers:
    """Return the scaled difference in column `j` between the query and each point of a panel."""
    column, x = at(params, kp.HEADER_SIZE + kp.COLUMN_SIZE * j), load(at(panel, j * PANEL))
    if params[_HAS_LEVELS] and (column[kp.ROLE] == kp.CATEGORY or query[j] == UNSEEN):
        return where(equal(x, query[j]), 0.0, column[kp.WEIGHT])
    return (x - query[j]) * column[kp.FACTOR]


@inlined
def squared_euclidean(panel: Pointer, query: Pointer, params: Pointer) -> Registers:
    total = splat(0.0)
    for j in range(int(params[kp.N_COLUMNS])):
        difference = _difference(panel, query, params, j)
        total += difference * difference
    return total


@inlined
def manhattan(panel: Pointer, query: Pointer, params: Pointer) -> Registers:
    total = splat(0.0)
    for j in range(int(params[kp.N_COLUMNS])):
        total += abs(_difference(panel, query, params, j))
    return total


@inlined
def chebyshev(panel: Pointer, query: Pointer, params: Pointer) -> Registers:
    largest = splat(0.0)
    for j in range(int(params[kp.N_COLUMNS])):
        largest = larger(largest, abs(_difference(panel, query, params, j)))
    return largest


@inlined
def minkowski(panel: Pointer, query: Pointer, params: Pointer) -> Registers:
    """Return the p-norm. Differences are divided by the largest, so no power can overflow."""
    p, total = params[_POWER], splat(0.0)
    unit = smaller(larger(chebyshev(panel, query, params), 1e-300), 1e300)
    for j in range(int(params[kp.N_COLUMNS])):
        total += (abs(_difference(panel, query, params, j)) / unit) ** p
    return unit * total ** (1 / p)


class Minkowski(Metric):
    """The p-norm, where `factors` multiply the differences and hold both scaling and weight."""

    rtol_offset: ClassVar[float] = 0.0  # See `pack_params`.

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(spec, statistics)
        self.p = POWER_OF_NAME.get(spec.name, spec.p)
        self.supports_leave_one_out = SCALINGS[spec.scale].is_linear and self.p >= 1
        self.nominal = spec.of_kind("nominal")
        scaler = SCALINGS[spec.scale]
        scaling = scaler.fit(statistics, ~self.nominal & ~spec.in_vectors)
        self.scaling: Scaling = scaler.with_vectors(scaling, statistics, spec.vectors)
        spans = self.scaling.factors * (statistics.moments.high - statistics.moments.low)
        self.set_factors(self.scaling.factors, float(spans.max()))

    def set_factors(self, unweighted: np.ndarray, widest_span: float) -> None:
        """Set `factors` and `kernel_params`. `widest_span` is the largest range after scaling."""
        weights = self.spec.weights ** (1 if math.isinf(self.p) else 1 / self.p)
        self._unweighted = unweighted
        self.factors = np.where(self.nominal, 1.0, unweighted) * weights
        # Squares of huge or tiny differences would overflow or vanish, so those are measured in
        # another unit. It is a power of two, and dividing by one of those is exact.
        exponent = math.frexp(widest_span)[1]
        self._unit = 2.0**exponent if abs(exponent) > 300 else 1.0
        has_blanks = bool(self.statistics.with_blanks.any())
        self.kernel_params = kp.pack_params(
            _LOOP_OF_POWER.get(self.p, kp.MINKOWSKI),
            np.where(self.nominal, kp.CATEGORY, kp.NUMBER),
            self.factors / self._unit,
            weights / self._unit,
            self.fill_values() if has_blanks else 0.0,
            constants=(self.p, not self.spec.of_kind("numeric").all()),
            rtol_offset=self.rtol_offset,
            fills_blanks=has_blanks,
        )

    def reweighted(self, multipliers: np.ndarray) -> "Minkowski":
        """Return a metric with the same scaling and points, and each column's weight multiplied."""
        metric = copy(self)
        metric.spec = replace(self.spec, weights=self.spec.weights * multipliers)
        metric.set_factors(self._unweighted, widest_span=1.0)
        return metric

    def fill_values(self) -> np.ndarray:
        """Return what a blank becomes in each column. It sorts, so call it only when needed."""
        return np.where(self.nominal, _BLANK_CATEGORY, self.statistics.quartiles[MEDIAN])

    def filled(self, values: np.ndarray) -> np.ndarray:
        if not _has_blank(values):
            return values
        return np.where(np.isnan(values), self.fill_values(), values)

    def embed(self, values: np.ndarray) -> np.ndarray:
        return self.scaling.transformed(self.filled(values))

    def points(self, values: np.ndarray) -> Points:
        """Keep the rows as they are, without a copy, unless they must be filled or transformed."""
        known = isinstance(self.statistics, ColumnStatistics) and self.statistics.describes(values)
        has_blank = self.statistics.with_blanks.any() if known else _has_blank(values)
        return super().points(values) if has_blank or self.scaling.transforms else Points(values)

    def points_for_folds(self, values: np.ndarray) -> Points:
        """Leave blanks blank, so that each fold's kernel parameters can fill in its own medians."""
        return Points(values)

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        distances = np.sqrt(reduced) if self.p == 2 else reduced
        return distances if self._unit == 1 else distances * self._unit

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (distances / self._unit) ** (2 if self.p == 2 else 1)

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        return self.embed(values)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        point = np.atleast_2d(query)
        by_level = self.nominal | (point == UNSEEN)
        mismatches = (values != point) * kp.column_field(self.kernel_params, kp.WEIGHT) * self._unit
        differences = abs(values - np.where(by_level, 0, point)) * self.factors
        gaps = np.where(by_level, mismatches, differences)
        return gaps if math.isinf(self.p) else (gaps / max(gaps.max(), 1e-300)) ** self.p

    def coarse_metric(self, typical: float) -> CoarseMetric:
        """Describe the p-norm by the nearest norm that has an integer loop."""
        p = self.p
        norm, power = (L1, 1) if p < 1.8 else (L2, 2) if p < 6 else (MAX_NORM, math.inf)
        ratio = max(int(np.count_nonzero(self.factors)), 1) ** min(1 / p - 1 / power, 0)
        return _CoarseNorm(norm, self.factors, self.nominal, typical, ratio)

    def bound_relative_to(self, shared: Metric) -> RelativeBound | None:
        """Bound by the column whose factor shrinks most, since no distance can shrink by more.

        In a fold, a filled blank also moves with its column's median. By the triangle inequality,
        which needs p >= 1, that changes a distance by at most the norm of those moves, which is
        the bound's slack.
        """
        assert isinstance(shared, Minkowski)
        used, with_blanks = shared.factors > 0, shared.statistics.with_blanks
        if not SCALINGS[self.spec.scale].is_linear or (self.p < 1 and with_blanks.any()):
            return None
        ratio = (self.factors[..., used] / shared.factors[used]).min(axis=-1, initial=2.0)
        if not with_blanks.any():
            return RelativeBound(ratio)
        moves = np.where(with_blanks, abs(self.fill_values() - shared.fill_values()), 0)
        return RelativeBound(ratio, np.linalg.norm(moves * self.factors, self.p, axis=-1))


def _has_blank(values: np.ndarray) -> bool:
    """Test for NaN without building a mask: the maximum is NaN if any cell is."""
    return bool(np.isnan(values.max(initial=0)))


@dataclass(frozen=True)
class _CoarseNorm(CoarseMetric):
    ratio: float  # the least p-norm of a vector whose coarse norm is 1

    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        if queries.max() < UNSEEN:
            return coarse * self.ratio
        # An unseen level of an ordinal or binary column has no code, so the only safe bound is 0.
        has_unseen = ((queries == UNSEEN) & ~self.categories).any(axis=1)
        return np.where(has_unseen, 0, coarse * self.ratio)

    def coarse_radii(self, queries: np.ndarray, radii: np.ndarray) -> np.ndarray:
        return radii / self.ratio


class Mahalanobis(Minkowski):
    """The whitening is symmetric (ZCA), so each coordinate keeps its own column and weight.

    The covariance needs whole rows, so `ColumnStatistics` must fit this metric the first time.
    """

    # Whitening mixes the columns, so even a coordinate near 0 carries their rounding errors.
    rtol_offset = 8.0

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(replace(spec, name="euclidean", scale="standard"), statistics)
        self.spec = spec
        self.supports_leave_one_out = False
        saved = statistics.whitening if isinstance(statistics, SavedStatistics) else None
        self.whitening = self._fit_whitening(statistics) if saved is None else saved
        self.set_factors((self.scaling.factors > 0).astype(float), widest_span=1.0)

    def _fit_whitening(self, statistics: Statistics) -> np.ndarray:
        assert isinstance(statistics, ColumnStatistics)
        count, width = len(statistics.rows), np.count_nonzero(~self.nominal)
        sums, products = np.zeros(width), np.zeros((width, width))
        for rows in row_batches(statistics.rows, len(self.nominal)):
            standardised = self._standardised(widened(statistics.values[rows]))
            sums += standardised.sum(axis=0)  # This is not zero where medians fill blanks.
            products += standardised.T @ standardised
        covariance = (products - np.outer(sums, sums) / count) / max(count - 1, 1)
        variances, axes = np.linalg.eigh(covariance)
        kept = variances > _MIN_VARIANCE * variances.max(initial=0)
        return (axes[:, kept] / np.sqrt(variances[kept])) @ axes[:, kept].T

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        known = self.filled(np.where(np.isinf(values), np.nan, values))
        scaled = (known - self.scaling.centres) * self.scaling.factors
        return np.ascontiguousarray(scaled[:, ~self.nominal])

    def embed(self, values: np.ndarray) -> np.ndarray:
        return in_batches(self._whitened, values)

    def points(self, values: np.ndarray) -> Points:
        return Metric.points(self, values)

    def _whitened(self, values: np.ndarray) -> np.ndarray:
        standardised = self._standardised(values)
        whitened = np.zeros_like(standardised)
        _multiply(standardised, self.whitening, whitened)
        points = self.filled(values).copy()
        points[:, ~self.nominal] = whitened
        return points

    def bound_relative_to(self, shared: Metric) -> None:
        return None

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        return N_("numbers whitened by their covariance")


@kernel
def _multiply(rows: FloatTable, matrix: FloatTable, products: FloatTable) -> None:
    """Add `rows @ matrix` to `products`. Unlike BLAS, it rounds a row the same in any batch."""
    width = rows.shape[1]
    for i in range(len(rows)):
        product = at(products, i * width)
        for j in range(width):
            cell, matrix_row = rows[i, j], at(matrix, j * width)
            for column in range(width):
                product[column] += cell * matrix_row[column]
