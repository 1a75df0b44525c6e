"""The table of voters, from which explanations, comparables and the page of predictions come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from vecinos.data.queries import Queries
from vecinos.engine.search.threads import run_all
from vecinos.errors import VecinosError, option_name
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.voting.voters import Voters

VOTERS_PER_BATCH = 2**16
_QUERIES_IN_FIRST_BATCH = 64
# Auto holds an adjustment for each voter and class, so its batches shrink for many classes.
_CLASSES_BEFORE_SMALLER_BATCHES = 16
_GAPS_PER_BATCH = 2**17


def check_top(top: Any) -> None:
    if top is not None and (not isinstance(top, Integral) or isinstance(top, bool) or top < 1):
        raise VecinosError(
            "{top} must be a whole number, 1 or more; got {other_top!r}",
            top=option_name("top"),
            other_top=top,
        )


class Rest(NamedTuple):
    """The voters beyond the `top` heaviest, summed up. Each array has an entry for each query."""

    n_rows: np.ndarray
    weight: np.ndarray
    target: np.ndarray  # the weighted mean, or NaN if the weight is 0
    adjustments: np.ndarray  # the weighted mean, with a column for each output
    contribution: np.ndarray


@dataclass(frozen=True, eq=False)
class VoterTable:
    """The voters of consecutive queries, as arrays, and what each adds to its query's estimate.

    For classes, the estimate is the probability of the predicted class, and a voter's target is 1
    if it has that class and otherwise 0. A query for which no row is eligible has no voters.
    """

    first_query: int  # the position of this table's query 0 among all the queries
    top: int | None  # how many of each query's heaviest voters are listed, if not all
    outputs: np.ndarray  # for each query, the predicted class, or 0 for a number
    voters: Voters
    targets: np.ndarray
    # What Auto adds to each voter's target, with a column for each output. Other models have none.
    adjustments: np.ndarray | None
    parts: dict[str, np.ndarray]  # under Auto, the (queries, outputs) terms of the estimates

    @staticmethod
    def concatenate(tables: Sequence["VoterTable"]) -> "VoterTable":
        """Join all the tables that `voter_tables` yields."""
        if len(tables) == 1:
            return tables[0]
        columns = [
            (t.voters.queries + t.first_query, t.voters.rows, t.voters.distances, t.voters.weights)
            for t in tables
        ]
        adjustments = [table.adjustments for table in tables if table.adjustments is not None]
        return replace(
            tables[0],
            outputs=np.concatenate([table.outputs for table in tables]),
            voters=Voters(*map(np.concatenate, zip(*columns, strict=True))),
            targets=np.concatenate([table.targets for table in tables]),
            adjustments=np.concatenate(adjustments) if adjustments else None,
            parts={n: np.concatenate([t.parts[n] for t in tables]) for n in tables[0].parts},
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """The voters of query i are those from `starts[i]` up to `starts[i + 1]`."""
        return self.voters.queries.searchsorted(np.arange(len(self.outputs) + 1))

    @cached_property
    def is_listed(self) -> np.ndarray:
        """Whether each voter is among the `top` heaviest of its query."""
        return self.voters.ranks <= (self.top or len(self.targets))

    @cached_property
    def estimate_adjustments(self) -> np.ndarray:
        """Each voter's adjustment to the output that was predicted."""
        if self.adjustments is None:
            return np.zeros(len(self.targets))
        return self.adjustments[np.arange(len(self.targets)), self.outputs[self.voters.queries]]

    @cached_property
    def contributions(self) -> np.ndarray:
        """What each voter adds to the estimate."""
        return self.voters.weights * (self.targets + self.estimate_adjustments)

    @property
    def corrections(self) -> np.ndarray:
        """What Auto's clipping and smoothing add to each estimate, beyond the contributions."""
        if not self.parts:
            return np.zeros(len(self.outputs))
        corrections = self.parts["clipping"] + self.parts["smoothing"]
        return corrections[np.arange(len(self.outputs)), self.outputs]

    @cached_property
    def rest(self) -> Rest:
        by_output = (
            np.zeros((len(self.targets), 1)) if self.adjustments is None else self.adjustments
        )
        return Rest(
            n_rows=np.bincount(self.voters.queries[~self.is_listed], minlength=len(self.outputs)),
            weight=self._rest_total(self.voters.weights),
            target=self.rest_means(self.targets[:, None])[:, 0],
            adjustments=self.rest_means(by_output),
            contribution=self._rest_total(self.contributions),
        )

    def rest_means(self, amounts: np.ndarray) -> np.ndarray:
        """Return each query's weighted means over its unlisted voters, from a row for each."""
        weights = self.voters.weights
        totals = np.column_stack([self._rest_total(weights * one) for one in amounts.T])
        weight = self._rest_total(weights)[:, None]
        return totals / np.where(weight == 0, np.nan, weight)

    def _rest_total(self, amounts: np.ndarray) -> np.ndarray:
        others = ~self.is_listed
        return np.bincount(self.voters.queries[others], amounts[others], len(self.outputs)) + 0.0


