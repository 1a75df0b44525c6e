"""Finding where a table starts, below whatever was written above it, and whether with names."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from statistics import mode
from typing import Literal, TypeVar

from vecinos.errors import VecinosError, counted, option
from vecinos.io.readers.grid import TableFile
from vecinos.io.readers.names import folded
from vecinos.io.readers.numbers import rough_value
from vecinos.io.readers.text import MISSING_NUMBERS
from vecinos.notices import Notice, record

SAMPLE_ROWS = 100
Rows = Sequence[Sequence[str]]
_Row = TypeVar("_Row")
# How a cell of the first row compares with those below it.
Fit = Literal["name", "in range", "recurs", "unlike", "a word", "no evidence"]


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def later_rows(rows: Sequence[_Row]) -> Sequence[_Row]:
    """Those of a sample that are below any title: its second half, and two rows at least."""
    return rows[min(len(rows) // 2, max(len(rows) - 2, 0)) :]


def find_table(file: TableFile, rows: Rows, place: Callable[[int], str]) -> tuple[int, bool]:
    """The position of the table's first row among a file's, and whether that is a header."""
    label, options = file.label, file.options
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        below = f" below the first {counted(options.skip_rows, 'row')}" if options.skip_rows else ""
        raise VecinosError(f"{label} is empty{below}")
    width = max(mode(len(rows[at]) for at in later_rows(filled)), 2)
    rows = [[cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in rows]
    at = filled[0] if options.skip_rows is not None or options.header is False else _start(rows)
    if at > filled[0]:
        record(
            Notice(
                "rows_above",
                "left_out",
                count=filled.index(at),
                cells=(next(filter(None, rows[filled[0]]))[:60],),
                details={"file": label, "place": place(at)},
                remedy={"skip_rows": 0},
            )
        )
    table = [row for row in rows[at:] if any(row)]
    if not (options.as_is or options.sep):
        _refuse_joined_fields(label, table)
    if options.header is not None:
        return at, options.header
    return at, _has_header(file, table, place(at))


def _start(rows: Rows) -> int:
    """The first row, unless it leaves columns of the table without a name."""
    filled = {at: {c for c, cell in enumerate(row) if cell} for at, row in enumerate(rows)}
    order = [at for at in filled if filled[at]]
    used = sorted(set().union(*(filled[at] for at in later_rows(order))))
    if len(used) == 1:
        titled = len(order) > 2 and order[1] > order[0] + 1 and "name" in _fits(rows[order[1] :])
        return order[1] if titled else order[0]

    # The first column may be a saved index, which has no name.
    full = next((at for at in order if filled[at].issuperset(used[1:])), order[0])
    most_above = max((len(filled[at]) for at in order if at < full), default=0)
    if not most_above and (len(filled[full]) > 1 or len(used) == 2):
        return full
    if most_above and full != order[-1]:
        set_apart = not filled[full - 1] and most_above <= 2 < len(used)
        is_words = not any(
            cell.lower() in MISSING_NUMBERS
            or (rough_value(cell) is not None and not _is_year(cell))
            for cell in filter(None, rows[full])
        )
        is_sparse = 2 * most_above <= len(used)
        if set_apart or (is_words and (is_sparse or "name" in _fits(rows[full:]))):
            return full
    return next((at for at in order if len(filled[at]) > 1), order[0])


def _refuse_joined_fields(label: str, table: Rows) -> None:
    """A column that has a separator in its name and in every cell is several columns."""
    columns = [column for column in zip(*table, strict=True) if any(column)]
    for cells, mark in product(columns, ";\t|," if len(columns) == 1 else ";\t"):
        is_joined = all(mark in cell for cell in cells) and rough_value(cells[-1]) is None
        if is_joined and len(cells) > 1 and cells[0] not in cells[1:]:
            remedy = f"if that is the separator, pass {option('sep', mark)}"
            if len(columns) == 1:
                remedy = "each whole line is quoted as one cell, so split it with Text to Columns"
            raise VecinosError(
                f"{label}: {cells[0][:60]!r} and every cell below it hold {mark!r}; {remedy}; "
                f"if it is one column, pass {option('as_is', True)}"
            )


def _has_header(file: TableFile, table: Rows, place: str) -> bool:
    first = table[0]
    # A number up to the width may be a column's position, and so proves no name.
    asked = set(file.asked) - {str(n + 1) for n in range(len(first))}
    names = set(map(folded, [*asked, *file.trained]))
    if names & set(map(folded, filter(None, first))):
        return True
    fits = _fits(table)
    if "name" not in fits and any(re.fullmatch(r"column\d+", name) for name in names):
        return False
    numbers = [cell for cell in first if rough_value(cell) is not None]
    is_usual = all(map(_is_year, numbers)) or numbers == [str(n) for n in range(len(numbers))]
    if numbers and is_usual and "recurs" not in fits:
        return True
    alike, unlike = fits.count("in range") + fits.count("recurs"), fits.count("unlike")
    has_words = "a word" in fits
    is_like_data = "name" not in fits and alike >= 4 * unlike and alike > has_words
    where = {"file": file.label, "place": place}
    if is_like_data and ("recurs" in fits or not _is_series(table, has_words)):
        record(Notice("first_row_as_data", "read_as", details=where, remedy={"header": True}))
        return False
    has_fractions = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in first)
    if has_fractions or alike > unlike + 2 * fits.count("name"):
        record(Notice("first_row_as_header", "read_as", details=where, remedy={"header": False}))
    return True


def _fits(table: Rows) -> list[Fit]:
    below = [row for row in table[1:] if row != table[0]]
    return [_fit(cell, [row[at] for row in below]) for at, cell in enumerate(table[0])]


def _fit(cell: str, column: list[str]) -> Fit:
    below = [other for other in column if other.lower() not in MISSING_NUMBERS]
    if cell.lower() in MISSING_NUMBERS or not below:
        return "no evidence"
    value = rough_value(cell)
    if value is None and cell in below:
        # A survey's tick column holds nothing but its own name.
        return "recurs" if len(set(below)) > 1 else "no evidence"
    numbers = [number for number in map(rough_value, below) if number is not None]
    if 2 * len(numbers) > len(below):
        if value is None:
            return "name"
        low, high = min(numbers), max(numbers)
        margin = max(high - low, abs(high) / 2)
        return "in range" if low - margin <= value <= high + margin else "unlike"
    shape = re.sub(r"\d+", "0", cell)  # of a date or a time
    if cell[0].isdigit() and any(re.sub(r"\d+", "0", other) == shape for other in below):
        return "in range"
    if shape == cell and all(other[0].isdigit() for other in below):
        return "name"
    return "a word" if 2 * len(set(below)) > len(below) else "unlike"


def _is_series(table: Rows, has_words: bool) -> bool:
    """Whether the first row's numbers rise or fall as wavelengths do, and the others do not."""

    def steps(row: Sequence[str]) -> list[float]:
        values = [value for value in map(rough_value, row) if value is not None]
        found = [round(after - before, 6) for before, after in pairwise(values)]
        return found if found and (min(found) > 0 or max(found) < 0) else []

    first = steps(table[0])
    if 2 * sum(bool(steps(row)) for row in table) > len(table):
        return False
    return len(first) > 4 or (len(first) > 1 and len(set(first)) == 1) or bool(first and has_words)


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(18|19|20)\d\d", cell))
