"""What is odd about some queries, gathered so that many batches give one notice."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from vecinos.errors import counted, listing, notice, row_name

_NAMED = 5


@dataclass
class Remarks:
    first_row: int = 0  # of the batch at hand, within the whole table
    unseen: Counter[str] = field(default_factory=Counter)
    unseen_example: dict[str, object] = field(default_factory=dict)
    blank_rows: list[str] = field(default_factory=list)
    blank_count: int = 0

    def add_unseen(self, column: str, example: object, cells: int) -> None:
        self.unseen[column] += cells
        self.unseen_example.setdefault(column, example)

    def add_blank(self, positions: list[int]) -> None:
        self.blank_count += len(positions)
        self.blank_rows += map(row_label, positions[: _NAMED - len(self.blank_rows)])

    def report(self) -> None:
        if self.unseen:
            places = [
                f"{cells:,} in {column!r}, such as {listing([self.unseen_example[column]])}"
                for column, cells in self.unseen.most_common(_NAMED)
            ]
            notice(
                f"{counted(self.unseen.total(), 'cell holds', 'cells hold')} a category never seen "
                f"in training, which differs from every other: {'; '.join(places)}"
            )
        if self.blank_count:
            more = self.blank_count - len(self.blank_rows)
            rows = ", ".join(self.blank_rows) + (f" and {more:,} more" if more else "")
            notice(
                f"every predictor is blank in {rows}; a prediction there is that of all training "
                "rows"
            )


_gathering: ContextVar[Remarks | None] = ContextVar("remarks", default=None)


@contextmanager
def gathered_remarks() -> Iterator[Remarks]:
    """The outermost block reports what it and those within it have gathered."""
    if (outer := _gathering.get()) is not None:
        yield outer
        return
    remarks = Remarks()
    token = _gathering.set(remarks)
    try:
        yield remarks
    finally:
        _gathering.reset(token)
    remarks.report()


def row_label(position: int) -> str:
    remarks = _gathering.get()
    return row_name(position + (remarks.first_row if remarks else 0))
