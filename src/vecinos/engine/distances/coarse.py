"""Coarse metrics: simple norms from which a lower bound on the true distance follows.

The quantised methods can only sum or maximise differences of small integers. A metric that wants
them describes itself in those terms with a `CoarseMetric`.
"""

from dataclasses import dataclass

import numpy as np

# The norms that have integer loops. CAPPED_L1 limits what each cell can add.
L2, L1, CAPPED_L1, MAX_NORM = range(4)


@dataclass(frozen=True)
class CoarseMetric:
    """The coarse distance of two points is the `norm` of their columns' gaps.

    The gap of two numbers is their difference times the column's factor. That of two different
    categories is the factor itself.
    """

    norm: int
    factors: np.ndarray
    categories: np.ndarray  # a mask of the columns that hold the codes of levels
    typical: float  # about the coarse distance between near neighbours; it sets the precision

    @classmethod
    def euclidean(cls, factors: np.ndarray, typical: float) -> "CoarseMetric":
        return CoarseMetric(L2, factors, np.zeros(len(factors), bool), typical)

    @property
    def is_euclidean(self) -> bool:
        return self.norm == L2 and not self.categories.any()

    @property
    def has_point_caps(self) -> np.ndarray:
        """A mask of the columns in which some training point has a cap."""
        return np.zeros(len(self.factors), bool)

    def point_caps(self, points: np.ndarray) -> np.ndarray:
        """With `has_point_caps`: the most that each cell of a training point can add."""
        raise NotImplementedError

    def query_caps(self, queries: np.ndarray) -> np.ndarray:
        """The most that each cell of a query can add. Of numbers, only CAPPED_L1 reads it."""
        return np.broadcast_to(np.where(self.categories, self.factors, np.inf), queries.shape)

    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        """For each query, the least true distance of a point at coarse distance >= `coarse`."""
        return coarse

    def reach(self, radii: np.ndarray) -> np.ndarray:
        """The inverse of `lower_bounds`. If it falls short, a radius search only takes longer."""
        return radii
