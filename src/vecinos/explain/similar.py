"""The nearest rows as a table, with a row for each query and neighbour."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.queries import Queries
from vecinos.data.query_notices import gathered_warnings
from vecinos.data.tables.frames import as_frame
from vecinos.engine.search.threads import slices
from vecinos.model.fitted import FittedKNN
from vecinos.model.parameters import check_k
from vecinos.model.row_frames import (
    beside,
    row_labels,
    rows_at,
    targets_at,
    training_frame,
    training_labels,
)

NEIGHBORS_PER_BATCH = 2**16


def neighbors_table(model: FittedKNN, X: Any, k: int) -> pl.DataFrame:
    """Return the k nearest rows to each row of `X` or, with no `X`, to each training row."""
    frame = None if X is None else as_frame(X)
    table = pl.concat(neighbor_lines(model, None if frame is None else model.reader.read(frame), k))
    positions = table["query"].to_numpy()
    if frame is None:
        return table.with_columns(query=training_labels(model, positions, 0))
    return table.with_columns(query=row_labels(frame.row_names, positions))


def neighbor_lines(
    model: FittedKNN, queries: Queries | None, k: int, first_row: int = 0
) -> Iterator[pl.DataFrame]:
    """Yield the table of neighbours in batches.

    With no queries, each training row is searched for among the others. `query` is a position among
    the queries or the training rows, and the neighbours are numbered from `first_row`.
    """
    model.data.require_local("listing neighbours")
    index, k = model.local_index, check_k(k)
    count = model.n_rows if queries is None else len(queries)
    unmatched: list[int] = []
    for part in slices(count, NEIGHBORS_PER_BATCH // k + 1) or [slice(0, 0)]:
        positions = np.arange(part.start, part.stop)
        if queries is None:
            distances, rows = index.nearest_others(positions, k, model.threads)
            unmatched += index.dataset.row_numbers[positions[rows[:, 0] < 0]].tolist()
        else:
            distances, rows = index.nearest(queries.take(part), k, model.threads)
        listed = np.nonzero(rows >= 0)
        rows = rows[listed]
        cells = rows_at(training_frame(model), rows).get_columns()
        if target := model.schema.target:
            cells.append(targets_at(model, index.dataset.y[rows]).alias(target.name or "target"))
        columns = {
            "query": positions[listed[0]],
            "rank": listed[1] + 1,
            "neighbor": training_labels(model, rows, first_row),
            "distance": distances[listed],
        }
        yield beside(columns, cells)
    if unmatched:
        with gathered_warnings() as gathered:
            gathered.constraints = model.parameters.constraints.described(model.schema)
            gathered.unmatched.add(unmatched)
