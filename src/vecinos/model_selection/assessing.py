"""Training without some test rows, and then scoring the model on them, and beside other models.

The whole table is read once only to draw the test rows. It is then read again without them, so
that they have no say in the columns' types, levels or scales, in any check, or in any choice.
"""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Scheme
from vecinos.data.order import Order, find_order
from vecinos.data.partitions import Partitions
from vecinos.data.schema import Target
from vecinos.data.tables.cells import numbered_as
from vecinos.data.tables.frames import aligned, as_frame
from vecinos.data.targets import check_length, column_cells, read_weights
from vecinos.errors import VecinosError, option_name
from vecinos.model.assessment import FinalTest
from vecinos.model.cv_result import TimeCheck
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.evaluation import Evaluation, LabelledRows, evaluate_rows
from vecinos.model_selection.overlap import find_overlaps
from vecinos.model_selection.schemes import asked_time, split_for_test
from vecinos.model_selection.training import in_memory, train
from vecinos.model_selection.validation import validated
from vecinos.notices import Notice, ignore, listening, record


class GivenRows(NamedTuple):
    """Some rows with their targets, as the user gave them."""

    X: Any
    y: Any
    sample_weight: Any = None

    def take(self, rows: np.ndarray) -> "GivenRows":
        frame, (name, cells) = as_frame(self.X), column_cells(self.y, "y")
        weights = self.sample_weight
        weights = None if weights is None else read_weights(weights, len(frame))[rows]
        y = replace(cells.take(rows), name=name or "", rows=None)
        return GivenRows(frame.take(rows), y, weights)


# Reads the training table, without the rows in a mask if one is given.
Reader = Callable[[np.ndarray | None], Backend]
# Returns the test rows for a model. It is given their numbers, if they are the training table's.
RowsToTest = Callable[[FittedKNN, np.ndarray | None], GivenRows]


def train_on_frames(
    options: Options,
    table: list[Any],
    test: Any = None,
    compare: bool = False,
    read: Callable[..., Backend] = in_memory,
) -> FittedKNN:
    """Train on the arguments of `fit`. `test` is a share of their rows, or else other rows."""
    if test is None:
        return train_and_assess(lambda _: read(options, *table), compare=compare)
    if isinstance(test, tuple | list) and len(test) in (2, 3):
        given = GivenRows(*test)
        name, cells = column_cells(given.y, "y")
        check_length(Target(name).called, len(cells.data), len(as_frame(given.X)))
        return train_and_assess(lambda _: read(options, *table), lambda *_: given, None, compare)
    if not isinstance(test, Real):
        raise VecinosError(
            "test must be a share of the rows, such as 0.2, or a pair (X_test, y_test); got a "
            "{type}",
            type=type(test).__name__,
        )
    with listening(ignore):  # A lazy table is computed once, so that its rows keep their order.
        table = aligned(table[0], **{str(at): part for at, part in enumerate(table[1:])})

    def rows_to_test(model: FittedKNN, rows: np.ndarray | None) -> GivenRows:
        assert rows is not None
        with listening(ignore):
            return GivenRows(*table[:3]).take(rows)

    return train_and_assess(
        lambda mask: read(options, *table, set_aside=mask), rows_to_test, float(test), compare
    )


def train_and_assess(
    read: Reader,
    rows_to_test: RowsToTest | None = None,
    share: float | None = None,
    compare: bool = False,
) -> FittedKNN:
    """Train a model, score it on any test rows and, with `compare`, score other models too."""
    if rows_to_test is None and not compare:
        return train(read(None))
    if compare:
        from vecinos.model_selection import comparing

    def fit(set_aside: np.ndarray | None, times: np.ndarray | None = None) -> _Run:
        backend = read(set_aside)
        if times is not None:
            _validate_forward(backend, times)
        if set_aside is not None:
            _forget_names(backend, set_aside)
        if compare:
            comparing.check_folds(backend)
        return _Run(backend, validated(train(backend)))

    run = fit(None) if share is None else _without_a_share(read, fit, share)
    model, given, rows = run.model, None, None
    if rows_to_test:
        heard: list[Notice] = []
        with listening(heard.append):
            given = rows_to_test(model, run.test_rows)
            with numbered_as(run.test_rows):
                rows = LabelledRows.read(model, *given)
        # They are said to be the test's, and are not kept with those of training.
        record(*(replace(one, details={**one.details, "in_test": True}) for one in heard))
        model = replace(model, test=_final_test(evaluate_rows(model, rows), run))
        if share is None:
            record(*(overlaps := find_overlaps(model, run.backend, as_frame(given.X), rows)))
            model = replace(model, notices=(*model.notices, *overlaps))
    if compare:
        with numbered_as(run.test_rows):
            peers = comparing.compare(model, run.backend, given and given.X, rows)
        model = replace(model, peers=peers)
    return model


