"""From a table's file to a model's."""

import os
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.atomic import check_writable, located
from vecinos.data.encoding import missing_columns
from vecinos.data.targets import MOST_CLASSES
from vecinos.errors import VecinosError, option_name, spelled
from vecinos.explain.importance import Importance, column_importance
from vecinos.io.readers import ReadOptions, Source, names_a_table
from vecinos.io.writers import refuse_overwriting
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection import training
from vecinos.model_selection.assessing import GivenRows, train_and_assess
from vecinos.model_selection.backend import Backend
from vecinos.notices import collecting, ignore, listening
from vecinos.persistence.file import save_file
from vecinos.persistence.folder import check_destination
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import (
    FilePath,
    is_folder,
    known_target,
    model_columns,
    open_data,
    refuse_for_shards,
)
from vecinos.workflows.folds_file import read_folds
from vecinos.workflows.options import options_for
from vecinos.workflows.reports import Reports


class TrainingRun(NamedTuple):
    model: FittedKNN
    importance: Importance | None
    plots: list[Path]


def train(
    data: FilePath,
    target: str,
    output: FilePath | None = None,
    *,
    task: str | None = None,
    auto: bool = False,
    columns: Columns | None = None,
    folds_file: FilePath | None = None,
    test: float | FilePath | None = None,
    compare: bool = False,
    importance: bool = False,
    reading: ReadOptions | None = None,
    reports: Reports | None = None,
    cluster: Cluster | None = None,
    **options: Any,
) -> TrainingRun:
    """Tune a model on a file, and save it: the job of `vecinos train`.

    Parameters
    ----------
    data : str or path
        A table's file, or a folder of Parquet files.
    target : str
        The column to predict: its name, its position from "1", or "last".
    output : str or path, optional
        The model's file or, for a folder of data, its folder of shards.
    task : {"classification", "regression"}, optional
        Needed for whole numbers that could be classes.
    auto : bool, default=False
        Whether to learn the distance too.
    columns : Columns, optional
    folds_file : str or path, optional
        A line for each row, and a column for each repeat.
    test : float, str or path, optional
        A share of the rows to set aside, or a file of other rows. They choose nothing, and are
        scored once, as the model's `test`.
    compare : bool, default=False
        Whether to score a linear model and gradient boosting too, as the model's `peers`.
    importance : bool, default=False
    reading : ReadOptions, optional
    reports : Reports, optional
    cluster : Cluster, optional
    **options
        Parameters of `KNNClassifierCV` or its like. With `auto`, `cv` gives the outer folds.

    Returns
    -------
    TrainingRun
        The `model`, its `importance` if that was asked for, and the `plots` that were saved.

    Examples
    --------
    >>> import vecinos
    >>> run = vecinos.workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=5)
    >>> vecinos.load("penguins.vecinos").best_score_ == run.model.cv_result.best_score
    True
    """
    columns, reports, cluster = columns or Columns(), reports or Reports(), cluster or Cluster()
    _check_paths(data, output, cluster)
    refuse_for_shards(
        data, report=reports.report, plots=reports.plots, auto=auto, importance=importance
    )
    refuse_for_shards(data, same=columns.same or None, earlier=columns.earlier)
    refuse_for_shards(data, within=columns.within or None, location=columns.location or None)
    refuse_for_shards(data, test=test, compare=compare)
    share, test_file = _share_or_file(test)
    refuse_overwriting(output, [data, folds_file, test_file])
    reports.check([data, folds_file, test_file, output])
    with (
        collecting() as notices,
        open_data(data, reading, names=[target, *columns.names()]) as source,
    ):
        if auto and columns.features:  # Auto weighs every column that it reads.
            columns = replace(columns, features=[*columns.features, *columns.filters_in(source)])
        table = _Table(source, target, columns)

        def read(set_aside: np.ndarray | None) -> Backend:
            backend = table.read(is_folder(data), task, auto, folds_file, options, set_aside)
            if test_file is not None:
                table.check_test_file(test_file, reading, backend)
            return backend

        def rows_to_test(model: FittedKNN, rows: np.ndarray | None) -> GivenRows:
            if test_file is None:
                return table.test_rows(model, source, compare, rows)
            with open_data(test_file, reading, model, [table.target]) as other:
                return table.test_rows(model, other, compare)

        with cluster.running():
            model = train_and_assess(read, None if test is None else rows_to_test, share, compare)
            ranked = column_importance(model) if importance else None
            if output is not None and model.data.is_local:
                save_file(model, output)
            elif output is not None:
                from vecinos.dask.saving import save_folder

                save_folder(model, output)
    return TrainingRun(model, ranked, reports.write(model, None, ranked, notices))


def _share_or_file(test: Any) -> tuple[float | None, FilePath | None]:
    if isinstance(test, Real):
        return float(test), None
    if not isinstance(test, str | os.PathLike | None) or test == "-":
        raise VecinosError(
            "{option} takes a share of the rows, such as 0.2, or the name of a file",
            option=option_name("test"),
        )
    return None, test


