"""`vecinos check`"""

from typing import Annotated

import vecinos
from vecinos.cli.options import AsJson, Data, Jobs, Reading, option
from vecinos.cli.terminal import print_result, tell
from vecinos.cli.train_options import ColumnTypeOptions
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
