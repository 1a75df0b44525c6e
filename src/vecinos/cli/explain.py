"""`vecinos explain`"""

from typing import Annotated

import vecinos
from vecinos.cli.json_rows import tell_written, writer_for
from vecinos.cli.options import (
    AsJson,
    Coverage,
    Data,
    Jobs,
    Keep,
    ModelPath,
    Reading,
    option,
    share,
    whole_numbers,
)
from vecinos.cli.terminal import print_json
from vecinos.errors import VecinosError
from vecinos.language import ngettext


def explain(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    row: Annotated[
        str | None,
        option(
            metavar="N",
            help="The rows of DATA to explain, counting from 1: such as 4, or 1-3,7, or all. "
            "Default with -o: all.",
        ),
    ] = None,
    top: Annotated[
        int | None,
        option(metavar="N", help="List the N neighbours that count most, and sum up the rest."),
    ] = None,
    output: Annotated[
        str | None,
        option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the neighbours to this table (.csv, .tsv, .xlsx or .parquet) or web page "
            "(.html). Give - to print CSV.",
        ),
    ] = None,
    coverage: Coverage = None,
    keep: Keep = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """List the training rows that voted for a row's prediction, and what sets each apart.

    Example: vecinos explain penguins.vecinos new.csv --top 5 -o comparables.xlsx
    """
    if row is None and output is None:
        raise VecinosError("say which row to explain, as in --row 1, or write all with -o FILE")
    rows = None if row is None or row.strip().lower() == "all" else whole_numbers("--row", row)
    if output is not None:
        count = vecinos.workflows.comparables(
            model_path,
            data,
            output,
            rows=rows,
            top=top,
            coverage=share("--coverage", coverage),
            keep=keep,
            reading=reading.options(),
            n_jobs=jobs,
            writer=writer_for(output, as_json),
        )
        tell_written(
            ngettext("the comparables of {n:,} row", "the comparables of {n:,} rows", count),
            count,
            output,
            as_json,
        )
        return
    if coverage or keep:
        flag = "--coverage" if coverage else "--keep"
        raise VecinosError(f"{flag} adds columns to a table of comparables; add -o FILE")
    explanations = vecinos.workflows.explain(
        model_path, data, rows, top=top, reading=reading.options(), n_jobs=jobs
    )
    if as_json:
        print_json([explanation.to_dicts()[0] for explanation in explanations])
    else:
        print(*explanations, sep="\n\n")
