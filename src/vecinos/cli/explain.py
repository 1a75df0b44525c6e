"""`vecinos explain`"""

from typing import Annotated

import vecinos
from vecinos.cli.options import AsJson, Data, Jobs, ModelPath, Reading, option, whole_numbers
from vecinos.cli.terminal import print_json


def explain(
    model_path: ModelPath,
    data: Data,
    row: Annotated[
        str,
        option(metavar="N", help="Which row of DATA; the first under the header is 1. Or 1-3,7."),
    ],
    reading: Reading,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """List the training rows that voted for a row's prediction, and what sets each apart.

    Example: vecinos explain penguins.vecinos new.csv --row 1
    """
    rows, options = whole_numbers("--row", row), reading.options()
    explanations = vecinos.workflows.explain(model_path, data, rows, reading=options, n_jobs=jobs)
    if as_json:
        print_json([explanation.to_dicts()[0] for explanation in explanations])
    else:
        print(*explanations, sep="\n\n")
