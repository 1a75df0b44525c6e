"""Rows that are unlike their neighbours: far from them, or with a target that they contradict."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.checks.findings import Finding
from vecinos.data.columns.base import LEAST_ROWS
from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.dataset import Dataset
from vecinos.data.queries import all_blank
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.neighbors import Neighbors, Visit
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters
from vecinos.model.voting.aggregators import VoteCollector, make_aggregator

N_NEIGHBORS = 10
# A row is measured against several neighbours, so that two similar outliers cannot hide each other.
_FEW_NEIGHBORS = 3
# A distance or an error is an outlier if it is so many times this quantile of them all.
_QUANTILE, _TIMES_AS_FAR, _TIMES_THE_ERROR = 0.99, 2.5, 2.5
# A class label is contradicted if this proportion of the neighbours agree on another class, and at
# most `_MOST_SUPPORT` of a wider circle of neighbours have the row's own.
_LEAST_AGREEMENT = 0.7
_MANY_NEIGHBORS, _MOST_SUPPORT = 40, 0.05
# Labels are judged only if the neighbours make at most this proportion of the errors of always
# predicting the commonest class, and only in the classes that they predict with this recall.
_MOST_ERRORS, _LEAST_RECALL = 0.5, 0.5
_PROBA_PER_BATCH = 2**22  # This limits memory when the target has many classes.


class _Neighborhoods(NamedTuple):
    """For each row, how far its neighbours are and what they predict for it."""

    distances: np.ndarray  # the mean distance to its `_FEW_NEIGHBORS` nearest
    predicted: np.ndarray
    proba: np.ndarray  # of the predicted class


def unlike_their_neighbors(
    dataset: Dataset, rows: np.ndarray, parameters: Parameters, threads: int
) -> list[Finding]:
    """Return the far rows and contradicted labels among `rows`. Wholly blank rows are skipped."""
    rows = rows[~all_blank(dataset.cells_of(parameters.used)[rows].astype(float))]
    if len(rows) < LEAST_ROWS:
        return []
    index = LocalIndex(dataset if len(rows) == len(dataset) else dataset.take(rows), parameters)
    found, target = _neighborhoods(index, threads), dataset.schema.target
    findings = list(_far_rows(index, found.distances, threads))
    if target and target.has_classes:
        findings += _contradicted_classes(index, found, threads)
    elif target:
        findings += _contradicted_numbers(index.dataset, found)
    return [one.renumbered(rows.item) for one in findings]


def _neighborhoods(index: LocalIndex, threads: int) -> _Neighborhoods:
    """Search once for each row's neighbours among the other rows."""
    count, target = len(index.dataset), index.dataset.schema.target
    found = _Neighborhoods(*np.zeros((3, count)))
    with progress.task(N_("Checking rows"), count) as advance:

        def measure(rows: np.ndarray, neighbors: Neighbors) -> None:
            found.distances[rows] = _mean_of_the_nearest(neighbors)
            advance(len(rows))

        if target:
            for rows, votes in _left_out(index, np.arange(count), N_NEIGHBORS, threads, measure):
                found.predicted[rows] = votes.predicted
                found.proba[rows] = votes.estimates.max(axis=1)
        else:
            others = index.engine.leaving_out(np.arange(count))
            request = Request(index.embed(index.values), _FEW_NEIGHBORS, 0.0, others)
            index.engine.search(request, measure, threads)
    return found


