"""Rows as polars frames, with the values, names and identifiers that the user gave."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.tables.cells import Cells
from vecinos.data.tables.frames import Frame
from vecinos.data.tables.names import may_name_rows
from vecinos.data.tables.spelling import Level
from vecinos.model.fitted import FittedKNN, once


@once
def training_frame(model: FittedKNN) -> pl.DataFrame:
    """Return the training table, without the ids and texts that a model file did not keep."""
    schema = model.schema
    droppable = {*schema.identifiers, *schema.subjects, *schema.texts}
    return pl.DataFrame(
        _as_series(model.dataset.decoded_column(at), column.notation).alias(column.name)
        for at, column in enumerate(schema.columns)
        if column.levels or at not in droppable
    )


def _as_series(cells: Cells, notation: str | None) -> pl.Series:
    """Return decoded cells in polars. Numbers are integers if they are all whole.

    Beside words or bounds they become text, with the decimal mark that their column was typed with.
    """
    if (levels := cells.levels) is not None:
        if notation == ",":
            levels = [str(x).replace(".", ",") if isinstance(x, float) else x for x in levels]
        return levels_at(levels, cells.data)
    series, filled = pl.Series(cells.to_numpy(), nan_to_null=True), cells.numbers
    if cells.type == "duration":
        return series.dt.cast_time_unit("ms")
    are_whole = (filled == np.rint(filled)).all() and (abs(filled) < 2**53).all()
    return series.cast(pl.Int64) if cells.type == "number" and are_whole else series


def levels_at(levels: Sequence[Level], codes: np.ndarray) -> pl.Series:
    """Return the levels that some codes stand for, with null for -1.

    Levels of mixed types become text, unless they are all numbers.
    """
    types = set(map(type, levels))
    if types == {int, float}:
        levels = [float(level) for level in levels]
    elif len(types) > 1 or (types == {int} and max(abs(int(v)) for v in levels) >= 2**63):
        levels = [str(level) for level in levels]
    return pl.Series(list(levels)).gather(_or_blank(codes))


def rows_at(table: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Return some rows of a table, with a row of nulls for -1."""
    positions = _or_blank(rows)
    return pl.DataFrame([column.gather(positions) for column in table])


def _or_blank(positions: np.ndarray) -> pl.Series:
    return pl.Series(positions).replace(-1, None)


def targets_at(model: FittedKNN, y: np.ndarray) -> pl.Series:
    """Decode targets, which are positions of classes or numbers. -1 and NaN become null."""
    target = model.schema.y
    if target.has_classes:
        return levels_at(target.classes.tolist(), y)
    return pl.Series(y, nan_to_null=True)


def row_labels(names: np.ndarray | None, numbers: np.ndarray, first: int = 0) -> pl.Series:
    """Label rows by the `names` of a pandas index, or else by number, counting from `first`."""
    if names is None:
        return pl.Series(numbers.astype(np.int64) + first)
    labels = names[numbers]
    return (
        pl.Series(labels.tolist(), dtype=pl.String) if labels.dtype == object else pl.Series(labels)
    )


def training_labels(model: FittedKNN, rows: np.ndarray, first: int) -> pl.Series:
    """Return the `row_labels` of some positions among the training rows."""
    dataset = model.dataset
    return row_labels(dataset.row_names, dataset.row_numbers[rows], first)


def identifiers_among(model: FittedKNN, names: Iterable[str]) -> list[str]:
    """Return the columns that name a table's rows: the model's own, or one named like an id."""
    schema, names = model.schema, list(names)
    if found := [schema.names[at] for at in model.naming_columns if schema.names[at] in names]:
        return found
    used = {schema.names[at] for at in model.parameters.input_columns}
    return [name for name in names if name not in used and may_name_rows(name)][:1]


def given_column(frame: Frame, name: str) -> pl.Series:
    codes, levels = frame.cells(frame.names.index(name)).coded
    return levels_at(levels, codes)


def beside(
    ours: dict[str, Any], own: Iterable[pl.Series], taken: Iterable[str] = ()
) -> pl.DataFrame:
    """Return a frame of the result's columns, followed by the neighbours' `own`.

    A column whose name is in use, or is among `taken`, gets the prefix "neighbor_".
    """
    columns = dict(ours)
    used = {name.casefold() for name in (*columns, *taken)}
    for column in own:
        name = column.name
        while name.casefold() in used:
            name = f"neighbor_{name}"
        used.add(name.casefold())
        columns[name] = column
    return pl.DataFrame(columns)
