"""From a table's file, or a model's, to a file of similar rows."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import polars as pl

from vecinos.errors import VecinosError, option_name, spelled, suggestion
from vecinos.explain.comparables import neighbor_batches
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.writers import OpenWriter, OutputColumn, check_room, computed, table_writer
from vecinos.language import N_
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import check_k
from vecinos.model.row_frames import identifiers_among, training_frame, training_labels
from vecinos.model_selection import training
from vecinos.persistence.file import is_model_file, load_file
from vecinos.workflows.batches import BatchJob, Layout, batch_job, with_queries
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import FilePath, check_output, is_folder, open_data

_USUAL_K = 5


def neighbors(
    data: FilePath,
    queries: FilePath | None = None,
    output: FilePath | None = None,
    *,
    n_neighbors: int | None = None,
    columns: Columns | None = None,
    keep: Sequence[str] | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
    writer: OpenWriter = table_writer,
    **options: Any,
) -> int:
    """Write the rows that are most like each row, in batches: the job of `vecinos neighbors`.

    Parameters
    ----------
    data : str or path
        The rows to search among: a table's file, or a model's.
    queries : str or path, optional
        The rows to find neighbours for. By default, each row of `data` among the others.
    output : str or path, optional
        Its extension chooses the format. By default, CSV goes to standard output.
    n_neighbors : int, optional
        By default 5, or the model's k.
    columns : Columns, optional
        For a table.
    keep : list of str, optional
        The query's columns to repeat on each line; by default its identifier.
    reading : ReadOptions, optional
    n_jobs : int, optional
    writer : callable, optional
        Opens another writer, from `output` and the open table.
    **options
        For a table: `metric`, `p` and `scale`, as in `NearestNeighbors`.

    Returns
    -------
    int
        The number of lines, each of which is a query and a neighbour.

    Examples
    --------
    >>> from vecinos import workflows
    >>> columns = workflows.Columns(same=["species"])
    >>> workflows.neighbors("examples/penguins.csv", output="alike.csv", columns=columns)
    1720
    """
    check_output(output, queries or data, data)
    if data == queries == "-":
        raise VecinosError("only one of the two tables can come from standard input")
    if is_folder(data):
        raise VecinosError(
            "neighbors searches among rows in memory, so it takes a file, not a folder of shards "
            "or of Parquet files"
        )
    columns, n_lines = columns or Columns(), 0
    with ExitStack() as stack:
        source = None
        if is_model_file(data):
            _refuse_for_a_model(columns, options)
            model = load_file(data).with_n_jobs(n_jobs)
        else:
            source = stack.enter_context(open_data(data, reading, names=columns.names()))
            model = _indexed(source, columns, options | {"n_jobs": n_jobs})
        k = check_k(model.parameters.n_neighbors if n_neighbors is None else n_neighbors)
        if queries is not None:
            source = stack.enter_context(open_data(queries, reading, model))
        job = stack.enter_context(batch_job(N_("Neighbours listed"), writer, output, source))
        if source and not model.parameters.constraints:
            check_room(job.written, source, k)
        is_within = queries is None or source is None
        for lines in _within(model, k, keep) if is_within else _from(job, source, model, k, keep):
            job.written.write(lines, "neighbors")
            n_lines += len(lines[0].values)
            job.advance(len(lines[0].values))
    return n_lines


def _refuse_for_a_model(columns: Columns, options: dict[str, Any]) -> None:
    given = [*options, *(name for name, value in vars(columns).items() if value)]
    if given:
        named = {"types": N_("a column's type"), "weights": spelled("weights", "--column-weight")}
        raise VecinosError(
            "{option} does not apply to a model, whose columns and distance are settled; give the "
            "table in its place, or train again",
            option=named.get(given[0]) or option_name(given[0]),
        )


def _indexed(source: Source, columns: Columns, options: dict[str, Any]) -> FittedKNN:
    """Fit a model with no target to the file's rows, so that they can be searched."""
    for name in ("sample_weight", "group", "time"):
        if getattr(columns, name):
            raise VecinosError(
                "{option} does not apply to a search with no target", option=option_name(name)
            )
    names = columns.predictors_in(source, {})
    source.declare(columns.types_in(source))
    table = source.read(names)
    chosen = Options("NearestNeighbors", _USUAL_K, **options | columns.options_in(source, names))
    return training.train(training.in_memory(chosen, table, file_format=source.file_format))


def _from(
    job: BatchJob, source: Any, model: FittedKNN, k: int, keep: Sequence[str] | None
) -> Iterator[list[OutputColumn]]:
    """Yield the neighbours of the rows of a file of queries, in batches."""
    layout = Layout(model, source, keep)
    for batch in job.batches(model, source):
        of_queries = layout.of_queries(batch)
        for lines in neighbor_batches(model, model.reader.read(batch.typed), k, 1):
            own = [column.take(lines["query"]) for column in of_queries]
            yield _numbered(model, lines, lines["query"] + batch.first_row + 1, own)


def _within(model: FittedKNN, k: int, keep: Sequence[str] | None) -> Iterator[list[OutputColumn]]:
    """Yield the neighbours of each training row among the others, in batches."""
    table = training_frame(model)
    kept = identifiers_among(model, table.columns) if keep is None else _listed(keep, table.columns)
    of_queries = computed(table.select(table[name] for name in kept), ())
    for lines in neighbor_batches(model, None, k, 1):
        own = [column.take(lines["query"]) for column in of_queries]
        yield _numbered(model, lines, training_labels(model, lines["query"].to_numpy(), 1), own)


def _listed(keep: Sequence[str], names: list[str]) -> list[str]:
    texts = [keep] if isinstance(keep, str) else keep
    wanted = [n.strip() for text in texts for n in ([text] if text in names else text.split(","))]
    for name in wanted:
        if name not in names:
            raise VecinosError(
                "{keep} names {name!r}, which is not among the columns that are searched; {advice}",
                keep=option_name("keep"),
                name=name,
                advice=suggestion(name, names),
            )
    return list(dict.fromkeys(wanted))


def _numbered(
    model: FittedKNN, lines: pl.DataFrame, query: pl.Series, own: list[OutputColumn]
) -> list[OutputColumn]:
    """Return the columns to write, with the queries' numbers and their `own` cells first."""
    return with_queries(
        computed(lines.with_columns(query=query), ["distance"], model.schema.all_names), own
    )
