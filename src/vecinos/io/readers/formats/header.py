"""Finding a table between its title and its notes, and whether its first row is a header."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from statistics import mode
from typing import Literal, TypeVar

from vecinos.data.tables.spelling import tidy
from vecinos.data.tables.strays import MISSING_NUMBERS
from vecinos.errors import Answer, VecinosError
from vecinos.io.readers.formats.table_file import TableFile
from vecinos.io.readers.names import folded
from vecinos.io.readers.spellings import rough_value
from vecinos.notices import Notice, record
from vecinos.phrase import N_, Nn_

SAMPLE_ROWS = 100
_NOTE = re.compile(r"(fuentes?|sources?|notas?|notes?) ?:", re.IGNORECASE)
Rows = Sequence[Sequence[str]]
_Row = TypeVar("_Row")
# How a cell of the first row compares with the cells below it.
Comparison = Literal[
    "name",  # It is text above numbers or dates.
    "in range",  # It is a number in their range, or a date of their shape.
    "recurs",  # The same text is among them.
    "unlike",  # It is a number outside their range, or text that is not among their few levels.
    "a word",  # It is text above texts that mostly differ.
    "no evidence",
]


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def later_rows(rows: Sequence[_Row]) -> Sequence[_Row]:
    """Return the second half of a sample, and at least two rows. Those lie below any title."""
    return rows[min(len(rows) // 2, max(len(rows) - 2, 0)) :]


def find_table(file: TableFile, rows: Rows, place: Callable[[int], str]) -> tuple[int, bool]:
    """Return the position of the table's first row among `rows`, and whether it is a header."""
    label, options = file.label, file.options
    filled = [at for at, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        if n := options.skip_rows:
            raise VecinosError(
                Nn_(
                    "{label} is empty below the first {n:,} row",
                    "{label} is empty below the first {n:,} rows",
                    n,
                    label=label,
                )
            )
        raise VecinosError("{label} is empty", label=label)
    width = max(mode(len(rows[at]) for at in later_rows(filled)), 2)
    rows = [[cell.strip() for cell in row[:width]] + [""] * (width - len(row)) for row in rows]
    is_start_given = options.skip_rows is not None or options.header is False
    at = filled[0] if is_start_given else _first_row_of_table(rows)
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


def count_notes(label: str, last: Rows) -> int:
    """Return how many of the last rows are a note, such as `Source: INE`, or follow one."""
    count = 0
    for from_end, row in enumerate(reversed(last[1:]), 1):
        if len(row) < 2 or len(cells := list(filter(str.strip, row))) > 1:
            break
        if _NOTE.match(tidy(cells[0])):
            count, note = from_end, cells[0]
    if count:
        record(
            Notice(
                "notes_below",
                "left_out",
                count=count,
                cells=(note[:60],),
                details={"file": label},
                remedy={"as_is": True},
            )
        )
    return count


def _first_row_of_table(rows: Rows) -> int:
    """Return the position of the first row that is neither blank nor a title.

    A title differs from a header in that it leaves columns of the table without a name.
    """
    filled = {at: {c for c, cell in enumerate(row) if cell} for at, row in enumerate(rows)}
    order = [at for at in filled if filled[at]]
    used = sorted(set().union(*(filled[at] for at in later_rows(order))))
    if len(used) == 1:
        # In a table of one column, only a blank row below it sets a title apart.
        has_gap = len(order) > 2 and order[1] > order[0] + 1
        return order[1] if has_gap and "name" in _comparisons(rows[order[1] :]) else order[0]

    # `full` is the first row to fill every column, except one that may be an unnamed index.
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
        if set_apart or (is_words and (is_sparse or "name" in _comparisons(rows[full:]))):
            return full
    return next((at for at in order if len(filled[at]) > 1), order[0])


def _refuse_joined_fields(label: str, table: Rows) -> None:
    """Refuse a column with a separator in its name and in every cell, as it is really several."""
    columns = [column for column in zip(*table, strict=True) if any(column)]
    for cells, mark in product(columns, ";\t|," if len(columns) == 1 else ";\t"):
        is_joined = all(mark in cell for cell in cells) and rough_value(cells[-1]) is None
        if is_joined and len(cells) > 1 and cells[0] not in cells[1:]:
            split = Answer(N_("Several, separated by {mark!r}", mark=mark), {"sep": mark})
            whole = Answer(N_("One column"), {"as_is": True})
            remedy = N_("if that is the separator, pass {option}", option=split.spelled())
            if len(columns) == 1:
                remedy = N_(
                    "each whole line is quoted as one cell, so split it with Text to Columns"
                )
            raise VecinosError(
                "{label}: {cell!r} and every cell below it hold {mark!r}; {remedy}; if it is one "
                "column, pass {option}",
                label=label,
                cell=cells[0][:60],
                mark=mark,
                remedy=remedy,
                option=whole.spelled(),
                question=N_("Is this one column, or several?"),
                answers=[whole] if len(columns) == 1 else [split, whole],
            )


def _has_header(file: TableFile, table: Rows, place: str) -> bool:
    first = table[0]
    # The user may have given a column's position, so a number up to the width is not a name.
    asked = set(file.asked) - {str(n + 1) for n in range(len(first))}
    names = set(map(folded, [*asked, *file.trained]))
    if names & set(map(folded, filter(None, first))):
        return True
    comparisons = _comparisons(table)
    if "name" not in comparisons and any(re.fullmatch(r"column\d+", name) for name in names):
        return False
    numbers = [cell for cell in first if rough_value(cell) is not None]
    are_positions = numbers == [str(n) for n in range(len(numbers))]  # pandas names columns so.
    if numbers and (are_positions or all(map(_is_year, numbers))) and "recurs" not in comparisons:
        return True
    alike = comparisons.count("in range") + comparisons.count("recurs")
    unlike = comparisons.count("unlike")
    has_words = "a word" in comparisons
    is_like_data = "name" not in comparisons and alike >= 4 * unlike and alike > has_words
    where = {"file": file.label, "place": place}
    if is_like_data and ("recurs" in comparisons or not _is_series(table, has_words)):
        record(Notice("first_row_as_data", "read_as", details=where, remedy={"header": True}))
        return False
    has_fractions = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in first)
    if has_fractions or alike > unlike + 2 * comparisons.count("name"):
        record(Notice("first_row_as_header", "read_as", details=where, remedy={"header": False}))
    return True