def _check_paths(data: FilePath, output: FilePath | None, cluster: Cluster) -> None:
    """Refuse what cannot work, before any long work is spent on it."""
    if output is not None and (output == "-" or names_a_table(os.fspath(output))):
        raise VecinosError(
            "{option} names the model's file, such as model.vecinos; got {path!r}",
            option=spelled("output", "-o"),
            path=os.fspath(output),
        )
    if cluster.is_asked_for and not is_folder(data):
        raise VecinosError(
            "training on a cluster takes a folder of Parquet files, and {path!r} is not one",
            path=os.fspath(data),
        )
    if output is not None and is_folder(data):
        check_destination(located(output))
    elif output is not None:
        check_writable(output)


class _Table:
    """An open file, with the role of each of its columns."""

    def __init__(self, source: Source, target: str, columns: Columns) -> None:
        jobs = {"target": target, "row weight": columns.sample_weight, "group": columns.group}
        found = {job: source.find(name) for job, name in jobs.items() if name is not None}
        reserved = {name: job for job, name in found.items()}
        if len(reserved) < len(found):
            raise VecinosError(
                "{target}, {sample_weight} and {group} must be different columns",
                target=option_name("target"),
                sample_weight=option_name("sample_weight"),
                group=option_name("group"),
            )
        self.source, self.target, self.types = source, found["target"], columns.types_in(source)
        self.predictors = columns.predictors_in(source, reserved)
        if not self.predictors:
            raise VecinosError("no column is left to predict {target!r} from", target=self.target)
        self.beside = {
            "y": self.target,
            "sample_weight": found.get("row weight"),
            "groups": found.get("group"),
            "time": columns.time and source.find(columns.time),
        }
        is_amount = self.types.get(self.target) == "numeric"
        self.options = columns.options_in(source, self.predictors + [self.target] * is_amount)
        self._weights: pl.Series | None = None  # Those of all rows, kept for the test's sake.

    def read(
        self,
        on_a_cluster: bool,
        task: str | None,
        auto: bool,
        folds_file: FilePath | None,
        options: dict[str, Any],
        set_aside: np.ndarray | None = None,
    ) -> Backend:
        """Read and encode the rows. The file's own table is freed on return, before training.

        Rows can be `set_aside` only after a reading of them all. They then do not type a column.
        """
        source, target, only = self.source, self.target, None
        if set_aside is not None:
            source.keep_conventions()
            only = ~set_aside
        names = list(dict.fromkeys([*self.predictors, *filter(None, self.beside.values())]))
        source.declare(self.types, target)
        frame: Any
        make_backend: Any = training.in_memory
        if on_a_cluster:
            from vecinos.dask.backend import on_the_cluster
            from vecinos.dask.parquet import folder_columns

            frame, make_backend = folder_columns(source, names), on_the_cluster
        else:
            frame = source.read(names, only=only)
        file_format = source.file_format
        if source.grid.typed_by_hand and frame[target].dtype == pl.Boolean:
            source.declare({target: "nominal"})  # A class written FALSO stays FALSO.
            frame = frame.with_columns(source.read([target], only=only))
        y = frame.some_values(target, MOST_CLASSES) if on_a_cluster else frame[target]
        options = options | self.options
        if folds_file is not None:
            options["cv"] = list(read_folds(os.fspath(folds_file), len(frame)))
        beside = {role: frame[name] for role, name in self.beside.items() if name}
        chosen = options_for(y, task, auto, options)
        if set_aside is not None and self._weights is not None:
            beside["sample_weight"] = self._weights
        elif not on_a_cluster:
            self._weights = beside.get("sample_weight")
        others = {"file_format": file_format} | ({} if only is None else {"set_aside": set_aside})
        return make_backend(chosen, frame[self.predictors], **beside, **others)

    def check_test_file(self, path: FilePath, reading: ReadOptions | None, rows: Backend) -> None:
        """Refuse a test file that lacks a column, before any time is spent on training."""
        columns = [rows.schema.columns[at] for at in rows.asked_columns]
        needed = [column.name for column in columns if not column.is_subject]
        with listening(ignore), open_data(path, reading, names=[self.target]) as source:
            if not source.grid.has_header:  # Only the model can name its columns.
                return
            known_target(source, self.target)
            if weight := self.beside["sample_weight"]:
                source.find(weight)
            if missing := [name for name in needed if not _has_column(source, name)]:
                others = [name for name in source.names if name not in needed]
                raise missing_columns(missing, others, source.grid.label)

    def test_rows(
        self, model: FittedKNN, source: Source, compare: bool, rows: np.ndarray | None = None
    ) -> GivenRows:
        """Read a test file, or some `rows` of the training file, as the model reads any file."""
        source.declare({})
        source.expect(model)
        names = model_columns(model, source)
        if compare:  # The other models may use columns that Auto ignores.
            names = [name for name in self.predictors if name in source.names]
        target, weight = source.find(self.target), self.beside["sample_weight"]
        if rows is None:
            weight = weight and source.find(weight)
            compared = [self.beside["groups"], self.beside["time"]]
            names += [name for name in compared if name in source.names and name not in names]
            table = source.read(list(dict.fromkeys([*names, target, *filter(None, [weight])])))
            return GivenRows(table[names], table[target], table[weight] if weight else None)
        only = np.isin(np.arange(model.dataset.n_rows_given), rows)
        table = source.read([*names, target], only=only)
        return GivenRows(table[names], table[target], self._weights).take(rows)


def _has_column(source: Source, name: str) -> bool:
    try:
        return bool(source.find(name))
    except VecinosError:
        return False
