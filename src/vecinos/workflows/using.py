"""The jobs that use a saved model on a file."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vecinos import progress
from vecinos.atomic import located
from vecinos.data.warnings import gathered_warnings
from vecinos.errors import VecinosError, counted, notice, option_name
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.writers import PredictionWriter, prediction_writer, refuse_overwriting
from vecinos.model import evaluation, explanation
from vecinos.model.evaluation import Evaluation, Predict
from vecinos.model.explanation import Explanation
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.importance import Importance, column_importance
from vecinos.model_selection.predicting import prediction_table
from vecinos.persistence.file import load_file
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.files import (
    FilePath,
    files_of,
    is_folder,
    model_columns,
    open_data,
    refuse_for_shards,
)
from vecinos.workflows.reports import Reports

OpenWriter = Callable[[FilePath | None, Source], AbstractContextManager[PredictionWriter]]


class EvaluationRun(NamedTuple):
    evaluation: Evaluation
    importance: Importance | None
    plots: list[Path]


def describe(model: FilePath) -> FittedKNN:
    """Open a model's file or folder, to look at it: the job of `vecinos info`.

    Parameters
    ----------
    model : str or path
        Of a folder of shards, no shard is read.

    Returns
    -------
    FittedKNN

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.describe("penguins.vecinos").parameters.metric
    'gower'
    """
    if not is_folder(model):
        return load_file(model)
    from vecinos.dask.saving import describe_folder

    return describe_folder(model)


@contextmanager
def _opened(
    path: FilePath, cluster: Cluster | None, n_jobs: int | None
) -> Iterator[tuple[FittedKNN, Predict]]:
    """The model, and the way to predict with it, which may be on the cluster."""
    model, cluster = describe(path), cluster or Cluster()  # refused before any worker starts
    if model.schema.target is None:
        raise VecinosError(
            f"{os.fspath(path)!r} holds a {model.options.estimator}, which has no target to predict"
        )
    with cluster.running():
        if is_folder(path):
            from vecinos.dask.saving import load_folder

            model = load_folder(path)
        model = model.with_n_jobs(n_jobs)
        if cluster.is_asked_for and model.data.is_local:
            from vecinos.dask.lazy import on_the_workers

            yield model, on_the_workers(model)
        else:
            yield model, model.predict


def predict(
    model: FilePath,
    data: FilePath,
    output: FilePath | None = None,
    *,
    coverage: float | None = None,
    flag_far: bool = False,
    reading: ReadOptions | None = None,
    cluster: Cluster | None = None,
    n_jobs: int | None = None,
    writer: OpenWriter = prediction_writer,
) -> int:
    """Write each row of a file with its prediction, in batches: the job of `vecinos predict`.

    Parameters
    ----------
    model, data : str or path
    output : str or path, optional
        Its extension chooses the format. By default, CSV goes to standard output.
    coverage, flag_far
        As in an estimator's `predict_table`.
    reading : ReadOptions, optional
    cluster : Cluster, optional
    n_jobs : int, optional
    writer : callable, optional
        Opens another writer, from `output` and the open table.

    Returns
    -------
    int
        The number of rows.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.predict("penguins.vecinos", "examples/penguins.csv", "predictions.xlsx")
    344
    """
    refuse_overwriting(output, files_of(model, data))
    if output and is_folder(data) and located(data).resolve() in located(output).resolve().parents:
        raise VecinosError(
            f"{os.fspath(output)!r} would become part of the table {os.fspath(data)!r}; "
            "write it elsewhere"
        )
    refuse_for_shards(model, flag_far=flag_far)
    rows = 0
    with (
        _opened(model, cluster, n_jobs) as (fitted, predict_with),
        gathered_warnings() as gathered,
        open_data(data, reading, fitted) as source,
        writer(output, source) as written,
        progress.task("Rows predicted", None) as advance,
    ):
        for batch in source.batches(model_columns(fitted, source)):
            gathered.first_row = batch.first_row
            added = prediction_table(fitted, batch.typed, coverage, flag_far, predict_with)
            added.columns = _free_names(added.columns, batch.cells.columns)
            written.write(batch.cells, added)
            rows += len(added)
            advance(len(added))
    return rows


def _free_names(names: list[str], taken: list[str]) -> list[str]:
    """The input's columns are kept, so a clash renames ours."""
    used, free = {name.casefold() for name in taken}, []
    for name in names:
        candidates = (name if n == 1 else f"{name}_{n}" for n in range(1, len(used) + 3))
        free.append(next(one for one in candidates if one.casefold() not in used))
        used.add(free[-1].casefold())
    if free[0] != names[0]:
        notice(f"the table already has a column {names[0]!r}, so the new one is {free[0]!r}")
    return free


