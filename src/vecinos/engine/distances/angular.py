"""Cosine, Pearson and Spearman distances: 1 - the cosine of the angle between two rows.

For unit vectors that equals half the squared Euclidean distance. It is computed that way, which
stays accurate when the angle is small.
"""

import numpy as np

from vecinos.engine.distances.base import in_batches
from vecinos.engine.distances.embedded import EmbeddedEuclidean
from vecinos.engine.distances.kernel_params import EPSILON
from vecinos.engine.distances.statistics import inverse
from vecinos.engine.points import Points
from vecinos.language import N_


def _inverse_lengths(rows: np.ndarray) -> np.ndarray:
    return inverse(np.sqrt(np.square(rows, dtype=np.float64).sum(axis=1)))


class Cosine(EmbeddedEuclidean):
    """The cosine distance. A row of zeros has no direction, and is 1 from any row that has."""

    spoilt_by_scaling = N_("angles")
    # Normalising leaves rounding errors relative to the whole vector's length, which is 1, even in
    # a coordinate that is near 0.
    rtol, rtol_offset = 8 * EPSILON, 1.0

    def direction(self, scaled: np.ndarray) -> np.ndarray:
        """Return the vectors, of any length, between which the angle is taken."""
        return scaled

    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        """Return unit vectors. A row of zeros points along an extra axis of its own."""
        rows = self.direction(scaled) * np.sqrt(self.spec.weights)
        # Dividing by a power of two keeps the squares finite, and changes no digit.
        exponents = np.frexp(abs(rows).max(axis=1, keepdims=True))[1]
        rows *= np.ldexp(1.0, -np.maximum(exponents, -1000))
        return Points(rows, _inverse_lengths(rows))[:]

    def points(self, values: np.ndarray) -> Points:
        """Avoid a normalised copy where possible, by keeping the rows beside their lengths."""
        if type(self) is Cosine and self.is_data_independent and (self.spec.weights == 1).all():
            with np.errstate(over="ignore"):
                factors = in_batches(_inverse_lengths, values)
            # Beyond this range, squares may have overflowed or vanished, unless the row is zeros.
            if not values[(factors < 1e-100) | (factors > 1e100)].any():
                return Points(values, factors)
        return super().points(values)

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        return reduced / 2

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        return 2 * distances

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        return np.square(self.embed(values) - self.embed(np.atleast_2d(query)))[:, :-1]


class Pearson(Cosine):
    """The cosine distance, once each row is centred on its own mean."""

    def direction(self, scaled: np.ndarray) -> np.ndarray:
        weights = self.spec.weights
        shifted = scaled - scaled[:, :1]  # This makes a constant row come out exactly zero.
        return shifted - (shifted * weights).sum(axis=1, keepdims=True) / weights.sum()


class Spearman(Pearson):
    """The Pearson distance, once each row's values are replaced by their ranks within it."""

    def direction(self, scaled: np.ndarray) -> np.ndarray:
        from scipy.stats import rankdata

        return super().direction(rankdata(scaled, axis=1))
