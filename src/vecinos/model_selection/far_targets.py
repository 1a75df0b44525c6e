"""Targets that lie far outside the others: naming them, and capping those that seem mistyped.

One price with two zeros too many spoils the prediction of every row near it, and all that Auto
learns. A rare segment, such as a few wholesale orders, is just as far out, and must be kept. What
tells them apart is that nothing in the predictors accounts for a mistyped target.
"""

from dataclasses import replace
from math import comb

import numpy as np

from vecinos.data.checks.numbers import find_extremes, times_beyond
from vecinos.data.columns import declared_target_type
from vecinos.data.columns.base import LEAST_ROWS
from vecinos.data.dataset import Dataset
from vecinos.data.partitions import Partitions
from vecinos.data.schema import Capped
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.metrics.scores import SCORES
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex
from vecinos.model.options import Options
from vecinos.model.parameters import resolve
from vecinos.model_selection.backend import Backend
from vecinos.notices import Notice, record, typed

_MOST_CAPPED = 5  # A notice names no more rows than this either.
_NEIGHBORS = 10
_MOST_CHANCE = 0.02  # Far targets are neighbours by coincidence in at most this part of all tables.
# The errors of this many of the most extreme other rows show how large a real error can be.
_ROWS_COMPARED, _ERRORS_IN_THE_TAIL = 200, 20
# A tail exceeds its largest error by this many of its own steps about once in e**5, or 150, tables.
_STEPS_BEYOND_THE_TAIL = 5


def cap_mistyped_targets(backend: Backend) -> None:
    """Cap the mistyped targets among the `backend`'s rows, and give notice of all far targets."""
    options, schema, target = backend.options, backend.schema, backend.schema.target
    if target is None or target.has_classes:
        return
    if declared_target_type(options.column_types, schema.names, target) == "numeric":
        return
    data = backend.data
    rows = data.dataset if data.is_local else data.result(data.gather([]))
    if not len(far := far_targets(rows.y, target.low_value)):
        return
    mistyped, y = far[:0], rows.y.copy()
    if data.is_local:
        mistyped, likely = _mistyped(rows, far, options, backend.threads)
        y[mistyped] = likely
    if len(mistyped):
        capped = zip(*(a[mistyped].tolist() for a in (rows.row_numbers, rows.y)), strict=True)
        target = replace(target, capped=tuple(Capped(*one) for one in capped))
        backend.schema = replace(schema, target=target)
        backend.data = Partitions([replace(rows, schema=backend.schema, y=y)])
        remedy = typed(target.name or "y", "numeric")
        record(replace(_naming("capped_targets", rows, mistyped), action="changed", remedy=remedy))
    if len(kept := far[~np.isin(far, mistyped)]):
        record(_naming("far_targets" if data.is_local else "far_targets_unchecked", rows, kept))


def report_score_as_typed(model: FittedKNN) -> None:
    """Give the held-out error against the targets as typed, in case the capped ones are real."""
    if model.cv_result and model.schema.y.capped:
        held_out = model.cv_result.held_out
        as_typed = replace(held_out, truth=model.dataset.typed_y[held_out.rows])
        with np.errstate(over="ignore"):
            shown, real = (float(SCORES["rmse"].compute(one)) for one in (held_out, as_typed))
        if shown < real < np.inf:
            record(Notice("score_as_typed", details={"capped": shown, "typed": real}))


def _naming(kind: str, dataset: Dataset, rows: np.ndarray) -> Notice:
    numbers, cells = (a[rows[:_MOST_CAPPED]].tolist() for a in (dataset.row_numbers, dataset.y))
    details = {"target": dataset.schema.y.name}
    return Notice(kind, rows=tuple(numbers), count=len(rows), cells=tuple(cells), details=details)


