"""One view of the tables that users give: pandas, polars or Arrow frames, arrays, lists, dicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from vecinos.data.cells import Cells, from_array, from_objects, from_series
from vecinos.errors import VecinosError
from vecinos.notices import Notice, record

_FEW_ROWS, _MANY_ROWS = 64, 4000


@dataclass(frozen=True)
class Frame:
    """A frame, or a 2-D array whose columns are called x0, x1, ..."""

    table: Any
    names: list[str]
    named: bool  # so that its columns are matched by name
    arrays: Sequence[Any] = ()  # the columns of a pandas frame
    needs_dtypes: bool = True

    def __len__(self) -> int:
        return len(self.table)

    @property
    def numbers(self) -> np.ndarray | None:
        """The whole table, if it is one array of numbers."""
        is_array = isinstance(self.table, np.ndarray)
        return self.table if is_array and self.table.dtype.kind in "biuf" else None

    @property
    def row_names(self) -> np.ndarray | None:
        """A pandas index, as whole numbers or as text; None if it only counts the rows."""
        if not self.arrays:
            return None
        index = self.table.index
        if index.dtype.kind != "i" or index.hasnans:
            levels = map(index.get_level_values, range(index.nlevels))
            words = (level.astype(str).fillna("").to_numpy(object) for level in levels)
            return reduce(lambda outer, inner: outer + ", " + inner, words).copy()
        numbers = index.to_numpy(np.int64)
        return None if np.array_equal(numbers, np.arange(len(numbers))) else numbers

    def by_value(self) -> "Frame":
        """For a reader that needs no dtypes. A few rows leave pandas far faster as objects."""
        return replace(self, needs_dtypes=False) if self.arrays and len(self) <= _FEW_ROWS else self

    def cells(self, position: int, name: str | None = None) -> Cells:
        name = self.names[position] if name is None else name
        if isinstance(self.table, np.ndarray):
            return from_array(name, self.table[:, position])
        if not self.arrays:
            return _from_narwhals(name, self.table[:, position])
        array = self.arrays[position]
        if not self.needs_dtypes and not isinstance(array, np.ndarray):
            cells = from_objects(name, array.tolist())
            # Only the dtype tells categories of times from amounts of time.
            if cells.type not in ("date", "duration"):
                return cells
        return from_pandas(name, array)


def _from_narwhals(name: str, series: nw.Series[Any]) -> Cells:
    """Of a long column of polars text, only the distinct values become Python objects."""
    if (
        len(series) < _MANY_ROWS
        or not series.implementation.is_polars()
        or series.dtype != nw.String
    ):
        return from_series(name, series)
    polars, text = nw.get_native_namespace(series), series.to_native()
    distinct = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1)
    return _spread(from_objects(name, distinct.to_list()), codes.to_numpy())


def _spread(distinct: Cells, codes: np.ndarray) -> Cells:
    """From the cells of the distinct values, and each row's code among those; -1 for a blank."""
    return replace(distinct, data=np.append(distinct.data, -1)[codes])


def from_pandas(name: str, array: Any) -> Cells:
    """From the array behind a Series. Of text and categories, only the distinct values are read."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "biufO":
        return from_array(name, array)
    is_text, codes = array.dtype.name in ("str", "string"), None
    if (is_text or array.dtype.name == "category") and len(array) > _FEW_ROWS:
        codes, array = array.factorize()
    if is_text:
        cells = from_objects(name, array.tolist())
    else:
        series = nw.dependencies.get_pandas().Series(array, copy=False)
        cells = from_series(name, nw.from_native(series, series_only=True))
    return cells if codes is None else _spread(cells, codes)


def array_of(series: Any) -> Any:
    """What holds the values of a pandas Series."""
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _column_arrays(frame: Any) -> list[Any]:
    """pandas's private iterator is twenty times as fast as making a Series of each column."""
    if iterate := getattr(type(frame), "_iter_column_arrays", None):
        return list(iterate(frame))
    return [array_of(series) for _, series in frame.items()]


