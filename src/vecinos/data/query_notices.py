"""Finding what is odd about some queries, gathered so that many batches give one notice."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from vecinos.data.columns.base import NEARLY_ALL, Column
from vecinos.data.tables.cells import batch_start, row_in_table
from vecinos.data.tables.strays import combined
from vecinos.engine.simd.compiler import Floats, FloatTable, inlined, kernel
from vecinos.engine.simd.scalars import at, bits_of
from vecinos.notices import Notice, record

# A change of unit shifts the mean log size by more than sampling or a choice of rows would.
_STANDARD_ERRORS, _DEVIATIONS = 6, 2.5
# The usual size must change at least twofold in a column of little spread, and sevenfold in one of
# much spread.
_LEAST_FACTORS = (2, 7)
_LOG_OF_2 = math.log(2)
_LEAST_CELLS = 10  # With fewer cells, their usual size is not judged.
_NAMED = 5  # A notice names at most this many rows or columns.


class Profile(NamedTuple):
    """Totals over some rows, for each column. They add up, so many batches give one verdict."""

    rows: np.ndarray
    filled: np.ndarray
    beyond: np.ndarray  # The number of cells far outside the training range.
    nonzero: np.ndarray
    log_sizes: np.ndarray  # The sum of the logarithms of the nonzero cells' absolute values.
    log_squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Profile":
        totals = np.zeros((len(cls._fields), len(low)))
        _add_up(np.ascontiguousarray(values, np.float64), low, high, totals)
        return cls(*totals)

    @classmethod
    def merged(cls, parts: Sequence["Profile"]) -> "Profile":
        return parts[0] if len(parts) == 1 else cls(*np.sum(parts, axis=0))


@inlined
def _rough_log(size: float) -> float:
    """Return the logarithm to within 0.01, from the exponent and a parabola in the mantissa."""
    bits = bits_of(size)
    fraction = (bits & 2**52 - 1) * 2.0**-52
    return ((bits >> 52) - 1023 + fraction * (1.3466 - 0.3466 * fraction)) * _LOG_OF_2


@kernel
def _add_up(values: FloatTable, low: Floats, high: Floats, totals: FloatTable) -> None:
    """Fill `totals`, which has a row for each field of `Profile`."""
    rows, width = values.shape
    for j in range(width):
        margin = (high[j] - low[j]) / 2 if high[j] > low[j] else np.inf
        least, most = low[j] - margin, high[j] + margin
        filled = beyond = nonzero = log_sizes = log_squares = 0.0
        for i in range(rows):
            x = at(values, i * width)[j]
            filled += x == x
            beyond += (x < least) | (x > most)
            if 0 < abs(x) < np.inf:
                log = _rough_log(abs(x))
                nonzero += 1
                log_sizes += log
                log_squares += log * log
        out = at(totals, j)
        out[0], out[width], out[2 * width], out[3 * width] = rows, filled, beyond, nonzero
        out[4 * width], out[5 * width] = log_sizes, log_squares


def _mostly_blank(queries: Profile, training: Profile) -> np.ndarray:
    """Return a mask of the columns that training mostly filled, and the queries leave blank."""
    was_filled = 2 * training.filled > training.rows
    return was_filled & (queries.rows >= 5) & (queries.filled <= (1 - NEARLY_ALL) * queries.rows)


def _changed_unit(queries: Profile, training: Profile) -> np.ndarray:
    """Return a mask of the columns whose unit seems to have changed since training.

    Either most of their numbers are far outside the training range, or their usual size differs.
    """
    mostly_beyond = 2 * queries.beyond > queries.filled
    if queries.rows[0] < _LEAST_CELLS:
        return mostly_beyond
    counts = np.maximum([queries.nonzero, training.nonzero], 1)
    means = np.array([queries.log_sizes, training.log_sizes]) / counts
    variance = np.maximum(training.log_squares / counts[1] - means[1] ** 2, 0)
    noise = _STANDARD_ERRORS * np.sqrt(variance * (1 / counts).sum(axis=0))
    # Rows that were picked out, such as the largest, shift by a deviation or two.
    least = np.clip(_DEVIATIONS * np.sqrt(variance), *np.log(_LEAST_FACTORS))
    shifted = abs(means[0] - means[1]) > np.maximum(least, noise)
    return mostly_beyond | (shifted & (counts.min(axis=0) >= _LEAST_CELLS))


class QueryNotices:
    """What has been found in all the batches of queries so far. See `gathering_notices`."""

    def __init__(self) -> None:
        self.constraints: str | None = None  # The model's constraints, in words.
        # A job on a file asks for these. An estimator does not, since it may be called in a loop.
        self.lists_incomplete = False
        self.beyond: Counter[Column] = Counter()  # By column, the times beyond those of training.
        self.without_id: Counter[str] = Counter()  # By column of subjects, the blank cells.
        self._rows: dict[str, Notice] = {}  # The notices that name rows, by their kind.
        self._strays: dict[tuple[str, ...], Notice] = {}  # by their kind and column
        self._unseen: Counter[str] = Counter()
        self._unseen_example: dict[str, object] = {}
        self._incomplete_columns: dict[str, None] = {}
        # The columns, and the profiles of the queries and of the training rows.
        self._profiles: tuple[Sequence[Column], Profile, Profile] | None = None

    def start_batch(self, first_row: int) -> None:
        """Say where the next queries start in the whole table, counting from 0."""
        batch_start.set(first_row)

    def add_rows(self, kind: str, positions: Sequence[int] | np.ndarray) -> None:
        """Count some of the batch's rows towards the notice of this kind, and name the first."""
        if len(positions):
            so_far = self._rows.get(kind, Notice(kind))
            rows = (*so_far.rows, *map(row_in_table, positions[:_NAMED]))[:_NAMED]
            self._rows[kind] = Notice(kind, rows=rows, count=so_far.count + len(positions))

    def add_strays(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            key = notice.kind, *notice.columns
            self._strays[key] = (
                combined(self._strays[key], notice) if key in self._strays else notice
            )

    def add_unseen(self, column: str, example: object, cells: int) -> None:
        self._unseen[column] += cells
        self._unseen_example.setdefault(column, example)

    def add_incomplete(self, columns: Sequence[Column], blanks: np.ndarray) -> None:
        self.add_rows("incomplete_rows", np.flatnonzero(blanks.any(axis=1)))
        for position in np.flatnonzero(blanks.any(axis=0)).tolist():
            self._incomplete_columns[columns[position].name] = None

    def add_profile(self, columns: Sequence[Column], queries: Profile, training: Profile) -> None:
        if self._profiles:
            queries = Profile.merged([queries, self._profiles[1]])
        self._profiles = columns, queries, training

    def notices(self) -> Iterator[Notice]:
        yield from self._strays.values()
        if self._unseen:
            names, counts = zip(*self._unseen.most_common(_NAMED), strict=True)
            examples = tuple(self._unseen_example[name] for name in names)
            total, by_column = self._unseen.total(), {"counts": list(counts)}
            yield Notice("unseen_levels", "read_as", names, (), total, examples, by_column)
        details = {"constraints": self.constraints}
        if blank := self._rows.get("blank_rows"):
            yield replace(blank, details=details)
        if unmatched := self._rows.get("no_neighbors"):
            yield replace(unmatched, action="left_blank", details=details)
        mostly_blank, changed = _unlike_training(*self._profiles) if self._profiles else ((), ())
        # Columns that are blank throughout have a notice of their own.
        if self._incomplete_columns.keys() - mostly_blank:
            yield replace(self._rows["incomplete_rows"], columns=tuple(self._incomplete_columns))
        if far := self._rows.get("far_rows"):
            yield far
        for column, count in self.beyond.items():
            kind = "dates_beyond_training" if column.is_date else "numbers_beyond_training"
            yield Notice(kind, "read_as", (column.name,), count=count)
        for name, count in self.without_id.items():
            yield Notice("rows_without_id", "read_as", (name,), count=count)
        if mostly_blank:
            yield Notice("mostly_blank", columns=mostly_blank)
        if changed:
            yield Notice("changed_unit", columns=changed)


def _unlike_training(
    columns: Sequence[Column], queries: Profile, training: Profile
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Name the columns that are mostly blank in the queries, and those whose unit seems changed."""
    blank = compress(columns, _mostly_blank(queries, training))
    changed = compress(columns, _changed_unit(queries, training))
    amounts = (c for c in changed if c.is_quantity and not (c.is_date or c.is_sequence))
    return tuple(dict.fromkeys(c.name for c in blank)), tuple(c.name for c in amounts)


_current: ContextVar[QueryNotices | None] = ContextVar("query_notices", default=None)


@contextmanager
def gathering_notices() -> Iterator[QueryNotices]:
    """Gather what is found in queries. The outermost block records it, once for all batches."""
    if outer := _current.get():
        yield outer
        return
    gathered = QueryNotices()
    token, start_token = _current.set(gathered), batch_start.set(0)
    try:
        yield gathered
    finally:
        _current.reset(token)
        batch_start.reset(start_token)
    record(*gathered.notices())
