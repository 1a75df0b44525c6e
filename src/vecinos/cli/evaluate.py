"""`vecinos evaluate`"""

from typing import Annotated

import vecinos
from vecinos.cli.options import (
    AsJson,
    ClusterOptions,
    Data,
    Jobs,
    ModelPath,
    Reading,
    Reporting,
    WithImportance,
    option,
)
from vecinos.cli.terminal import print_result


def evaluate(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    reporting: Reporting,
    cluster: ClusterOptions,
    target: Annotated[
        str | None,
        option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column of true values. Default: the target used in training.",
        ),
    ] = None,
    importance: WithImportance = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Score a model on rows whose true values are known.

    Example: vecinos evaluate penguins.vecinos test.csv
    """
    scores, ranked, plots = vecinos.workflows.evaluate(
        model_path,
        data,
        target,
        importance=importance,
        reading=reading.options(),
        reports=reporting.reports(),
        cluster=cluster.cluster(),
        n_jobs=jobs,
    )
    reporting.tell(len(plots))
    print_result(scores, ranked, scores.to_dict() if as_json else None)
