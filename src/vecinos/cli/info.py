"""`vecinos info`"""

from typing import Annotated

import typer

import vecinos
from vecinos.cli.options import AsJson
from vecinos.cli.terminal import print_json


def info(
    model_path: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="The model that vecinos train -o saved.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a model's settings. With no model, list the distances, scalings, weights and scores.

    Example: vecinos info penguins.vecinos
    """
    from vecinos.text import commands

    model = None if model_path is None else vecinos.workflows.describe(model_path)
    if as_json:
        print_json(commands.model_data(model) if model else commands.choices_data())
    else:
        print(commands.model_text(model) if model else commands.choices_text())