def evaluate_test(model: FittedKNN) -> Evaluation | None:
    """Return the predictions of the test rows, unless the model has none or has been saved."""
    if not (test := model.test) or test.predictions is None:
        return None
    found, known = Evaluation.of(test.predictions, model.schema.y), test.n_training_rows
    found = replace(found, decisions=tuple({one.decision for _, one in model.situations()}))
    return replace(found, labels=test.labels, optimistic=bool(known), n_training_rows=known)


class _Run(NamedTuple):
    backend: Backend
    model: FittedKNN
    test_rows: np.ndarray | None = None  # their numbers in the training table
    scheme: Scheme | None = None
    n_set_aside: int = 0


def _forget_names(backend: Backend, rows: np.ndarray) -> None:
    """Erase some rows' labels in a pandas index, which the model would otherwise save."""
    if (names := backend.dataset.row_names) is not None:
        names = names.copy()
        names[rows] = "" if names.dtype == object else 0
        backend.data = Partitions([replace(backend.dataset, row_names=names)])


def _validate_forward(backend: Backend, times: np.ndarray) -> None:
    """Act as if the user had given these `times`, which are of every row of the table."""
    dataset = backend.dataset
    backend.data = Partitions([replace(dataset, time=times[dataset.row_numbers])])
    backend.options = replace(backend.options, n_repeats=None)


def _final_test(found: Evaluation, run: _Run) -> FinalTest:
    known = found.n_training_rows * found.optimistic
    return FinalTest(
        found.scores,
        found.n_rows,
        run.scheme,
        run.n_set_aside,
        known,
        found.predictions,
        found.labels,
    )


def _without_a_share(read: Reader, fit: Callable[..., _Run], share: float) -> _Run:
    if not 0 < share < 1:
        raise VecinosError(
            "{option} takes a share between 0 and 1, such as 0.2; got {share:g}",
            option=option_name("test"),
            share=share,
        )
    with listening(ignore):
        whole = read(None)
        whole.group_rows(whole.asked_columns)
    options, dataset = whole.options, whole.dataset
    seed = options.seed()

    def fit_without(folds: Folds, times: np.ndarray | None = None) -> _Run:
        (split,) = folds.splits
        set_aside = np.zeros(dataset.n_rows_given, bool)
        set_aside[dataset.row_numbers] = True
        set_aside[dataset.row_numbers[split.training_rows(len(dataset))]] = False
        n_set_aside = int(set_aside.sum())
        if n_unused := n_set_aside - len(split.test):
            record(Notice("between_training_and_test", "left_out", count=n_unused))
        numbers = dataset.row_numbers[split.test]
        return _Run(*fit(set_aside, times)[:2], numbers, folds.scheme, n_set_aside)

    time = asked_time(options.outer_cv if options.is_auto else options.cv, dataset)
    folds = split_for_test(dataset, share, seed, time)
    if time is not None or not find_order(dataset, dataset.schema.names):
        return fit_without(folds)
    # Only training shows whether later rows are harder. If they are, a random test would flatter
    # the model, so it is dropped unscored, and all is done again without the latest rows.
    heard: list[Notice] = []
    with listening(heard.append):
        run = fit_without(folds)
    if (order := _order_that_matters(run.model, dataset)) is None:
        record(*heard)
        return run
    del run, heard[:]
    record(Notice("tested_on_latest", "changed", (order.name,), remedy={"cv": 10}))
    folds = split_for_test(dataset, share, seed, order.times)
    folds = replace(folds, scheme=replace(folds.scheme, column=order.name))
    with listening(heard.append):
        run = fit_without(folds)
    if _went_forward(run.model):
        record(*heard)
        return run
    del run
    # The earlier rows alone show no drift, but their score must answer the question of the test's.
    times = np.full(dataset.n_rows_given, np.nan)
    times[dataset.row_numbers] = order.times
    return fit_without(folds, times)


def _went_forward(model: FittedKNN) -> TimeCheck | None:
    """Return the check by which a model found that it must be validated forward, if it did."""
    check = model.cv_result.time_check if model.cv_result else None
    return check if check and check.is_headline else None


def _order_that_matters(model: FittedKNN, dataset: Dataset) -> Order | None:
    """Return the whole table's order in the column by which the model went forward."""
    if (check := _went_forward(model)) is None:
        return None
    # A year needs its month, so only the other times are kept from the search.
    others = {c.name for c in dataset.schema.columns if c.orders_rows} - {check.column}
    return find_order(dataset, set(dataset.schema.names) - others)
