"""Refusing the rows that people add to a table and that are not data, such as units and totals."""

import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import polars as pl

from vecinos.data.tables.numbers import amounts_in
from vecinos.data.tables.spelling import tidy
from vecinos.errors import Answer, VecinosError, listing
from vecinos.io.readers.column_typing.survey import NUMBERS, Survey
from vecinos.io.readers.grid import LAST_ROWS, Chunk, Grid
from vecinos.io.readers.spellings import UNIT, marks_that_fit, tidy_all
from vecinos.notices import Notice, record
from vecinos.phrase import N_

_SUBTOTAL_ROWS = 1000  # A subtotal may add up this many of the rows above it.
_IS_IT_DATA = N_("Is this row part of the data?")
_IS_DATA = Answer(N_("Yes, keep it"), {"as_is": True})
_TOTAL = re.compile(
    r"((grand|gran|suma) ?)?(total(es|s)?|suma?)( general)?:?"
    r"|(?P<mean>promedio|mean|(?P<level>media|average)):?"
    r"|(?P<group>sub ?total.*|total .+|.+ total)",
    re.IGNORECASE,
)


def refuse_underline(grid: Grid, first: Chunk) -> None:
    """Refuse a first row that is only a line under the names, as a database's console prints."""
    line = "".join(str(cell) for cell in first.cells.row(0) if cell is not None)
    if re.fullmatch(r"[-=_:+\s]*", line) and re.search("---|===|___", line):
        raise VecinosError(
            "{label}, {place}: this looks like a line under the header, not data; delete it, or "
            "pass {option} if it is data",
            label=grid.label,
            place=grid.place(0),
            option=_IS_DATA.spelled(),
            question=_IS_IT_DATA,
            answers=[_IS_DATA],
        )


def refuse_units_row(grid: Grid, surveys: Mapping[str, Survey]) -> None:
    """Refuse a first row that has words in columns that otherwise hold only numbers."""
    units, most = [], 0
    for survey in surveys.values():
        number, word = survey.first(*NUMBERS), survey.first("word")
        is_first = word and word.row == 0 and not any(amounts_in([word.cell]))
        if number and word and is_first and survey.count(*NUMBERS) == survey.filled - 1:
            units.append(word.cell)
            most = max(most, survey.count(*NUMBERS))
    if (len(units) > 1 and most > 1) or any(map(UNIT.fullmatch, units)):
        header = Answer(N_("It holds the column names"), {"skip_rows": grid.first_line})
        blank = Answer(N_("It is data, with those cells blank"), {"na": list(dict.fromkeys(units))})
        raise VecinosError(
            "{label}, {place}: this looks like a row of units or a second header ({units}), not "
            "data; delete it, or pass {skip_rows} if it holds the column names, or {na} to keep "
            "it with those cells blank",
            label=grid.label,
            place=grid.place(0),
            units=listing(units, 4),
            skip_rows=header.spelled(),
            na=blank.spelled(),
            question=N_("What is this row?"),
            answers=[header, blank],
        )


def refuse_repeated_header(grid: Grid, chunk: Chunk) -> None:
    names = {str(at): tidy(name) for at, name in enumerate(grid.header) if name.strip()}
    if all(map(marks_that_fit, names.values())):
        return
    rows = pl.int_range(chunk.cells.height, eager=True)
    for key, name in names.items():
        cells = chunk.cells[key].cast(pl.String)
        rows = rows.filter(cells.str.contains(name, literal=True).gather(rows))
        rows = rows.filter(tidy_all(cells.gather(rows)) == name)
        if rows.is_empty():
            return
    raise VecinosError(
        "{label}, {place}: the header is repeated here, as when files are joined; delete that "
        "row, or pass {option} if it is data",
        label=grid.label,
        place=grid.place(chunk.first_row + rows[0]),
        option=_IS_DATA.spelled(),
        question=_IS_IT_DATA,
        answers=[_IS_DATA],
    )


def refuse_totals(
    grid: Grid,
    first: Chunk,
    last: Chunk,
    chunks: Callable[[], Iterable[Chunk]],
    numbers_of: Callable[[Chunk], np.ndarray],
) -> None:
    """Refuse a first row, or one of the last, that holds the sums or the means of the others."""
    tail = last.rows(max(last.cells.height - _SUBTOTAL_ROWS, 0), _SUBTOTAL_ROWS)
    ending = [(tail, at) for at in range(tail.cells.height)[: -LAST_ROWS - 1 : -1]]
    for chunk, at in [*ending, (first, 0)]:
        cells, row = chunk.cells.row(at), chunk.first_row + at
        words = (_TOTAL.fullmatch(tidy(cell)) for cell in cells if isinstance(cell, str))
        if not ((label := next(filter(None, words), None)) or (row and None in cells)):
            continue
        numbers = np.nan_to_num(numbers_of(chunk.rows(0, at + 1)))
        is_nonzero = numbers[-1] != 0
        totals, above = numbers[-1, is_nonzero], numbers[:-1, is_nonzero]
        # An unlabelled row is tested only if it is as large as the sum of the rows just above it.
        # That spares most files the pass that adds up their columns.
        if not is_nonzero.any() or not (label or (abs(totals) >= 0.99 * abs(above.sum(0))).all()):
            continue
        if label and label["group"]:
            sums = above[::-1].cumsum(0)[1:]
            is_total = np.isclose(sums, totals, rtol=1e-6, atol=0).all(1).any()
        else:
            # A total covers the rows above it or, for the first row, those below.
            others = sum(_sums_and_counts(numbers_of(part)) for part in chunks())
            others = others - _sums_and_counts(numbers_of(chunk.rows(at, LAST_ROWS)))
            is_total = _matches_totals(totals, others[:, is_nonzero], label, tail, is_first=not row)
        if is_total:
            named = f" ({label[0]!r})" if label else ""
            raise VecinosError(
                "{label}, {place}: this looks like a row of totals{named}, not data; delete it "
                "and any others like it, or pass {option} if it is data",
                label=grid.label,
                place=grid.place(row),
                named=named,
                option=_IS_DATA.spelled(),
                question=_IS_IT_DATA,
                answers=[_IS_DATA],
            )
        if label and len(above) and (totals > 2 * above.max(0)).all():
            record(
                Notice("not_a_total", "read_as", cells=(label[0],), details={"file": grid.label})
            )


def _sums_and_counts(numbers: np.ndarray) -> np.ndarray:
    """Return the sum of each column, its count of filled cells, and its count of nonzero ones."""
    return np.array([np.nansum(numbers, 0), (numbers == numbers).sum(0), (abs(numbers) > 0).sum(0)])


def _matches_totals(
    totals: np.ndarray, others: np.ndarray, label: re.Match[str] | None, tail: Chunk, is_first: bool
) -> bool:
    """Return whether `totals` are the sums or means of other rows, given `_sums_and_counts`."""
    sums, filled, n_nonzero = others
    is_mean = bool(label and label["mean"])
    expected = sums / np.maximum(filled, 1) if is_mean else sums
    tolerance = 0.02 if is_mean else 0.002  # A mean is usually written rounded.
    matches = (n_nonzero > 1) & np.isclose(totals, expected, rtol=tolerance, atol=0)
    repeats = bool(label and sum(label[0] in cells for cells in tail.cells.rows()) > 1)
    # "Total" or "Media" may be a level of a category, so then every column has to match.
    if not label or label["level"] or repeats:
        return matches.all() and filled.max() >= 5 and not (repeats and is_mean)
    return matches.all() if is_mean or is_first else matches.any()