def evaluate(
    model: FilePath,
    data: FilePath,
    target: str | None = None,
    *,
    importance: bool = False,
    reading: ReadOptions | None = None,
    reports: Reports | None = None,
    cluster: Cluster | None = None,
    n_jobs: int | None = None,
) -> EvaluationRun:
    """Score a model on a file whose target is known: the job of `vecinos evaluate`.

    Parameters
    ----------
    model, data : str or path
    target : str, optional
        The column of true values; by default the one that was trained on.
    importance : bool, default=False
    reading : ReadOptions, optional
    reports : Reports, optional
    cluster : Cluster, optional
    n_jobs : int, optional

    Returns
    -------
    EvaluationRun
        The `evaluation`, the `importance` if that was asked for, and the `plots` that were saved.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.evaluate("penguins.vecinos", "examples/penguins.csv").evaluation.optimistic
    True
    """
    reports = reports or Reports()
    refuse_for_shards(model, report=reports.report, plots=reports.plots)
    reports.check(files_of(model, data))
    with _opened(model, cluster, n_jobs) as (fitted, predict_with):
        schema, target = fitted.schema, target or fitted.schema.y.name
        if target is None:
            raise VecinosError(
                "the model's target had no name; "
                f"say which column it is with {option_name('target')}"
            )
        like = replace(fitted, schema=replace(schema, target=replace(schema.y, name=target)))
        with open_data(data, reading, like) as source:
            target = source.find(target)
            predictors = model_columns(fitted, source, besides=target)
            if target in predictors:
                raise VecinosError(
                    f"column {target!r} is one of the model's predictors, not its target"
                )
            table = source.read([*predictors, target])
        X, y = table[predictors], table[target]
        scores = evaluation.evaluate(fitted, X, y, predict_with)
        ranked = column_importance(fitted, X, y) if importance else None
    return EvaluationRun(scores, ranked, reports.write(fitted, scores, ranked))


def explain(
    model: FilePath,
    data: FilePath,
    rows: Sequence[int],
    *,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
) -> list[Explanation]:
    """List the training rows behind some rows' predictions: the job of `vecinos explain`.

    Parameters
    ----------
    model, data : str or path
    rows : list of int
        Rows of a file count from 1, under its header. So do the training rows in the result.
    reading : ReadOptions, optional
    n_jobs : int, optional

    Returns
    -------
    list of Explanation
        One for each row.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> (found,) = workflows.explain("penguins.vecinos", "examples/penguins.csv", [1])
    >>> found[0].prediction, found[0].neighbours[0].row
    ('Adelie', 1)
    """
    if is_folder(model):
        raise VecinosError(
            "explain is not available for a model whose rows are in shards, and "
            f"{os.fspath(model)!r} is a folder"
        )
    with _opened(model, None, n_jobs) as (fitted, _), open_data(data, reading, fitted) as source:
        table = source.read(model_columns(fitted, source))
    for number in rows:
        if not 1 <= number <= len(table):
            raise VecinosError(
                f"there is no row {number}: {os.fspath(data)!r} has {counted(len(table), 'row')}, "
                "numbered from 1"
            )
    found = []
    with gathered_warnings() as gathered:
        for number in rows:
            gathered.first_row = number - 1
            found.append(
                explanation.explain(fitted, table[number - 1 : number], number, first_row=1)
            )
    return found
