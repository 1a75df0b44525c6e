"""The cells of one column, whatever library they came from: numbers, or codes for levels."""

import datetime as dt
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from vecinos.data.tables.spelling import Level, tidy
from vecinos.data.tables.vectors import Vectors, as_vector
from vecinos.errors import VecinosError, row_name
from vecinos.phrase import N_

# A "category" is a label that its frame's dtype marks as one, and an "ordered" one has a rank too.
# A "vector" is a list of numbers, and the levels of such cells are `Vectors`.
CellType = Literal["number", "boolean", "date", "duration", "text", "category", "ordered", "vector"]
# How a message says what a column holds.
CONTENTS: dict[CellType, str] = {
    "number": N_("numbers"),
    "boolean": N_("booleans"),
    "date": N_("dates"),
    "duration": N_("durations"),
    "text": N_("text"),
    "category": N_("text"),
    "ordered": N_("ordered categories"),
    "vector": N_("lists of numbers"),
}
EPOCH, DAY = dt.datetime(1970, 1, 1), dt.timedelta(days=1)
MILLISECONDS_A_DAY = 86_400_000


class UnusableCell(VecinosError, TypeError):
    """A cell such as a dict, which no kind of column can hold."""


# Where the rows being read start in the whole table, so that messages name the right row.
batch_start: ContextVar[int] = ContextVar("batch_start", default=0)
_numbers: ContextVar[np.ndarray | None] = ContextVar("row_numbers", default=None)


@contextmanager
def numbered_as(numbers: np.ndarray | None) -> Iterator[None]:
    """Say that the rows read in this block were picked from a table, where they had `numbers`."""
    token = _numbers.set(numbers)
    try:
        yield
    finally:
        _numbers.reset(token)


def row_in_table(position: int) -> int:
    """Return the number, in the whole table, of the row at this position of the current batch."""
    number, picked = int(position) + batch_start.get(), _numbers.get()
    return number if picked is None else int(picked[number])


def row_label(position: int) -> str:
    return row_name(row_in_table(position))


@dataclass  # A frozen one would take four times as long to make, and a table may have thousands.
class Cells:
    """`data` holds numbers, with NaN for a blank, or else positions among `levels`, with -1.

    Dates are days since 1970, and durations are days.
    """

    name: str
    type: CellType
    data: np.ndarray
    levels: Sequence[Level] | None = None
    whole: bool = False  # They were integers, and became floats to make room for blanks.
    rows: np.ndarray | None = None  # If these are only some of a column's cells, their rows.
    exact: np.ndarray | None = None  # The integers themselves, if a float64 would round some.
    counts: np.ndarray | None = None  # How many equal cells each entry stands for, if not one.
    is_zero_or_one: bool = False  # Every filled cell is known to be 0 or 1.
    is_str_array: bool = False  # They came as NumPy's fixed-width text.
    zone: str | None = None  # The time zone that its dates had, before they were moved to UTC.

    @property
    def blank(self) -> np.ndarray:
        return self.data != self.data if self.levels is None else self.data < 0

    @property
    def n_rows(self) -> int:
        return len(self.data) if self.counts is None else int(self.counts.sum())

    @property
    def n_filled(self) -> int:
        return self.count(~self.blank)

    def count(self, mask: np.ndarray) -> int:
        return int(np.count_nonzero(mask) if self.counts is None else self.counts[mask].sum())

    @property
    def numbers(self) -> np.ndarray:
        """The filled cells of a column without levels, with all their digits."""
        return (self.data if self.exact is None else self.exact)[self.data == self.data]

    @cached_property
    def coded(self) -> tuple[np.ndarray, Sequence[Level]]:
        """Each cell's position among the distinct values, and those. Whole numbers are ints."""
        if self.levels is not None:
            return self.data, self.levels
        filled = self.data == self.data
        distinct, inverse = np.unique(self.numbers, return_inverse=True)
        codes = np.full(len(filled), -1)
        codes[filled] = inverse
        levels = (distinct.astype(bool) if self.type == "boolean" else distinct).tolist()
        if self.type == "date":
            return codes, [str(date_of(days)) for days in levels]
        return codes, [int(v) if isinstance(v, float) and v.is_integer() else v for v in levels]

    @property
    def level_counts(self) -> list[int]:
        """How many cells have each of the distinct values in `coded`."""
        codes, levels = self.coded
        return np.bincount(codes + 1, self.counts, len(levels) + 1)[1:].astype(int).tolist()

    def as_levels(self) -> "Cells":
        codes, levels = self.coded
        return replace(self, data=codes, levels=levels, exact=None)

    def take(self, rows: np.ndarray) -> "Cells":
        """Return the cells of some rows. Unordered levels that those rows lack are dropped."""
        if self.levels is None or self.type == "ordered":
            exact = None if self.exact is None else self.exact[rows]
            return replace(self, data=self.data[rows], rows=rows, exact=exact)
        used, codes = np.unique(np.append(self.data[rows], -1), return_inverse=True)
        levels: Sequence[Level]
        if isinstance(self.levels, Vectors):
            levels = self.levels.take(used[1:])
        else:
            levels = [self.levels[code] for code in used[1:]]
        return replace(self, data=codes[:-1] - 1, levels=levels, rows=rows)

    def blanked(self, mask: np.ndarray) -> "Cells":
        """Return the cells with some made blank, and without the levels that only those had."""
        kept = self.take(np.flatnonzero(~mask))
        if self.levels is None:
            is_whole = self.whole or self.data.dtype.kind in "iu"
            exact = self.data if self.data.dtype.kind in "iu" else self.exact
            return replace(
                self, data=np.where(mask, np.nan, self.data), whole=is_whole, exact=exact
            )
        data = np.full(len(mask), -1)
        data[~mask] = kept.data
        return replace(kept, data=data, rows=self.rows)

    def first_row_of(self, code: int) -> str:
        """Name, for a message, the first row that has this position among the distinct values."""
        position = int(np.argmax(self.coded[0] == code))
        return row_label(position if self.rows is None else int(self.rows[position]))

    def to_numpy(self) -> np.ndarray:
        """Return levels as objects, and dates and durations in NumPy's types for them.

        Dates are in days if none has a time of day, and otherwise in milliseconds.
        """
        if (levels := self.levels) is not None:
            return np.array([levels[at] if at >= 0 else None for at in self.data.tolist()], object)
        if self.type == "duration":
            return np.rint(self.data * (1000 * MILLISECONDS_A_DAY)).astype("m8[us]")
        if self.type != "date":
            return self.data
        if (self.data % 1 > 0).any():
            return np.rint(self.data * MILLISECONDS_A_DAY).astype("M8[ms]")
        return self.data.astype("M8[D]")

    def to_list(self) -> list[Any]:
        """Return Python objects: None for a blank, an int if whole, and a date if at midnight."""
        cells = self.to_numpy().tolist()
        return cells if self.levels is not None else list(map(_simplest, cells))