def _comparisons(table: Rows) -> list[Comparison]:
    below = [row for row in table[1:] if row != table[0]]
    return [_comparison(cell, [row[at] for row in below]) for at, cell in enumerate(table[0])]


def _comparison(cell: str, column: list[str]) -> Comparison:
    below = [other for other in column if other.lower() not in MISSING_NUMBERS]
    if cell.lower() in MISSING_NUMBERS or not below:
        return "no evidence"
    value = rough_value(cell)
    if value is None and cell in below:
        # A survey's checkbox column repeats its own header in every filled cell.
        return "recurs" if len(set(below)) > 1 else "no evidence"
    numbers = [number for number in map(rough_value, below) if number is not None]
    if 2 * len(numbers) > len(below):
        if value is None:
            return "name"
        low, high = min(numbers), max(numbers)
        margin = max(high - low, abs(high) / 2)
        return "in range" if low - margin <= value <= high + margin else "unlike"
    shape = re.sub(r"\d+", "0", cell)  # This makes all dates, or all times, of one layout equal.
    if cell[0].isdigit() and any(re.sub(r"\d+", "0", other) == shape for other in below):
        return "in range"
    if shape == cell and all(other[0].isdigit() for other in below):
        return "name"
    return "a word" if 2 * len(set(below)) > len(below) else "unlike"


def _is_series(table: Rows, has_words: bool) -> bool:
    """Return whether only the first row's numbers rise or fall, as a header of wavelengths does."""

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