def _left_out(
    index: LocalIndex, rows: np.ndarray, k: int, threads: int, watch: Visit | None = None
) -> Iterator[tuple[np.ndarray, Predictions]]:
    """Yield batches of `rows`, each row with the vote of the others. `watch` sees the voters."""
    target = index.dataset.schema.y
    aggregator = make_aggregator(index.parameters, target, index.targets)

    def votes_for(batch: np.ndarray) -> Predictions:
        collector = VoteCollector(aggregator, np.zeros(len(batch), bool), [k], batch)

        def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
            collector.add(positions, neighbors)
            if watch:
                watch(batch[positions], neighbors)

        request = index.request(index.queries_at(batch), own_rows=batch)
        index.engine.search(replace(request, k=index.parameters.depth(k)), visit, threads)
        return collector.predictions()

    for part in slices(len(rows), _PROBA_PER_BATCH // max(target.n_outputs, 32)):
        yield rows[part], votes_for(rows[part])


def _mean_of_the_nearest(neighbors: Neighbors) -> np.ndarray:
    # Take one more point than is needed, since the row's own point may be listed with a count of 0.
    distances, counts = (part[:, : _FEW_NEIGHBORS + 1] for part in neighbors[1:])
    taken = np.diff(np.minimum(counts.cumsum(axis=1), _FEW_NEIGHBORS), prepend=0)
    return (np.where(taken > 0, distances, 0) * taken).sum(axis=1) / _FEW_NEIGHBORS


def _outliers(amounts: np.ndarray, times: float) -> tuple[np.ndarray, float]:
    """Return the rows over `times` the quantile, largest first, and the median amount."""
    positive = np.sort(amounts[amounts > 0])
    if len(positive) < LEAST_ROWS:
        return np.empty(0, int), 0.0
    # In a small table the quantile would be an outlier itself, so the largest few are passed over.
    quantile = positive[min(int(_QUANTILE * len(positive)), len(positive) - 1 - _FEW_NEIGHBORS)]
    rows = np.flatnonzero(amounts > times * quantile)
    return rows[np.argsort(-amounts[rows], kind="stable")], float(np.median(positive))


def _far_rows(index: LocalIndex, distances: np.ndarray, threads: int) -> Iterator[Finding]:
    rows, median = _outliers(distances, _TIMES_AS_FAR)
    if not len(rows):
        return
    metric, schema, values = index.metric, index.dataset.schema, index.values_at(rows)
    columns = [schema.columns[at] for at in index.parameters.used]
    coordinates = Coordinates(columns)
    points, others_only = index.embed(values), index.engine.leaving_out(rows)
    nearest = nearest_rows(index.engine, points, _FEW_NEIGHBORS, threads, others_only)[1]
    for row, own, others in zip(rows.tolist(), values, index.values_at(nearest), strict=True):
        gaps = metric.column_gaps(metric.for_gaps(others), metric.for_gaps(own[None]))
        at = int(coordinates.summed(gaps.sum(axis=0)).argmax())
        column, place = columns[at], coordinates.place(at)
        theirs = column.cell(others[_typical(coordinates.first(others)[:, at]), place])
        times = float(distances[row] / median)
        yield Finding("far_row", row, column.name, column.cell(own[place]), theirs, times)


def _typical(cells: np.ndarray) -> int:
    """Return the position of the median filled cell. Of three categories, it is the commonest."""
    n_filled = int(np.count_nonzero(~np.isnan(cells)))
    return int(np.argsort(cells)[max(n_filled - 1, 0) // 2])


def _contradicted_classes(
    index: LocalIndex, found: _Neighborhoods, threads: int
) -> Iterator[Finding]:
    """Yield the rows whose neighbours agree on another class, where they are usually right."""
    target, y, predicted = index.dataset.schema.y, index.dataset.y, found.predicted.astype(int)
    sizes, is_wrong = np.bincount(y, minlength=target.n_outputs), predicted != y
    if is_wrong.sum() > _MOST_ERRORS * (len(y) - sizes.max()):
        return
    is_predictable = np.bincount(y[~is_wrong], minlength=len(sizes)) >= _LEAST_RECALL * sizes
    rows = np.flatnonzero(is_wrong & is_predictable[y] & (found.proba >= _LEAST_AGREEMENT - 1e-9))
    # By chance, none of a few neighbours may have a class that is fairly common in the wider area.
    support, labels = np.zeros(len(y)), target.classes.tolist()
    for some, votes in _left_out(index, rows, min(_MANY_NEIGHBORS, len(y) // 4), threads):
        support[some] = votes.estimates[np.arange(len(some)), y[some]]
    rows = rows[support[rows] <= _MOST_SUPPORT + 1e-9]
    for row in rows[np.lexsort((found.distances[rows], support[rows]))].tolist():
        own, theirs, proba = labels[y[row]], labels[predicted[row]], float(found.proba[row])
        yield Finding("contradicted_label", row, target.name or "y", own, theirs, min(proba, 1.0))


def _contradicted_numbers(dataset: Dataset, found: _Neighborhoods) -> Iterator[Finding]:
    column = NumberColumn(dataset.schema.y.name or "y")
    errors = abs(dataset.y - found.predicted)
    rows, median = _outliers(errors, _TIMES_THE_ERROR)
    for row in rows.tolist():
        own, theirs = (column.cell(float(part[row])) for part in (dataset.y, found.predicted))
        times = float(errors[row] / median)
        yield Finding("contradicted_label", row, column.name, own, theirs, times)
