"""How a file's table would be read, for showing before any work is done on it."""

from dataclasses import dataclass

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.dataset import Totals
from vecinos.data.limits import LOCATION
from vecinos.data.partitions import Partitions
from vecinos.data.places import find_location
from vecinos.data.training.raw import RawPartition
from vecinos.data.training.reading import read_dataset
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.readers.as_written import as_written
from vecinos.io.readers.grid import Chunk
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import FilePath, open_data, sheet_names

_CELLS_SHOWN, _ROWS_LOOKED_AT = 4, 200


@dataclass(frozen=True)
class Preview:
    """A table's columns as training would type them, were none of them the target.

    Attributes
    ----------
    cells : for every column of the file, its first few distinct cells, as the file has them.
    columns, blanks : for those that were not left out, the type and the number of blank cells.
    location : the columns of a latitude and a longitude, if their names say so.
    sheets : all those of a workbook, and `sheet` is the one that was read.
    """

    n_rows: int
    cells: dict[str, list[object]]
    columns: dict[str, Column]
    blanks: dict[str, int]
    location: list[str]
    sheets: list[str]
    sheet: str | None

    @property
    def limitable(self) -> list[str]:
        """The names that `within` can take."""
        return [*self.columns, *[LOCATION] * bool(self.location)]


def preview(
    data: FilePath, *, columns: Columns | None = None, reading: ReadOptions | None = None
) -> Preview:
    """Read a file and type its columns, with the notices that training would give of them."""
    columns = columns or Columns()
    with open_data(data, reading, names=columns.names()) as source:
        table, options = columns.read(source)
        first = next(source.grid.chunks(), None)
        cells = {name: _first_cells(source, first, name) for name in source.names} if first else {}
    schema, rows = read_dataset(
        Partitions([RawPartition(table, None, has_classes=False)]),
        options.get("column_types"),
        file_format=source.file_format,
        sketches=False,
    )
    return Preview(
        len(table),
        cells,
        dict(zip(schema.names, schema.columns, strict=True)),
        dict(zip(schema.names, Totals.of(rows.dataset).blanks.tolist(), strict=True)),
        [schema.names[at] for at in find_location(None, schema.names) or ()],
        sheet_names(data),
        getattr(source.grid.label, "values", {}).get("sheet"),
    )


def column_names(data: FilePath, *, reading: ReadOptions | None = None) -> list[str]:
    """Name a file's columns, which can be done even if their cells are refused."""
    with open_data(data, reading) as source:
        return source.names


def _first_cells(source: Source, chunk: Chunk, name: str) -> list[object]:
    rows, key = np.arange(min(len(chunk.cells), _ROWS_LOOKED_AT)), source.keys[name]
    cells = as_written(source.grid, chunk, key, rows) or chunk.cells[key].gather(rows).to_list()
    filled = (cell for cell in cells if cell is not None and cell != "" and cell == cell)
    return list({str(cell): cell for cell in filled}.values())[:_CELLS_SHOWN]