def far_targets(y: np.ndarray, low_value: float | None) -> np.ndarray:
    """Return the rows whose target is far outside the others, the farthest first.

    The target's `low_value` repeats, so it is no slip, and it has a notice of its own.
    """
    none = np.empty(0, np.intp)
    if len(y) < LEAST_ROWS:
        return none
    # More are in doubt than can be capped, so that a segment of six is seen whole.
    most = min(max(2 * _MOST_CAPPED, len(y) // 100), len(y) // 5)
    # A far target follows a gap wider than the range of the middle, which few tables have.
    ordered = np.sort(y)
    lowest, highest = ordered[: most + 2], ordered[-most - 2 :]
    if np.diff([lowest, highest]).max() <= highest[0] - lowest[-1]:
        return none
    found = find_extremes(y, most=most)
    return none if found is None else found.rows[y[found.rows] != low_value][::-1]


def _mistyped(
    dataset: Dataset, far: np.ndarray, options: Options, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the `far` rows whose targets nothing accounts for, and what each counts as.

    That is the median of its neighbours. The largest other target would still mislead them.
    """
    y, is_far = dataset.y, np.isin(np.arange(len(dataset)), far)
    ordinary = np.flatnonzero(~is_far)
    offsets = abs(y[ordinary] - np.median(y[ordinary]))
    compared = ordinary[np.argsort(-offsets, kind="stable")[:_ROWS_COMPARED]]
    judged = np.concatenate([far, compared])

    plain = Options("KNNRegressor", _NEIGHBORS, column_weights=options.column_weights)
    index = LocalIndex(dataset, resolve(plain, dataset.schema, Partitions([dataset])))
    neighbors = index.nearest_others(judged, _NEIGHBORS, threads)[1]
    # Errors count in proportion to the prediction, as those of prices and counts grow with it.
    predicted = np.median(y[neighbors], axis=1)
    errors = abs(y[judged] - predicted) / (abs(predicted) + (offsets.mean() or 1.0))

    is_suspect = errors[: len(far)] > _largest_real_error(errors[len(far) :])
    is_suspect &= ~_are_together(is_far[neighbors[: len(far)]], len(dataset))
    is_suspect &= ~_are_set_apart(dataset, far, ordinary)
    suspects = far[is_suspect][:_MOST_CAPPED]
    # A suspect that lies among far targets which are kept is not far outside the others after all.
    others = np.delete(y, suspects)
    deviation = ColumnStatistics(others[:, None]).moments.deviation
    is_beyond = times_beyond(y[suspects], others.min(), others.max(), deviation) > 1
    likely = predicted[np.flatnonzero(is_suspect)[:_MOST_CAPPED]].clip(others.min(), others.max())
    return suspects[is_beyond], likely[is_beyond]


def _largest_real_error(errors: np.ndarray) -> float:
    """Return how large an error the tail of these could give. A heavy tail takes large steps.

    Its step is Hill's estimate: the mean logarithm of its errors over that of the next one.
    """
    tail = np.sort(errors[errors > 0])[-min(_ERRORS_IN_THE_TAIL, len(errors) // 4) - 1 :]
    if len(tail) < 2:
        return float(errors.max())
    step = np.log(tail[1:] / tail[0]).mean()
    return float(tail[-1] * np.exp(_STEPS_BEYOND_THE_TAIL * step))


def _are_together(is_far: np.ndarray, n_rows: int) -> np.ndarray:
    """Return which far rows have more far neighbours than coincidence would give.

    `is_far` has a row for each far target, and a column for each of its neighbours, nearest first.
    Of five slips in a small table, two are often neighbours, and must not vouch for each other.
    """
    n_far = len(is_far)

    def chance(found: int, among: int) -> float:
        return comb(among, found) * comb(n_far - 1, found) / comb(n_rows - 1, found)

    least = [
        min(chance(found, among) for among, found in enumerate(counts, 1))
        for counts in is_far.cumsum(axis=1).tolist()
    ]
    return np.array(least) * n_far / 2 <= _MOST_CHANCE


def _are_set_apart(dataset: Dataset, far: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """Return which far rows a predictor sets apart, so that their neighbours cannot judge them.

    Such a row has a number far beyond those of the ordinary rows, as a mansion's area is, or shares
    a level with other far rows only.
    """
    found = np.zeros(len(far), bool)
    for at, column in enumerate(dataset.schema.columns):
        if column.is_quantity:
            cells = dataset.column(at)
            _, low, high, _, deviation = ColumnStatistics(cells[ordinary, None]).moments
            found |= times_beyond(cells[far], low, high, deviation) > 1
        elif column.is_usable and column.levels and column.width == 1:
            cells = dataset.column(at)
            levels, counts = np.unique(cells[far], return_counts=True)
            found |= np.isin(cells[far], np.setdiff1d(levels[counts > 1], cells[ordinary]))
    return found
