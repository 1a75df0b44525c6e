"""A file's cells as their owner sees them: a CSV's own text, or a sheet's formatted values."""

import datetime as dt
from collections import Counter
from contextlib import suppress

import numpy as np
import polars as pl

from vecinos.data.sampling import evenly
from vecinos.data.tables.cells import CellType, days_of
from vecinos.data.tables.style_learning import style_of
from vecinos.data.tables.styles import BooleanStyle, DateStyle, NumberStyle, Style
from vecinos.io.readers.formats.number_formats import GENERAL, format_style
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.spellings import as_words, parse_durations

_Formatted = tuple[Style, float] | None  # A cell of a sheet is None here if it holds text.


def as_written(grid: Grid, chunk: Chunk, key: str, rows: np.ndarray) -> list[str | None] | None:
    """Return some cells of a column as text, or None if the file stores only their values."""
    cells, formatted = chunk.cells[key].gather(rows), _formatted(grid, chunk, key, rows)
    if formatted is None:
        return cells.to_list() if cells.dtype == pl.String else None
    written = {one: one[0].write(one[1]) for one in set(formatted) if one}
    return [written[one] if one else text for one, text in zip(formatted, cells, strict=True)]


def column_style(
    grid: Grid, chunk: Chunk, key: str, holds: CellType | None, notation: str | None, most: int
) -> Style | None:
    """Return the style of a column, from at `most` this many of its cells."""
    cells = chunk.cells[key]
    filled = cells.is_not_null().arg_true().to_numpy()
    rows = filled[evenly(len(filled), most)]
    if cells.dtype == pl.String and len(rows):
        # The longest cell is the likeliest to show a thousands mark, or a sign.
        rows[-1] = cells.str.len_bytes().arg_max() or 0
    styles = Counter(one and one[0] for one in _formatted(grid, chunk, key, rows) or ())
    if styles and (commonest := styles.most_common(1)[0][0]):
        return commonest
    is_text = cells.dtype == pl.String
    return style_of(cells.gather(rows).to_list(), holds, notation) if is_text else None


def _formatted(grid: Grid, chunk: Chunk, key: str, rows: np.ndarray) -> list[_Formatted] | None:
    """Return the style and the value of some cells of a sheet. Other files give None."""
    if (codes := grid.number_formats(key, rows + chunk.first_row)) is None:
        return None
    cells = chunk.cells[key].gather(rows)
    stored = (
        chunk.stored[key].gather(rows) if key in chunk.stored else pl.Series([None] * len(rows))
    )
    texts = as_words(cells)
    spans = parse_durations(texts).to_list()
    numbers = cells if cells.dtype.is_numeric() else stored
    return list(map(_cell, codes, numbers, texts, spans))


def _cell(
    code: str, number: float | None, text: str | None, span: dt.timedelta | None
) -> _Formatted:
    """The reader has turned a sheet's dates, times and booleans into text, which is undone here."""
    style = format_style(code)
    if number is not None:
        return style if isinstance(style, NumberStyle) else format_style(GENERAL), number
    if text in ("true", "false"):
        return BooleanStyle(), text == "true"
    if text is None or isinstance(style, NumberStyle):
        return None
    if span is not None:
        return style, span / dt.timedelta(days=1)
    with suppress(ValueError):
        days = days_of(dt.datetime.fromisoformat(text))
        return style if isinstance(style, DateStyle) else DateStyle(), days
    return None
