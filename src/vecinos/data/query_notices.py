"""What is odd about some queries, gathered so that many batches give one notice."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from vecinos.data.checks import Profile, changed_unit, mostly_blank
from vecinos.data.schema import Column
from vecinos.errors import first_few, listing, notice, row_name
from vecinos.language import _, ngettext

_NAMED = 5


@dataclass
class NamedRows:
    """A count of rows, and the names of the first few."""

    count: int = 0
    names: list[str] = field(default_factory=list)

    def add(self, positions: Collection[int]) -> None:
        self.count += len(positions)
        self.names += map(row_label, islice(positions, _NAMED - len(self.names)))

    def listed(self) -> str:
        return first_few([_(name) for name in self.names], total=self.count)


@dataclass
class QueryWarnings:
    first_row: int = 0  # of the batch at hand, within the whole table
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

    def messages(self) -> Iterator[str]:
        if self.unseen:
            places = [
                _(
                    "{n:,} in {column!r}, such as {example}",
                    n=cells,
                    column=column,
                    example=listing([self.unseen_example[column]]),
                )
                for column, cells in self.unseen.most_common(_NAMED)
            ]
            yield ngettext(
                "{n:,} cell holds a category never seen in training, which differs from every "
                "other: {places}",
                "{n:,} cells hold a category never seen in training, which differs from every "
                "other: {places}",
                self.unseen.total(),
                places="; ".join(places),
            )
        if self.blank.count:
            rows = self.blank.listed()
            if self.constraints:
                yield _(
                    "every predictor is blank in {rows}; a prediction there rests on no more than "
                    "{constraints}",
                    rows=rows,
                    constraints=self.constraints,
                )
            else:
                yield _(
                    "every predictor is blank in {rows}; a prediction there is that of all "
                    "training rows",
                    rows=rows,
                )
        if self.unmatched.count:
            yield ngettext(
                "{n:,} row has no neighbour, and so a blank result, since no training row has "
                "{constraints}: {rows}",
                "{n:,} rows have no neighbour, and so a blank result, since no training row has "
                "{constraints}: {rows}",
                self.unmatched.count,
                constraints=self.constraints,
                rows=self.unmatched.listed(),
            )
        # Columns that are blank throughout have a notice of their own.
        if self.incomplete_columns.keys() - (
            _mostly_blank(*self.profiles) if self.profiles else ()
        ):
            yield ngettext(
                "{n:,} row has a blank in {columns}, so trust its prediction less: {rows}",
                "{n:,} rows have a blank in {columns}, so trust their predictions less: {rows}",
                self.incomplete.count,
                columns=listing(self.incomplete_columns),
                rows=self.incomplete.listed(),
            )
        if self.far.count:
            yield ngettext(
                "{n:,} row is far from every training row, so trust its prediction less: {rows}",
                "{n:,} rows are far from every training row, so trust their predictions less: "
                "{rows}",
                self.far.count,
                rows=self.far.listed(),
            )
        for name, count in self.moved_dates.items():
            yield ngettext(
                "{n:,} date in {column!r} lies beyond the training range, and a date there counts "
                "as that range's end",
                "{n:,} dates in {column!r} lie beyond the training range, and a date there counts "
                "as that range's end",
                count,
                column=name,
            )
        if self.profiles:
            yield from _unlike_training(*self.profiles)


def _mostly_blank(columns: Sequence[Column], queries: Profile, training: Profile) -> list[str]:
    return [columns[at].name for at in np.flatnonzero(mostly_blank(queries, training)).tolist()]


def _unlike_training(
    columns: Sequence[Column], queries: Profile, training: Profile
) -> Iterator[str]:
    if blank := _mostly_blank(columns, queries, training):
        yield _(
            "blank in all or nearly all of these rows, though filled in training: {columns}; the "
            "predictions do without it",
            columns=listing(blank),
        )
    changed = [columns[at] for at in np.flatnonzero(changed_unit(queries, training)).tolist()]
    if names := [c.name for c in changed if c.kind == "numeric" and c.unit != "date"]:
        yield _(
            "much larger or smaller in these rows than in training: {columns}; check that the unit "
            "is the same",
            columns=listing(names),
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
