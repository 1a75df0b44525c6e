"""From a table's file to one with its predictions."""

from collections.abc import Sequence

from vecinos.atomic import write_file
from vecinos.errors import VecinosError, option_name
from vecinos.explain.voter_table import check_top
from vecinos.io.readers import ReadOptions
from vecinos.io.writers import OpenWriter, check_room, table_writer
from vecinos.language import N_
from vecinos.uncertainty.prediction_table import prediction_table
from vecinos.workflows.batches import Layout, batch_job
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.files import FilePath, check_output, files_of, refuse_for_shards
from vecinos.workflows.opening import opened_inputs
from vecinos.workflows.predictions_page import names_a_page, page_of
from vecinos.workflows.rejections import read_choices
from vecinos.workflows.reports import Reports


def predict(
    model: FilePath,
    data: FilePath,
    output: FilePath | None = None,
    *,
    coverage: float | None = None,
    flag_far: bool = False,
    keep: Sequence[str] | None = None,
    report: FilePath | None = None,
    top: int | None = None,
    exclude: FilePath | None = None,
    only: FilePath | None = None,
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
    report : str or path, optional
        Also writes the page of `report.write_predictions`, which holds at most 20,000 rows.
    top : int, optional
        How many of each row's neighbours that page shows; by default 10.
    exclude, only : str or path, optional
        Tables of `query` and `neighbor`, which count from 1, as in an estimator's `predict_table`.
        Of a workbook of comparables, `exclude` takes the marked lines, and `only` the others.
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
    check_output(output, data, model, exclude, only)
    refuse_for_shards(model, flag_far=flag_far, report=report, exclude=exclude, only=only)
    if cluster and cluster.is_asked_for and (exclude or only):
        option = option_name("exclude" if exclude else "only")
        raise VecinosError(
            "{option} is not available on a cluster; predict without one", option=option
        )
    _check_report(report, top, output)
    Reports(report).check([*files_of(model, data), exclude, only, output])
    check_output(report, data)
    with opened_inputs(model, data, reading, n_jobs, cluster) as (fitted, source):
        layout, rows = Layout(fitted, source, keep), 0
        choices = read_choices(fitted, source, exclude, only)
        # The page is made first, so that nothing is written if it is refused.
        page = (
            report
            and page_of(fitted, source, None, top, coverage, keep, reading, choices=choices)[0]
        )
        with batch_job(N_("Rows predicted"), writer, output, source) as job:
            check_room(job.written, source, 1)
            if report and page:
                write_file(report, page)
            for batch in job.batches(fitted, source):
                own = choices and choices.take(
                    slice(batch.first_row, batch.first_row + len(batch.cells))
                )
                added = prediction_table(fitted, batch.typed, coverage, flag_far, own)
                columns = layout.predictions(batch, added, job.written.has_sheets)
                job.written.write(columns, "predictions")
                rows += len(added)
                job.advance(len(added))
    return rows


def _check_report(report: FilePath | None, top: int | None, output: FilePath | None) -> None:
    check_top(top)
    if top is not None and report is None:
        raise VecinosError(
            "{top} counts the neighbours in a page; add {report}",
            top=option_name("top"),
            report=option_name("report"),
        )
    if names_a_page(output):
        raise VecinosError(
            "the output is a table; give a page's name to {report}", report=option_name("report")
        )
