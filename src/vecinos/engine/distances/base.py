"""The choices that define a distance, and what a search asks of a fitted one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from vecinos.engine.distances.coarse import CoarseMetric
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.engine.distances.statistics import QUARTERS, Statistics
from vecinos.engine.points import Points, widened
from vecinos.errors import VecinosError, spelled
from vecinos.language import N_

# In a table of values, a category is the position of its level and a blank is NaN. A level that
# training never saw is infinity, which no number in a table may be.
UNSEEN = float("inf")


@dataclass(frozen=True, eq=False, kw_only=True)
class MetricSpec:
    """Which distance to take over which columns, before any row has been seen."""

    name: str  # a key of `registry.METRICS`
    scale: str | None  # a key of `scaling.SCALINGS`
    p: float = 2.0  # the power of the Minkowski distance
    weights: np.ndarray  # for each column; all positive
    kinds: tuple[str, ...]  # "numeric", "binary", "ordinal" or "nominal"
    column_names: tuple[str, ...]  # for messages
    dates: tuple[int, ...] = ()  # the positions of the columns that `Metric.clamped` clamps
    # By column position, the values that are too far out to set that column's scale.
    wild: dict[int, tuple[float, ...]] = field(default_factory=dict)

    def of_kind(self, *kinds: str) -> np.ndarray:
        """A mask of the columns that are of any of these kinds."""
        return np.array([kind in kinds for kind in self.kinds])

    def require(self, *kinds: str) -> None:
        """Raise an error for the user unless every column is of one of these kinds."""
        for name, kind in zip(self.column_names, self.kinds, strict=True):
            if kind not in kinds:
                gower = spelled("metric='gower'", "--metric gower")
                raise VecinosError(
                    f"the {self.name} distance takes {', '.join(kinds)} columns only, and column "
                    f"{name!r} is {kind}; leave it out, or use {gower}"
                )

    def without_wild_cells(self, values: np.ndarray) -> np.ndarray:
        """The values to take statistics of: wild cells are blank, if the scaling skips them."""
        if not any(self.wild.values()) or not SCALINGS[self.scale].skips_wild_cells:
            return values
        values = values.astype(np.result_type(values, np.float32))
        for position, cells in self.wild.items():
            values[np.isin(values[:, position], cells), position] = np.nan
        return values


class RelativeBound(NamedTuple):
    """For any two rows, one metric's distance is at least `ratio` * another's - `slack`."""

    ratio: np.ndarray | float = 1.0
    slack: np.ndarray | float = 0.0


class Metric(ABC):
    """A distance, fitted to the statistics of some training rows.

    A distance is taken in three steps. `embed` turns rows of values into points. The compiled
    loop that `kernel_params` names gives the *reduced distance* of two points: a cheaper number
    that sorts the same way, such as the squared distance. `from_reduced` gives the distance.
    """

    # What callers may need to know, so that none of them tests for a class or a name.
    # What scaling the columns would spoil, such as "angles". They are then unscaled by default.
    spoilt_by_scaling: ClassVar[str | None] = None
    learns_from_whole_rows: ClassVar[bool] = False  # so `MergedStatistics` cannot fit it
    ignores_linear_scaling: ClassVar[bool] = False
    blank_treatment: ClassVar[str] = N_("filled in")  # completes "blanks are ..."

    # True if moving a point away along any one coordinate never brings it nearer.
    supports_kd_tree: ClassVar[bool] = False
    ns_per_cell: float = 0.15  # about how long the loop takes for one coordinate of one point
    is_data_independent = False  # true if any subset of the rows would give this same metric
    is_zero_to_itself = True  # whether a row is at distance 0 from itself
    date_ranges: tuple[tuple[int, float, float], ...] = ()  # (column, first day, last day)
    kernel_params: np.ndarray

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        self.spec, self.statistics = spec, statistics

    @abstractmethod
    def embed(self, values: np.ndarray) -> np.ndarray:
        """The points of some rows, as a C-ordered float64 table. It may be `values` itself."""

    @abstractmethod
    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """(rows, columns): what each column adds to each row's distance, in any common unit.

        There is one `query` for all the rows, or one for each. Both come from `for_gaps`.
        """

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        """The work of `column_gaps` that is done once for a row, however many pairs it is in."""
        return values

    @classmethod
    @abstractmethod
    def preparation(cls, spec: MetricSpec) -> str:
        """In words, what is done to the columns."""

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        """Distances from reduced distances. It must be increasing, and keep infinity infinite."""
        return reduced

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        """The inverse of `from_reduced`. It only tunes the search, so it may be approximate."""
        return distances

    def clamped(self, queries: np.ndarray) -> np.ndarray:
        """The queries, with each date outside the training range moved to its nearer end.

        Otherwise a date far in the future would outweigh every other column.
        """
        if self.date_ranges:
            queries = queries.copy()
        for position, first, last in self.date_ranges:
            queries[:, position] = np.clip(queries[:, position], first, last)
        return queries

    def pairwise(self, values: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """The distance from each row of `values` to each row of `others`, or else of `values`."""
        # Imported here because it imports the subclasses' inner loops.
        from vecinos.engine.distances.measure import distance_matrix

        points = self.embed(values)
        if others is not None:
            return distance_matrix(self, points, self.embed(others)).T
        matrix = distance_matrix(self, points, points)
        if self.is_zero_to_itself:
            np.fill_diagonal(matrix, 0)
        return matrix

    # The methods below only save work. Their defaults are right for every metric.

    def points(self, values: np.ndarray) -> Points:
        """What `embed` gives, for training rows of any `storage_type`. It may hold `values`."""
        return Points(self.embed(widened(values)))

    def coarse_metric(self, typical: float) -> CoarseMetric | None:
        """What the quantised methods need, for near neighbours about `typical` apart."""
        return None

    def bound_relative_to(self, shared: "Metric") -> RelativeBound | None:
        """A bound on this fold's metric from the `shared` one, which was fitted to all rows.

        Folds that have one share a single search. With None, the fold is searched alone.
        """
        return RelativeBound() if shared.is_data_independent else None

    def points_for_folds(self, values: np.ndarray) -> Points:
        """Points that can be measured by every fold that has a `bound_relative_to` this metric."""
        return self.points(values)

    @classmethod
    def supports_leave_one_out(cls, spec: MetricSpec) -> bool:
        """Whether `LeaveOneOutStatistics` can fit it, giving kernel parameters for each query."""
        return False

    @classmethod
    def quartiles_needed(cls, spec: MetricSpec, with_blanks: np.ndarray) -> list[tuple[int, int]]:
        """The (line of `QUARTERS`, column) pairs that `MergedStatistics` must hold.

        `with_blanks` marks the columns in which a training row or a query may have a blank.
        """
        return [(line, j) for j in range(len(spec.kinds)) for line in range(len(QUARTERS))]

    @classmethod
    def mean_gaps_needed(cls, spec: MetricSpec, with_blanks: np.ndarray) -> list[int]:
        """The columns whose `mean_gap` the `MergedStatistics` must hold."""
        return []


def row_batches(table: np.ndarray, width: int) -> list[np.ndarray]:
    """Batches so small that working copies take little memory, and Ctrl-C is heard between them."""
    return np.array_split(table, len(table) * width // 2**18 + 1)


def in_batches(embed: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    return np.concatenate([embed(batch) for batch in row_batches(values, values.shape[1])])
