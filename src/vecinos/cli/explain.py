"""`vecinos explain`"""

from typing import Annotated

from vecinos.cli.options import (
    AsJson,
    Data,
    Jobs,
    ModelPath,
    Reading,
    is_folder,
    load_model,
    model_columns,
    option,
    whole_numbers,
)
from vecinos.cli.terminal import print_json
from vecinos.errors import VecinosError, counted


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
    from vecinos.features.remarks import gathered_remarks

    if is_folder(model_path):
        raise VecinosError(
            f"explain is not available for a model whose rows are in shards, and {model_path!r} is "
            "a folder"
        )
    numbers, model = whole_numbers("--row", row), load_model(model_path, jobs)
    with reading.open(data, like=model) as source:
        table = source.read(model_columns(model, source))
    for number in numbers:
        if not 1 <= number <= len(table):
            raise VecinosError(
                f"there is no row {number}: {data!r} has {counted(len(table), 'row')}, numbered "
                "from 1"
            )
    explanations = []
    with gathered_remarks() as remarks:
        for number in numbers:
            remarks.first_row = number - 1
            explanations.append(model.explain(table[number - 1 : number]))
    if as_json:
        print_json([explanation.to_dicts()[0] for explanation in explanations])
    else:
        print(*explanations, sep="\n\n")
