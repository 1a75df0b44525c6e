"""What every file format gives to the typing step: a header, and cells not yet interpreted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from vecinos.errors import row_name

BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. The columns are named by `keys`, since a header may repeat a name.

    `stored` holds the true numbers of the spreadsheet columns that mix numbers with text.
    """

    cells: pl.DataFrame
    first_row: int = 0
    stored: dict[str, pl.Series] = field(default_factory=dict)

    def rows(self, start: int, height: int) -> "Chunk":
        stored = {key: column.slice(start, height) for key, column in self.stored.items()}
        return Chunk(self.cells.slice(start, height), self.first_row + start, stored)


def keys(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def batch_height(width: int) -> int:
    return max(100, BATCH_CELLS // max(width, 10))


def without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """Text rows that hold more than spaces. One full column settles it, so most files cost one."""
    empty = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        empty &= column.str.strip_chars().fill_null("") == ""
        if not empty.any():
            return cells
    return cells.filter(~empty)


class Grid(ABC):
    """The table inside a file. It can be read any number of times."""

    label: str
    header: list[str]
    separator: str | None = None
    needs_bom = False
    lost_orders: Collection[str] = ()  # names of ordered columns whose order cannot be read
    percent_keys: Collection[str] = ()  # of the columns that a spreadsheet shows as percentages
    empty_rows = 0  # passed over in the last reading
    typed_by_hand = True  # so it may hold a row of units or of totals

    @abstractmethod
    def whole(self) -> Chunk: ...

    def chunks(self) -> Iterator[Chunk]:
        whole, height = self.whole(), batch_height(len(self.header))
        return (whole.rows(start, height) for start in range(0, whole.cells.height, height))

    def place(self, row: int) -> str:
        """Where the user will find a data row."""
        return row_name(row)

    def lines_above(self, row: int) -> int:
        """The value of `skip_rows` that would make a data row the header."""
        return row
