"""`vecinos predict`"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import vecinos
from vecinos.cli.options import AsJson, ClusterOptions, Data, Jobs, ModelPath, Reading, option
from vecinos.cli.terminal import as_json as plain
from vecinos.cli.terminal import print_json, tell
from vecinos.errors import counted

if TYPE_CHECKING:
    import polars as pl

    from vecinos.io.readers import Batch


def predict(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    cluster: ClusterOptions,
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
    from vecinos.io.writers import prediction_writer

    to_file = output not in (None, "-")
    rows = vecinos.workflows.predict(
        model_path,
        data,
        output,
        coverage=coverage,
        flag_far=flag_far,
        reading=reading.options(),
        cluster=cluster.cluster(),
        n_jobs=jobs,
        writer=_json_writer if as_json and not to_file else prediction_writer,
    )
    if to_file:
        tell(f"Wrote {counted(rows, 'prediction')} to {output}")
        if as_json:
            print_json({"n_rows": rows, "output": output})


class _JsonRows:
    """One JSON array, written as the rows come."""

    separator = "["

    def write(self, batch: "Batch", added: "pl.DataFrame") -> None:
        for row in batch.values.hstack(added).iter_rows(named=True):
            print(self.separator, json.dumps(plain(row)), sep="\n", end="")
            self.separator = ","


@contextmanager
def _json_writer(*_: object) -> Iterator[Any]:
    rows = _JsonRows()
    yield rows
    print("[]" if rows.separator == "[" else "\n]")
