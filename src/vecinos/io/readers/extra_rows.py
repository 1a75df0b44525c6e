"""Rows that people add to a table and that are not data: units, totals and notes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import polars as pl

from vecinos.errors import VecinosError, counted, listing, notice
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.options import option
from vecinos.io.readers.survey import NUMBERS, Survey
from vecinos.io.readers.text import tidy

Chunks = Callable[[], Iterable[Chunk]]
NumbersOf = Callable[[Chunk], list[pl.Series]]

_UNIT = re.compile(
    r"[(\[].+[)\]]|[%€$]|[°º][CF]?|[kcm]?[gml][23²³]?|\w+/\w+|a[ñn]os|years|d[ií]as|days|euros?"
    r"|eur|usd|min|units?|unidades",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"((grand|gran|sub|suma) ?)?(total(es|s)?|suma?)( general)?:?"
    r"|(?P<mean>promedio|media|mean|average):?",
    re.IGNORECASE,
)
_GROUP_TOTAL = re.compile(r"sub ?total.*|total .+|.+ total", re.IGNORECASE)
_NOTE = re.compile(r"(fuentes?|sources?|notas?|notes?) ?:", re.IGNORECASE)
_LAST_ROWS = 5  # how far up from the end totals and notes are looked for


def refuse_units_row(grid: Grid, surveys: Mapping[str, Survey]) -> None:
    """A first row with words on top of columns that are otherwise numbers."""
    units, most = [], 0
    for survey in surveys.values():
        number, word = survey.first(*NUMBERS), survey.first("word")
        if number and word and word.row == 0 and survey.count(*NUMBERS) == survey.filled - 1:
            units.append(word.cell)
            most = max(most, survey.count(*NUMBERS))
    if (len(units) > 1 and most > 1) or any(map(_UNIT.fullmatch, units)):
        raise VecinosError(
            f"{grid.label}, {grid.place(0)}: this looks like a row of units or a second header "
            f"({listing(units, 4)}), not data; delete it, or pass "
            f"{option('skip_rows', grid.lines_above(0))} if it holds the column names"
        )


def refuse_total_rows(
    grid: Grid, first: Chunk, last: Chunk, chunks: Chunks, numbers_of: NumbersOf
) -> None:
    """A first row, or one of the last, that sums the others. Other statistics may follow it."""
    last = _without_footnotes(last)
    height = last.cells.height
    for kept in range(height, max(height - _LAST_ROWS, 0), -1):
        if (end := last.first_row + kept) > 2:
            _refuse_total_row(grid, last.rows(0, kept), end, chunks, numbers_of, kept == height)
            _refuse_subtotal(grid, last.rows(0, kept), numbers_of)
    if (end := last.first_row + height) > 2:
        _refuse_total_row(grid, first, end, chunks, numbers_of, at_the_end=False)


def _refuse_subtotal(grid: Grid, chunk: Chunk, numbers_of: NumbersOf) -> None:
    """A chunk's last row, if it is like `Total Madrid` and sums some rows just above it."""
    words = (tidy(cell) for cell in chunk.cells.row(-1) if isinstance(cell, str))
    if label := next(filter(_GROUP_TOTAL.fullmatch, words), None):
        columns = [c.cast(pl.Float64).fill_null(0).to_numpy() for c in numbers_of(chunk) if c[-1]]
        adds_up = [np.isclose(np.cumsum(c[-2::-1])[1:], c[-1], rtol=1e-6, atol=0) for c in columns]
        if adds_up and np.all(adds_up, axis=0).any():
            raise _totals(grid, chunk.first_row + chunk.cells.height - 1, label)


def _totals(grid: Grid, row: int, label: str | None) -> VecinosError:
    named = f" ({label!r})" if label else ""
    return VecinosError(
        f"{grid.label}, {grid.place(row)}: this looks like a row of totals{named}, not data; "
        "delete it, and any others like it"
    )


