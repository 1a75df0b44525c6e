"""The jobs on tables and models in memory.

Each returns a `Result`, which holds the job's notices in place of any warning. They share no
state, so any number of threads can run them at once, on one model or on several.

Examples
--------
>>> import vecinos
>>> from vecinos.workflows import frames
>>> table = vecinos.read_table("examples/penguins.csv")
>>> model = frames.train(table.drop("species"), table["species"], cv=2).value
>>> predictions, notices = frames.predict(model, table[:4])
>>> [(notice.kind, notice.rows) for notice in notices]
[('incomplete_rows', (3,))]
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import polars as pl

from vecinos.checks.findings import Findings
from vecinos.checks.table import check_table
from vecinos.data.tables.frames import as_frame
from vecinos.engine.search.threads import thread_count
from vecinos.explain import ahead, explanation
from vecinos.explain.adjustments import report_if_unadjusted
from vecinos.explain.comparables import explanation_table, neighbors_table
from vecinos.explain.explanation import Explanation
from vecinos.explain.voter_table import check_top
from vecinos.impute.filling import filled
from vecinos.impute.imputer import FittedImputer
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.model.pairs import choices_in
from vecinos.model_selection import evaluation
from vecinos.model_selection.assessing import train_on_frames
from vecinos.model_selection.evaluation import Evaluation
from vecinos.notices import Notice, collecting
from vecinos.uncertainty.prediction_table import prediction_table
from vecinos.workflows.options import options_for

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")


class Result(NamedTuple, Generic[Value]):
    value: Value
    notices: tuple[Notice, ...]


def _job(work: Callable[Arguments, Value]) -> Callable[Arguments, Result[Value]]:
    @wraps(work)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result[Value]:
        with collecting(warns=False) as notices:
            value = work(*arguments, **options)
        return Result(value, tuple(notices))

    return run


@_job
def train(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    auto: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    test: Any = None,
    compare: bool = False,
    **options: Any,
) -> FittedKNN:
    """Tune a model as `vecinos train` does. The `options` are those of the estimators.

    `test` and `compare` are as in their `fit`, and give the model its `test` and its `peers`.
    """
    chosen = options_for(y, task, auto, options)
    return train_on_frames(chosen, [X, y, sample_weight, groups, time], test, compare)


@_job
def build(model: Any, *, coverage: bool = True) -> FittedKNN:
    """Return the model once no query can make it pause, as an estimator's `build` does."""
    ahead.build(fitted := fitted_model(model, needs_target=False), coverage)
    return fitted


@_job
def predict(
    model: Any,
    X: Any,
    *,
    coverage: float | None = None,
    flag_far: bool = False,
    exclude: Any = None,
    only: Any = None,
) -> pl.DataFrame:
    """Return the table of an estimator's `predict_table`."""
    choices = choices_in(fitted := fitted_model(model), X, exclude, only)
    return prediction_table(fitted, X, coverage, flag_far, choices)


@_job
def evaluate(model: Any, X: Any, y: Any) -> Evaluation:
    """Score a model on rows whose target is known."""
    return evaluation.evaluate(fitted_model(model), X, y)


@_job
def explain(
    model: Any, X: Any, *, top: int | None = None, adjustments: bool = False
) -> Explanation:
    """List the training rows behind each prediction, or only the `top` heaviest."""
    check_top(top)
    if adjustments:
        report_if_unadjusted(fitted_model(model))
    return explanation.explain(fitted_model(model), X, top=top, adjustments=adjustments)


@_job
def comparables(
    model: Any,
    X: Any,
    *,
    top: int | None = None,
    coverage: float | None = None,
    adjustments: bool = False,
    exclude: Any = None,
    only: Any = None,
) -> pl.DataFrame:
    """Return the table of an estimator's `explain_table`."""
    choices = choices_in(fitted := fitted_model(model), X, exclude, only)
    return explanation_table(fitted, X, top, coverage, adjustments, choices)


@_job
def neighbors(model: Any, X: Any = None, *, n_neighbors: int | None = None) -> pl.DataFrame:
    """Return the table of an estimator's `neighbors_table`."""
    fitted = fitted_model(model, needs_target=False)
    k = fitted.parameters.n_neighbors if n_neighbors is None else n_neighbors
    return neighbors_table(fitted, X, k)


@_job
def check(X: Any, y: Any = None, **options: Any) -> Findings:
    """List what to look at in a table. The `options` are those of `check_table`."""
    return check_table(X, y, **options)


@_job
def impute(
    X: Any,
    *,
    n_neighbors: int = 5,
    weights: str = "uniform",
    n_jobs: int | None = None,
    **options: Any,
) -> Any:
    """Return a copy of a table with its blanks filled, as `KNNImputer.fit_transform` does."""
    frame = as_frame(X)
    imputer = FittedImputer.fit(frame, n_neighbors, weights, **options)
    return filled(frame, imputer.fills(frame, thread_count(n_jobs)))
