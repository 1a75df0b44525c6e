"""The commands that need only a table: `check`, `impute` and `neighbors`."""

from typing import Annotated, Any

import typer

import vecinos
from vecinos.cli.options import AsJson, Data, Jobs, Keep, Output, Reading, option
from vecinos.cli.terminal import print_result, tell, tell_written, writer_for
from vecinos.cli.train_options import ColumnOptions, ColumnTypeOptions, check_power
from vecinos.errors import VecinosError
from vecinos.language import ngettext


def check(
    data: Data,
    columns: ColumnTypeOptions,
    reading: Reading,
    target: Annotated[
        str | None,
        option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column that you mean to predict. Also find its doubtful values, and columns "
            "that give it away.",
        ),
    ] = None,
    task: Annotated[
        str | None,
        option(
            metavar="TASK",
            help="classification or regression. Needed for a target of whole numbers that could "
            "be classes or amounts.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write every finding to a .csv, .tsv, .xlsx or .parquet file.",
        ),
    ] = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """List likely mistakes in a table, such as extreme values, wrong labels and copied rows.

    Example: vecinos check penguins.csv --target species
    """
    if as_json and output == "-":
        raise VecinosError("--json and -o - would both write to standard output; choose one")
    findings = vecinos.workflows.check(
        data,
        target,
        output,
        task=task,
        columns=columns.chosen(),
        reading=reading.options(),
        n_jobs=jobs,
        first_row=1,
    )
    if output != "-":
        print_result(findings, None, findings.to_dict() if as_json else None)
    if output not in (None, "-"):
        tell(
            ngettext(
                "Wrote {n:,} finding to {file}",
                "Wrote {n:,} findings to {file}",
                len(findings),
                file=output,
            )
        )


def impute(
    data: Data,
    output: Annotated[
        str,
        option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the filled table to this .csv, .tsv, .xlsx or .parquet file. Give - to "
            "print CSV.",
        ),
    ],
    columns: ColumnTypeOptions,
    reading: Reading,
    k: Annotated[
        int, option("-k", "--k", metavar="N", help="How many neighbours fill a blank.")
    ] = 5,
    weights: Annotated[
        str,
        option(
            metavar="NAME", help="How a vote depends on distance; vecinos info lists the choices."
        ),
    ] = "uniform",
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Fill the blanks of a table from the nearest rows, and say how well that works.

    Example: vecinos impute penguins.csv -o filled.csv
    """
    if as_json and output == "-":
        raise VecinosError("--json and -o - would both write to standard output; name a file")
    result = vecinos.workflows.impute(
        data,
        output,
        n_neighbors=k,
        weights=weights.lower(),
        columns=columns.chosen(),
        reading=reading.options(),
        n_jobs=jobs,
    )
    if output == "-":
        for line in str(result).split("\n"):
            tell(line)
    else:
        print_result(result, None, result.to_dict() if as_json else None)
        tell(
            ngettext(
                "Wrote {n:,} row to {file}",
                "Wrote {n:,} rows to {file}",
                result.n_rows,
                file=output,
            )
        )


def neighbors(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="The rows to search among: a table, or a model.")
    ],
    columns: ColumnOptions,
    reading: Reading,
    queries: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERIES",
            help="A table of the rows to find neighbours for. Default: those of DATA.",
        ),
    ] = None,
    k: Annotated[
        int | None,
        option(
            "-k",
            "--k",
            metavar="N",
            help="How many neighbours to list. Default: 5, or the model's k.",
        ),
    ] = None,
    output: Output = None,
    keep: Keep = None,
    metric: Annotated[
        str | None, option(metavar="NAME", help="The distance; vecinos info lists them.")
    ] = None,
    p: Annotated[
        float | None, option("--p", metavar="P", help="The power of --metric minkowski.")
    ] = None,
    scale: Annotated[
        str | None,
        option(metavar="NAME", help="How numbers are scaled; vecinos info lists the choices."),
    ] = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """List the rows that are most like each row. It needs no target.

    Example: vecinos neighbors penguins.csv -k 3 --same species -o alike.xlsx
    """
    check_power(p, metric)
    distance = {"metric": metric and metric.lower(), "p": p, "scale": scale and scale.lower()}
    given: dict[str, Any] = {name: value for name, value in distance.items() if value is not None}
    lines = vecinos.workflows.neighbors(
        data,
        queries,
        output,
        n_neighbors=k,
        columns=columns.columns(),
        keep=keep,
        reading=reading.options(),
        n_jobs=jobs,
        writer=writer_for(output, as_json),
        **given,
    )
    tell_written(ngettext("{n:,} neighbour", "{n:,} neighbours", lines), lines, output, as_json)