def _simplest(cell: Any) -> Any:
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return None
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return cell.date() if isinstance(cell, dt.datetime) and cell.time() == dt.time() else cell


def date_of(days: float) -> dt.date:
    return _simplest(EPOCH + dt.timedelta(milliseconds=round(days * MILLISECONDS_A_DAY)))


def days_of(moment: dt.date) -> float:
    """Return the days since 1970. A time with a zone counts in UTC."""
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    return (moment.replace(tzinfo=None) - (moment.utcoffset() or dt.timedelta()) - EPOCH) / DAY


# For each type of cell: the Python types that are of it, and how one becomes a number.
_READINGS: list[tuple[CellType, Any, Any]] = [
    ("boolean", bool | np.bool_, float),
    ("number", float | Real | Decimal, float),
    ("date", dt.date, days_of),
    ("duration", dt.timedelta, lambda span: span / DAY),
    ("duration", dt.time, lambda time: days_of(dt.datetime.combine(EPOCH, time))),
]


def from_series(name: str, series: nw.Series[Any]) -> Cells:
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type.
        return from_objects(name, series.to_list())
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _from_numbers(name, series)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        if zone := getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return replace(
            from_array(name, series.to_numpy()), zone=(zone and zone.removeprefix("UTC")) or zone
        )
    if isinstance(dtype, nw.List | nw.Array) and series.implementation.is_polars():
        return _from_polars_lists(name, series.to_native())
    if dtype not in (nw.Categorical, nw.Enum):
        return from_objects(name, series.to_list())
    if hasattr(getattr(series.to_native(), "dtype", None), "pyarrow_dtype"):
        import pyarrow as pa

        # narwhals reads an Arrow dictionary, but not one inside pandas.
        series = nw.from_native(pa.chunked_array([series.to_arrow()]), series_only=True)
    codes, levels = _factorised(name, series.to_list())
    if not nw.is_ordered_categorical(series):
        return Cells(name, "category", codes, [_as_level(level) for level in levels])
    order = (
        dtype.categories if isinstance(dtype, nw.Enum) else series.cat.get_categories().to_list()
    )
    place = {level: at for at, level in enumerate(order)}
    codes = np.array([*(place[level] for level in levels), -1])[codes]
    return Cells(name, "ordered", codes, [_as_level(level) for level in order])


def _from_polars_lists(name: str, series: Any) -> Cells:
    """Read lists of numbers without making a Python object of each number."""
    import polars as pl

    if not series.dtype.inner.is_numeric():
        return from_objects(name, series.to_list())
    inner = pl.Float32 if series.dtype.inner == pl.Float32 else pl.Float64
    lists = series.cast(pl.List(inner))
    lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    numbers = lists.filter(lengths > 0).explode().to_numpy()
    return _vector_cells(name, lengths > 0, Vectors(numbers, lengths[lengths > 0]))


