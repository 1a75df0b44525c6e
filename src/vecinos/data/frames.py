"""One view of the tables that users give: pandas, polars or Arrow frames, arrays and lists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from vecinos.data.cells import Cells, from_array, from_series
from vecinos.errors import VecinosError, notice

_FEW_ROWS = 64


@dataclass(frozen=True)
class Frame:
    """A frame, or a 2-D array whose columns are called x0, x1, ..."""

    table: Any
    names: list[str]
    named: bool  # so that its columns are matched by name
    keys: Sequence[Any] = ()  # a frame's own names for its columns, which need not be text
    objects: np.ndarray | None = None  # a frame's cells, if they were all taken out at once

    def __len__(self) -> int:
        return len(self.table)

    @property
    def numbers(self) -> np.ndarray | None:
        """The whole table, if it is one array of numbers."""
        is_array = isinstance(self.table, np.ndarray)
        return self.table if is_array and self.table.dtype.kind in "biuf" else None

    def by_value(self) -> "Frame":
        """For a reader that needs no dtypes. A few rows leave pandas far faster all at once."""
        is_pandas = isinstance(self.table, nw.DataFrame) and self.table.implementation.is_pandas()
        if not is_pandas or len(self) > _FEW_ROWS:
            return self
        return replace(self, objects=self.table.to_native().to_numpy(dtype=object))

    def cells(self, position: int, name: str | None = None) -> Cells:
        name = self.names[position] if name is None else name
        if isinstance(self.table, np.ndarray):
            return from_array(name, self.table[:, position])
        if self.objects is not None:
            cells = from_array(name, self.objects[:, position])
            # Only the dtype tells categories of times from amounts of time.
            if cells.type not in ("date", "duration"):
                return cells
        return from_series(name, self.table.get_column(self.keys[position]))


def as_frame(table: Any) -> Frame:
    if isinstance(table, Frame):
        return table
    if hasattr(table, "__dask_graph__"):
        (table,) = _computed_together([table])
    try:
        frame = nw.from_native(table, pass_through=True)
    except DuplicateError:
        names = table.column_names if hasattr(table, "column_names") else table.columns
        raise _repeated_name(names) from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        names = [str(key) for key in frame.columns]
        if len(set(names)) < len(names):  # such as 1 and "1"
            raise _repeated_name(names)
        return Frame(frame, names, named=True, keys=frame.columns)
    if hasattr(table, "toarray"):
        raise VecinosError("sparse matrices are not supported; convert it with .toarray()")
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


def _repeated_name(names: Sequence[Any]) -> VecinosError:
    name = Counter(names).most_common(1)[0][0]
    return VecinosError(f"the table has more than one column named {name!r}")


def aligned(X: Any, **columns: Any) -> list[Any]:
    """A table and the columns that go with it, in memory, to be paired by position."""
    given = [X, *columns.values()]
    if any(hasattr(part, "__dask_graph__") for part in given):
        given = _computed_together(given)
    for role, column in zip(columns, given[1:], strict=True):
        if _has_labels_in_another_order(given[0], column):
            notice(
                f"X and {role} have the same index labels in different orders, and are paired by "
                f"position; to pair them by label, pass {role}.loc[X.index]"
            )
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
