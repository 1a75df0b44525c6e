"""Encoding whole tables as the values that a model's columns hold, and decoding them again."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.columns.bounds import as_typed, bounds_among
from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.columns.quantities import check_finite, is_within_bounds
from vecinos.data.query_notices import QueryNotices
from vecinos.data.schema import Schema
from vecinos.data.tables.cells import Cells, row_in_table, row_label
from vecinos.data.tables.frames import Frame
from vecinos.data.tables.spelling import tidy
from vecinos.data.tables.strays import stray_notices
from vecinos.engine.distances.base import UNSEEN
from vecinos.engine.points import narrower_types, storage_type
from vecinos.engine.search.threads import run_all, slices
from vecinos.errors import VecinosError, listing
from vecinos.notices import Notice, record
from vecinos.phrase import N_, Nn_, join

_THE_TABLE = N_("the table")
_ROWS_FOR_SCREENING = 64
# Tables are copied in blocks of about these sizes, which stay in the processor's cache.
_ROWS_PER_BLOCK, _CELLS_PER_BLOCK = 4000, 2**18
_BLOCKS_PER_TASK = 8


class Encoder:
    """Encodes tables whose columns stand for these `columns` of the training table."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns, self.coordinates = columns, Coordinates(columns)
        self._keeps_numbers = all(column.keeps_numbers for column in columns)
        self._recoded = [
            at for at, c in enumerate(columns) if c.blank_is_absent or c.missing_code is not None
        ]

    def table(
        self,
        table: Frame,
        positions: Sequence[int],
        gathered: QueryNotices | None = None,
        cells: Sequence[Cells] = (),
        narrow: bool = False,
        threads: int = 1,
    ) -> np.ndarray:
        """Return the values of the table's columns at `positions`, one for each of `columns`.

        `cells` are the table's columns, if they have been taken out of it already. The values are
        float64 or, if `narrow`, of the narrowest `storage_type` that is known to hold them.
        """
        # Recoding writes blanks, which a narrow integer type could not hold.
        numbers, narrow = table.numbers, narrow and not self._recoded

        def type_for(*given: np.ndarray) -> np.dtype:
            types = {array.dtype for array in given} if narrow else {float}
            return storage_type(np.result_type(*types, np.bool_))

        if numbers is not None and self._keeps_numbers:
            chosen = numbers if len(positions) == numbers.shape[1] else numbers[:, positions]
            if narrow and (smaller := _narrowed(chosen, threads)) is not None:
                values, is_bounded = smaller, True
            else:
                values, is_bounded = _copied(
                    chosen, type_for(chosen), lambda copy, _: is_within_bounds(copy), threads
                )
            unchecked: Iterable[int] = range(len(positions))
        else:
            given = [
                cells[position] if cells else table.cells(position, column.name)
                for column, position in zip(self.columns, positions, strict=True)
            ]
            columns = [_encoded(*pair, gathered) for pair in zip(self.columns, given, strict=True)]
            if self.coordinates.has_blocks:
                columns = [one for block in columns for one in np.atleast_2d(block.T)]
            values = _side_by_side(columns, len(table), type_for(*columns))
            is_bounded = is_within_bounds(values)
            unchecked = (at for at, one in enumerate(given) if one.levels is None)
        place = self.coordinates.place
        if not is_bounded:
            for at in unchecked:
                if self.columns[at].keeps_numbers:
                    check_finite(self.columns[at].name, values[:, place(at)])
        for at in self._recoded:
            values[:, place(at)] = self.columns[at].recoded(values[:, place(at)])
        return values


def _encoded(column: Column, cells: Cells, gathered: QueryNotices | None) -> np.ndarray:
    """Encode one column, and count its cells that hold a category that training never saw."""
    if cells.type == "vector" and column.kind != "vector" and cells.n_filled:
        raise VecinosError(
            "column {name!r} holds a list in {row}, and held single values in training",
            name=column.name,
            row=cells.first_row_of(0),
        )
    values = column.encode(cells)
    if gathered and cells.levels and (reading := column.read(cells)):
        gathered.add_strays(stray_notices(cells, reading, column.symbol))
        return values
    is_checked = values is not cells.data and not column.is_subject  # A new id is no surprise.
    if gathered and is_checked and (is_unseen := values == UNSEEN).any():
        codes, levels = cells.coded
        example = levels[codes[is_unseen.argmax()]]
        example = tidy(example) if isinstance(example, str) else example
        gathered.add_unseen(column.name, example, int(is_unseen.sum()))
    return values


