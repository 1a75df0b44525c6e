"""The columns of a table that is being written: copied from a file, or computed."""

from collections.abc import Container, Sequence
from typing import Literal, NamedTuple, Protocol

import polars as pl

from vecinos.io.readers import Batch, Source


class OutputColumn(NamedTuple):
    """A text format takes the `cells`, and a typed one the `values`, whose name is unique.

    A spreadsheet shows an "estimate" rounded, and takes plain numbers in "copied" text as numbers.
    It stores a "percent" of 80 as 0.8, and shows 80%.
    """

    header: str
    cells: pl.Series
    values: pl.Series
    kind: Literal["copied", "exact", "estimate", "percent"]
    is_ours: bool = False  # vecinos gave it its header

    def take(self, rows: pl.Series) -> "OutputColumn":
        return self._replace(cells=self.cells.gather(rows), values=self.values.gather(rows))

    def renamed(self, name: str) -> "OutputColumn":
        return self._replace(header=name, values=self.values.alias(name), is_ours=True)


class TableWriter(Protocol):
    has_sheets: bool  # so that it can hold several tables, and is laid out to be read by eye

    def write(self, columns: Sequence[OutputColumn], sheet: str) -> None:
        """Add some rows. Every call for one sheet has the same columns."""


def copied(batch: Batch, source: Source, names: Sequence[str] | None = None) -> list[OutputColumn]:
    """The source's columns of these `names`, or all."""
    places = range(len(source.names)) if names is None else map(source.names.index, names)
    return [
        OutputColumn(source.header[at], batch.cells[:, at], batch.values[:, at], "copied")
        for at in places
    ]


def computed(
    frame: pl.DataFrame, estimates: Container[str] | None = None, users: Container[str] = ()
) -> list[OutputColumn]:
    """By default, every column is an estimate. `users` are the names in the neighbours' table."""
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