def _from_lists(name: str, values: list[Any]) -> Cells | None:
    """Read cells that are each a list of numbers or a blank. An empty list is a blank too."""
    vectors = list(map(as_vector, values))
    others = (value for value, vector in zip(values, vectors, strict=True) if vector is None)
    if not all(not isinstance(value, Collection) and _is_blank(value) for value in others):
        return None
    is_filled = np.array([vector is not None and len(vector) > 0 for vector in vectors])
    filled = [vector for vector in vectors if vector is not None and len(vector)]
    return _vector_cells(name, is_filled, Vectors.of_rows(filled))


def _vector_cells(name: str, is_filled: np.ndarray, vectors: Vectors) -> Cells:
    return Cells(name, "vector", np.where(is_filled, np.cumsum(is_filled) - 1, -1), vectors)


def _from_numbers(name: str, series: nw.Series[Any]) -> Cells:
    """Read numbers or booleans. Integers stay exact, since an identifier may need all 64 bits."""
    dtype, has_nulls = series.dtype, series.null_count() > 0
    if dtype.is_integer() and has_nulls:
        exact = series.fill_null(0).to_numpy()
        data = np.where(series.is_null().to_numpy(), np.nan, exact.astype(float))
        return Cells(name, "number", data, whole=True, exact=exact if _is_rounded(data) else None)
    as_is = dtype.is_float() or (dtype != nw.Decimal and not has_nulls)
    found = series.to_numpy() if as_is else None
    if found is None or found.dtype.kind not in "biuf":
        found = series.cast(nw.Float64).to_numpy()
    return Cells(name, "boolean" if dtype == nw.Boolean else "number", found)


def from_array(name: str, array: np.ndarray) -> Cells:
    kind = array.dtype.kind
    if kind in "biuf":
        return Cells(name, "boolean" if kind == "b" else "number", array)
    if kind in "Mm":
        elapsed = array - np.datetime64(0, "s") if kind == "M" else array
        microseconds = elapsed.astype("timedelta64[us]")
        return Cells(
            name, "date" if kind == "M" else "duration", microseconds / np.timedelta64(1, "D")
        )
    if kind == "c":
        raise VecinosError(
            "Complex data not supported: column {name!r} holds complex numbers", name=name
        )
    return from_objects(name, (array.astype(str) if kind == "S" else array).tolist())


def from_objects(name: str, values: list[Any]) -> Cells:
    """Read Python objects. They are text unless all the filled ones are of one other type."""
    # Plain numbers need no list of their distinct values. NumPy keeps an oversized int an object.
    if set(map(type, values)) in ({int}, {float}) and values[0] == values[0]:
        numbers = np.array(values)
        if numbers.dtype.kind == ("i" if type(values[0]) is int else "f"):
            return Cells(name, "number", numbers)
    first = next((v for v in values if isinstance(v, Collection) or not _is_blank(v)), None)
    if isinstance(first, list | tuple | np.ndarray) and (cells := _from_lists(name, values)):
        return cells
    codes, levels = _factorised(name, values)
    for cell_type, kind, to_number in _READINGS if levels and type(levels[0]) is not str else ():
        if all(isinstance(level, kind) for level in levels):
            whole = all(isinstance(level, Integral) for level in levels)
            if whole and codes.min() >= 0 and (exact := np.array(levels)).dtype.kind in "iu":
                return Cells(name, cell_type, exact[codes])
            numbers = np.array([*map(to_number, levels), np.nan])[codes]
            wide = np.array([*levels, 0], object)[codes] if whole and _is_rounded(numbers) else None
            zone = "UTC" if cell_type == "date" and getattr(levels[0], "tzinfo", None) else None
            return Cells(name, cell_type, numbers, whole=whole, exact=wide, zone=zone)
    return Cells(name, "text", codes, [_as_level(level) for level in levels])


def _is_rounded(integers: np.ndarray) -> bool:
    return bool((abs(integers) >= 2.0**53).any())


def _factorised(name: str, values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """Return each value's position among the distinct filled ones, or -1, and those values."""
    try:
        code_of: dict[Any, int] = dict.fromkeys(values, -1)
    except TypeError:
        row = next(
            at
            for at, value in enumerate(values)
            if value.__hash__ is None or isinstance(value, tuple)
        )
        raise UnusableCell(
            "column {name!r} holds a {type} in {row}; every cell of the argument must be a "
            "string, a number, a date or blank, unless all are lists of numbers",
            name=name,
            type=type(values[row]).__name__,
            row=row_label(row),
        ) from None
    levels = [value for value in code_of if not _is_blank(value)]
    code_of.update(zip(levels, range(len(levels)), strict=True))
    return np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)), levels


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value[:1].isalnum() and not tidy(value)
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant") or value != value


def _as_level(value: Any) -> Level:
    if type(value) is str:
        return value
    if isinstance(value, dt.date):
        return str(date_of(days_of(value)))
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    plain = type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
    return value if plain else str(value)
