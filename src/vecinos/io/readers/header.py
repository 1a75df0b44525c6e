"""Finding the row of column names, below whatever was written above the table."""

import re
from collections.abc import Sequence

from vecinos.errors import counted, notice
from vecinos.io.readers.numbers import marks_that_fit
from vecinos.io.readers.options import option
from vecinos.io.readers.text import MISSING_NUMBERS

SAMPLE_ROWS = 100
Rows = Sequence[Sequence[str]]


def is_blank(row: Sequence[str]) -> bool:
    return not any(map(str.strip, row))


def below_any_title(rows: int) -> int:
    """Where the later rows of a sample begin: its second half, and two rows at least."""
    return min(rows // 2, max(rows - 2, 0))


def find_header(rows: Rows) -> int:
    """The position of the header among a file's first rows, of which some must hold a cell.

    The first row is the header unless it leaves columns of the table without a name.
    """
    filled = {
        at: {column for column, cell in enumerate(row) if cell.strip()}
        for at, row in enumerate(rows)
        if not is_blank(row)
    }
    order = list(filled)
    body = order[below_any_title(len(order)) :]
    used = sorted(set().union(*(filled[at] for at in body)))
    if len(used) == 1:
        titled = len(order) > 2 and order[1] > order[0] + 1 and _names_figures(rows, order[1])
        return order[1] if titled else order[0]

    # The first column may be a saved index, which has no name.
    full = next((at for at in order if filled[at].issuperset(used[1:])), order[0])
    above = [len(filled[at]) for at in order if at < full]
    if not above:
        return full if len(filled[full]) > 1 or len(used) == 2 else _first_wide(filled)
    if full != order[-1]:
        set_apart = is_blank(rows[full - 1]) and max(above) <= 2 < len(used)
        sparse = 2 * max(above) <= len(used) and _could_be_names(rows[full])
        if set_apart or sparse or _names_figures(rows, full):
            return full
    return _first_wide(filled)


def _first_wide(filled: dict[int, set[int]]) -> int:
    return next((at for at, cells in filled.items() if len(cells) > 1), next(iter(filled)))


def _is_figure(cell: str) -> bool:
    return bool(marks_that_fit(cell.strip()))


def _could_be_names(row: Sequence[str]) -> bool:
    return not any(
        cell.lower() in MISSING_NUMBERS or (_is_figure(cell) and not re.fullmatch(r"\d{4}", cell))
        for cell in map(str.strip, row)
        if cell
    )


def _names_figures(rows: Rows, at: int) -> bool:
    """Whether a row holds names only, with a column of numbers below one of them."""
    if not _could_be_names(rows[at]):
        return False
    for column, name in enumerate(rows[at]):
        below = (row[column].strip() for row in rows[at + 1 : at + 11] if column < len(row))
        values = [cell for cell in below if cell.lower() not in MISSING_NUMBERS]
        if name.strip() and not _is_figure(name) and values and all(map(_is_figure, values)):
            return True
    return False


def report_header(label: str, above: Rows, header: Sequence[str], place: str) -> None:
    """Say so when the choice of header dropped something, or may have taken a row of data."""
    skipped = [row for row in above if not is_blank(row)]
    if skipped:
        first = next(cell for cell in skipped[0] if cell.strip())
        notice(
            f"{label}: the column names are on {place}; skipped {counted(len(skipped), 'row')} "
            f"above, from {first[:60]!r} (to keep them, pass {option('skip_rows', 0)})"
        )
    fraction = next((cell for cell in header if re.fullmatch(r"-?\d+[.,]\d+", cell)), None)
    if fraction:
        notice(
            f"{label}: {place} is taken for the column names, though it holds {fraction!r}; "
            "if it is data, add a row of names above it"
        )