def as_frame(table: Any) -> Frame:
    if isinstance(table, Frame):
        return table
    if hasattr(type(table), "__dask_graph__"):
        (table,) = _computed_together([table])
    if nw.dependencies.is_pandas_dataframe(table):
        names = list(map(str, table.columns.tolist()))
        if len(set(names)) < len(names):  # such as 1 and "1"
            raise _repeated_name(names)
        return Frame(table, names, named=True, arrays=_column_arrays(table))
    try:
        frame = table if type(table) is np.ndarray else nw.from_native(table, pass_through=True)
    except DuplicateError:
        names = table.column_names if hasattr(table, "column_names") else table.columns
        raise _repeated_name(names) from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return Frame(frame, list(map(str, frame.columns)), named=True)
    if hasattr(table, "toarray"):
        raise VecinosError(
            "sparse matrices are not supported here; the classes of vecinos.neighbors search them "
            "as they are, or convert it with .toarray()"
        )
    if isinstance(table, Mapping) or (
        isinstance(table, list | tuple) and table and isinstance(table[0], Mapping)
    ):
        return _from_dicts(table)
    array = as_array(table)
    if array.ndim != 2:
        raise VecinosError(
            f"expected a table of rows and columns, and got shape {array.shape}. Reshape your "
            "data: "
            "[values] is one row, and array.reshape(-1, 1) is one column"
        )
    if array.dtype.kind in "US":
        array = _with_numbers_restored(array)
    return Frame(array, [f"x{at}" for at in range(array.shape[1])], named=False)


def _from_dicts(table: Any) -> Frame:
    """One row, a list of rows, or a dict of columns. A key that only some rows have is blank."""
    if isinstance(table, Mapping):
        columns = {key: list(c) if np.ndim(c) else [c] for key, c in table.items()}
    elif all(isinstance(row, Mapping) for row in table):
        keys = dict.fromkeys(key for row in table for key in row)
        columns = {key: [row.get(key) for row in table] for key in keys}
    else:
        raise VecinosError("some rows are dicts and some are not; give them all in one form")
    names, lengths = list(map(str, columns)), sorted(set(map(len, columns.values())))
    if len(lengths) != 1:
        found = f"columns of {' and '.join(map(str, lengths))} values" if lengths else "no keys"
        raise VecinosError(f"a dict must be one row, or columns of one length; got {found}")
    if len(set(names)) < len(names):
        raise _repeated_name(names)
    cells = [np.fromiter(column, object, len(column)) for column in columns.values()]
    return Frame(np.column_stack(cells), names, named=True)


def _repeated_name(names: Sequence[Any]) -> VecinosError:
    name = Counter(names).most_common(1)[0][0]
    return VecinosError(f"the table has more than one column named {name!r}")


def aligned(X: Any, **columns: Any) -> list[Any]:
    """A table and the columns that go with it, in memory, to be paired by position."""
    given = [X, *columns.values()]
    if any(hasattr(type(part), "__dask_graph__") for part in given):
        given = _computed_together(given)
    for role, column in zip(columns, given[1:], strict=True):
        if _has_labels_in_another_order(given[0], column):
            record(Notice("index_order", details={"role": role}))
    return given


def _computed_together(given: list[Any]) -> list[Any]:
    """Computed apart, or optimised apart, two parts of a shuffled frame come in two orders."""
    import dask
    import pandas as pd

    def unoptimised(part: Any) -> Any:
        if not hasattr(part, "_meta") or not hasattr(part, "divisions"):
            return part
        return dask.delayed(pd.concat)(part.to_delayed(optimize_graph=False))

    lazy = {at: unoptimised(p) for at, p in enumerate(given) if dask.is_dask_collection(p)}
    computed = dask.delayed(dict)(lazy).compute(optimize_graph=False)
    return [computed.get(at, part) for at, part in enumerate(given)]


def _has_labels_in_another_order(table: Any, column: Any) -> bool:
    mine, theirs = getattr(table, "index", None), getattr(column, "index", None)
    if not (hasattr(mine, "equals") and hasattr(theirs, "equals")):
        return False
    assert mine is not None and theirs is not None
    if len(mine) != len(theirs) or mine.equals(theirs):
        return False
    return bool(mine.isin(theirs).all() and theirs.isin(mine).all())


def as_array(values: Any) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    try:
        array = np.asarray(values)
    except ValueError:
        raise VecinosError("the rows do not all have the same number of values") from None
    # NumPy would turn the numbers of a list into text if text stands beside them.
    mixed = array.dtype.kind == "U" and not isinstance(values, np.ndarray)
    return np.array(values, dtype=object) if mixed else array


def _with_numbers_restored(text: np.ndarray) -> np.ndarray:
    """An array has one dtype, so its numbers became text when text stood beside them."""
    restored = text.astype(str).astype(object)
    for position, column in enumerate(restored.T):
        try:
            restored[:, position] = [float(cell.strip() or "nan") for cell in column]
        except ValueError:
            restored[column == "nan", position] = None
    return restored
