"""Writing a job's results beside the columns of its input file, one batch of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from vecinos import progress
from vecinos.data.query_notices import QueryNotices, gathering_notices
from vecinos.io.readers import Batch, Source
from vecinos.io.writers import OpenWriter, OutputColumn, TableWriter, computed, copied
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import identifiers_among
from vecinos.notices import Notice, record
from vecinos.workflows.columns import found_in
from vecinos.workflows.files import FilePath, check_rows, model_columns


@dataclass(frozen=True)
class BatchJob:
    written: TableWriter
    advance: progress.Advance
    gathered: QueryNotices

    def batches(
        self,
        model: FittedKNN,
        source: Source,
        rows: Sequence[int] | None = None,
        columns: list[str] | None = None,
    ) -> Iterator[Batch]:
        """Yield all rows, or only those whose numbers are in `rows`, in batches.

        Notices then name each row by its place in the whole file. The `columns` are typed, which
        by default are those that the model reads.
        """
        n_read = 0
        for whole in source.batches(columns or model_columns(model, source)):
            n_read += len(whole.cells)
            for batch in [whole] if rows is None else _stretches(whole, rows):
                self.gathered.start_batch(batch.first_row)
                yield batch
        check_rows(rows or (), n_read, source)


@contextmanager
def batch_job(
    task: str, writer: OpenWriter, output: FilePath | None, source: Source | None
) -> Iterator[BatchJob]:
    """Open the output and a progress bar labelled `task`. Give all batches' notices at the end."""
    with (
        gathering_notices() as gathered,
        writer(output, source) as written,
        progress.task(task, None) as advance,
    ):
        yield BatchJob(written, advance, gathered)


def _stretches(batch: Batch, rows: Sequence[int]) -> list[Batch]:
    """Split a batch into the runs of consecutive rows that were chosen."""
    is_chosen = np.isin(np.arange(len(batch.cells)) + batch.first_row + 1, rows)
    edges = np.flatnonzero(np.diff(is_chosen, prepend=False, append=False)).reshape(-1, 2)
    return [
        replace(
            batch,
            cells=batch.cells[start:stop],
            typed=batch.typed[start:stop],
            values=batch.values[start:stop],
            first_row=batch.first_row + start,
        )
        for start, stop in edges.tolist()
    ]


def runs_of(
    table: pl.DataFrame, rows: Sequence[int], gathered: QueryNotices
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield each run of consecutive `rows`, which can share a search, with its first number."""
    for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
        first, *others = (number for _, number in run)
        gathered.start_batch(first - 1)
        yield first, table[first - 1 : first + len(others)]


class Layout:
    """The input's columns that are written beside the results.

    `keep` names them. By default a table of predictions has all of them, and a table of neighbours
    only the identifiers.
    """

    def __init__(self, model: FittedKNN, source: Source, keep: str | Sequence[str] | None) -> None:
        self.source, self.identifiers = source, identifiers_among(model, source.names)
        self.kept = None
        if keep is not None:
            given = [keep] if isinstance(keep, str) else keep
            self.kept = list(dict.fromkeys(found_in(source, given)))

    def predictions(self, batch: Batch, added: pl.DataFrame, by_eye: bool) -> list[OutputColumn]:
        """Put the predictions after the input's columns or, if `by_eye`, after its identifier.

        A sheet that people read by eye should show the prediction without scrolling.
        """
        columns = copied(batch, self.source, self.kept)
        ours = with_free_names(computed(added), columns)
        if ours[0].header != added.columns[0]:
            record(
                Notice(
                    "name_in_use", "renamed", (added.columns[0],), details={"new": ours[0].header}
                )
            )
        if not by_eye or self.kept is not None or not self.identifiers:
            return columns + ours
        others = [name for name in self.source.names if name not in self.identifiers]
        return (
            copied(batch, self.source, self.identifiers) + ours + copied(batch, self.source, others)
        )

    def numbered(self, batch: Batch, columns: list[OutputColumn]) -> list[OutputColumn]:
        """Add the rows' numbers, unless an identifier already links them to their neighbours."""
        if self.identifiers and (self.kept is None or set(self.identifiers) <= set(self.kept)):
            return columns
        numbers = pl.int_range(1, len(batch.cells) + 1, eager=True) + batch.first_row
        return with_free_names(computed(numbers.to_frame("query"), ()), columns) + columns

    def of_queries(self, batch: Batch) -> list[OutputColumn]:
        """Return the input's columns that are repeated beside each neighbour."""
        return copied(batch, self.source, self.identifiers if self.kept is None else self.kept)


def with_queries(lines: list[OutputColumn], of_queries: list[OutputColumn]) -> list[OutputColumn]:
    """Insert the queries' own columns, renamed `query_NAME`, after the first of `lines`."""
    renamed = [column.renamed(f"query_{column.values.name}") for column in of_queries]
    return [lines[0], *with_free_names(renamed, lines), *lines[1:]]


def with_free_names(
    ours: list[OutputColumn], others: list[OutputColumn], taken: Sequence[str] = ()
) -> list[OutputColumn]:
    """Add a suffix to each of our columns whose name one of the `others` has, or is `taken`."""
    used = [*(column.values.name for column in others), *taken]
    names = free_names([column.header for column in ours], used)
    return [column.renamed(name) for column, name in zip(ours, names, strict=True)]


def free_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Add a suffix to each of the `names` that is `taken`, in any letter case."""
    used, free = set(map(str.casefold, taken)), []
    for name in names:
        candidate, n = name, 1
        while candidate.casefold() in used:
            candidate = f"{name}_{(n := n + 1)}"
        used.add(candidate.casefold())
        free.append(candidate)
    return free
