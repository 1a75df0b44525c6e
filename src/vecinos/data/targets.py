"""Reading the columns that go with the predictors: the target, the weights and the times."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from vecinos.data.columns.base import FEW_VALUES, Column
from vecinos.data.columns.number_or_word import numbers_in
from vecinos.data.columns.quantities import (
    DateColumn,
    NumberColumn,
    check_finite,
    dates_in,
    mixed_units_error,
)
from vecinos.data.schema import Target
from vecinos.data.tables.cells import CONTENTS, Cells, from_array, from_series
from vecinos.data.tables.date_text import is_iso_date, is_iso_month
from vecinos.data.tables.frames import array_of, as_array, from_pandas
from vecinos.data.tables.names import is_class_name
from vecinos.data.tables.number_text import NumberText
from vecinos.data.tables.spelling import LabelMatcher, Level, level_key, positive_position
from vecinos.data.tables.strays import stray_notices
from vecinos.errors import (
    Answer,
    VecinosError,
    any_of,
    check_choice,
    listing,
    option_name,
    row_name,
    spelled,
    suggestion,
    warn,
)
from vecinos.notices import record
from vecinos.phrase import N_, Nn_

MOST_CLASSES = 2000
_MOST_FRACTIONAL_CLASSES = 20


def column_cells(column: Any, role: str) -> tuple[str | None, Cells]:
    """Return a column's own name, or None, and its cells. Unnamed cells are called `role`."""
    if isinstance(column, Cells):
        return column.name or None, replace(column, name=column.name or role)
    if nw.dependencies.is_pandas_series(column):
        name = column.name if isinstance(column.name, str) and column.name else None
        return name, from_pandas(name or role, array_of(column))
    if isinstance(column, str):
        raise VecinosError(
            "{role} should be the column itself, as in table[{name!r}], and not its name",
            role=role,
            name=column,
        )
    native = column
    if type(column) is not np.ndarray:  # narwhals is slow to find that an array is no frame.
        native = nw.from_native(column, pass_through=True, allow_series=True, eager_only=True)
    if isinstance(native, nw.DataFrame) and len(native.columns) == 1:
        native = native.get_column(native.columns[0])
    if isinstance(native, nw.Series):
        name = native.name if isinstance(native.name, str) and native.name else None
        return name, from_series(name or role, native)
    array = as_array(column)
    if array.ndim == 2 and array.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected; it is read as one."
        warn(DataConversionWarning(message))
        array = array[:, 0]
    if array.ndim != 1:
        raise VecinosError(
            "{role} should be a 1d array or one column, and has shape {shape}",
            role=role,
            shape=array.shape,
        )
    return None, replace(from_array(role, array), is_str_array=array.dtype.kind == "U")


def check_length(role: str, length: int, rows: int) -> None:
    if length != rows:
        raise VecinosError(
            Nn_(
                "inconsistent numbers of samples: the table has {n:,} row, and {role} has "
                "{length:,}",
                "inconsistent numbers of samples: the table has {n:,} rows, and {role} has "
                "{length:,}",
                rows,
                role=role,
                length=length,
            )
        )


def number_column(cells: Cells) -> NumberColumn:
    """Return the column that reads a target's numbers, with their unit if they are text."""
    if cells.levels is None:
        return NumberColumn(cells.name)
    text = NumberText(cells.levels, cells.level_counts)
    if text.mixes_units:
        raise mixed_units_error(cells.name, text)
    return NumberColumn(cells.name, symbol=text.symbol, notation=text.own_mark)