def _narrowed(numbers: np.ndarray, threads: int) -> np.ndarray | None:
    """Return a copy in a narrower type that holds every cell exactly, if there is such a type."""

    def is_exact(copy: np.ndarray, given: np.ndarray) -> bool:
        same = np.array_equal(copy, given) or np.array_equal(copy, given, equal_nan=True)
        return same and is_within_bounds(copy)

    for kind in narrower_types(numbers):
        # A few rows rule out most types before any memory is taken.
        for table in (numbers[:: len(numbers) // _ROWS_FOR_SCREENING + 1], numbers):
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
    """Return a copy, and whether every block passed `check`, which runs while it is cached."""
    values, rows = np.empty(numbers.shape, dtype), _CELLS_PER_BLOCK // max(numbers.shape[1], 1) + 1

    def copy(part: slice) -> bool:
        passed = True
        for block in slices(part.stop - part.start, rows):
            given, cells = numbers[part][block], values[part][block]
            with np.errstate(invalid="ignore", over="ignore"):
                cells[:] = given
            passed = passed and check(cells, given)
        return passed

    return values, all(run_all(copy, slices(len(values), _BLOCKS_PER_TASK * rows), threads))


def _side_by_side(columns: Sequence[np.ndarray], rows: int, dtype: np.dtype) -> np.ndarray:
    """Stack columns into a table, a block of rows at a time so that it stays in the cache."""
    values = np.empty((rows, len(columns)), dtype)
    for part in slices(rows, _ROWS_PER_BLOCK):
        block = columns if rows <= _ROWS_PER_BLOCK else [column[part] for column in columns]
        values[part] = np.array(block, dtype).T
    return values


def is_missing(targets: np.ndarray, code: float | None) -> np.ndarray:
    """Return a mask of the targets that are blank, or hold the missing-value code."""
    return np.isnan(targets) if code is None else np.isnan(targets) | (targets == code)


def positions_in(table: Frame, wanted: Sequence[Column]) -> list[int]:
    """Find columns in a frame by name. It is an error if one is missing."""
    place = {name: at for at, name in enumerate(table.names)}
    missing = [column.name for column in wanted if column.name not in place]
    if missing:
        raise missing_columns(
            missing, [name for name in place if name not in {c.name for c in wanted}]
        )
    return [place[column.name] for column in wanted]


def with_missing_keys(frame: Frame, wanted: Sequence[str], schema: Schema) -> Frame:
    """Return rows that were given as dicts with a blank for each `wanted` key that one lacks.

    A notice names those keys. A row that has none of the model's columns is an error, and so is one
    whose missing key seems to be there, misspelt.
    """
    rows, lacked = [], set[str]()
    needed, known = set(wanted), set(schema.all_names)
    for at, row in enumerate(frame.dict_rows):
        if absent := needed.difference(row) and needed.difference(map(str, row)):
            unknown = [key for key in map(str, row) if key not in known]
            misspelt = [n for n in wanted if n in absent and _is_misspelt(n, unknown)]
            if misspelt or set(schema.names).isdisjoint(map(str, row)):
                place = row_label(at) if len(frame) > 1 else _THE_TABLE
                raise missing_columns(misspelt or wanted, unknown, place)
            rows.append(at)
            lacked |= absent
    if not rows:
        return frame
    names = tuple(name for name in wanted if name in lacked)
    record(Notice("missing_keys", "read_as", names, tuple(map(row_in_table, rows[:5])), len(rows)))
    return frame.with_columns(wanted)


def _is_misspelt(name: str, keys: Sequence[str]) -> bool:
    """Return whether a key is the name but for its case, the order of letters, or one letter."""
    own = Counter(name.casefold())
    near = difflib.get_close_matches(name.casefold(), [key.casefold() for key in keys])
    return any((own - other).total() <= 1 >= (other - own).total() for other in map(Counter, near))


def missing_columns(
    missing: Sequence[str], others: Sequence[str], place: str = _THE_TABLE
) -> VecinosError:
    near = difflib.get_close_matches(missing[0], others, n=1)
    lack = Nn_(
        "{place} lacks column {names}, which the model was trained with",
        "{place} lacks columns {names}, which the model was trained with",
        len(missing),
        place=place,
        names=listing(missing),
    )
    return VecinosError(join("; ", [lack, N_("is it {name!r}?", name=near[0]) if near else ""]))


def decode_as_given(column: Column, values: np.ndarray, given: Cells) -> Cells:
    """Decode a query's values. Bounds and categories that training never saw are as `given`."""
    cells = column.decode(values)
    if given.levels and (reading := column.read(given)):
        return as_typed(cells, bounds_among(given, reading))
    if not (is_unseen := column.is_unseen(values)).any():
        return cells
    (codes, known), (given_codes, given_levels) = cells.coded, given.coded
    codes = np.where(is_unseen & (given_codes >= 0), len(known) + given_codes, codes)
    return replace(cells, data=codes, levels=[*known, *given_levels])


def as_dicts(columns: Sequence[Cells]) -> list[dict[str, Any]]:
    """Return a dict for each row of some columns."""
    names, cells = [one.name for one in columns], [one.to_list() for one in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]
