"""Encoding whole points and queries as the rows of int16 that `integer_loops` reads.

The quantiser rounds the numbers. The codebook adds the codes of the categories, and the caps that
limit what a cell can add to a distance. Each of those parts is padded to an even width, since the
loops read two columns at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, CoarseMetric
from vecinos.engine.points import Points
from vecinos.engine.search.methods.integer_loops import Layout
from vecinos.engine.search.methods.quantizer import (
    BLANK_CODE,
    MAX_MISMATCH_NORM,
    Quantized,
    ScalarQuantizer,
)

_MIN_CODE, _MAX_CAP = -(2**15), 2**15 - 1
# A column with more levels than this reuses codes. That can hide a mismatch, which only makes the
# lower bound lower.
_N_LEVEL_CODES = BLANK_CODE - _MIN_CODE


@dataclass(frozen=True)
class Codebook:
    coarse: CoarseMetric
    quantizer: ScalarQuantizer

    @classmethod
    def fit(cls, coarse: CoarseMetric, sample: np.ndarray) -> "Codebook":
        return cls(coarse, ScalarQuantizer.fit(coarse, sample[:, ~coarse.categories]))

    @cached_property
    def layout(self) -> Layout:
        coarse = self.coarse
        n_categories = int(np.count_nonzero(coarse.categories))
        numbers = (len(coarse.factors) - n_categories + 1) // 2
        capped = self._in_order_of_codes(coarse.has_point_caps[None])[0].nonzero()[0]
        n_capped = int(capped.max(initial=-1)) // 2 + 1
        return coarse.norm, numbers, numbers + (n_categories + 1) // 2, n_capped

    def encode_points(self, points: Points, rows: np.ndarray) -> Quantized:
        """Return the codes of the points in `rows`, followed by their caps if there are any."""
        encoded, capped = self._codes(points, rows), self.layout[3]
        if not capped:
            return encoded
        caps = self._caps(self.coarse.point_caps(points[rows]))[:, : 2 * capped]
        return encoded._replace(codes=np.hstack([encoded.codes, caps]))

    def encode_queries(self, queries: np.ndarray) -> tuple[Quantized, Layout]:
        """Return the queries' codes and caps, and the layout of the fastest loop for them."""
        norm, numbers, pairs, capped = self.layout
        encoded = self._codes(Points(queries), np.arange(len(queries), dtype=np.int32))
        if self.coarse.is_euclidean:  # The Euclidean loop reads no caps.
            return encoded, self.layout
        # Only a blank or an unseen level changes a number's cap, so most tables need none.
        caps = self._caps(self.coarse.query_caps(queries))
        n_numbers = np.count_nonzero(~self.coarse.categories)
        if norm == CAPPED_L1 and not capped and (caps[:, :n_numbers] == _MAX_CAP).all():
            norm = L1
        with_caps = encoded._replace(codes=np.hstack([encoded.codes, caps]))
        return with_caps, (norm, numbers, pairs, capped)

    def lower_bounds(self, queries: np.ndarray, scores: np.ndarray, error: float) -> np.ndarray:
        """Return, for each query, the least true distance of a point with its score or more."""
        return self.coarse.lower_bounds(queries, self.quantizer.lower_bounds(scores, error))

    def _codes(self, points: Points, rows: np.ndarray) -> Quantized:
        """Return the codes of the numbers, followed by those of the categories."""
        categories = self.coarse.categories
        if not categories.any():
            return self.quantizer.quantize(points, rows)
        cells = points[rows]
        numbers = Points(cells.compress(~categories, axis=1))
        encoded = self.quantizer.quantize(numbers, np.arange(len(rows), dtype=np.int32))
        levels = cells.compress(categories, axis=1)
        codes = np.fmin(levels, 2**31 - 1).astype(np.int32) % _N_LEVEL_CODES + _MIN_CODE
        codes[levels != levels] = BLANK_CODE
        return encoded._replace(codes=np.hstack([encoded.codes, _as_pairs(codes)]))

    def _caps(self, caps: np.ndarray) -> np.ndarray:
        """Convert caps to steps and to the codes' order. Rounding down keeps the bounds true."""
        categories, gain, max_cap = self.coarse.categories, self.quantizer.gain, float(_MAX_CAP)
        mismatches = self.coarse.factors[categories] * gain
        if self.coarse.norm == L2 and np.linalg.norm(mismatches) > MAX_MISMATCH_NORM + 1:
            max_cap = MAX_MISMATCH_NORM / len(mismatches) ** 0.5
        return self._in_order_of_codes(np.minimum(caps * gain, max_cap).astype(np.int16))

    def _in_order_of_codes(self, table: np.ndarray) -> np.ndarray:
        categories = self.coarse.categories
        return np.hstack([_as_pairs(table[:, ~categories]), _as_pairs(table[:, categories])])


def _as_pairs(table: np.ndarray) -> np.ndarray:
    """Return the table as int16, padded with zeros to an even width."""
    count, width = table.shape
    padded = np.zeros((count, width + width % 2), np.int16)
    padded[:, :width] = table
    return padded
