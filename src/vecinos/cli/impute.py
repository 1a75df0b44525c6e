"""`vecinos impute`"""

from typing import Annotated

import vecinos
from vecinos.cli.options import AsJson, Data, Jobs, Reading, option
from vecinos.cli.terminal import print_result, tell
from vecinos.cli.train_options import ColumnTypeOptions
from vecinos.errors import VecinosError
from vecinos.language import ngettext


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
