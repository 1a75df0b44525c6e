"""What every file format gives to the typing step: a header, and cells not yet interpreted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

import polars as pl

from vecinos.errors import row_name
from vecinos.io.readers.numbers import as_percent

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

    def joined(self, below: "Chunk") -> "Chunk":
        stored = {
            key: pl.concat([column, below.stored[key]]) for key, column in self.stored.items()
        }
        return Chunk(pl.concat([self.cells, below.cells]), self.first_row, stored)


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
    # By key, for a column that has some: which numbers a spreadsheet shows as percentages.
    percent_cells: Mapping[str, pl.Series] = MappingProxyType({})
    empty_rows = 0  # passed over in the last reading
    typed_by_hand = True  # so it may hold a row of units or of totals

    @abstractmethod
    def whole(self) -> Chunk: ...

    def chunks(self) -> Iterator[Chunk]:
        whole, height = self.whole(), batch_height(len(self.header))
        return (whole.rows(start, height) for start in range(0, whole.cells.height, height))

    def as_shown(self, numbers: pl.Series, first_row: int) -> pl.Series:
        """Stored numbers, of which a spreadsheet shows 0.07 as 7% if so formatted."""
        if (percents := self.percent_cells.get(numbers.name)) is None:
            return numbers
        numbers = numbers.cast(pl.Float64)
        return as_percent(numbers).zip_with(percents.slice(first_row, len(numbers)), numbers)

    def place(self, row: int) -> str:
        """Where the user will find a data row."""
        return row_name(row)

    def lines_above(self, row: int) -> int:
        """The value of `skip_rows` that would make a data row the header."""
        return row
