"""A file's columns before they are typed: their cells, and what a pass over them counts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import polars as pl

from vecinos.data.columns.base import Expectation
from vecinos.errors import VecinosError
from vecinos.io.readers import spellings
from vecinos.io.readers.column_typing import extra_rows
from vecinos.io.readers.column_typing.survey import Survey
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.spellings import as_words, tidy_all


@dataclass(frozen=True)
class FileColumns:
    """`chunks` is called once for each pass. `keys` maps each name to its column in a chunk."""

    grid: Grid
    chunks: Callable[[], Iterable[Chunk]]
    keys: Mapping[str, str]
    expected: Mapping[str, Expectation]
    missing: Sequence[str]  # the user's own markers of a missing value
    checks_rows: bool

    def cells(self, name: str, chunk: Chunk) -> pl.Series:
        """Return a column with its missing markers blank. It is text unless it is typed already."""
        cells = chunk.cells[self.keys[name]]
        if not _is_typed_as(self.expected.get(name, Expectation()), cells.dtype):
            cells = as_words(cells)
        if self.missing:
            words = tidy_all(as_words(cells))
            marked = words.is_in(self.missing)
            patterns = (spellings.marker_pattern(one, self.grid.separator) for one in self.missing)
            for pattern in filter(None, patterns):
                marked |= words.str.contains(pattern)
            if (stored := chunk.stored.get(self.keys[name])) is not None:
                marked |= as_words(stored).is_in(self.missing).fill_null(False)
            cells = pl.select(pl.when(~marked).then(cells)).to_series()
        return cells

    def stored(self, name: str, chunk: Chunk) -> pl.Series | None:
        """Return the numbers that a spreadsheet stored behind a column's text, if there are any."""
        stored = chunk.stored.get(self.keys[name])
        return None if stored is None else stored.set(self.cells(name, chunk).is_null(), None)

    def text(self, name: str, chunk: Chunk) -> pl.Series:
        """Return a column's tidy text, in which a stored number has only one reading."""
        cells = tidy_all(self.cells(name, chunk))
        if (stored := self.stored(name, chunk)) is None:
            return cells
        # With an exponent in place of a point, it says nothing of the marks in the other cells.
        parts = cells.str.extract_groups(r"^(-?[0-9]+)\.([0-9]+)(%?)$").struct.unnest()
        whole, fraction, sign = map(pl.col, parts.columns)
        exact = pl.concat_str(whole, fraction, pl.lit("e-"), fraction.str.len_bytes(), sign)
        return parts.select(exact).to_series().set(stored.is_null(), None).fill_null(cells)

    def texts(self, name: str) -> Iterator[tuple[int, pl.Series]]:
        """Yield a column's `text` in chunks, each with its first row."""
        return ((chunk.first_row, self.text(name, chunk)) for chunk in self.chunks())

    def survey(self, names: list[str]) -> tuple[dict[str, Survey], Chunk, Chunk]:
        """Survey some text columns. Also return the file's first row and its last chunk."""
        surveys: dict[str, Survey] = {}
        first = last = None

        def add(name: str, chunk: Chunk) -> None:
            if (cells := self.cells(name, chunk)).dtype == pl.String:
                stored = self.stored(name, chunk)
                surveys.setdefault(name, Survey()).add(cells, chunk.first_row, stored)

        for last in (chunk for chunk in self.chunks() if chunk.cells.height):
            if self.checks_rows:
                extra_rows.refuse_repeated_header(self.grid, last)
            each_column(add, names, last)
            first = first or last.rows(0, 1)
        if first is None or last is None:
            raise VecinosError(
                "{label} is empty: it has column names but no rows", label=self.grid.label
            )
        return {name: surveys[name] for name in names if name in surveys}, first, last

    def count_words(self, names: Iterable[str]) -> dict[str, pl.DataFrame]:
        """Return, for each of some columns, each tidy `word` with its `count`."""
        parts: dict[str, list[pl.DataFrame]] = {name: [] for name in names}
        for chunk in self.chunks() if parts else ():
            for name, found in parts.items():
                counts = as_words(self.cells(name, chunk)).alias("word").value_counts()
                found.append(counts.with_columns(tidy_all(counts["word"])).drop_nulls())
        return {name: pl.concat(found).group_by("word").sum() for name, found in parts.items()}


def _is_typed_as(expected: Expectation, dtype: pl.DataType) -> bool:
    """Return whether a column that its file stores in this type needs no reading as text."""
    if dtype.is_numeric():
        return expected.type in (None, "number")
    if dtype.is_temporal():
        return expected.type in (None, "date" if dtype in (pl.Date, pl.Datetime) else "duration")
    return expected.type is None and not expected.is_quantity and dtype != pl.Categorical


def each_column(work: Callable[[str, Chunk], Any], names: Sequence[str], chunk: Chunk) -> list[Any]:
    """Apply `work` to each named column. Long ones run in threads, as polars releases the GIL."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        run = pool.map if chunk.cells.height >= 20_000 else map
        return list(run(lambda name: work(name, chunk), names))
