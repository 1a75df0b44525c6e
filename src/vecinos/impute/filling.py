"""A copy of a user's table with some blanks filled, in its own library and dtypes."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from vecinos.data.tables.cells import EPOCH
from vecinos.data.tables.frames import Frame
from vecinos.data.tables.spelling import level_key
from vecinos.errors import VecinosError, listing


class Fill(NamedTuple):
    """Values for some blank cells of the column at `position`."""

    position: int
    rows: np.ndarray  # in increasing order
    values: np.ndarray  # float64 for amounts; objects for levels, dates and durations


def filled(frame: Frame, fills: Sequence[Fill]) -> Any:
    """Return a filled copy of the table, as the kind of frame or array that it was given as."""
    if isinstance(frame.table, np.ndarray):
        return _filled_array(frame.table, fills)
    if frame.arrays:
        table = frame.table.copy()
        for fill in fills:
            column = _checked(_fill_pandas, table.iloc[:, fill.position], fill)
            table.isetitem(fill.position, column)
        return table
    table = frame.table.to_native()
    if frame.table.implementation.is_pyarrow():
        for fill in fills:
            field = table.field(fill.position)
            column = _checked(_fill_arrow, table.column(fill.position), fill, field.name)
            table = table.set_column(fill.position, field.with_type(column.type), column)
        return table
    return table.with_columns(filled_series(table.to_series(f.position), f) for f in fills)


def filled_series(series: Any, fill: Fill) -> Any:
    """Return a filled copy of a polars series."""
    return _checked(_fill_polars, series, fill)


def _checked(put: Any, column: Any, fill: Fill, name: str | None = None) -> Any:
    """Call `put`, and turn any library's error for a value that does not fit a dtype into ours."""
    try:
        return put(column, fill)
    except MemoryError:
        raise
    except Exception as error:
        raise VecinosError(
            "column {name!r} has a type that cannot hold the neighbours' values, such as "
            "{values}; give it the type that it had in training",
            name=name or column.name,
            values=listing(fill.values[:3].tolist()),
        ) from error


def _like(values: np.ndarray, example: Any) -> list[Any]:
    """Convert the values to the Python type of `example`, a filled cell of their column."""

    def one(value: Any) -> Any:
        if isinstance(example, str):
            return level_key(value)
        if isinstance(example, dt.time):
            return (EPOCH + value).time()
        if isinstance(example, dt.date):
            return _moment_like(value, example)
        if isinstance(example, bool | np.bool_):
            return bool(value) if value in (0, 1) else value
        if isinstance(example, int | np.integer):
            return round(value) if isinstance(value, float) and values.dtype != object else value
        return Decimal(str(value)).quantize(example) if isinstance(example, Decimal) else value

    return list(map(one, values.tolist()))


def _moment_like(value: dt.date, example: dt.date) -> dt.date:
    moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
    if not isinstance(example, dt.datetime):
        return moment.date()
    return moment.replace(tzinfo=dt.UTC).astimezone(example.tzinfo) if example.tzinfo else moment


def _example_in(objects: np.ndarray, fill: Fill) -> Any:
    """Return a filled cell. A float is preferred to an integer, since a list may mix 2 and 2.5."""
    others = np.delete(objects, fill.rows).tolist()
    if not others or not isinstance(others[0], int):
        return others[0] if others else None
    return next((cell for cell in others if isinstance(cell, float)), others[0])


def _are_numbers(values: np.ndarray) -> bool:
    return values.dtype != object or all(isinstance(v, int | float) for v in values.tolist())


def _filled_array(array: np.ndarray, fills: Sequence[Fill]) -> np.ndarray:
    keeps_dtype = all(_are_numbers(fill.values) for fill in fills)
    array = array.copy() if keeps_dtype else array.astype(object)
    for fill in fills:
        column = array[:, fill.position]
        if array.dtype == object:
            column[fill.rows] = _like(fill.values, _example_in(column, fill))
        else:
            column[fill.rows] = fill.values
    return array


def _fill_pandas(series: Any, fill: Fill) -> Any:
    pd, dtype = nw.dependencies.get_pandas(), series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "f" and _are_numbers(fill.values):
        numbers = series.to_numpy(copy=True)
        numbers[fill.rows] = fill.values
        return numbers
    objects = np.array(series.astype(object))
    example = _example_in(objects, fill)
    if example is None and dtype.kind in "iuM":
        example = 0 if dtype.kind != "M" else EPOCH.replace(tzinfo=getattr(dtype, "tz", None))
    elif example is None and dtype.kind == "f" and not _are_numbers(fill.values):
        dtype = np.dtype(object)  # pandas gives a wholly blank column a float dtype.
    objects[fill.rows] = values = _like(fill.values, example)
    if isinstance(dtype, pd.CategoricalDtype):
        new = [value for value in dict.fromkeys(values) if value not in dtype.categories]
        dtype = series.cat.add_categories(new).dtype if new else dtype
    return pd.Series(objects, series.index, dtype)


def _merge_order(length: int, fill: Fill) -> np.ndarray:
    """Return the positions that select the filled column from the old cells followed by the new."""
    order = np.arange(length)
    order[fill.rows] = length + np.arange(len(fill.rows))
    return order


def _first_filled(fill: Fill) -> int:
    """Return the first row that already has a value, or the column's length if none has."""
    return int(np.count_nonzero(fill.rows == np.arange(len(fill.rows))))


def _fill_polars(series: Any, fill: Fill) -> Any:
    import polars as pl

    if series.dtype.is_float() and fill.values.dtype != object:
        new = pl.Series(fill.values)
    else:
        example = series[row] if (row := _first_filled(fill)) < len(series) else None
        new = pl.Series(_like(fill.values, 0 if series.dtype.is_integer() else example))
    # A column of nothing but blanks has no type of its own, or is taken for numbers.
    is_untyped = series.dtype == pl.Null or (series.dtype.is_float() and not new.dtype.is_numeric())
    if is_untyped and len(new) == len(series):
        return new.alias(series.name)
    if isinstance(series.dtype, pl.Enum):
        levels = dict.fromkeys([*series.dtype.categories, *new.unique(maintain_order=True)])
        series = series.cast(pl.Enum(list(levels)))
    return pl.concat([series, new.cast(series.dtype)]).gather(_merge_order(len(series), fill))


def _fill_arrow(column: Any, fill: Fill) -> Any:
    import pyarrow as pa

    example = column[row].as_py() if (row := _first_filled(fill)) < len(column) else None
    values = _like(fill.values, 0 if pa.types.is_integer(column.type) else example)
    order, kind = _merge_order(len(column), fill), column.type
    if pa.types.is_dictionary(kind):
        whole = column.combine_chunks()
        levels = dict.fromkeys([*whole.dictionary.to_pylist(), *values])
        codes_by_level = {level: code for code, level in enumerate(levels)}
        new = pa.array([codes_by_level[value] for value in values], kind.index_type)
        codes = pa.concat_arrays([whole.indices, new]).take(order)
        dictionary = pa.array(list(levels), kind.value_type)
        return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=kind.ordered)
    new = pa.array(values)
    if pa.types.is_null(kind):
        return new
    return pa.chunked_array([*column.chunks, new.cast(kind)], kind).take(order)
