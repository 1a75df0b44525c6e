"""The nearest rows as a table: a line for each query and neighbour."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.frames import as_frame
from vecinos.data.queries import Queries
from vecinos.data.query_notices import gathered_warnings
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
    """With no `X`, of each training row among the others."""
    frame = None if X is None else as_frame(X)
    lines = pl.concat(neighbor_lines(model, None if frame is None else model.reader.read(frame), k))
    positions = lines["query"].to_numpy()
    if frame is None:
        return lines.with_columns(query=training_labels(model, positions, 0))
    return lines.with_columns(query=row_labels(frame.row_names, positions))


def neighbor_lines(
    model: FittedKNN, queries: Queries | None, k: int, first_row: int = 0
) -> Iterator[pl.DataFrame]:
    """A batch at a time. `query` is a position among the queries, or the training rows, and the
    neighbours are numbered from `first_row`."""
    index, k = model.local_index("listing neighbours"), check_k(k)
    count = model.n_rows if queries is None else len(queries)
    alone: list[int] = []
    for part in slices(count, NEIGHBORS_PER_BATCH // k + 1) or [slice(0, 0)]:
        positions = np.arange(part.start, part.stop)
        if queries is None:
            distances, rows = index.nearest_others(positions, k, model.threads)
            alone += index.dataset.row_numbers[positions[rows[:, 0] < 0]].tolist()
        else:
            distances, rows = index.nearest(queries.take(part), k, model.threads)
        listed = np.nonzero(rows >= 0)
        rows = rows[listed]
        own = rows_at(training_frame(model), rows).get_columns()
        if target := model.schema.target:
            own.append(targets_at(model, index.dataset.y[rows]).alias(target.name or "target"))
        ours = {
            "query": positions[listed[0]],
            "rank": listed[1] + 1,
            "neighbor": training_labels(model, rows, first_row),
            "distance": distances[listed],
        }
        yield beside(ours, own)
    if alone:
        with gathered_warnings() as gathered:
            gathered.constraints = model.parameters.constraints.described(model.schema)
            gathered.unmatched.add(alone)
