"""What every file format gives to the typing step: a header, and cells not yet interpreted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

import polars as pl

from vecinos.errors import VecinosError, row_name
from vecinos.io.readers.options import ReadOptions

BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class TableFile:
    """A file to be read, with the column names expected in it, which help to find its header."""

    path: Path
    label: str  # how messages refer to the file
    options: ReadOptions
    asked: Collection[str]  # the names that the user's options mention
    trained: Collection[str]  # the names of the model's columns, if there is a model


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


def keys(width: int) -> list[str]:
    return [str(position) for position in range(width)]


def batch_height(width: int) -> int:
    return max(100, BATCH_CELLS // max(width, 10))


@contextmanager
def refusing_damage(label: str, *errors: type[BaseException], or_else: str = "") -> Iterator[None]:
    """Report a library's `errors` as a damaged file. `or_else` names another possible cause."""
    try:
        yield
    except (VecinosError, MemoryError):
        raise
    except errors as error:
        cause = str(error).partition("\n")[0][:200]
        raise VecinosError(f"{label} is damaged or cut short{or_else}: {cause}") from error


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
