"""`vecinos update`"""

import csv
from typing import Annotated

import vecinos
from vecinos.cli.options import AsJson, Jobs, ModelPath, Reading, option, split_list, whole_numbers
from vecinos.cli.terminal import print_result, tell
from vecinos.errors import VecinosError
from vecinos.language import _


def update(
    model_path: ModelPath,
    reading: Reading,
    add: Annotated[
        list[str] | None,
        option(metavar="FILE", help="Predict this table's rows, show their scores, and add them."),
    ] = None,
    remove: Annotated[
        list[str] | None,
        option(
            metavar="ID,ID",
            help="Remove the rows with these identifiers or, if the model has none, these numbers.",
        ),
    ] = None,
    remove_rows: Annotated[
        list[str] | None,
        option(metavar="4,10-12", help="Remove the rows with these numbers, counting from 1."),
    ] = None,
    output: Annotated[
        str | None,
        option("--output", "-o", metavar="MODEL", help="Save to this file. Default: MODEL itself."),
    ] = None,
    target: Annotated[
        str | None,
        option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The new rows' column of true values. Default: the target used in training.",
        ),
    ] = None,
    sample_weight: Annotated[
        str | None, option(metavar="COLUMN", help="The new rows' column of weights.")
    ] = None,
    ordinal: Annotated[
        list[str] | None,
        option(metavar="A=low,high", help="All the levels of a column that gains one, in order."),
    ] = None,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Add or remove a model's rows, and keep all that it learned.

    Example: vecinos update price.vecinos --add march.csv --remove H0042
    """
    if add and len(add) > 1:
        raise VecinosError("--add takes one file; run the command once for each")
    orders = {}
    for text in ordinal or ():
        name, equals, levels = text.partition("=")
        if not equals:
            raise VecinosError(
                "--ordinal takes the form size=low,mid,high; got {text!r}", text=text
            )
        orders[name.strip()] = split_list(levels)
    _model, done = vecinos.workflows.update(
        model_path,
        output,
        add=add[0] if add else None,
        remove=[name for text in remove or () for name in _names(text)],
        remove_rows=[n for text in remove_rows or () for n in whole_numbers("--remove-rows", text)],
        target=target,
        sample_weight=sample_weight,
        ordinal=orders,
        reading=reading.options(),
        n_jobs=jobs,
    )
    print_result(done, None, done.to_dict() if as_json else None)
    tell(_("Saved the model to {file}", file=output or model_path))


def _names(text: str) -> list[str]:
    """Split identifiers as a line of CSV, in which one that holds a comma has double quotes."""
    lines = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for line in lines for name in line if name.strip()]
