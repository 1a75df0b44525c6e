"""Verifying leave-one-out neighbours under the rank scaling, where each fold has its own points.

Leaving a cell out lowers the ranks above it by one, and those equal to it by a half. So a fold's
points follow from the whole table's ranks, and only its candidates need to be worked out.
"""

from dataclasses import dataclass

import numpy as np

from vecinos.engine.distances.base import Metric, RelativeBound
from vecinos.engine.distances.leave_one_out import LeaveOneOutStatistics, lowered
from vecinos.engine.points import Points
from vecinos.engine.search.threads import slices
from vecinos.engine.search.verify import Verifier

_CELLS_AT_ONCE = 2**17


@dataclass(frozen=True, kw_only=True)
class RankVerifier(Verifier):
    """`points` hold the whole table's ranks. The other fields have a line for each query."""

    own_ranks: np.ndarray  # NaN in a column whose ranks stay as they are
    divisors: np.ndarray  # which bring the ranks between 0 and 1
    blanks: np.ndarray | None  # what a blank becomes, if there is any

    @classmethod
    def of(
        cls,
        metric: Metric,
        values: np.ndarray,
        counts: np.ndarray,
        own: np.ndarray,
        k: int,
        tolerance: float,
        bound: RelativeBound,
    ) -> "RankVerifier":
        """`values` has a row for each point, and `own` names each query's."""
        statistics, ranks = metric.statistics, values.astype(np.float64)
        assert isinstance(statistics, LeaveOneOutStatistics)
        queries, shape = metric.embed(ranks[own]), (len(own), values.shape[1])
        own_ranks, divisors = np.full(shape, np.nan), np.ones(shape)
        for j, column in statistics.ranked.items():
            ranks[:, j] = column.in_whole_table(ranks[:, j])
            own_ranks[:, j], divisors[:, j] = ranks[own, j], column.divisors
        return cls(
            *(metric, Points(ranks), counts, queries, k, tolerance, own, bound),
            own_ranks=own_ranks,
            divisors=divisors,
            blanks=metric.embed(np.full(shape, np.nan)) if statistics.with_blanks.any() else None,
        )

    def _measure(self, positions: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
        parts = slices(
            len(positions), _CELLS_AT_ONCE // candidates[0].size // self.points.width + 1
        )
        found = (self._in_own_folds(positions[part], np.sort(candidates[part])) for part in parts)
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def _in_own_folds(self, positions: np.ndarray, listed: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each pair of a query and a candidate is measured as a point of its own."""
        assert self.own_points is not None
        cells = lowered(self.points[listed], self.own_ranks[positions, None])
        cells /= self.divisors[positions, None]
        if self.blanks is not None:
            np.copyto(cells, self.blanks[positions, None], where=np.isnan(cells))
        counts = (self.counts[listed] - (listed == self.own_points[positions, None])) * (
            listed >= 0
        )
        points = Points(cells.reshape(listed.size, -1))
        plain = Verifier(self.metric, points, counts.ravel(), self.queries, self.k, self.tolerance)
        pairs = np.arange(listed.size, dtype=np.int32).reshape(listed.shape)
        nearest, *measured = Verifier._measure(plain, positions, pairs)  # noqa: SLF001
        return np.maximum(listed, 0).take(nearest), *measured
