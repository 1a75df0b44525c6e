"""Points and queries as the rows of int16 that `integer_loops` reads."""

from dataclasses import dataclass

import numpy as np

from vecinos.engine.distances.coarse import L2, CoarseMetric
from vecinos.engine.points import Points
from vecinos.engine.search.integer_loops import Layout
from vecinos.engine.search.quantizer import (
    BLANK_CODE,
    CATEGORIES_LENGTH,
    Quantized,
    ScalarQuantizer,
)

_LEAST_CODE, _MOST_CAP = -(2**15), 2**15 - 1
# Levels that are this far apart share a code. That hides a mismatch, which only lowers the bound.
_N_LEVEL_CODES = BLANK_CODE - _LEAST_CODE


@dataclass(frozen=True)
class Codebook:
    coarse: CoarseMetric
    quantizer: ScalarQuantizer

    @classmethod
    def fit(cls, coarse: CoarseMetric, sample: np.ndarray) -> "Codebook":
        return cls(coarse, ScalarQuantizer.fit(coarse, sample[:, ~coarse.categories]))

    @property
    def layout(self) -> Layout:
        coarse = self.coarse
        n_categories = int(np.count_nonzero(coarse.categories))
        numbers = (len(coarse.factors) - n_categories + 1) // 2
        return coarse.norm, numbers, numbers + (n_categories + 1) // 2, coarse.has_point_caps

    def encode_points(self, points: Points, rows: np.ndarray) -> Quantized:
        found = self._codes(points, rows)
        if not self.coarse.has_point_caps:
            return found
        caps = self._caps(self.coarse.point_caps(points[rows]))
        return found._replace(codes=np.hstack([found.codes, caps]))

    def encode_queries(self, queries: np.ndarray) -> Quantized:
        found = self._codes(Points(queries), np.arange(len(queries), dtype=np.int32))
        if self.coarse.is_euclidean:  # whose loop reads no caps
            return found
        caps = self._caps(self.coarse.query_caps(queries))
        return found._replace(codes=np.hstack([found.codes, caps]))

    def lower_bounds(self, queries: np.ndarray, scores: np.ndarray, error: float) -> np.ndarray:
        """The least true distance of a point with each query's score or more."""
        return self.coarse.lower_bounds(queries, self.quantizer.lower_bounds(scores, error))

    def _codes(self, points: Points, rows: np.ndarray) -> Quantized:
        categories = self.coarse.categories
        if not categories.any():
            return self.quantizer.quantize(points, rows)
        cells = points[rows]
        numbers = Points(cells.compress(~categories, axis=1))
        found = self.quantizer.quantize(numbers, np.arange(len(rows), dtype=np.int32))
        levels = cells.compress(categories, axis=1)
        codes = np.fmin(levels, 2**31 - 1).astype(np.int32) % _N_LEVEL_CODES + _LEAST_CODE
        codes[levels != levels] = BLANK_CODE
        return found._replace(codes=np.hstack([found.codes, _as_pairs(codes)]))

    def _caps(self, caps: np.ndarray) -> np.ndarray:
        """In steps, rounded down, and in the order of the codes."""
        categories, gain, most = self.coarse.categories, self.quantizer.gain, float(_MOST_CAP)
        mismatches = self.coarse.factors[categories] * gain
        if self.coarse.norm == L2 and np.linalg.norm(mismatches) > CATEGORIES_LENGTH + 1:
            most = CATEGORIES_LENGTH / len(mismatches) ** 0.5
        steps = np.minimum(caps * gain, most)
        return np.hstack([_as_pairs(steps[:, ~categories]), _as_pairs(steps[:, categories])])


def _as_pairs(table: np.ndarray) -> np.ndarray:
    """As int16, padded with zeros to an even width."""
    count, width = table.shape
    padded = np.zeros((count, width + width % 2), np.int16)
    padded[:, :width] = table
    return padded
