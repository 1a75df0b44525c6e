"""Scoring a saved model on a file."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vecinos.errors import VecinosError, option_name
from vecinos.explain.importance import Importance, column_importance
from vecinos.io.readers import ReadOptions
from vecinos.model_selection import evaluation
from vecinos.model_selection.evaluation import Evaluation
from vecinos.notices import collecting
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.files import (
    FilePath,
    files_of,
    known_target,
    model_columns,
    open_data,
    refuse_for_shards,
)
from vecinos.workflows.opening import opened_model
from vecinos.workflows.reports import Reports


class EvaluationRun(NamedTuple):
    evaluation: Evaluation
    importance: Importance | None
    plots: list[Path]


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
    with collecting() as notices, opened_model(model, cluster, n_jobs) as fitted:
        schema, target = fitted.schema, target or fitted.schema.y.name
        if target is None:
            raise VecinosError(
                "the model's target had no name; say which column it is with {target}",
                target=option_name("target"),
            )
        with open_data(data, reading, fitted, [target]) as source:
            target = (
                known_target(source, target) if target == schema.y.name else source.find(target)
            )
            renamed = replace(schema, target=replace(schema.y, name=target))
            source.expect(replace(fitted, schema=renamed))
            predictors = model_columns(fitted, source, besides=target)
            if target in predictors:
                raise VecinosError(
                    "column {target!r} is one of the model's predictors, not its target",
                    target=target,
                )
            table = source.read([*predictors, target])
        X, y = table[predictors], table[target]
        scores = evaluation.evaluate(fitted, X, y)
        ranked = column_importance(fitted, X, y) if importance else None
    return EvaluationRun(scores, ranked, reports.write(fitted, scores, ranked, notices))
