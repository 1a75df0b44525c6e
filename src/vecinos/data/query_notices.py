"""Finding what is odd about some queries, gathered so that many batches give one notice."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from vecinos.data.columns.base import NEARLY_ALL, Column
from vecinos.data.tables.cells import BatchPlace, current_batch, row_in_table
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


@dataclass
class NamedRows:
    """A count of rows, and the first few of them."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, positions: Collection[int]) -> None:
        self.count += len(positions)
        self.first += map(row_in_table, islice(positions, _NAMED - len(self.first)))

    def notices(self, kind: str, **fields: Any) -> Iterator[Notice]:
        if self.count:
            yield Notice(kind, rows=tuple(self.first), count=self.count, **fields)


@dataclass
class QueryWarnings(BatchPlace):
    unseen: Counter[str] = field(default_factory=Counter)
    unseen_example: dict[str, object] = field(default_factory=dict)
    blank: NamedRows = field(default_factory=NamedRows)
    # A job on a file asks for these. An estimator does not, since it may be called in a loop.
    lists_incomplete: bool = False
    incomplete: NamedRows = field(default_factory=NamedRows)
    incomplete_columns: dict[str, None] = field(default_factory=dict)
    far: NamedRows = field(default_factory=NamedRows)
    constraints: str | None = None  # in words
    unmatched: NamedRows = field(default_factory=NamedRows)  # for which no row is eligible
    moved_dates: Counter[str] = field(default_factory=Counter)
    # The columns, and the profiles of the queries and of the training rows.
    profiles: tuple[Sequence[Column], Profile, Profile] | None = None

    def add_unseen(self, column: str, example: object, cells: int) -> None:
        self.unseen[column] += cells
        self.unseen_example.setdefault(column, example)

    def add_incomplete(self, columns: Sequence[Column], blanks: np.ndarray) -> None:
        self.incomplete.add(np.flatnonzero(blanks.any(axis=1)).tolist())
        names = (columns[at].name for at in np.flatnonzero(blanks.any(axis=0)).tolist())
        self.incomplete_columns |= dict.fromkeys(names)

    def add_profile(self, columns: Sequence[Column], queries: Profile, training: Profile) -> None:
        if self.profiles:
            queries = Profile.merged([queries, self.profiles[1]])
        self.profiles = columns, queries, training

    def notices(self) -> Iterator[Notice]:
        if self.unseen:
            names, counts = zip(*self.unseen.most_common(_NAMED), strict=True)
            examples = tuple(self.unseen_example[name] for name in names)
            details: dict[str, Any] = {"counts": list(counts)}
            yield Notice(
                "unseen_levels", "read_as", names, (), self.unseen.total(), examples, details
            )
        details = {"constraints": self.constraints}
        yield from self.blank.notices("blank_rows", details=details)
        yield from self.unmatched.notices("no_neighbors", action="left_blank", details=details)
        mostly_blank, changed = _unlike_training(*self.profiles) if self.profiles else ((), ())
        # Columns that are blank throughout have a notice of their own.
        if self.incomplete_columns.keys() - mostly_blank:
            yield from self.incomplete.notices(
                "incomplete_rows", columns=tuple(self.incomplete_columns)
            )
        yield from self.far.notices("far_rows")
        for name, count in self.moved_dates.items():
            yield Notice("dates_beyond_training", "read_as", (name,), count=count)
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
    amounts = (c for c in changed if c.is_quantity and not c.is_date)
    return tuple(dict.fromkeys(c.name for c in blank)), tuple(c.name for c in amounts)


@contextmanager
def gathered_warnings() -> Iterator[QueryWarnings]:
    """The outermost block reports what it and those within it have gathered."""
    if isinstance(outer := current_batch.get(), QueryWarnings):
        yield outer
        return
    gathered = QueryWarnings()
    token = current_batch.set(gathered)
    try:
        yield gathered
    finally:
        current_batch.reset(token)
    record(*gathered.notices())
