"""From a table's file to the page of its predictions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vecinos.data.choices import Choices
from vecinos.data.queries import Queries
from vecinos.data.query_notices import gathering_notices
from vecinos.data.tables.frames import as_frame
from vecinos.errors import VecinosError
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.readers.as_written import as_written
from vecinos.io.readers.grid import LoadedGrid
from vecinos.language import _
from vecinos.model.fitted import FittedKNN
from vecinos.notices import ignore, listening
from vecinos.workflows.batches import Layout
from vecinos.workflows.files import FilePath, check_rows, explained_columns

if TYPE_CHECKING:
    from vecinos.report.predicted_rows import PredictedRows


def names_a_page(path: FilePath | None) -> bool:
    return path is not None and os.fspath(path).lower().endswith((".html", ".htm"))


def page_of(
    model: FittedKNN,
    source: Source,
    rows: Sequence[int] | None,
    top: int | None,
    coverage: float | None,
    keep: Sequence[str] | None,
    reading: ReadOptions | None,
    adjustments: bool = False,
    choices: Choices | None = None,
) -> tuple[bytes, int]:
    """Return the page of predictions, and how many rows it has. `rows` count from 1."""
    from vecinos.report.predicted_rows import check_size
    from vecinos.report.predictions import predictions_page

    read, kept = _columns(model, source, keep)
    names, n_rows = {*read, *kept}, 0
    chosen = None if rows is None else sorted(set(rows))
    if chosen == []:
        raise VecinosError("rows is empty; a page needs at least one")
    for count in (len(c.cells) for c in source.grid.chunks()) if chosen is None else [len(chosen)]:
        n_rows += count
        check_size(n_rows, n_rows * len(names))
    table = PageTable.of(model, source, keep, reading, chosen).listing(model, choices)
    predicted = table.predicted(model, top, coverage, adjustments, choices)
    return predictions_page(predicted), len(table.cells)


@dataclass(frozen=True, eq=False)
class PageTable:
    """Some rows of a file as a page shows them, which can be predicted any number of times.

    Attributes
    ----------
    numbers : the rows' numbers in the file, from 1 and rising. The file has `n_rows`.
    read, kept : the columns that the model reads, and those that the page's table lists.
    written : the cells as they were typed, for the columns that the file has as text.
    """

    cells: pl.DataFrame
    numbers: np.ndarray
    n_rows: int
    read: list[str]
    kept: list[str]
    written: Mapping[str, Sequence[str | None]]

    @classmethod
    def of(
        cls,
        model: FittedKNN,
        source: Source,
        keep: Sequence[str] | None,
        reading: ReadOptions | None,
        rows: Sequence[int] | None = None,
        most: int | None = None,
    ) -> "PageTable":
        """Read some `rows`, or else all of them up to the `most`."""
        read, kept = _columns(model, source, keep)
        names = sorted({*read, *kept}, key=source.names.index)
        table, whole = source.read(names), source.grid.whole()
        check_rows(rows or (), n_rows := len(table), source)
        positions = np.array(rows) - 1 if rows else np.arange(n_rows)[:most]
        table = table[positions]
        typed = (as_written(source.grid, whole, source.keys[name], positions) for name in names)
        written = {name: cells for name, cells in zip(names, typed, strict=True) if cells}
        texts = [table[n] for n in names if n not in read and table[n].dtype == pl.String]
        table = table.with_columns(_in_order(text, source, reading) for text in texts)
        return cls(table, positions + 1, n_rows, read, kept, written)

    def take(self, positions: Sequence[int]) -> "PageTable":
        written = {name: [cells[at] for at in positions] for name, cells in self.written.items()}
        rows = np.array(positions, int)
        return replace(self, cells=self.cells[rows], numbers=self.numbers[rows], written=written)

    def queries(self, model: FittedKNN, choices: Choices | None = None) -> Queries:
        """Encode the rows, with notices. `choices` are those of all the rows of the file."""
        parts, cells, start = [], self.cells[self.read], 0
        ends = [*(np.flatnonzero(np.diff(self.numbers) > 1) + 1).tolist(), len(cells)]
        with gathering_notices() as gathered:
            for end in ends:  # Notices number the rows of a run from where it starts in the file.
                gathered.start_batch(int(self.numbers[start]) - 1)
                own = choices and choices.take(self.numbers[start:end] - 1)
                parts.append(model.reader.read(cells[start:end], choices=own))
                start = end
        own = choices and choices.take(self.numbers - 1)
        return replace(Queries.concatenate(parts), choices=own)

    def predicted(
        self,
        model: FittedKNN,
        top: int | None,
        coverage: float | None,
        adjustments: bool = False,
        choices: Choices | None = None,
    ) -> "PredictedRows":
        from vecinos.report.predicted_rows import PredictedRows

        return PredictedRows(
            model,
            as_frame(self.cells),
            self.queries(model, choices),
            numbers=self.numbers,
            first_row=1,
            kept=self.kept,
            top=top,
            coverage=coverage,
            written=self.written,
            adjustments=adjustments,
        )

    def listing(self, model: FittedKNN, choices: Choices | None) -> "PageTable":
        """Add the columns that say which neighbours were rejected or named."""
        cells, kept = self.cells, self.kept
        for name, texts in choices.take(self.numbers - 1).as_text().items() if choices else ():
            heading = _(name)
            while heading in cells or heading in model.schema.all_names:
                heading += "_"
            cells, kept = cells.with_columns(pl.Series(heading, texts, pl.String)), [*kept, heading]
        return replace(self, cells=cells, kept=kept)


def _columns(
    model: FittedKNN, source: Source, keep: Sequence[str] | None
) -> tuple[list[str], list[str]]:
    kept = Layout(model, source, keep).kept
    return explained_columns(model, source), source.names if kept is None else kept


def _in_order(text: pl.Series, source: Source, reading: ReadOptions | None) -> pl.Series:
    """Turn text such as $1,200 or 01/02/2024 into ordered categories, to sort by its value.

    The reader leaves a column that the model does not use as text if typing it takes a guess. Here
    a wrong guess only affects the order, since the cells stay as they were written.
    """
    distinct = text.drop_nulls().unique(maintain_order=True)
    grid = LoadedGrid(source.grid.label, [distinct], {})
    given = reading or ReadOptions()
    order = given.date_order or source.file_format.date_order or "dmy"
    options = ReadOptions(decimal=given.decimal or source.decimal, date_order=order, na=given.na)
    try:
        with listening(ignore):
            values = Source(grid, options).read().to_series()
    except VecinosError:
        return text
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return text
    return text.cast(pl.Enum(distinct.gather(values.arg_sort(nulls_last=True))))
