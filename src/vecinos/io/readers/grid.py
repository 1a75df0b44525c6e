"""What every file format gives to the typing step: a header, and cells not yet interpreted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np
import polars as pl

from vecinos.errors import row_name

BATCH_CELLS = 1_000_000
LAST_ROWS = 5  # Totals and notes are looked for in this many rows at the end.


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. The columns are named by `keys`, since a header may repeat a name.

    `stored` has, by key, the numbers that the file stores behind some cells of text: the numeric
    cells in a spreadsheet's mixed column, or the codes of SPSS and Stata labels.
    """

    cells: pl.DataFrame
    first_row: int = 0
    stored: Mapping[str, pl.Series] = field(default_factory=dict)

    def rows(self, start: int, height: int) -> "Chunk":
        stored = {key: column.slice(start, height) for key, column in self.stored.items()}
        return Chunk(self.cells.slice(start, height), self.first_row + start, stored)

    def only(self, rows: np.ndarray, columns: Collection[str]) -> "Chunk":
        """Return the chunk with some columns blank, but for the `rows` in a mask."""
        mask = pl.Series(rows)

        def blanked(column: pl.Series) -> pl.Series:
            return pl.select(pl.when(mask).then(column).alias(column.name)).to_series()

        stored = {k: blanked(one) if k in columns else one for k, one in self.stored.items()}
        cells = self.cells.with_columns(blanked(self.cells[key]) for key in columns)
        return Chunk(cells, self.first_row, stored)


def keys(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def batch_height(width: int) -> int:
    return max(100, BATCH_CELLS // max(width, 10))


class Grid(ABC):
    """The table inside a file. It can be read any number of times."""

    label: str
    header: list[str]
    has_header = True  # Without one, every name in `header` is blank.
    first_line = 1  # the number of the header's line
    separator: str | None = None
    needs_bom = False  # CSV output needs a byte-order mark for Excel to show this file's accents.
    lost_orders: Collection[str] = ()  # names of ordered columns whose order cannot be read
    faults: Mapping[str, str] = MappingProxyType({})  # by key, why a column cannot be used
    empty_rows = 0  # how many blank rows the last reading skipped
    typed_by_hand = False  # People edit CSV and Excel files, and may add rows of units or totals.

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]: ...

    def whole(self) -> Chunk:
        return Chunk(pl.concat([chunk.cells for chunk in self.chunks()] or [pl.DataFrame()]))

    def number_formats(self, key: str, rows: np.ndarray) -> list[str] | None:
        """Return the number format of some cells of a column, if the file is a spreadsheet."""
        return None

    def place(self, row: int) -> str:
        """Return the words that locate a data row in the file, such as "line 7"."""
        return row_name(row)


class LoadedGrid(Grid):
    """A table that its library reads whole. `stored` is as in `Chunk`."""

    def __init__(
        self, label: str, columns: list[pl.Series], stored: Mapping[str, pl.Series]
    ) -> None:
        self.label, self.header = label, [column.name for column in columns]
        cells = pl.DataFrame(dict(zip(keys(len(columns)), columns, strict=True)))
        self._whole = Chunk(cells, 0, stored)

    def whole(self) -> Chunk:
        return self._whole

    def chunks(self) -> Iterator[Chunk]:
        whole, height = self._whole, batch_height(len(self.header))
        return (whole.rows(start, height) for start in range(0, whole.cells.height, height))
