"""One view of the tables that users give: pandas, polars or Arrow frames, arrays, lists, dicts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from vecinos.data.tables.cells import Cells, from_array, from_objects, from_series
from vecinos.errors import VecinosError
from vecinos.notices import Notice, record
from vecinos.phrase import N_

# Up to this many rows, converting every cell to a Python object is the fastest way out of pandas.
_FEW_ROWS = 64
_MANY_ROWS = 4000  # From this many rows, it pays to find the distinct labels in polars first.


@dataclass(frozen=True)
class Frame:
    """A data frame, or a 2-D array. The columns of a plain array are called x0, x1 and so on."""

    table: Any
    names: list[str]
    named: bool  # Its columns are matched by name, and not by position.
    arrays: Sequence[Any] = ()  # If it is a pandas frame, the arrays behind its columns.
    needs_dtypes: bool = True
    dict_rows: Sequence[Mapping[Any, Any]] = ()  # If it was given as a dict for each row, those.
    n_added: int = 0  # This many of the last names are not in the table, and stand for blanks.

    def __len__(self) -> int:
        return len(self.table)

    @property
    def numbers(self) -> np.ndarray | None:
        """The whole table if it is one array of numbers, and otherwise None."""
        is_array = isinstance(self.table, np.ndarray)
        return self.table if is_array and self.table.dtype.kind in "biuf" else None

    @property
    def row_names(self) -> np.ndarray | None:
        """The labels of a pandas index, as integers or text. None if they only count the rows."""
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
        """Return a view that may ignore dtypes, which makes a few pandas rows much faster to read.

        It suits queries, whose columns take their types from the model.
        """
        return replace(self, needs_dtypes=False) if self.arrays and len(self) <= _FEW_ROWS else self

    def take(self, rows: np.ndarray) -> "Frame":
        if self.arrays:
            return as_frame(self.table.iloc[rows])
        dict_rows = [self.dict_rows[at] for at in rows] if self.dict_rows else ()
        return replace(self, table=self.table[rows], dict_rows=dict_rows)

    def with_columns(self, names: Sequence[str]) -> "Frame":
        """Return rows that were given as dicts with these columns first, blank if none has one."""
        given = dict(zip(self.names, self.table.T, strict=True))
        columns = {name: np.full(len(self), None) for name in names} | given
        return Frame(np.column_stack(list(columns.values())), list(columns), named=True)

    def with_blank_columns(self, names: Sequence[str]) -> "Frame":
        return replace(self, names=[*self.names, *names], n_added=self.n_added + len(names))

    def cells(self, position: int, name: str | None = None) -> Cells:
        name = self.names[position] if name is None else name
        if position >= len(self.names) - self.n_added:
            return Cells(name, "number", np.full(len(self), np.nan))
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
    """Read a series. In a long one of polars text, only distinct values become Python objects."""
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
    """Return a whole column, given its distinct cells and each row's code among them, or -1."""
    return replace(distinct, data=np.concatenate([distinct.data, [-1]])[codes])


def from_pandas(name: str, array: Any) -> Cells:
    """Read the array behind a Series. Of text and categories, only distinct values are read."""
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
    """Return the NumPy or extension array that holds the values of a pandas Series."""
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _column_arrays(frame: Any) -> list[Any]:
    # This private iterator of pandas is twenty times as fast as making a Series of each column.
    if iterate := getattr(type(frame), "_iter_column_arrays", None):
        return list(iterate(frame))
    return [array_of(series) for _, series in frame.items()]


