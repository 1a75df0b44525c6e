"""One incoming column, whatever library it came from: either numbers, or codes for levels."""

import datetime as dt
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from vecinos.data.query_notices import row_label
from vecinos.data.schema import Level
from vecinos.errors import VecinosError

CellType = Literal["number", "boolean", "date", "duration", "text", "category", "ordered"]
EPOCH, DAY = dt.datetime(1970, 1, 1), dt.timedelta(days=1)


class UnusableCell(VecinosError, TypeError):
    pass


@dataclass  # a frozen one takes four times as long to make, and a table may have thousands
class Cells:
    """`data` holds numbers with NaN for a blank or, if there are `levels`, codes with -1."""

    name: str
    type: CellType
    data: np.ndarray
    levels: list[Level] | None = None
    whole: bool = False  # integers, which became floats to make room for blanks
    rows: np.ndarray | None = None  # where these cells stood, if they are only some
    exact: np.ndarray | None = None  # those integers, where a float64 would round some
    counts: np.ndarray | None = None  # how many equal cells each stands for, if not one
    is_str_array: bool = False  # it came as NumPy's fixed-width text

    @property
    def blank(self) -> np.ndarray:
        return self.data != self.data if self.levels is None else self.data < 0

    @property
    def n_rows(self) -> int:
        return len(self.data) if self.counts is None else int(self.counts.sum())

    @property
    def n_filled(self) -> int:
        return self.count(~self.blank)

    def count(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(chosen) if self.counts is None else self.counts[chosen].sum())

    def as_levels(self) -> "Cells":
        codes, levels = self.coded
        return replace(self, data=codes, levels=levels, exact=None)

    @property
    def numbers(self) -> np.ndarray:
        """The filled cells of a column without levels, with all their digits."""
        return (self.data if self.exact is None else self.exact)[self.data == self.data]

    @cached_property
    def coded(self) -> tuple[np.ndarray, list[Level]]:
        """Codes into the distinct values; whole numbers come as ints."""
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

    def take(self, rows: np.ndarray) -> "Cells":
        """Some rows. Unordered levels that they lack are dropped."""
        if self.levels is None or self.type == "ordered":
            exact = None if self.exact is None else self.exact[rows]
            return replace(self, data=self.data[rows], rows=rows, exact=exact)
        used, codes = np.unique(np.append(self.data[rows], -1), return_inverse=True)
        levels = [self.levels[code] for code in used[1:]]
        return replace(self, data=codes[:-1] - 1, levels=levels, rows=rows)

    def first_row_of(self, code: int) -> str:
        position = int(np.argmax(self.coded[0] == code))
        return row_label(position if self.rows is None else int(self.rows[position]))


def date_of(days: float) -> dt.date:
    moment = EPOCH + dt.timedelta(milliseconds=round(days * 86_400_000))
    return moment.date() if moment.time() == dt.time() else moment


def days_of(moment: dt.date) -> float:
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    return (moment.replace(tzinfo=None) - (moment.utcoffset() or dt.timedelta()) - EPOCH) / DAY


def days_of_text(text: Level) -> float | None:
    """For a date as ISO 8601 writes it, with its hyphens."""
    if isinstance(text, str) and text[4:8:3] == "--":
        with suppress(ValueError, OverflowError):
            return days_of(dt.datetime.fromisoformat(text))
    return None


_READINGS: list[tuple[CellType, Any, Any]] = [
    ("boolean", bool | np.bool_, float),
    ("number", float | Real | Decimal, float),
    ("date", dt.date, days_of),
    ("duration", dt.timedelta, lambda span: span / DAY),
    ("duration", dt.time, lambda time: days_of(dt.datetime.combine(EPOCH, time))),
]


def from_series(name: str, series: nw.Series[Any]) -> Cells:
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        return from_objects(name, series.to_list())
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _from_numbers(name, series)
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return from_array(name, series.to_numpy())
    if dtype not in (nw.Categorical, nw.Enum):
        return from_objects(name, series.to_list())
    if hasattr(getattr(series.to_native(), "dtype", None), "pyarrow_dtype"):
        import pyarrow as pa  # narwhals reads an Arrow dictionary, but not one inside pandas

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


def _from_numbers(name: str, series: nw.Series[Any]) -> Cells:
    """Whole numbers stay whole where they can: an identifier may need all 64 bits."""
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
        raise VecinosError(f"Complex data not supported: column {name!r} holds complex numbers")
    return from_objects(name, (array.astype(str) if kind == "S" else array).tolist())


def from_objects(name: str, values: list[Any]) -> Cells:
    """Python objects, typed by what all of the filled ones are."""
    codes, levels = _factorised(name, values)
    for cell_type, kind, to_number in _READINGS if levels and type(levels[0]) is not str else ():
        if all(isinstance(level, kind) for level in levels):
            whole = all(isinstance(level, Integral) for level in levels)
            if whole and codes.min() >= 0 and (exact := np.array(levels)).dtype.kind in "iu":
                return Cells(name, cell_type, exact[codes])
            numbers = np.array([*map(to_number, levels), np.nan])[codes]
            wide = np.array([*levels, 0], object)[codes] if whole and _is_rounded(numbers) else None
            return Cells(name, cell_type, numbers, whole=whole, exact=wide)
    return Cells(name, "text", codes, [_as_level(level) for level in levels])


def _is_rounded(integers: np.ndarray) -> bool:
    return bool((abs(integers) >= 2.0**53).any())


def _factorised(name: str, values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    try:
        code_of: dict[Any, int] = dict.fromkeys(values, -1)
    except TypeError:
        row = next(
            at
            for at, value in enumerate(values)
            if value.__hash__ is None or isinstance(value, tuple)
        )
        raise UnusableCell(
            f"column {name!r} holds a {type(values[row]).__name__} in {row_label(row)}; every cell "
            "of the argument must be a string, a number, a date or blank"
        ) from None
    levels = [value for value in code_of if not _is_blank(value)]
    code_of.update(zip(levels, range(len(levels)), strict=True))
    return np.fromiter(map(code_of.__getitem__, values), np.intp, len(values)), levels


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant") or value != value


def _as_level(value: Any) -> Level:
    if isinstance(value, dt.date):
        return str(date_of(days_of(value)))
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    plain = type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
    return value if plain else str(value)
