"""Sizes beyond which a file is refused before it can use up the memory."""

from vecinos.errors import VecinosError

MAX_COLUMNS = 50_000
MAX_LINE_LENGTH = 16 << 20
MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 50_000_000
# A compressed file may unpack to this many bytes, or to this many times its size if that is more.
UNPACKED_BYTES = 256 << 20
UNPACKED_RATIO = 100


def check_width(label: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise VecinosError(f"{label} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
