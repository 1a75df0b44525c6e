"""Finding the neighbours of queries among the training rows."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from vecinos import progress
from vecinos.data.constraints import KeyEncoder, none_is_eligible
from vecinos.data.dataset import Dataset
from vecinos.data.queries import Queries
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.points import Points, widened
from vecinos.engine.search.constrained import Keys, count_outside_own_group
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.request import EVERY_ROW, Eligibility, Request
from vecinos.language import N_
from vecinos.model.parameters import Parameters, check_k
from vecinos.model.voting.targets import PointTargets


class NeighborIndex(Protocol):
    """The training rows: a `LocalIndex` in memory, or one for each shard on a cluster."""

    @property
    def metric(self) -> Metric: ...

    @property
    def key_encoder(self) -> KeyEncoder | None: ...


def voting_request(
    metric: Metric, queries: Queries, parameters: Parameters, eligibility: Eligibility = EVERY_ROW
) -> Request:
    """Return the request for the rows that vote for these queries, under these parameters."""
    return Request(
        metric.embed(metric.clamped(queries.values)),
        parameters.depth(parameters.n_neighbors),
        parameters.tie_tolerance,
        eligibility,
        skipped=queries.gets_overall_vote,
    )


def targets_of(
    dataset: Dataset, parameters: Parameters, duplicates: DuplicateGroups
) -> PointTargets:
    averaged = not dataset.schema.y.has_classes and parameters.aggregate == "mean"
    targets = PointTargets.of(dataset.y, dataset.weights, averaged, duplicates)
    if dataset.as_trained and dataset.schema.y.has_classes:
        return replace(targets, trained_sizes=dataset.class_sizes)
    return targets


def metric_of(dataset: Dataset, parameters: Parameters, cells: np.ndarray) -> Metric:
    """Fit the metric to `cells`, which are the dataset's columns that count in the distance.

    Once rows have been added or removed, it is fitted to the statistics of training.
    """
    spec = parameters.metric_spec(dataset.schema)
    statistics = dataset.statistics_of(spec.without_outliers(cells))
    saved = parameters.scale_as_trained(dataset)
    return fit_metric(spec, saved.statistics.beside(statistics) if saved else statistics)


class LocalIndex:
    """Training rows in memory. It turns `Queries` into a `Request`, and answers that."""

    def __init__(
        self,
        dataset: Dataset,
        parameters: Parameters,
        metric: Metric | None = None,
        by_group: bool = False,
        known: np.ndarray | None = None,
        threads: int = 1,
    ) -> None:
        """Index a dataset. A shard or a sample is given the `metric` of the whole table.

        With `by_group`, a training row that is left out of a search takes its group with it.
        `known` are the points of the first rows, if an earlier index has embedded those.
        """
        self.dataset, self.parameters = dataset, parameters
        self.cells = dataset.cells_of(parameters.used)
        self.metric = metric or metric_of(dataset, parameters, self.cells)
        constraints = parameters.constraints
        self.key_encoder = KeyEncoder(constraints, dataset) if constraints else None
        points = self.metric.points(self.cells if known is None else self.cells[len(known) :])
        self.engine = Index(
            self.metric,
            points if known is None else Points(np.concatenate([known, points.cells])),
            keys=self.key_encoder.keys if self.key_encoder else None,
            groups=dataset.groups.codes if by_group and dataset.groups else None,
            unmerged=parameters.unmerged_rows,
            threads=threads,
        )

    def with_vote(self, parameters: Parameters) -> "LocalIndex":
        """Return an index that shares these points, for parameters with the same distance."""
        index = copy(self)
        index.parameters = parameters
        return index

    def __sizeof__(self) -> int:
        """Estimate the bytes held, by which Dask decides where to keep a shard."""
        points = self.engine.points.cells
        own_points = 0 if points is self.dataset.cells else points.nbytes
        return self.dataset.cells.nbytes + own_points + points.nbytes // 4 + 72 * len(self.cells)

    @property
    def values(self) -> np.ndarray:
        """The training rows' values in the columns that count in the distance."""
        return widened(self.cells)

    def values_at(self, rows: Any) -> np.ndarray:
        return widened(self.cells[rows])

    def queries_at(self, rows: np.ndarray) -> Queries:
        """Return some of the training rows as queries."""
        return Queries.of_rows(
            self.dataset, rows, self.parameters.used, self.parameters.constraints
        )

    @cached_property
    def targets(self) -> PointTargets:
        return targets_of(self.dataset, self.parameters, self.engine.duplicates)

    def embed(self, values: np.ndarray) -> np.ndarray:
        """Return the points from which queries with these values are searched."""
        return self.metric.embed(self.metric.clamped(values))

    def clamped(self, queries: Queries) -> np.ndarray:
        """Return the queries' values, with their dates moved into the range of the rows.

        Rows with later dates extend that range, which would move every later query a little. So
        it is extended only for the queries that then have an added row among their neighbours.
        """
        values = self.metric.clamped(queries.values)
        if not (self.dataset.as_trained and self.metric.date_ranges):
            return values
        trained = self.metric.clamped(queries.values, as_trained=True)
        if len(moved := np.flatnonzero(((values < trained) | (values > trained)).any(axis=1))):
            k = min(self.parameters.depth(self.parameters.n_neighbors), len(self.cells))
            points, rules = self.metric.embed(values[moved]), self.eligibility(queries.take(moved))
            rows = nearest_rows(self.engine, points, k, 1, rules)[1]
            kept = moved[rows.max(axis=1) < len(self.cells) - self.dataset.n_added]
            values[kept] = trained[kept]
        return values

    def query_keys(self, queries: Queries) -> Keys | None:
        return self.key_encoder.encode(queries.constraint_values) if self.key_encoder else None

    def eligibility(self, queries: Queries, own_rows: np.ndarray | None = None) -> Eligibility:
        """Return the queries' rules. Choices need the index that `FittedKNN.serving` gives."""
        if (choices := queries.choices) is None:
            return Eligibility(self.query_keys(queries), own_rows)
        excluded, only = choices.rows("excluded"), choices.rows("only")
        return Eligibility(self.query_keys(queries), own_rows, excluded=excluded, only=only)

    def rows_with_neighbors(self) -> np.ndarray:
        """Return the training rows that still have an eligible row when they are left out."""
        if self.engine.keys is None:
            return np.arange(len(self.dataset))
        rows = np.flatnonzero(count_outside_own_group(self.engine.keys, self.engine.groups))
        if not len(rows):
            raise none_is_eligible(self.parameters.constraints, self.dataset.schema)
        return rows

    def request(self, queries: Queries, own_rows: np.ndarray | None = None) -> Request:
        """Return the request for the queries' voters, leaving out any `own_rows`."""
        eligibility = self.eligibility(queries, own_rows)
        if self.dataset.as_trained:
            queries = replace(queries, values=self.clamped(queries))
        return voting_request(self.metric, queries, self.parameters, eligibility)

    def search(self, request: Request, visit: Visit, threads: int) -> None:
        """Answer a request, by giving `visit` the neighbours of a chunk of queries at a time."""
        with progress.task(N_("Predicting"), len(request.positions)) as advance:
            self.engine.search(request, progress.counting(visit, advance), threads)

    def nearest(self, queries: Queries, k: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and positions of each query's k nearest eligible rows."""
        check_k(k, len(self.cells))
        eligibility = Eligibility(self.query_keys(queries))
        return nearest_rows(
            self.engine, self.metric.embed(self.clamped(queries)), k, threads, eligibility
        )

    def nearest_others(
        self, rows: np.ndarray, k: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what `nearest` does for some training rows, each among the other rows."""
        check_k(k, len(self.cells) - 1, N_("the table less the row itself"))
        points = self.metric.embed(self.values_at(rows))
        return nearest_rows(self.engine, points, k, threads, self.engine.leaving_out(rows))