def as_numbers(cells: Cells, column: Column | None = None) -> np.ndarray:
    """Return cells as finite floats, with NaN for a blank or an error marker.

    Any other stray cell is an error. `column` says how text is read, if a model knows that.
    """
    if cells.type in ("date", "duration"):
        raise VecinosError(
            "{name!r} holds {contents}; turn them into numbers first",
            name=cells.name,
            contents=CONTENTS[cells.type],
        )
    if cells.levels is None:
        return check_finite(cells.name, cells.data).astype(np.float64)
    column = column or number_column(cells)
    reading = column.read(cells)
    assert reading is not None
    for code, kind in reading.strays.items():
        if kind not in ("error_markers", "assumed_points", "unknown_units"):
            wanted = (
                N_("numbers in {symbol}", symbol=column.symbol)
                if column.symbol
                else CONTENTS["number"]
            )
            raise VecinosError(
                "{name!r} must hold {wanted}, but holds {level!r} in {row}",
                name=cells.name,
                wanted=wanted,
                level=cells.levels[code],
                row=cells.first_row_of(code),
            )
    record(*stray_notices(cells, reading, column.symbol))
    return np.append(reading.values, np.nan)[cells.data]


def target_text(cells: Cells) -> NumberText | None:
    """Parse a target's text, if it spells amounts and not classes."""
    text = numbers_in(cells) if cells.type == "text" else None
    return text if text and text.suits_a_target else None


def as_times(cells: Cells) -> np.ndarray:
    """Return floats that sort as the cells do: numbers, dates, ordered levels or ISO dates."""
    if cells.levels is None:
        return cells.data.astype(np.float64)
    if cells.type == "ordered":
        return np.where(cells.data < 0, np.nan, cells.data)
    if all(map(is_iso_date, cells.levels)) or all(map(is_iso_month, cells.levels)):
        return DateColumn(cells.name).encode(cells)
    if all(re.fullmatch("[0-9]{4}", str(level)) for level in cells.levels):
        return NumberColumn(cells.name).encode(cells)
    if (dates := dates_in(cells)) is None:
        raise VecinosError(
            "the time {name!r} holds text, such as {level!r}; give dates, numbers or ordered "
            "levels",
            name=cells.name,
            level=cells.levels[0],
        )
    column = DateColumn(cells.name, notation=dates.own_order)
    record(*stray_notices(cells, column.read(cells), None))
    return column.encode(cells)


def read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    name, cells = column_cells(sample_weight, "sample_weight")
    weights, called = as_numbers(cells), repr(name) if name else "sample_weight"
    check_length(called, len(weights), rows)
    if not (weights >= 0).all():
        row = int(np.argmin(weights >= 0))
        if np.isnan(weights[row]):
            raise VecinosError(
                "the weight in {row} of {called} is blank; weights must be 0 or more",
                row=row_name(row),
                called=called,
            )
        raise VecinosError(
            "the weight in {row} of {called} is negative ({weight:g}); weights must be 0 or more",
            row=row_name(row),
            called=called,
            weight=weights[row],
        )
    return weights


def check_some_weight(any_above_zero: bool) -> None:
    if not any_above_zero:
        raise VecinosError("the weights are all zero; at least one must be above zero")


def infer_task(y: Any, task: str | None = None) -> str:
    """Return "classification" or "regression": the given `task`, or else the one that `y` shows.

    Whole numbers that could be either, such as ratings from 1 to 5, are an error that asks for it.
    """
    if task is not None:
        check_choice(option_name("task"), task, ["classification", "regression"])
        return task
    name, cells = column_cells(y, "y")
    if text := target_text(cells):
        values = text.reading(None, text.own_mark).values
        values = np.unique(values[~np.isnan(values)])
    elif cells.type == "number":
        values = np.unique(cells.numbers)
    else:
        return "regression" if cells.type in ("date", "duration") else "classification"
    if len(values) <= 2:
        return "classification"
    most = MOST_CLASSES if is_class_name(name or "") else FEW_VALUES
    if len(values) <= most and (np.isfinite(values) & (values == np.round(values))).all():
        answers = [
            Answer(N_("Classes"), {"task": "classification"}),
            Answer(N_("Amounts"), {"task": "regression"}),
        ]
        raise VecinosError(
            "the target {name!r} holds {count} different whole numbers, which could be classes or "
            "amounts; pass {options}",
            name=cells.name,
            count=len(values),
            options=any_of(answers),
            question=N_("Are the values of {name!r} classes or amounts?", name=cells.name),
            answers=answers,
        )
    return "regression"


