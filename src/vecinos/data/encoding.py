"""Cells to the values that a model's columns hold, and back."""

import datetime as dt
import difflib
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from vecinos.data.cells import DAY, Cells, date_of, days_of
from vecinos.data.frames import Frame
from vecinos.data.inference import stray_word
from vecinos.data.query_notices import QueryWarnings, row_label
from vecinos.data.schema import Column, Level, level_key
from vecinos.data.words import is_yes_no_pair, yes_or_no
from vecinos.engine.distances.base import UNSEEN
from vecinos.engine.points import narrower_types, storage_type
from vecinos.engine.search.threads import run_all, slices
from vecinos.errors import VecinosError, listing

LARGEST = 1e300  # the difference of two such numbers still fits in a float64
_FEW_ROWS, _ROWS_AT_ONCE, _CELLS_AT_ONCE, _BLOCKS_IN_A_TASK = 64, 4000, 2**18, 8
_UNIT_WORDS = {"number": "numbers", "date": "dates", "duration": "durations"}


class Encoder:
    """Reads tables as the training table's `columns`."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._codes = [{level_key(v): at for at, v in enumerate(c.levels)} for c in columns]
        self._takes_numbers = [
            column.kind == "numeric" or (column.kind == "binary" and is_yes_no_pair(column.levels))
            for column in columns
        ]
        self._takes_plain_numbers = all(self._takes_numbers) and all(
            column.unit == "number" for column in columns
        )
        self._recoded = [
            at for at, c in enumerate(columns) if c.blank_is_absent or c.missing_code is not None
        ]

    def table(
        self,
        table: Frame,
        positions: Sequence[int],
        gathered: QueryWarnings | None = None,
        cells: Sequence[Cells] = (),
        narrow: bool = False,
        threads: int = 1,
    ) -> np.ndarray:
        """The values of the columns at `positions`, one for each of ours.

        `cells` are the table's columns, if they have been taken out of it already. The values are
        float64 or, if `narrow`, of the narrowest `storage_type` that is known to hold them.
        """
        numbers, narrow = table.numbers, narrow and not self._recoded  # recoding writes blanks

        def type_for(*given: np.ndarray) -> np.dtype:
            types = {array.dtype for array in given} if narrow else {float}
            return storage_type(np.result_type(*types, np.bool_))

        if numbers is not None and self._takes_plain_numbers:
            chosen = numbers if len(positions) == numbers.shape[1] else numbers[:, positions]
            if narrow and (smaller := _narrowed(chosen, threads)) is not None:
                values, is_within_bounds = smaller, True
            else:
                values, is_within_bounds = _copied(
                    chosen, type_for(chosen), lambda copy, _: _is_within_bounds(copy), threads
                )
            unchecked: Iterable[int] = range(len(positions))
        else:
            given = [
                cells[position] if cells else table.cells(position, column.name)
                for column, position in zip(self.columns, positions, strict=True)
            ]
            columns = [self._as_given(at, one, gathered) for at, one in enumerate(given)]
            values = _side_by_side(columns, len(table), type_for(*columns))
            is_within_bounds = _is_within_bounds(values)
            unchecked = (at for at, one in enumerate(given) if one.levels is None)
        if not is_within_bounds:
            for at in unchecked:
                if self._takes_numbers[at]:
                    check_finite(self.columns[at].name, values[:, at])
        for at in self._recoded:
            values[:, at] = recoded(self.columns[at], values[:, at])
        return values

    def _as_given(self, at: int, cells: Cells, gathered: QueryWarnings | None) -> np.ndarray:
        column = self.columns[at]
        if column.unit == "empty":
            return np.full(len(cells.data), np.nan)
        if column.kind == "identifier" and not column.levels:
            return np.where(cells.blank, np.nan, 0.0)
        if cells.levels is None and self._takes_numbers[at]:
            _check_unit(column, cells)
            return cells.data
        codes, levels = cells.coded
        read = [self._value(at, level) for level in levels]
        values = np.array([*read, np.nan])[codes]
        if UNSEEN in read and (unseen := values == UNSEEN).any():
            first = codes[unseen.argmax()]
            if column.unit in ("date", "duration"):
                raise VecinosError(
                    f"column {column.name!r} held {_UNIT_WORDS[column.unit]} in training, but "
                    "holds the text "
                    f"{listing([levels[first]])} in {cells.first_row_of(first)}; convert it, or "
                    "read the "
                    "file with read_table(path, like=model)"
                )
            if column.kind == "numeric":
                raise stray_word(cells, first)
            if gathered:
                gathered.add_unseen(column.name, levels[first], int(unseen.sum()))
        return values

    def _value(self, at: int, level: Level) -> float:
        column, code = self.columns[at], self._codes[at].get(level_key(level))
        if code is not None:
            return code
        if column.kind == "binary" and self._takes_numbers[at] and yes_or_no(level) is not None:
            return float(bool(yes_or_no(level)))
        if self._takes_numbers[at]:
            with suppress(ValueError, OverflowError):
                if column.unit == "date":
                    return days_of(dt.datetime.fromisoformat(str(level)))
                return UNSEEN if abs(float(level)) > LARGEST else float(level)
        return UNSEEN


def _narrowed(numbers: np.ndarray, threads: int) -> np.ndarray | None:
    """A copy in a narrower type that holds every cell exactly, if there is one."""

    def is_exact(copy: np.ndarray, given: np.ndarray) -> bool:
        same = np.array_equal(copy, given) or np.array_equal(copy, given, equal_nan=True)
        return same and _is_within_bounds(copy)

    for kind in narrower_types(numbers):
        # A few rows rule out most types before any memory is taken.
        for table in (numbers[:: len(numbers) // _FEW_ROWS + 1], numbers):
            values, fits = _copied(table, kind, is_exact, threads)
            if not fits:
                break
        else:
            return values
    return None


def _copied(
    numbers: np.ndarray,
    dtype: np.dtype,
    check: Callable[[np.ndarray, np.ndarray], bool],
    threads: int,
) -> tuple[np.ndarray, bool]:
    """With whether each block passed a check, which is made while it is in the cache."""
    values, rows = np.empty(numbers.shape, dtype), _CELLS_AT_ONCE // max(numbers.shape[1], 1) + 1

    def copy(part: slice) -> bool:
        passed = True
        for block in slices(part.stop - part.start, rows):
            given, cells = numbers[part][block], values[part][block]
            with np.errstate(invalid="ignore", over="ignore"):
                cells[:] = given
            passed = passed and check(cells, given)
        return passed

    return values, all(run_all(copy, slices(len(values), _BLOCKS_IN_A_TASK * rows), threads))


def _side_by_side(columns: Sequence[np.ndarray], rows: int, dtype: np.dtype) -> np.ndarray:
    """A block of rows at a time, which stays in the cache while its columns are written."""
    values = np.empty((rows, len(columns)), dtype)
    for part in slices(rows, _ROWS_AT_ONCE):
        block = columns if rows <= _ROWS_AT_ONCE else [column[part] for column in columns]
        values[part] = np.array(block, dtype).T
    return values


def recoded(column: Column, values: np.ndarray) -> np.ndarray:
    """With a blank where a code stands for one, or an absence where a blank stands for one."""
    if column.missing_code is not None:
        # Compared in float32, since either table may have held -99.9 in it.
        with np.errstate(over="ignore"):
            is_code = values.astype(np.float32) == np.float32(column.missing_code)
        return np.where(is_code, np.nan, values)
    return np.where(values == values, values, 0.0) if column.blank_is_absent else values


def is_missing(targets: np.ndarray, code: float | None) -> np.ndarray:
    return np.isnan(targets) if code is None else np.isnan(targets) | (targets == code)


def _check_unit(column: Column, cells: Cells) -> None:
    found = "number" if cells.type == "boolean" else cells.type
    if found != column.unit and not np.isnan(cells.data).all():
        raise VecinosError(
            f"column {column.name!r} held {_UNIT_WORDS[column.unit]} in training, and here it "
            f"holds {_UNIT_WORDS[found]}"
        )


def _is_within_bounds(numbers: np.ndarray) -> bool:
    if numbers.dtype.kind != "f" or not numbers.size:
        return True
    low, high = float(np.fmin.reduce(numbers, axis=None)), float(np.fmax.reduce(numbers, axis=None))
    return not (low < -LARGEST or high > LARGEST)


def check_finite(name: str, numbers: np.ndarray) -> np.ndarray:
    if not _is_within_bounds(numbers):
        row = int(np.argmax(abs(numbers.astype(np.float64)) > LARGEST))
        found = "infinity" if np.isinf(numbers[row]) else f"{numbers[row]:g}, too large to measure,"
        raise VecinosError(
            f"column {name!r} holds {found} in {row_label(row)}; put a number there, or leave it "
            "blank"
        )
    return numbers


def positions_in(table: Frame, wanted: Sequence[Column]) -> list[int]:
    place = {name: at for at, name in enumerate(table.names)}
    missing = [column.name for column in wanted if column.name not in place]
    if missing:
        raise missing_columns(
            missing, [name for name in place if name not in {c.name for c in wanted}]
        )
    return [place[column.name] for column in wanted]


def missing_columns(missing: Sequence[str], others: Sequence[str]) -> VecinosError:
    near = difflib.get_close_matches(missing[0], others, n=1)
    return VecinosError(
        f"the table lacks {'column' if len(missing) == 1 else 'columns'} {listing(missing)}, which "
        f"the model was trained with" + (f"; is it {near[0]!r}?" if near else "")
    )


def original(column: Column, value: float) -> Any:
    """A value as the user gave it."""
    if not math.isfinite(value) or (column.kind == "identifier" and not column.levels):
        return None
    if value.is_integer() and 0 <= value < len(column.levels):
        return column.levels[int(value)]
    if column.unit in ("date", "duration"):
        return date_of(value) if column.unit == "date" else value * DAY
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
