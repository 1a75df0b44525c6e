"""Mahalanobis distance: Euclidean, once the numbers are whitened by their covariance."""

from dataclasses import replace

import numpy as np

from vecinos.engine.distances.base import Metric, MetricSpec, in_batches, row_batches
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import ColumnStatistics, Statistics
from vecinos.engine.points import Points, widened
from vecinos.engine.simd.compiler import FloatTable, kernel
from vecinos.engine.simd.scalars import at
from vecinos.language import N_

# A direction with less than this fraction of the largest variance comes from collinear columns.
# It holds only rounding errors, and is dropped.
_MIN_VARIANCE = 1e-12


class Mahalanobis(Minkowski):
    """The whitening is symmetric (ZCA), so each coordinate keeps its own column and weight.

    The covariance needs whole rows, so only `ColumnStatistics` can fit this metric.
    """

    # Whitening mixes the columns, so even a coordinate near 0 carries their rounding errors.
    rtol_offset = 8.0

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(replace(spec, name="euclidean", scale="standard"), statistics)
        assert isinstance(statistics, ColumnStatistics)
        self.spec = spec
        count, width = len(statistics.rows), np.count_nonzero(~self.nominal)
        sums, products = np.zeros(width), np.zeros((width, width))
        for rows in row_batches(statistics.rows, len(self.nominal)):
            standardised = self._standardised(widened(statistics.values[rows]))
            sums += standardised.sum(axis=0)  # This is not zero where medians fill blanks.
            products += standardised.T @ standardised
        covariance = (products - np.outer(sums, sums) / count) / max(count - 1, 1)
        variances, axes = np.linalg.eigh(covariance)
        kept = variances > _MIN_VARIANCE * variances.max(initial=0)
        self.whitening = (axes[:, kept] / np.sqrt(variances[kept])) @ axes[:, kept].T
        self.set_factors((self.scaling.factors > 0).astype(float), widest_span=1.0)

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
    def supports_leave_one_out(cls, spec: MetricSpec) -> bool:
        return False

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
