"""80% is read as 80, so it must never meet the same amount written as the share 0.8."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from vecinos.io.readers.conventions import cell_error
from vecinos.io.readers.expectations import Expectation
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.survey import Example, Survey


@dataclass(frozen=True)
class Percents:
    grid: Grid
    keys: Mapping[str, str]
    surveys: Mapping[str, Survey]
    expected: Mapping[str, Expectation]
    in_training: Collection[str]  # the columns that the model's file wrote as percentages

    def shown_in(self, name: str) -> bool:
        typed_so = name in self.surveys and self.surveys[name].has_percents
        return typed_so or self.keys[name] in self.grid.percent_cells

    def check(self, name: str, chunk: Chunk, numbers: pl.Series) -> None:
        shown, largest = self.shown_in(name), self.expected[name].largest_share
        if not (shown or name in self.in_training):
            return

        def refuse(wrong: pl.Series, sign: str, complaint: str) -> None:
            if len(rows := wrong.arg_true()):
                x = numbers[rows[0]]
                example = Example(chunk.first_row + rows[0], f"{x:g}{sign}")
                raise cell_error(
                    self.grid, name, example, complaint.format(x=x, share=x / 100, percent=100 * x)
                )

        size, signed = numbers.abs(), self._signed(name, chunk)
        could_be_a_share = ~signed & (size > 0) & (size < 1)
        remedy = "write it as {percent:g}% or {x:g}%, whichever is meant"
        if not shown:
            if not (size > 1).any():
                refuse(could_be_a_share, "", f"but training had percentages here; {remedy}")
            return
        refuse(could_be_a_share, "", f"among percentages; {remedy}")
        if self.keys[name] in self.grid.percent_cells:  # a stray format multiplies a cell by 100
            complaint = "though other cells there are percentages; give them all one format"
            refuse(~signed & (size > 0), "", complaint)
        if largest is not None:
            complaint = (
                f"but its training values were shares of at most {largest:g}; write it as "
                "{share:g}, with no percent sign or format"
            )
            refuse(signed & (size > max(5 * largest, 1)), "%", complaint)

    def _signed(self, name: str, chunk: Chunk) -> pl.Series:
        """Which cells are written, or formatted, with a percent sign."""
        cells = chunk.cells[self.keys[name]]
        signed = cells.cast(pl.String).str.contains("%", literal=True).fill_null(False)
        if (formatted := self.grid.percent_cells.get(cells.name)) is not None:
            signed |= formatted.slice(chunk.first_row, len(cells))
        return signed
