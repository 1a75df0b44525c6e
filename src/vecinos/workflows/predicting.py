"""From a table's file to one with its predictions."""

from collections.abc import Sequence

from vecinos import progress
from vecinos.data.query_notices import gathered_warnings
from vecinos.io.readers import ReadOptions
from vecinos.io.writers import OpenWriter, check_room, table_writer
from vecinos.model_selection.predicting import prediction_table
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.files import (
    FilePath,
    check_output,
    model_columns,
    open_data,
    refuse_for_shards,
)
from vecinos.workflows.layout import Layout
from vecinos.workflows.opening import opened_model


def predict(
    model: FilePath,
    data: FilePath,
    output: FilePath | None = None,
    *,
    coverage: float | None = None,
    flag_far: bool = False,
    keep: Sequence[str] | None = None,
    reading: ReadOptions | None = None,
    cluster: Cluster | None = None,
    n_jobs: int | None = None,
    writer: OpenWriter = table_writer,
) -> int:
    """Write each row of a file with its prediction, in batches: the job of `vecinos predict`.

    Parameters
    ----------
    model, data : str or path
    output : str or path, optional
        Its extension chooses the format. By default, CSV goes to standard output.
    coverage, flag_far
        As in an estimator's `predict_table`.
    keep : list of str, optional
        The columns of `data` to write, in this order; by default all.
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
    check_output(output, data, model)
    refuse_for_shards(model, flag_far=flag_far)
    rows = 0
    with (
        opened_model(model, cluster, n_jobs) as (fitted, predict_with),
        gathered_warnings() as gathered,
        open_data(data, reading, fitted) as source,
        writer(output, source) as written,
        progress.task("Rows predicted", None) as advance,
    ):
        layout = Layout(fitted, source, keep)
        check_room(written, source, 1)
        for batch in source.batches(model_columns(fitted, source)):
            gathered.first_row = batch.first_row
            added = prediction_table(fitted, batch.typed, coverage, flag_far, predict_with)
            written.write(layout.predictions(batch, added, written.has_sheets), "predictions")
            rows += len(added)
            advance(len(added))
    return rows
