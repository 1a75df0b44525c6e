"""The columns that set each voter apart from its query."""

import numpy as np

from vecinos.engine.search.threads import run_all
from vecinos.model.index import LocalIndex
from vecinos.model.voting.voters import Voters

_CELLS_AT_ONCE = 2**17


def widest_gaps(
    index: LocalIndex, queries: np.ndarray, voters: Voters, count: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` columns that add most to each voter's distance, and each query's mean gaps.

    The columns are positions among those that count, or -1 where no other column adds anything.
    """
    metric, (distinct, places) = index.metric, distinct_rows(voters.rows)
    values = metric.for_gaps(index.values_at(distinct))
    queries = metric.for_gaps(metric.clamped(index.measured(queries)))
    width, starts = index.cells.shape[1], voters.starts
    widest = np.empty((len(voters.rows), min(width, count)), np.int32)
    means, counts = np.empty((len(queries), width)), np.diff(starts)

    def fill(batch: np.ndarray) -> None:
        firsts = counts[batch].cumsum() - counts[batch]
        lines = np.repeat(starts[batch] - firsts, counts[batch]) + np.arange(counts[batch].sum())
        gaps = metric.column_gaps(values[places[lines]], queries[voters.queries[lines]])
        means[batch] = np.add.reduceat(gaps * abs(voters.weights[lines, None]), firsts)
        for place in range(widest.shape[1]):
            cells = np.arange(len(gaps)), gaps.argmax(axis=1)
            widest[lines, place] = np.where(gaps[cells] > 0, cells[1], -1)
            gaps[cells] = 0

    # A batch's gaps share one unit, so a far query would round those of near ones to zero.
    magnitudes, batches = np.frexp(voters.distances[starts[1:] - 1])[1], []
    for magnitude in np.unique(magnitudes):
        alike = np.flatnonzero(magnitudes == magnitude)
        filled = counts[alike].cumsum() * width // _CELLS_AT_ONCE
        batches += np.split(alike, np.flatnonzero(np.diff(filled)) + 1)
    run_all(fill, batches, threads)
    return widest, means


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with `return_inverse`, which would sort millions of lines for a few rows."""
    distinct = np.unique(rows)
    places = np.empty(rows.max(initial=-1) + 1, np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[rows]
