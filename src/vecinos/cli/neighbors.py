"""`vecinos neighbors`"""

from typing import Annotated, Any

import typer

import vecinos
from vecinos.cli.json_rows import tell_written, writer_for
from vecinos.cli.options import AsJson, Jobs, Keep, Output, Reading, option
from vecinos.cli.train_options import ColumnOptions, check_power
from vecinos.language import ngettext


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
