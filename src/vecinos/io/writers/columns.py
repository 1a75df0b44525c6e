"""The columns of a table that is being written: copied from a file, or computed."""

from collections.abc import Container, Sequence
from typing import Literal, NamedTuple, Protocol

import polars as pl

from vecinos.io.readers import Batch, Source


class OutputColumn(NamedTuple):
    """One column of output. CSV writes its `cells`; Parquet and Excel write its typed `values`.

    The name of `values` is unique in the table, whereas `header` may repeat. `kind` matters only in
    a workbook: an "estimate" is shown rounded, plain numbers in "copied" text become numbers, and a
    "percent" of 80 is stored as 0.8 and shown as 80%.
    """

    header: str
    cells: pl.Series
    values: pl.Series
    kind: Literal["copied", "exact", "estimate", "percent"]
    is_ours: bool = False  # The header is one of ours, so a workbook translates it.

    def take(self, rows: pl.Series) -> "OutputColumn":
        return self._replace(cells=self.cells.gather(rows), values=self.values.gather(rows))

    def renamed(self, name: str) -> "OutputColumn":
        return self._replace(header=name, values=self.values.alias(name), is_ours=True)


class TableWriter(Protocol):
    has_sheets: bool  # A workbook can hold several tables, and is laid out for people to read.

    def write(self, columns: Sequence[OutputColumn], sheet: str) -> None:
        """Add some rows. Every call for one sheet has the same columns."""


def copied(batch: Batch, source: Source, names: Sequence[str] | None = None) -> list[OutputColumn]:
    """Return the batch's columns that have these `names`, or all of them."""
    positions = range(len(source.names)) if names is None else map(source.names.index, names)
    return [
        OutputColumn(source.header[at], batch.cells[:, at], batch.values[:, at], "copied")
        for at in positions
    ]


def computed(
    frame: pl.DataFrame, estimates: Container[str] | None = None, users: Container[str] = ()
) -> list[OutputColumn]:
    """Return the columns of a frame of results.

    `estimates` names those to show rounded, by default all. `users` names the columns that come
    from the user's training table, whose headers are not translated.
    """
    rounded = frame.columns if estimates is None else estimates
    return [
        OutputColumn(
            one.name,
            one,
            one,
            "estimate" if one.name in rounded else "exact",
            is_ours=one.name not in users or f"neighbor_{one.name}" in frame,
        )
        for one in frame
    ]


def as_frame(columns: Sequence[OutputColumn]) -> pl.DataFrame:
    return pl.DataFrame([column.values for column in columns])
