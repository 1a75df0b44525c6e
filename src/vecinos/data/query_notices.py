"""What is odd about some queries, gathered so that many batches give one notice."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any

import numpy as np

from vecinos.data.checks import Profile, changed_unit, mostly_blank
from vecinos.data.columns.base import Column
from vecinos.data.tables.cells import BatchPlace, current_batch, row_in_table
from vecinos.notices import Notice, record

_NAMED = 5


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
    blank = compress(columns, mostly_blank(queries, training))
    changed = compress(columns, changed_unit(queries, training))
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
