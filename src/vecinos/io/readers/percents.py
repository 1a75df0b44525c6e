"""80% is read as 80, so it must never meet the same amount written as the share 0.8."""

import polars as pl

from vecinos.io.readers.converters import BadCell


def check_percents(
    cells: pl.Series, numbers: pl.Series, shown: bool, in_training: bool, largest: float | None
) -> None:
    """`shown` says that some cell of the file's column has the sign, and `in_training` that one
    had for the model. `largest` is of a column that the model saw only as shares."""

    def refuse(wrong: pl.Series, complaint: str) -> None:
        if len(rows := wrong.arg_true()):
            x = numbers[rows[0]]
            complaint = complaint.format(x=x, share=x / 100, percent=100 * x)
            raise BadCell(rows[0], str(cells[rows[0]]), complaint)

    size, signed = numbers.abs(), cells.cast(pl.String).str.contains("%").fill_null(False)
    remedy = "write it as {percent:g}% or {x:g}%, whichever is meant"
    if shown or (in_training and not (size > 1).any()):
        reason = "among percentages" if shown else "but training had percentages here"
        refuse(~signed & (size > 0) & (size < 1), f"{reason}; {remedy}")
    if largest is not None:
        refuse(
            signed & (size > max(5 * largest, 1)),
            f"but its training values were shares of at most {largest:g}; write it as "
            "{share:g}, with no percent sign or format",
        )