def describe_classes(name: str | None, cells: Cells) -> Target:
    """Return the target whose classes some filled cells hold."""
    if cells.levels is None:
        check_finite(cells.name, cells.data)
    levels, sizes = cells.coded[1], np.array(cells.level_counts, int)
    if len({isinstance(level, str) for level in levels}) > 1:
        raise VecinosError(
            "the labels in {name!r} mix text and numbers: {values}",
            name=cells.name,
            values=listing(levels),
        )
    order = sorted(np.flatnonzero(sizes).tolist(), key=levels.__getitem__)
    labels = tuple(levels[at] for at in order)
    _refuse_measurements(cells.name, labels, int(sizes.sum()))
    if labels and isinstance(labels[0], str):
        dtype = "str" if cells.is_str_array else "object"
    elif cells.whole or cells.type in ("boolean", "category", "ordered"):
        dtype = np.array(labels).dtype.name
    else:
        dtype = cells.data.dtype.name
    positive = positive_position(labels, sizes[order].tolist()) if labels else 0
    lowest_first = tuple(np.argsort(order).tolist()) if cells.type == "ordered" else None
    return Target(name, labels, dtype, positive, order=lowest_first)


def class_codes(cells: Cells, labels: Sequence[Level]) -> np.ndarray:
    """Return each cell's position among the labels, or -1 if it is blank or matches none."""
    place: dict[Level, int | None] = {label: at for at, label in enumerate(labels)}
    codes, levels = cells.coded
    if respelled := [level for level in levels if level not in place]:
        place |= zip(respelled, map(LabelMatcher(labels).find, respelled), strict=True)
    found = (-1 if at is None else at for at in map(place.get, levels))
    return np.array([*found, -1], np.int32)[codes]


def with_positive(target: Target, asked: object) -> Target:
    """Return the target with the positive class that the user asked for, if any."""
    if asked is None or target.labels is None:
        return target
    found = find_label(asked, target.labels)
    if found is None:
        flag, names = option_name("positive"), list(map(str, target.labels))
        raise VecinosError(
            "{flag} {asked!r} is not a class of {target}; {advice}",
            flag=flag,
            asked=asked,
            target=target.called,
            advice=suggestion(asked, names),
        )
    return replace(target, positive=found)


def find_label(asked: object, labels: Sequence[Level]) -> int | None:
    """Return the position of the class that an option names, or None.

    An option can only mean one of the classes, so even a short code may be in another case.
    """
    asked = asked.item() if isinstance(asked, np.generic) else asked
    if (found := LabelMatcher(labels).find(asked)) is not None:
        return found
    wanted = level_key(asked).casefold()
    alike = [at for at, label in enumerate(labels) if level_key(label).casefold() == wanted]
    return alike[0] if len(alike) == 1 else None


def _refuse_measurements(name: str, labels: tuple[Level, ...], rows: int) -> None:
    regression = spelled(N_("a regressor"), "--task regression")
    fractional = any(isinstance(label, float) and not label.is_integer() for label in labels)
    if fractional and len(labels) > max(2, min(_MOST_FRACTIONAL_CLASSES, rows // 2)):
        raise VecinosError(
            "Unknown label type: {name!r} holds continuous numbers, not classes; use {regression}",
            name=name,
            regression=regression,
        )
    if len(labels) > MOST_CLASSES:
        raise VecinosError(
            "{name!r} has {count:,} classes, and the limit is {most_classes:,}; check that it is "
            "the right column, or for numbers use {regression}",
            name=name,
            count=len(labels),
            most_classes=MOST_CLASSES,
            regression=regression,
        )
