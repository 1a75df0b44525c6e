"""Sizes beyond which a file is refused before it can use up the memory."""

from pathlib import Path

from vecinos.errors import VecinosError

MAX_COLUMNS = 50_000
MAX_LINE_LENGTH = 16 << 20
MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 50_000_000
MAX_EMPTY_CELLS = 10_000_000
# A file may unpack to this many bytes, or to this many times its size if that is more.
UNPACKED_BYTES = 256 << 20
UNPACKED_RATIO = 100


def check_width(label: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise VecinosError(f"{label} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")


def most_unpacked(file: Path) -> int:
    """Return how many bytes this file may unpack to."""
    return max(UNPACKED_BYTES, UNPACKED_RATIO * file.stat().st_size)


def check_unpacked(label: str, file: Path, size: int) -> None:
    if size > (most := most_unpacked(file)):
        raise VecinosError(
            f"{label} unpacks to more than {most >> 20:,} MB, the limit for a file of its size; "
            "if you trust it, unpack it or save it as CSV first"
        )
