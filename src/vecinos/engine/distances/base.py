"""The choices that define a distance, and the interface between a fitted one and the search."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.engine.distances.statistics import Moments, Statistics, extent_of
from vecinos.engine.points import Points, widened
from vecinos.engine.search.threads import CELLS_PER_BATCH
from vecinos.errors import VecinosError, spelled

# In a table of values, a category is the position of its level and a blank is NaN. A level that
# training never saw is infinity, which no number in a table may be.
UNSEEN = float("inf")

# The norms that the integer loops can compute. CAPPED_L1 limits what each cell can add to the sum.
L2, L1, CAPPED_L1, MAX_NORM = range(4)


@dataclass(frozen=True, eq=False, kw_only=True)
class MetricSpec:
    """Which distance to take over which columns, before any row has been seen."""

    name: str  # a key of `registry.METRICS`
    scale: str | None  # a key of `scaling.SCALINGS`
    p: float = 2.0  # the power of the Minkowski distance
    weights: np.ndarray  # a positive weight for each column
    kinds: tuple[str, ...]  # "numeric", "binary", "ordinal" or "nominal"
    column_names: tuple[str, ...]  # used only in error messages
    dates: tuple[int, ...] = ()  # the positions of the date columns, which `Metric.clamped` clamps
    moved_together: tuple[int, ...] = ()  # those of them that count days, and so share a unit
    longitude_first: bool = False  # the order of the haversine distance's two columns
    # For each column position, the outlying values that must not set that column's scale.
    outliers: dict[int, tuple[float, ...]] = field(default_factory=dict)
    # The positions of each set of columns that are one vector, and so share one linear scale.
    vectors: tuple[np.ndarray, ...] = ()

    def of_kind(self, *kinds: str) -> np.ndarray:
        """Return a mask of the columns that are of any of these kinds."""
        return np.array([kind in kinds for kind in self.kinds])

    @property
    def in_vectors(self) -> np.ndarray:
        """A mask of the columns that belong to a vector."""
        mask = np.zeros(len(self.kinds), bool)
        for vector in self.vectors:
            mask[vector] = True
        return mask

    def require(self, *kinds: str) -> None:
        """Raise an error for the user unless every column is of one of these kinds."""
        for name, kind in zip(self.column_names, self.kinds, strict=True):
            if kind not in kinds:
                gower = spelled("metric='gower'", "--metric gower")
                raise VecinosError(
                    "the {name} distance takes {values} columns only, and column {other_name!r} "
                    "is {kind}; leave it out, or use {gower}",
                    name=self.name,
                    values=", ".join(kinds),
                    other_name=name,
                    kind=kind,
                    gower=gower,
                )

    def without_outliers(self, values: np.ndarray) -> np.ndarray:
        """Return the values to fit the metric to, with outliers blank if the scaling skips them."""
        if not any(self.outliers.values()) or not SCALINGS[self.scale].skips_outliers:
            return values
        values = values.astype(np.result_type(values, np.float32))
        for position, cells in self.outliers.items():
            values[np.isin(values[:, position], cells), position] = np.nan
        return values


class RelativeBound(NamedTuple):
    """For any two rows, one metric's distance is at least `ratio` * another's - `slack`."""

    ratio: np.ndarray | float = 1.0
    slack: np.ndarray | float = 0.0


@dataclass(frozen=True)
class CoarseMetric:
    """A plain norm from which a lower bound on the true distance follows.

    The quantised search methods can only sum or maximise differences of small integers, so a
    metric describes itself to them in those terms. The coarse distance of two points is the `norm`
    of their gaps. The gap of two numbers is their difference times the column's factor, and the
    gap of two different categories is the factor itself. A *cap* is an upper limit on one gap.
    """

    norm: int
    factors: np.ndarray
    categories: np.ndarray  # a mask of the columns that hold the codes of levels
    typical: float  # the usual coarse distance between near neighbours, which sets the precision

    @property
    def is_euclidean(self) -> bool:
        return self.norm == L2 and not self.categories.any()

    @property
    def has_point_caps(self) -> np.ndarray:
        """A mask of the columns in which some training point has a cap."""
        return np.zeros(len(self.factors), bool)

    def point_caps(self, points: np.ndarray) -> np.ndarray:
        """Return the cap of each cell of training points. Only `has_point_caps` requires it."""
        raise NotImplementedError

    @property
    def usual_caps(self) -> np.ndarray:
        """One row with the cap of each cell of a query. Only CAPPED_L1 applies it to numbers."""
        return np.where(self.categories, self.factors, np.inf)[None]

    def query_caps(self, queries: np.ndarray) -> np.ndarray | None:
        """Return such a row for each query, or None if all have the `usual_caps`."""
        return None

    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        """Return each query's least true distance to a point at coarse distance >= `coarse`."""
        return coarse

    def coarse_radii(self, queries: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Invert `lower_bounds`. A result that is too small only makes a radius search slower."""
        return radii


class Metric(ABC):
    """A distance, fitted to the statistics of some training rows.

    A distance is taken in three steps. `embed` turns rows of values into points. The compiled
    loop that `kernel_params` names gives the *reduced distance* of two points: a cheaper number
    that sorts the same way, such as the squared distance. `from_reduced` gives the distance.
    """

    # If scaling the columns would spoil what the distance measures, this names that thing, such
    # as "angles". The columns are then left unscaled by default, and a notice says why.
    spoilt_by_scaling: ClassVar[str | None] = None
    # This is true if the distance is the same under every linear scaling.
    ignores_linear_scaling: ClassVar[bool] = False
    # A blank is filled with its column's median or mode, or else costs the column's mean gap.
    blank_rule: ClassVar[Literal["median", "mode", "mean gap"]] = "median"
    # This is true if fitting to any subset of the rows would give this same metric.
    is_data_independent = False
    # This is true if `LeaveOneOutStatistics` can fit the metric, with parameters for each query.
    supports_leave_one_out = False
    kernel_params: np.ndarray

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        self.spec, self.statistics = spec, statistics

    @abstractmethod
    def embed(self, values: np.ndarray) -> np.ndarray:
        """Return the points of some rows, as a C-ordered float64 table. It may be `values`."""

    @abstractmethod
    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Return what each column adds to each row's distance, in any common unit.

        The result has shape (rows, columns). There is one `query` for all the rows, or one for
        each. Both arguments must have been through `for_gaps`.
        """

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        """Prepare rows for `column_gaps`, once for each row however many pairs it is in."""
        return values

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        """Return a phrase for the model's summary that says what is done to the columns."""
        return SCALINGS[spec.scale].meaning

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        """Convert reduced distances to distances. It must increase, and keep infinity infinite."""
        return reduced

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        """Invert `from_reduced`. The result only guides the search, so it may be approximate."""
        return distances

    @cached_property
    def ns_per_cell(self) -> float:
        """About how many nanoseconds the compiled loop takes for one coordinate of one point."""
        return kp.NS_PER_CELL.get(self.kernel_params.flat[kp.LOOP], kp.USUAL_NS_PER_CELL)

    @cached_property
    def date_ranges(self) -> list[tuple[int, float, float]]:
        """The position, first day and last day of each date column that is not wholly blank."""
        return self._date_ranges_in(extent_of(self.statistics))

    def _date_ranges_in(self, moments: Moments) -> list[tuple[int, float, float]]:
        return [(j, moments.low[j], moments.high[j]) for j in self.spec.dates if moments.filled[j]]

    def clamped(self, queries: np.ndarray, as_trained: bool = False) -> np.ndarray:
        """Return the queries with their dates moved into the training range.

        Otherwise a date far in the future would outweigh every other column. A row's dates move
        together, by as little as they can, which keeps the length of a stay or a person's age. If
        no one move brings them all in, those that are still outside go to their nearer ends.

        The range takes in any rows that were added after training, unless `as_trained`.
        """
        ranges = self._date_ranges_in(self.statistics.moments) if as_trained else self.date_ranges
        if ranges:
            queries = queries.copy()
        together = [one for one in ranges if one[0] in self.spec.moved_together]
        if len(together) > 1:
            positions, firsts, lasts = map(list, zip(*together, strict=True))
            dates = queries[:, positions]
            least = np.fmax.reduce(firsts - dates, axis=1, initial=-np.inf)
            most = np.fmin.reduce(lasts - dates, axis=1, initial=np.inf)
            moves = np.clip(0, np.minimum(least, most), np.maximum(least, most))
            queries[:, positions] = dates + moves[:, None]
        for position, first, last in ranges:
            queries[:, position] = np.clip(queries[:, position], first, last)
        return queries

    def pairwise(self, values: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """Return the distance from each row of `values` to each row of `others`, or of `values`."""
        # `measure` imports the subclasses' inner loops, so importing it above would be circular.
        from vecinos.engine.distances.measure import distance_matrix

        points = self.embed(values)
        if others is not None:
            return distance_matrix(self, points, self.embed(others)).T
        return distance_matrix(self, points, points)

    # The methods below only save work. Their defaults are right for every metric.

    def points(self, values: np.ndarray) -> Points:
        """Embed training rows of any `storage_type`. The result may share memory with `values`."""
        return Points(self.embed(widened(values)))

    def coarse_metric(self, typical: float) -> CoarseMetric | None:
        """Describe the metric to the quantised methods, or return None if they cannot serve it.

        `typical` is the usual distance between near neighbours.
        """
        return None

    def bound_relative_to(self, shared: "Metric") -> RelativeBound | None:
        """Bound this fold's metric from below by the `shared` one, which was fitted to all rows.

        Folds that have such a bound share a single search. With None, the fold is searched alone.
        """
        return RelativeBound() if shared.is_data_independent else None

    def points_for_folds(self, values: np.ndarray) -> Points:
        """Return points that every fold with a `bound_relative_to` this metric can measure."""
        return self.points(values)


def row_batches(table: np.ndarray, width: int) -> list[np.ndarray]:
    """Split a table into batches, where each row will be expanded to `width` cells."""
    return np.array_split(table, len(table) * width // CELLS_PER_BATCH + 1)


def in_batches(embed: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Return `embed(values)`, computed in batches so that its temporary copies stay small."""
    return np.concatenate([embed(batch) for batch in row_batches(values, values.shape[1])])
