"""The column to be predicted."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from vecinos.errors import VecinosError, counted, listing, spelled, suggestion
from vecinos.features.cells import Cells, from_array, from_series
from vecinos.features.encoding import check_finite
from vecinos.features.frames import as_array
from vecinos.schema.columns import Level, level_key
from vecinos.schema.words import is_yes_no_pair, marked_value, yes_or_no

MOST_CLASSES = 2000
_MOST_FRACTIONAL_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Target:
    """Numbers or, if there are `labels`, positions in them. A blank is NaN or -1."""

    name: str | None
    values: np.ndarray
    labels: tuple[Level, ...] | None = None  # sorted
    dtype: str = "float64"  # of the labels as they were given
    missing_code: float | None = None  # a number that stands for a blank

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.labels, dtype=self.dtype)

    @property
    def blank(self) -> np.ndarray:
        return np.isnan(self.values) if self.labels is None else self.values < 0

    @property
    def called(self) -> str:
        return "the target" if self.name is None else f"the target {self.name!r}"

    def without_code(self, code: float | None) -> "Target":
        if code is None:
            return self
        values = np.where(self.values == code, np.nan, self.values)
        return replace(self, values=values, missing_code=code)

    def take(self, rows: np.ndarray) -> "Target":
        """Some filled rows, without the classes that they lack."""
        if self.labels is None:
            return replace(self, values=self.values[rows])
        present = np.bincount(self.values[rows], minlength=len(self.labels)) > 0
        labels = tuple(label for label, kept in zip(self.labels, present, strict=True) if kept)
        codes = (np.cumsum(present) - 1).astype(np.int32)
        return replace(self, values=codes[self.values[rows]], labels=labels)

    def positive(self, asked: object = None) -> int:
        """The class asked for, else the affirmative, the rarest or the last; 0 for numbers."""
        labels = self.labels
        if labels is None:
            return 0
        if asked is None:
            return marked_value(labels, np.bincount(self.values, minlength=len(labels)).tolist())
        found = find_label(asked, labels)
        if found is None:
            option, names = spelled("positive", "--positive"), list(map(str, labels))
            raise VecinosError(
                f"{option} {asked!r} is not a class of {self.called}; {suggestion(asked, names)}"
            )
        return found


def find_label(asked: object, labels: tuple[Level, ...]) -> int | None:
    """By value or, where that leaves no doubt, in any letter case or as another yes/no word."""
    keys: list[Callable[[Any], object]] = [level_key, lambda value: level_key(value).casefold()]
    # Among the sizes S, M and L, an S is no "sí".
    for key in [*keys, yes_or_no] if is_yes_no_pair(labels) else keys:
        wanted = key(asked.item() if isinstance(asked, np.generic) else asked)
        matches = [at for at, label in enumerate(labels) if key(label) == wanted]
        if wanted is not None and len(matches) == 1:
            return matches[0]
    return None


def column_cells(column: Any, role: str) -> tuple[str | None, Cells, np.dtype | None]:
    """One column's name, cells, and its dtype if it is a NumPy array of text."""
    native = nw.from_native(column, pass_through=True, allow_series=True, eager_only=True)
    if isinstance(native, nw.DataFrame) and len(native.columns) == 1:
        native = native.get_column(native.columns[0])
    if isinstance(native, nw.Series):
        name = native.name if isinstance(native.name, str) and native.name else None
        return name, from_series(name or role, native), None
    array = as_array(column)
    if array.ndim == 2 and array.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected; it is read as one."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        array = array[:, 0]
    if array.ndim != 1:
        raise VecinosError(
            f"{role} should be a 1d array or one column, and has shape {array.shape}"
        )
    return None, from_array(role, array), array.dtype


def read_numbers(y: Any, role: str = "y") -> Target:
    name, cells, _ = column_cells(y, role)
    if cells.source in ("date", "duration"):
        raise VecinosError(f"{cells.name!r} holds {cells.source}s; turn them into numbers first")
    if cells.levels is None:
        return Target(name, check_finite(cells.name, cells.data).astype(np.float64))
    numbers = []
    for code, level in enumerate(cells.levels):
        try:
            numbers.append(float(level))
        except ValueError:
            raise VecinosError(
                f"{cells.name!r} must hold numbers, but holds {level!r} in "
                f"{cells.first_row_of(code)}"
            ) from None
    return Target(name, check_finite(cells.name, np.array([*numbers, np.nan])[cells.data]))


def read_labels(y: Any, role: str = "y") -> Target:
    name, cells, given_dtype = column_cells(y, role)
    if cells.levels is None:
        check_finite(cells.name, cells.data)
    codes, levels = cells.coded()
    if len({isinstance(level, str) for level in levels}) > 1:
        raise VecinosError(f"the labels in {cells.name!r} mix text and numbers: {listing(levels)}")
    order = sorted(range(len(levels)), key=levels.__getitem__)
    labels = tuple(levels[at] for at in order)
    _refuse_measurements(cells.name, labels, len(codes))
    if labels and isinstance(labels[0], str):
        dtype = "str" if given_dtype is not None and given_dtype.kind == "U" else "object"
    elif cells.whole or cells.source in ("boolean", "category", "ordered"):
        dtype = np.array(labels).dtype.name
    else:
        dtype = cells.data.dtype.name
    return Target(name, np.append(np.argsort(order), -1).astype(np.int32)[codes], labels, dtype)


def _refuse_measurements(name: str, labels: tuple[Level, ...], rows: int) -> None:
    regression = spelled("a regressor", "--task regression")
    fractional = any(isinstance(label, float) and not label.is_integer() for label in labels)
    if fractional and len(labels) > max(2, min(_MOST_FRACTIONAL_CLASSES, rows // 2)):
        raise VecinosError(
            f"Unknown label type: {name!r} holds continuous numbers, not classes; use {regression}"
        )
    if len(labels) > MOST_CLASSES:
        raise VecinosError(
            f"{name!r} has {counted(len(labels), 'class', 'classes')}, and the limit is "
            f"{MOST_CLASSES:,}; "
            f"check that it is the right column, or for numbers use {regression}"
        )
