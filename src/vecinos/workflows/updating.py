"""Adding and removing the rows of a saved model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from vecinos.atomic import check_writable, editing
from vecinos.data.encoding import missing_columns
from vecinos.errors import VecinosError, either, option_name, spelled
from vecinos.io.readers import ReadOptions, Source, names_a_table
from vecinos.io.writers import refuse_overwriting
from vecinos.model.fitted import FittedKNN
from vecinos.notices import ignore, listening
from vecinos.persistence.file import load_file, save_file
from vecinos.phrase import N_
from vecinos.update import updating
from vecinos.update.adding import needed_columns
from vecinos.update.removing import find_rows
from vecinos.workflows.files import FilePath, files_of, is_folder, known_target, open_data
from vecinos.workflows.training_command import training_command


class UpdateRun(NamedTuple):
    model: FittedKNN
    update: updating.Update


def update(
    model: FilePath,
    output: FilePath | None = None,
    *,
    add: FilePath | None = None,
    remove: Sequence[str | int] = (),
    remove_rows: Sequence[int] = (),
    target: str | None = None,
    sample_weight: str | None = None,
    ordinal: Mapping[str, Sequence[str]] | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
) -> UpdateRun:
    """Remove rows from a saved model, and then add others: the job of `vecinos update`.

    Parameters
    ----------
    model : str or path
    output : str or path, optional
        By default the model's own file is replaced, while any other update of it waits.
    add : str or path, optional
        A table of new rows, with their targets.
    remove : list, optional
        Identifiers or, if the model has none, row numbers from 1.
    remove_rows : list of int, optional
        Row numbers from 1.
    target, sample_weight : str, optional
        The columns of `add` that hold those. By default the target has the name that it had.
    ordinal : dict, optional
        For an ordinal column that gains a level, all its levels from the lowest.
    reading : ReadOptions, optional
    n_jobs : int, optional

    Returns
    -------
    UpdateRun
        The `model` as it was saved, and the `update`, which prints what was done.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.update("penguins.vecinos", remove_rows=[1, 2]).update
    Removed 2 rows.
    The model has 342 rows.
    """
    output = model if output is None else output
    _check_paths(model, output, add)
    if add is None and not (len(remove) or len(remove_rows)):
        flags = spelled(either(["add", "remove"]), N_("--add FILE or --remove ID"))
        raise VecinosError("there is nothing to change; pass {flags}", flags=flags)
    for name, value in {
        "target": target,
        "sample_weight": sample_weight,
        "ordinal": ordinal,
    }.items():
        if value and add is None:
            raise VecinosError(
                "{option} only applies with {add}", option=option_name(name), add=option_name("add")
            )
    with editing(model, output) as check_unchanged:
        saved = load_file(model)
        fitted = saved.with_n_jobs(n_jobs)
        rows = np.union1d(
            find_rows(fitted, remove, first=1), find_rows(fitted, remove_rows, True, first=1)
        )
        table, names = [None] * 3, []
        if add is not None:
            with open_data(add, reading, fitted, filter(None, [target, sample_weight])) as source:
                table, names = _read(source, fitted, target, sample_weight, ordinal), source.names
        command = training_command(fitted, os.fspath(output), names, sample_weight)
        X, y, weights = table
        fitted, done = updating.update(fitted, X, y, weights, rows, command)
        check_unchanged()
        with listening(ignore):  # The file keeps no column that it did not keep before.
            save_file(fitted.with_n_jobs(saved.options.n_jobs), output)
    return UpdateRun(fitted, done)


def _check_paths(model: FilePath, output: FilePath, add: FilePath | None) -> None:
    if is_folder(model):
        raise VecinosError(
            "update is not available for a model whose rows are in shards, and {path!r} is a "
            "folder; train it again, on the rows that you want",
            path=os.fspath(model),
        )
    if output is not model and (output == "-" or names_a_table(os.fspath(output))):
        raise VecinosError(
            "{option} names the model's file, such as model.vecinos; got {path!r}",
            option=spelled("output", "-o"),
            path=os.fspath(output),
        )
    refuse_overwriting(output, files_of(add) if add else [])
    check_writable(output)


def _read(
    source: Source,
    model: FittedKNN,
    target: str | None,
    sample_weight: str | None,
    ordinal: Mapping[str, Sequence[str]] | None,
) -> list[Any]:
    """Return a file's predictors, its target and its weights."""
    schema = model.schema
    weights = sample_weight and source.find(sample_weight)
    if schema.target:
        if (target := target or schema.y.name) is None:
            raise VecinosError(
                "the model's target had no name; say which column it is with {target}",
                target=option_name("target"),
            )
        target = known_target(source, target) if target == schema.y.name else source.find(target)
        source.expect(replace(model, schema=replace(schema, target=replace(schema.y, name=target))))
    beside = [name for name in (target, weights) if name]
    if schema.named:
        for name in set(beside).intersection(schema.names):
            raise VecinosError("column {name!r} is one of the model's predictors", name=name)
        if lacking := [
            name for at in needed_columns(model) if (name := schema.names[at]) not in source.names
        ]:
            raise missing_columns(lacking, [one for one in source.names if one not in schema.names])
    predictors = [
        name
        for name in source.names
        if (name in schema.names if schema.named else name not in beside)
    ]
    orders = {source.find(name): list(levels) for name, levels in (ordinal or {}).items()}
    if orders:
        source.declare(orders)
    table = source.read(list(dict.fromkeys([*predictors, *beside])))
    # The reader lists a new level last, which says nothing of its place in the order.
    unordered = [n for n in predictors if table[n].dtype == pl.Enum and n not in orders]
    X = table[predictors].cast(dict.fromkeys(unordered, pl.String))
    return [X, *(table[name] if name else None for name in (target, weights))]
