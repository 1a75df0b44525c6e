"""`vecinos predict`"""

from typing import Annotated

import vecinos
from vecinos.cli.json_rows import tell_written, writer_for
from vecinos.cli.options import (
    AsJson,
    ClusterOptions,
    Coverage,
    Data,
    Jobs,
    Keep,
    ModelPath,
    Output,
    Reading,
    option,
    share,
)
from vecinos.cli.terminal import tell
from vecinos.language import _, ngettext


def predict(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    cluster: ClusterOptions,
    output: Output = None,
    coverage: Coverage = None,
    keep: Keep = None,
    flag_far: Annotated[
        bool, option("--flag-far", help="Add a column that marks rows far from all training rows.")
    ] = False,
    report: Annotated[
        str | None,
        option(
            metavar="HTML",
            help="Also write a web page that shows each row beside its neighbours. It includes "
            "those training rows.",
        ),
    ] = None,
    top: Annotated[
        int | None,
        option(metavar="N", help="How many neighbours that page shows for each row. Default: 10."),
    ] = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Write each row of DATA with its prediction and its probabilities.

    Example: vecinos predict penguins.vecinos new.csv -o predictions.csv
    """
    rows = vecinos.workflows.predict(
        model_path,
        data,
        output,
        coverage=share("--coverage", coverage),
        keep=keep,
        flag_far=flag_far,
        report=report,
        top=top,
        reading=reading.options(),
        cluster=cluster.cluster(),
        n_jobs=jobs,
        writer=writer_for(output, as_json),
    )
    tell_written(ngettext("{n:,} prediction", "{n:,} predictions", rows), rows, output, as_json)
    if report is not None:
        tell(_("Wrote the page to {file}", file=report))
