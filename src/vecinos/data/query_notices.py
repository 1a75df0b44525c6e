"""What is odd about some queries, gathered so that many batches give one notice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from vecinos.data.checks import Profile, changed_unit, mostly_blank
from vecinos.data.schema import Column
from vecinos.errors import counted, listing, notice, row_name

_NAMED = 5


@dataclass
class QueryWarnings:
    first_row: int = 0  # of the batch at hand, within the whole table
    unseen: Counter[str] = field(default_factory=Counter)
    unseen_example: dict[str, object] = field(default_factory=dict)
    blank_rows: list[str] = field(default_factory=list)
    blank_count: int = 0
    constraints: str | None = None  # in words
    unmatched_rows: list[str] = field(default_factory=list)  # for which no row is eligible
    unmatched_count: int = 0
    moved_dates: Counter[str] = field(default_factory=Counter)
    # The columns, and the profiles of the queries and of the training rows.
    profiles: tuple[Sequence[Column], Profile, Profile] | None = None

    def add_unseen(self, column: str, example: object, cells: int) -> None:
        self.unseen[column] += cells
        self.unseen_example.setdefault(column, example)

    def add_blank(self, positions: list[int]) -> None:
        self.blank_count += len(positions)
        self.blank_rows += map(row_label, positions[: _NAMED - len(self.blank_rows)])

    def add_unmatched(self, positions: list[int]) -> None:
        self.unmatched_count += len(positions)
        self.unmatched_rows += map(row_label, positions[: _NAMED - len(self.unmatched_rows)])

    def add_profile(self, columns: Sequence[Column], queries: Profile, training: Profile) -> None:
        if self.profiles:
            queries = Profile.merged([queries, self.profiles[1]])
        self.profiles = columns, queries, training

    def messages(self) -> Iterator[str]:
        if self.unseen:
            places = [
                f"{cells:,} in {column!r}, such as {listing([self.unseen_example[column]])}"
                for column, cells in self.unseen.most_common(_NAMED)
            ]
            yield (
                f"{counted(self.unseen.total(), 'cell holds', 'cells hold')} a category never seen "
                f"in training, which differs from every other: {'; '.join(places)}"
            )
        if self.blank_count:
            basis = "is that of all training rows"
            if self.constraints:
                basis = f"rests on no more than {self.constraints}"
            rows = _first_rows(self.blank_rows, self.blank_count)
            yield f"every predictor is blank in {rows}; a prediction there {basis}"
        if self.unmatched_count:
            yield (
                f"{counted(self.unmatched_count, 'row has', 'rows have')} no neighbour, and so a "
                f"blank result, since no training row has {self.constraints}: "
                f"{_first_rows(self.unmatched_rows, self.unmatched_count)}"
            )
        for name, count in self.moved_dates.items():
            yield (
                f"{counted(count, 'date')} in {name!r} {'lies' if count == 1 else 'lie'} beyond "
                "the training range, and a date there counts as that range's end"
            )
        if self.profiles:
            yield from _unlike_training(*self.profiles)


def _first_rows(named: list[str], count: int) -> str:
    return ", ".join(named) + (f" and {count - len(named):,} more" if count > len(named) else "")


def _unlike_training(
    columns: Sequence[Column], queries: Profile, training: Profile
) -> Iterator[str]:
    if blank := [
        columns[at].name for at in np.flatnonzero(mostly_blank(queries, training)).tolist()
    ]:
        yield (
            f"blank in all or nearly all of these rows, though filled in training: {listing(blank)}"
            "; the predictions do without it"
        )
    changed = [columns[at] for at in np.flatnonzero(changed_unit(queries, training)).tolist()]
    if names := [c.name for c in changed if c.kind == "numeric" and c.unit != "date"]:
        yield (
            f"much larger or smaller in these rows than in training: {listing(names)}; check that "
            "the unit is the same"
        )


_gathering: ContextVar[QueryWarnings | None] = ContextVar("gathered", default=None)


@contextmanager
def gathered_warnings() -> Iterator[QueryWarnings]:
    """The outermost block reports what it and those within it have gathered."""
    if (outer := _gathering.get()) is not None:
        yield outer
        return
    gathered = QueryWarnings()
    token = _gathering.set(gathered)
    try:
        yield gathered
    finally:
        _gathering.reset(token)
    for message in gathered.messages():
        notice(message)


def row_label(position: int) -> str:
    gathered = _gathering.get()
    return row_name(position + (gathered.first_row if gathered else 0))
