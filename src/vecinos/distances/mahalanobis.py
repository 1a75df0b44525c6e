"""Mahalanobis distance: Euclidean, once the numbers are whitened by their covariance."""

from dataclasses import replace

import numpy as np

from vecinos.distances.base import Distance, Space, by_batches, row_batches
from vecinos.distances.minkowski import Minkowski
from vecinos.distances.recipe import GRAIN
from vecinos.distances.sample import Sample
from vecinos.simd.compiler import FloatTable, kernel
from vecinos.simd.scalars import at

# A direction with less than this share of the largest variance is collinearity, not data.
_LEAST_VARIANCE = 1e-12


class Mahalanobis(Minkowski):
    """The whitening is symmetric, so each coordinate still stands for one weighted column."""

    def __init__(self, space: Space, sample: Sample) -> None:
        super().__init__(replace(space, metric="euclidean", scale="standard"), sample)
        count, width = len(sample.rows), np.count_nonzero(~self.nominal)
        sums, products = np.zeros(width), np.zeros((width, width))
        for rows in row_batches(sample.rows, len(self.nominal)):
            standardised = self._standardised(sample.values[rows])
            sums += standardised.sum(axis=0)  # not zero where medians fill blanks
            products += standardised.T @ standardised
        covariance = (products - np.outer(sums, sums) / count) / max(count - 1, 1)
        variances, axes = np.linalg.eigh(covariance)
        kept = variances > _LEAST_VARIANCE * variances.max(initial=0)
        self.whitening = (axes[:, kept] / np.sqrt(variances[kept])) @ axes[:, kept].T
        self.write_recipe((self.scaling.factors > 0).astype(float), widest_span=1.0)
        self.recipe[GRAIN] = 8

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        known = self.filled(np.where(np.isinf(values), np.nan, values))
        scaled = (known - self.scaling.centres) * self.scaling.factors
        return np.ascontiguousarray(scaled[:, ~self.nominal])

    def embed(self, values: np.ndarray) -> np.ndarray:
        return by_batches(self._whitened, values)

    def _whitened(self, values: np.ndarray) -> np.ndarray:
        standardised = self._standardised(values)
        whitened = np.zeros_like(standardised)
        _multiply(standardised, self.whitening, whitened)
        points = self.filled(values).copy()
        points[:, ~self.nominal] = whitened
        return points

    def bound_from(self, other: Distance) -> None:
        return None

    @classmethod
    def can_leave_out(cls, space: Space) -> bool:
        return False

    @classmethod
    def preparation(cls, space: Space) -> str:
        return "numbers whitened by their covariance"


@kernel
def _multiply(rows: FloatTable, matrix: FloatTable, products: FloatTable) -> None:
    """BLAS rounds differently by batch size; this gives a row the same point in any batch."""
    width = rows.shape[1]
    for i in range(len(rows)):
        product = at(products, i * width)
        for j in range(width):
            cell, line = rows[i, j], at(matrix, j * width)
            for column in range(width):
                product[column] += cell * line[column]