def as_frame(table: Any) -> Frame:
    """Wrap any table that a user may give. A lazy one is computed."""
    if isinstance(table, Frame):
        return table
    if hasattr(type(table), "__dask_graph__"):
        (table,) = _computed_together([table])
    if nw.dependencies.is_pandas_dataframe(table):
        names = list(map(str, table.columns.tolist()))
        if len(set(names)) < len(names):  # The labels 1 and "1" are the same name.
            raise _repeated_name(names)
        return Frame(table, names, named=True, arrays=_column_arrays(table))
    # A sparse matrix may be a dict too.
    if (isinstance(table, Mapping) and not hasattr(table, "toarray")) or (
        isinstance(table, list | tuple) and table and isinstance(table[0], Mapping)
    ):
        return _from_dicts(table)
    try:
        is_plain = type(table) in (np.ndarray, list)
        frame = table if is_plain else nw.from_native(table, pass_through=True)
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
    if nw.dependencies.is_pandas_series(table):
        raise VecinosError(
            "expected a table, and got a pandas Series. Reshape your data with two pairs of "
            "brackets: X.iloc[[0]] is one row, and X[['name']] is one column"
        )
    array = as_array(table)
    if array.ndim != 2:
        raise VecinosError(
            "expected a table of rows and columns, and got shape {shape}. Reshape your data: "
            "[values] is one row, and array.reshape(-1, 1) is one column",
            shape=array.shape,
        )
    if array.dtype.kind in "US":
        array = _with_numbers_restored(array)
    return Frame(array, [f"x{at}" for at in range(array.shape[1])], named=False)


def _from_dicts(table: Any) -> Frame:
    """Read one row, a list of rows, or a dict of columns. A key that a row lacks is blank.

    A dict is one row if some value is not a list. Any list in it is then a vector.
    """
    is_one_dict = isinstance(table, Mapping)
    rows = [table] if is_one_dict else table
    if is_one_dict and all(map(_is_sequence, table.values())) and table:
        rows, columns = (), {key: list(column) for key, column in table.items()}
    elif all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        columns = {key: [row.get(key) for row in rows] for key in keys}
    else:
        raise VecinosError("some rows are dicts and some are not; give them all in one form")
    names, lengths = list(map(str, columns)), sorted(set(map(len, columns.values())))
    if len(lengths) != 1:
        found = (
            N_(
                "columns of {lengths} values",
                lengths=reduce(
                    lambda a, b: N_("{first} and {second}", first=a, second=b), map(str, lengths)
                ),
            )
            if lengths
            else N_("no keys")
        )
        raise VecinosError(
            "a dict must be one row, or columns of one length; got {found}", found=found
        )
    if len(set(names)) < len(names):
        raise _repeated_name(names)
    cells = np.fromiter(chain.from_iterable(columns.values()), object, len(names) * lengths[0])
    return Frame(cells.reshape(len(names), lengths[0]).T, names, named=True, dict_rows=rows)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _repeated_name(names: Sequence[Any]) -> VecinosError:
    name = Counter(names).most_common(1)[0][0]
    return VecinosError("the table has more than one column named {name!r}", name=name)


def aligned(X: Any, **columns: Any) -> list[Any]:
    """Return a table and the columns that go with it, in memory, to be paired by position.

    A notice warns if their pandas indexes would pair them differently.
    """
    given = [X, *columns.values()]
    if any(hasattr(type(part), "__dask_graph__") for part in given):
        given = _computed_together(given)
    for role, column in zip(columns, given[1:], strict=True):
        if column is not None and _has_labels_in_another_order(given[0], column):
            record(Notice("index_order", details={"role": role}))
    return given


def _computed_together(given: list[Any]) -> list[Any]:
    """Compute Dask collections in one unoptimised graph.

    Otherwise two parts of the same shuffled frame could come back in different orders.
    """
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
    if not all(hasattr(getattr(part, "index", None), "equals") for part in (column, table)):
        return False
    mine, theirs = table.index, column.index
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
    """Turn the columns of an array of text back into numbers, where all their cells are numbers.

    An array has one dtype, so NumPy made them text when text stood beside them.
    """
    restored = text.astype(str).astype(object)
    for position, column in enumerate(restored.T):
        try:
            restored[:, position] = [float(cell.strip() or "nan") for cell in column]
        except ValueError:
            restored[column == "nan", position] = None
    return restored