def _refuse_total_row(
    grid: Grid, last: Chunk, end: int, chunks: Chunks, numbers_of: NumbersOf, at_the_end: bool
) -> None:
    """Judge the last row of a chunk. The word alone is no proof: a category may be `Total`."""
    row = last.first_row + last.cells.height - 1
    cells = dict(zip(last.cells.columns, last.cells.row(-1), strict=True))
    words = {key: tidy(cell) for key, cell in cells.items() if isinstance(cell, str)}
    labels = [(key, found) for key, word in words.items() if (found := _TOTAL.fullmatch(word))]
    blanks = [key for key, cell in cells.items() if cell is None]
    if not (labels or (blanks and at_the_end)):
        return
    ending = last.rows(last.cells.height - 1, 1)
    figures = {s.name: s[0] for s in numbers_of(ending) if s[0] is not None}
    if not figures or not (labels or _stands_out(figures, numbers_of(last))):
        return

    sums, counts = dict.fromkeys(figures, 0.0), dict.fromkeys(figures, 0)
    largest = dict.fromkeys(figures, float("-inf"))
    label_repeats, never_blank = False, set(blanks)
    for chunk in chunks():
        numbers = pl.int_range(chunk.first_row, chunk.first_row + chunk.cells.height, eager=True)
        is_other = (numbers < end) & (numbers != row)
        others = chunk.cells.filter(is_other)
        never_blank = {key for key in never_blank if not others[key].has_nulls()}
        label_repeats |= any((others[key] == cells[key]).any() for key, _ in labels)
        for column in numbers_of(chunk):
            if column.name in figures:
                values = column.filter(is_other).drop_nulls().cast(pl.Float64).to_numpy()
                sums[column.name] += values.sum()
                counts[column.name] += len(values)
                largest[column.name] = values.max(initial=largest[column.name])

    def matches(name: str) -> bool:
        is_mean = bool(labels and labels[0][1]["mean"])
        expected = sums[name] / max(counts[name], 1) if is_mean else sums[name]
        stands_out = is_mean or figures[name] > largest[name] or figures[name] < 0
        allowed = abs(expected) / (50 if is_mean else 500)  # a mean is shown rounded
        return counts[name] > 1 and stands_out and abs(figures[name] - expected) <= allowed

    matching = sum(map(matches, figures))
    if not at_the_end:  # rarer, so it takes the figures to prove it
        is_total = not label_repeats and not labels[0][1]["mean"] and 2 * matching >= len(figures)
    elif labels and not label_repeats:
        towers = all(figures[name] > 2 * largest[name] for name in figures)
        is_sum = not labels[0][1]["mean"]
        is_total = matching == len(figures) or (is_sum and bool(matching or towers or never_blank))
    else:
        is_total = matching == len(figures) and row >= 5 and bool(labels or never_blank)
    if is_total:
        raise _totals(grid, row, labels[0][1][0] if labels else None)


def without_notes(grid: Grid, chunks: Iterable[Chunk], tell: bool) -> Iterator[Chunk]:
    """The chunks, up to a closing note such as `Source: INE` and the lines under it."""
    if not grid.typed_by_hand:
        yield from chunks
        return
    held: list[Chunk] = []
    for chunk in chunks:
        if len(held) == 2:
            yield held.pop(0)
        held.append(chunk)
    if not held:
        return
    last = held.pop()
    if held and last.cells.height <= _LAST_ROWS:  # the notes may begin in the chunk before
        last = held.pop().joined(last)
    yield from held
    height = last.cells.height
    for row in range(_without_footnotes(last).cells.height, height):
        if isinstance(note := last.cells[row, 0], str) and _NOTE.match(tidy(note)):
            if tell:
                notice(
                    f"{grid.label}: skipped {counted(height - row, 'row')} of notes below the "
                    f"table, from {note[:60]!r}"
                )
            last = last.rows(0, row)
            break
    yield last


def _without_footnotes(chunk: Chunk) -> Chunk:
    """A note below the table, such as its source, fills one cell of its row."""
    height = chunk.cells.height
    while height > 1 and sum(cell is not None for cell in chunk.cells.row(height - 1)) == 1:
        if chunk.cells.width == 1 or chunk.cells.height - height == _LAST_ROWS:
            return chunk
        height -= 1
    return chunk.rows(0, height)


def _stands_out(figures: dict[str, float], columns: list[pl.Series]) -> bool:
    """A cheap test that spares most files the pass that adds up their columns."""
    return all(
        abs(figures[column.name]) >= abs(float(column.head(-1).sum())) * 0.99
        for column in columns
        if column.name in figures
    )
