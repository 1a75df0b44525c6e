"""`vecinos predict`"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from vecinos import progress
from vecinos.atomic import located
from vecinos.cli.cluster import Cluster, files_of, refuse_for_shards
from vecinos.cli.options import (
    AsJson,
    Data,
    Jobs,
    ModelPath,
    Reading,
    is_folder,
    model_columns,
    option,
)
from vecinos.cli.terminal import as_json as plain
from vecinos.cli.terminal import print_json, tell
from vecinos.errors import VecinosError, counted, notice

if TYPE_CHECKING:
    import polars as pl

    from vecinos.readers import Source


def predict(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    cluster: Cluster,
    output: Annotated[
        str | None,
        option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .xlsx or .parquet file. Default: CSV on standard output.",
        ),
    ] = None,
    coverage: Annotated[
        float | None,
        option(
            metavar="SHARE",
            help="Add a set of classes, or an interval, that is right this often, such as 0.9.",
        ),
    ] = None,
    flag_far: Annotated[
        bool, option("--flag-far", help="Add a column that marks rows far from all training rows.")
    ] = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Write each row of DATA with its prediction and its probabilities.

    Example: vecinos predict penguins.vecinos new.csv -o predictions.csv
    """
    from vecinos.features.remarks import gathered_remarks
    from vecinos.writers import prediction_writer, refuse_overwriting

    refuse_overwriting(output, files_of(model_path, data))
    if output and is_folder(data) and located(data).resolve() in located(output).resolve().parents:
        raise VecinosError(
            f"{output!r} would become part of the table {data!r}; write it elsewhere"
        )
    refuse_for_shards(model_path, flag_far=flag_far)
    rows, to_file = 0, output not in (None, "-")
    with (
        cluster.model(model_path, jobs) as model,
        gathered_remarks() as remarks,
        reading.open(data, like=model) as source,
        _json_writer(source)
        if as_json and not to_file
        else prediction_writer(output, source) as writer,
        progress.task("Rows predicted", None) as advance,
    ):
        for batch in source.batches(model_columns(model, source)):
            remarks.first_row = batch.first_row
            added = model.predict_table(batch.typed, coverage=coverage, flag_far=flag_far)
            added.columns = _free_names(added.columns, batch.cells.columns)
            writer.write(batch.cells, added)
            rows += len(added)
            advance(len(added))
    if to_file:
        tell(f"Wrote {counted(rows, 'prediction')} to {output}")
        if as_json:
            print_json({"n_rows": rows, "output": output})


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


class _JsonRows:
    """One JSON array, written as the rows come."""

    def __init__(self, source: "Source") -> None:
        self.source, self.separator = source, "["

    def write(self, cells: "pl.DataFrame", added: "pl.DataFrame") -> None:
        for row in self.source.with_values(cells).hstack(added).iter_rows(named=True):
            print(self.separator, json.dumps(plain(row)), sep="\n", end="")
            self.separator = ","


@contextmanager
def _json_writer(source: "Source") -> Iterator[Any]:
    rows = _JsonRows(source)
    yield rows
    print("[]" if rows.separator == "[" else "\n]")