def voter_tables(
    model: FittedKNN, queries: Queries, predictions: Predictions, top: int | None = None
) -> Iterator[VoterTable]:
    """Yield the voters of the queries in batches. There is one table even if there is no query.

    Ties can give a query thousands of voters, so the number found in each batch sizes the next.
    """
    check_top(top)
    has_neighbors = model.has_neighbors(queries)
    every_row_votes = queries.gets_overall_vote
    n_adjustments = model.schema.y.n_outputs if model.learned else 0
    capacity = VOTERS_PER_BATCH // (1 + n_adjustments // _CLASSES_BEFORE_SMALLER_BATCHES)
    outputs = np.zeros(len(queries), int) if predictions.classes is None else predictions.classes
    start, size = 0, _QUERIES_IN_FIRST_BATCH
    while True:
        fewest_voters = (1 + model.n_rows * every_row_votes[start : start + size]).cumsum()
        size = min(int(fewest_voters.searchsorted(capacity)) + 1, len(fewest_voters))
        batch = slice(start, start + size)
        table = _routed_table(model, queries.take(batch), has_neighbors[batch], outputs[batch])
        yield replace(table, first_query=start, top=top)
        if (start := start + size) >= len(queries):
            return
        size = min(max(capacity * size // (len(table.targets) + 1), 1), 8 * size)


def _routed_table(
    model: FittedKNN, queries: Queries, has_neighbors: np.ndarray, outputs: np.ndarray
) -> VoterTable:
    """Return the voters that each query has under its own setting."""
    routes = model.routes(queries)
    tables = [
        _voter_table(setting, queries.take(rows), has_neighbors[rows], outputs[rows])
        for setting, rows in routes
    ]
    if len(tables) == 1:
        return tables[0]
    firsts = np.cumsum([0, *(len(table.outputs) for table in tables)]).tolist()
    joined = VoterTable.concatenate(
        [replace(table, first_query=first) for table, first in zip(tables, firsts, strict=False)]
    )
    positions = np.concatenate([rows for _, rows in routes])
    voters = replace(joined.voters, queries=positions[joined.voters.queries])
    order = np.argsort(voters.queries, kind="stable")
    adjustments = None if joined.adjustments is None else joined.adjustments[order]
    parts = {name: part[np.argsort(positions)] for name, part in joined.parts.items()}
    return VoterTable(
        0, None, outputs, voters.take(order), joined.targets[order], adjustments, parts
    )


def _voter_table(
    model: FittedKNN, queries: Queries, has_neighbors: np.ndarray, outputs: np.ndarray
) -> VoterTable:
    assert model.aggregator is not None
    searched = np.flatnonzero(has_neighbors)
    answered = queries.take(searched)
    request = model.local_index.request(answered)
    voters = model.voters(request)
    adjustments, found = model.aggregator.explain(answered, request, voters) or (None, {})
    parts = {name: np.zeros((len(queries), part.shape[1])) for name, part in found.items()}
    for name, part in found.items():
        parts[name][searched] = part
    voters = replace(voters, queries=searched[voters.queries])
    targets = model.dataset.y[voters.rows]
    if model.schema.y.has_classes:
        targets = (targets == outputs[voters.queries]).astype(float)
    return VoterTable(0, None, outputs, voters, targets, adjustments, parts)


def widest_gaps(
    model: FittedKNN, queries: Queries, voters: Voters, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` columns that add most to each voter's distance, and the mean gaps.

    A gap is what one column adds to a distance. Columns are given by their positions among those
    in the distance, with -1 where no further column adds anything. The mean gaps have a row for
    each query, in which each voter counts by its weight.
    """
    if not model.familiar:
        return _widest_gaps(model, queries, voters, count)
    width = len(model.parameters.used)
    widest = np.empty((len(voters.rows), min(width, count)), np.int32)
    means = np.zeros((len(queries), width))
    for setting, rows in model.routes(queries):
        own = np.flatnonzero(np.isin(voters.queries, rows))
        widest[own], found = _widest_gaps(setting, queries, voters.take(own), count)
        means[rows] = found[rows]
    return widest, means


def _widest_gaps(
    model: FittedKNN, queries: Queries, voters: Voters, count: int
) -> tuple[np.ndarray, np.ndarray]:
    index = model.local_index
    metric, (distinct, positions) = index.metric, distinct_rows(voters.rows)
    values = metric.for_gaps(index.values_at(distinct))
    query_values = metric.for_gaps(index.clamped(replace(queries, choices=None)))
    coordinates, starts = model.reader.encoder.coordinates, voters.starts
    width = len(coordinates.widths)
    widest = np.empty((len(voters.rows), min(width, count)), np.int32)
    means, counts = np.zeros((len(queries), width)), np.diff(starts)

    def fill(batch: np.ndarray) -> None:
        firsts = counts[batch].cumsum() - counts[batch]
        entries = np.repeat(starts[batch] - firsts, counts[batch]) + np.arange(counts[batch].sum())
        gaps = metric.column_gaps(values[positions[entries]], query_values[voters.queries[entries]])
        gaps = coordinates.summed(gaps)
        means[batch] = np.add.reduceat(gaps * abs(voters.weights[entries, None]), firsts)
        for rank in range(widest.shape[1]):
            largest = np.arange(len(gaps)), gaps.argmax(axis=1)
            widest[entries, rank] = np.where(gaps[largest] > 0, largest[1], -1)
            gaps[largest] = 0

    # The gaps of a batch are scaled by one factor, so a very far query would round those of near
    # queries to zero. A batch therefore holds only queries with distances of one magnitude.
    answered = np.flatnonzero(counts)
    magnitudes, batches = np.frexp(voters.distances[starts[answered + 1] - 1])[1], []
    for magnitude in np.unique(magnitudes):
        alike = answered[magnitudes == magnitude]
        batch_numbers = counts[alike].cumsum() * coordinates.count // _GAPS_PER_BATCH
        batches += np.split(alike, np.flatnonzero(np.diff(batch_numbers)) + 1)
    run_all(fill, batches, model.threads)
    return widest, means


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `np.unique(rows, return_inverse=True)` does, without its slow argsort."""
    distinct = np.unique(rows)
    positions = np.empty(rows.max(initial=-1) + 1, np.intp)
    positions[distinct] = np.arange(len(distinct))
    return distinct, positions[rows]
