"""Plain-text tables and numbers, for summaries and the terminal."""

import math
import unicodedata
from collections.abc import Sequence

# Control codes, line separators and the marks that reorder text on a screen.
_HIDDEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def as_text(value: object) -> str:
    """A user's value, with anything that a terminal would act on spelled out."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _HIDDEN else c for c in text)


def figure(value: float, digits: int = 4) -> str:
    """A statistic to `digits` decimals, or in scientific form where those would hide it."""
    if math.isnan(value):
        return "NaN"
    if value == 0 or 1e-3 <= abs(value) < 1e12:
        return f"{value:.{digits}f}"
    return f"{value:.{digits - 1}e}"


def aligned(rows: Sequence[Sequence[object]], left: int = 0) -> str:
    """Rows as a table. The first `left` columns align left, and the others right."""
    cells = [[as_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
