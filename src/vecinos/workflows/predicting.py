"""From a table's file to one with its predictions."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from vecinos import progress
from vecinos.data.query_notices import gathered_warnings
from vecinos.errors import notice
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.writers import PredictionWriter, prediction_writer, refuse_overwriting
from vecinos.model_selection.predicting import prediction_table
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.files import (
    FilePath,
    files_of,
    model_columns,
    open_data,
    refuse_for_shards,
    refuse_inside,
)
from vecinos.workflows.opening import opened_model

OpenWriter = Callable[[FilePath | None, Source], AbstractContextManager[PredictionWriter]]


def predict(
    model: FilePath,
    data: FilePath,
    output: FilePath | None = None,
    *,
    coverage: float | None = None,
    flag_far: bool = False,
    reading: ReadOptions | None = None,
    cluster: Cluster | None = None,
    n_jobs: int | None = None,
    writer: OpenWriter = prediction_writer,
) -> int:
    """Write each row of a file with its prediction, in batches: the job of `vecinos predict`.

    Parameters
    ----------
    model, data : str or path
    output : str or path, optional
        Its extension chooses the format. By default, CSV goes to standard output.
    coverage, flag_far
        As in an estimator's `predict_table`.
    reading : ReadOptions, optional
    cluster : Cluster, optional
    n_jobs : int, optional
    writer : callable, optional
        Opens another writer, from `output` and the open table.

    Returns
    -------
    int
        The number of rows.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.predict("penguins.vecinos", "examples/penguins.csv", "predictions.xlsx")
    344
    """
    refuse_overwriting(output, files_of(model, data))
    refuse_inside(output, data)
    refuse_for_shards(model, flag_far=flag_far)
    rows = 0
    with (
        opened_model(model, cluster, n_jobs) as (fitted, predict_with),
        gathered_warnings() as gathered,
        open_data(data, reading, fitted) as source,
        writer(output, source) as written,
        progress.task("Rows predicted", None) as advance,
    ):
        for batch in source.batches(model_columns(fitted, source)):
            gathered.first_row = batch.first_row
            added = prediction_table(fitted, batch.typed, coverage, flag_far, predict_with)
            added.columns = _free_names(added.columns, batch.cells.columns)
            written.write(batch, added)
            rows += len(added)
            advance(len(added))
    return rows


def _free_names(names: list[str], taken: list[str]) -> list[str]:
    """The input's columns are kept, so a clash renames ours."""
    used, free = {name.casefold() for name in taken}, []
    for name in names:
        candidates = (name if n == 1 else f"{name}_{n}" for n in range(1, len(used) + 3))
        free.append(next(one for one in candidates if one.casefold() not in used))
        used.add(free[-1].casefold())
    if free[0] != names[0]:
        notice(f"the table already has a column {names[0]!r}, so the new one is {free[0]!r}")
    return free
