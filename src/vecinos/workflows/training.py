"""From a table's file to a model's."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from vecinos.atomic import check_writable, located
from vecinos.data.targets import MOST_CLASSES
from vecinos.errors import VecinosError, option_name, spelled
from vecinos.explain.importance import Importance, column_importance
from vecinos.io.readers import ReadOptions, Source, names_a_table
from vecinos.io.writers import refuse_overwriting
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection import training
from vecinos.model_selection.backend import Backend
from vecinos.notices import collecting
from vecinos.persistence.file import save_file
from vecinos.persistence.folder import check_destination
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import FilePath, is_folder, open_data, refuse_for_shards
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
    refuse_overwriting(output, [data, folds_file])
    reports.check([data, folds_file, output])
    with (
        collecting() as notices,
        open_data(data, reading, names=[target, *columns.names()]) as source,
    ):
        if auto and columns.features:  # Auto weighs every column that it reads.
            columns = replace(columns, features=[*columns.features, *columns.filters_in(source)])
        table = _Table(source, target, columns)
        with cluster.running():
            backend = table.read(is_folder(data), task, auto, folds_file, options)
            model = training.train(backend)
            ranked = column_importance(model) if importance else None
            if output is not None and model.data.is_local:
                save_file(model, output)
            elif output is not None:
                from vecinos.dask.saving import save_folder

                save_folder(model, output)
    return TrainingRun(model, ranked, reports.write(model, None, ranked, notices))


def _check_paths(data: FilePath, output: FilePath | None, cluster: Cluster) -> None:
    """Refuse what cannot work, before any long work is spent on it."""
    if output is not None and (output == "-" or names_a_table(os.fspath(output))):
        raise VecinosError(
            f"{spelled('output', '-o')} names the model's file, such as model.vecinos; got "
            f"{os.fspath(output)!r}"
        )
    if cluster.is_asked_for and not is_folder(data):
        raise VecinosError(
            "training on a cluster takes a folder of Parquet files, "
            f"and {os.fspath(data)!r} is not one"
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
            options = map(option_name, ("target", "sample_weight", "group"))
            raise VecinosError("{}, {} and {} must be different columns".format(*options))
        self.source, self.target, self.types = source, found["target"], columns.types_in(source)
        self.predictors = columns.predictors_in(source, reserved)
        if not self.predictors:
            raise VecinosError(f"no column is left to predict {self.target!r} from")
        self.beside = {
            "y": self.target,
            "sample_weight": found.get("row weight"),
            "groups": found.get("group"),
            "time": columns.time and source.find(columns.time),
        }
        is_amount = self.types.get(self.target) == "numeric"
        self.options = columns.options_in(source, self.predictors + [self.target] * is_amount)

    def read(
        self,
        on_a_cluster: bool,
        task: str | None,
        auto: bool,
        folds_file: FilePath | None,
        options: dict[str, Any],
    ) -> Backend:
        """Read and encode the rows. The file's own table is freed on return, before training."""
        source, target = self.source, self.target
        names = list(dict.fromkeys([*self.predictors, *filter(None, self.beside.values())]))
        source.declare(self.types, target)
        frame: Any
        make_backend: Any = training.in_memory
        if on_a_cluster:
            from vecinos.dask.backend import on_the_cluster
            from vecinos.dask.parquet import folder_columns

            frame, make_backend = folder_columns(source, names), on_the_cluster
        else:
            frame = source.read(names)
        file_format = source.file_format
        if source.grid.typed_by_hand and frame[target].dtype == pl.Boolean:
            source.declare({target: "nominal"})  # A class written FALSO stays FALSO.
            frame = frame.with_columns(source.read([target]))
        y = frame.some_values(target, MOST_CLASSES) if on_a_cluster else frame[target]
        options = options | self.options
        if folds_file is not None:
            options["cv"] = list(read_folds(os.fspath(folds_file), len(frame)))
        beside = {role: frame[name] for role, name in self.beside.items() if name}
        chosen = options_for(y, task, auto, options)
        return make_backend(chosen, frame[self.predictors], **beside, file_format=file_format)
