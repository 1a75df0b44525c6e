"""What the jobs share that read queries from a file, and write results a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from vecinos import progress
from vecinos.data.query_notices import QueryWarnings, gathered_warnings
from vecinos.io.readers import Batch, Source
from vecinos.io.writers import OpenWriter, TableWriter
from vecinos.model.fitted import FittedKNN
from vecinos.workflows.files import FilePath, check_rows, model_columns


@dataclass(frozen=True)
class BatchJob:
    written: TableWriter
    advance: progress.Advance
    gathered: QueryWarnings

    def batches(
        self, model: FittedKNN, source: Source, rows: Sequence[int] | None = None
    ) -> Iterator[Batch]:
        """Yield all rows, or only those whose numbers are in `rows`, in batches.

        Notices then name each row by its place in the whole file.
        """
        n_read = 0
        for whole in source.batches(model_columns(model, source)):
            n_read += len(whole.cells)
            for batch in [whole] if rows is None else _stretches(whole, rows):
                self.gathered.first_row = batch.first_row
                yield batch
        check_rows(rows or (), n_read, source)


@contextmanager
def batch_job(
    task: str, writer: OpenWriter, output: FilePath | None, source: Source | None
) -> Iterator[BatchJob]:
    """Open the output and a progress bar labelled `task`. Give all batches' notices at the end."""
    with (
        gathered_warnings() as gathered,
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
