"""Finding the neighbours of queries among the training rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from vecinos import progress
from vecinos.data.constraints import Eligibility
from vecinos.data.dataset import Dataset
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.points import widened
from vecinos.engine.search.constrained import ConstrainedSearch, Keys, duplicates_among
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.neighbors import Neighbors
from vecinos.language import N_
from vecinos.model.parameters import Parameters, check_k
from vecinos.model.voting.targets import PointTargets

# Called, from any thread, with some queries' positions, their neighbours, and their targets.
VisitWithTargets = Callable[[np.ndarray, Neighbors, PointTargets], None]


class NeighborIndex(Protocol):
    """The training rows, in memory or in shards. Queries hold `Parameters.queried`, unscaled."""

    @property
    def metric(self) -> Metric: ...

    def search(
        self, queries: np.ndarray, k: int, tolerance: float, visit: VisitWithTargets, threads: int
    ) -> None:
        """Give `visit` each query's k nearest rows, and at least all that tie with the last."""


def targets_of(
    dataset: Dataset, parameters: Parameters, duplicates: DuplicateGroups
) -> PointTargets:
    averaged = not dataset.schema.y.has_classes and parameters.aggregate == "mean"
    return PointTargets.of(dataset.y, dataset.weights, averaged, duplicates)


def metric_of(dataset: Dataset, parameters: Parameters, cells: np.ndarray) -> Metric:
    """`cells` are the dataset's, in the columns that count."""
    spec = parameters.metric_spec(dataset.schema)
    return fit_metric(spec, dataset.statistics_of(spec.without_wild_cells(cells)))


class LocalIndex:
    """Rows in memory. Beyond a `NeighborIndex`, it can say which rows the neighbours are."""

    n_distances = 1  # under each of which a search visits every query

    def __init__(
        self,
        dataset: Dataset,
        parameters: Parameters,
        metric: Metric | None = None,
        by_group: bool = False,
    ) -> None:
        """A shard or a sample is given the `metric` of the whole table. With `by_group`, identical
        rows are one point only within one of their groups."""
        self.dataset, self.parameters = dataset, parameters
        self.cells = dataset.cells_of(parameters.used)
        metric = metric or metric_of(dataset, parameters, self.cells)
        self.eligibility = Eligibility.of(parameters.constraints, dataset)
        self.keys = self.eligibility.keys if self.eligibility else None
        points = metric.points(self.cells)
        table = points.cells
        if by_group and dataset.groups:
            table = np.column_stack([table, dataset.groups.codes])
        self.metric, self.engine = metric, Index(metric, points, duplicates_among(table, self.keys))

    def __sizeof__(self) -> int:
        """For Dask, which weighs a shard by it."""
        points = self.engine.points.cells
        own_points = 0 if points is self.dataset.cells else points.nbytes
        return self.dataset.cells.nbytes + own_points + points.nbytes // 4 + 72 * len(self.cells)

    @property
    def values(self) -> np.ndarray:
        """Of the columns that count."""
        return widened(self.cells)

    def values_at(self, rows: Any) -> np.ndarray:
        return widened(self.cells[rows])

    def queries_at(self, rows: np.ndarray) -> np.ndarray:
        """Some of the rows, as queries."""
        return self.dataset.values_in(rows, self.parameters.queried)

    def measured(self, queries: np.ndarray) -> np.ndarray:
        """The queries without the columns of the constraints."""
        return queries[:, : self.cells.shape[1]].copy() if self.eligibility else queries

    def keys_of(self, queries: np.ndarray) -> Keys | None:
        return self.eligibility.keys_of(queries) if self.eligibility else None

    def has_neighbors(self, queries: np.ndarray) -> np.ndarray:
        """Whether any row is eligible for each query."""
        if self.eligibility is None:
            return np.ones(len(queries), bool)
        return self.eligibility.has_neighbors(queries)

    @cached_property
    def constrained(self) -> ConstrainedSearch:
        return ConstrainedSearch(self.engine, self.keys)

    @cached_property
    def targets(self) -> PointTargets:
        return targets_of(self.dataset, self.parameters, self.engine.duplicates)

    @property
    def points(self) -> np.ndarray:
        """A point for every row, identical ones too."""
        engine = self.engine
        return engine.points[
            engine.duplicates.group_of if engine.duplicates.merged else slice(None)
        ]

    @property
    def voting_searches(self) -> list[ConstrainedSearch]:
        return [self.constrained]

    def embed(self, queries: np.ndarray) -> np.ndarray:
        """The points that a prediction searches from."""
        return self.metric.embed(self.metric.clamped(self.measured(queries)))

    def search(
        self,
        queries: np.ndarray,
        k: int,
        tolerance: float,
        visit: VisitWithTargets,
        threads: int,
        left_out: np.ndarray | None = None,
    ) -> None:
        """`left_out` names, for each query, a training row that is no neighbour. A query for
        which no row is eligible is not visited."""
        points, keys = self.embed(queries), self.keys_of(queries)
        self.search_from(points, keys, k, tolerance, visit, threads, left_out)

    def search_from(
        self,
        points: np.ndarray,
        keys: Keys | None,
        k: int,
        tolerance: float,
        visit: VisitWithTargets,
        threads: int,
        left_out: np.ndarray | None = None,
    ) -> None:
        """The same, for queries that are already embedded."""
        targets, engines = self.targets, [one.for_queries(keys) for one in self.voting_searches]
        with progress.task(N_("Predicting"), len(points) * len(engines)) as advance:
            counted = progress.counting(lambda at, found: visit(at, found, targets), advance)
            for engine in engines:
                engine.search(points, k, tolerance, counted, threads, left_out)

    def nearest(
        self, queries: np.ndarray, k: int, threads: int, keys: Keys | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows, for `measured` queries. With their `keys`, only of eligible rows."""
        check_k(k, len(self.cells))
        engine = self.constrained.for_queries(keys) if keys else self.engine
        return nearest_rows(engine, self.metric.embed(queries), k, threads)

    def nearest_eligible(
        self, queries: np.ndarray, k: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, for queries as a prediction takes them."""
        values = self.metric.clamped(self.measured(queries))
        return self.nearest(values, k, threads, self.keys_of(queries))

    def nearest_others(
        self, rows: np.ndarray, k: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, for some of the rows themselves."""
        check_k(k, len(self.cells) - 1, "the table less the row itself")
        engine = self.constrained.for_queries(self.keys and self.keys.take(rows))
        return nearest_rows(engine, self.metric.embed(self.values_at(rows)), k, threads, rows)
