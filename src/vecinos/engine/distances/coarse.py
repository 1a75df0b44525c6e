"""Coarse metrics: simple norms from which a lower bound on the true distance follows.

The quantised scan can only sum or maximise differences of small integers. A metric that wants
that scan describes itself in those terms with a `CoarseMetric`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

# The norms that the scan has integer loops for. CAPPED_L1 limits what each cell can add.
L2, L1, CAPPED_L1, MAX_NORM = range(4)


@dataclass(frozen=True)
class CoarseMetric(ABC):
    """The coarse distance of two points is the `norm` of their coordinates' scaled differences."""

    norm: int
    factors: np.ndarray  # what each coordinate is multiplied by
    typical: float  # about the coarse distance between near neighbours; it sets the precision

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return points

    def point_caps(self, points: np.ndarray) -> np.ndarray:
        """For CAPPED_L1 only: the most that each cell of a training point can add."""
        raise NotImplementedError

    def query_caps(self, queries: np.ndarray) -> np.ndarray:
        """For CAPPED_L1 only: the most that each cell of a query can add."""
        raise NotImplementedError

    @abstractmethod
    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        """For each query, the least true distance of a point at coarse distance >= `coarse`."""
