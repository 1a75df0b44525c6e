"""`vecinos train`"""

from typing import Annotated

import vecinos
from vecinos.cli.options import (
    AsJson,
    ClusterOptions,
    Data,
    Jobs,
    Reading,
    Reporting,
    WithImportance,
    option,
)
from vecinos.cli.terminal import print_result, tell
from vecinos.cli.train_options import ColumnOptions, ModelOptions, ValidationOptions
from vecinos.errors import VecinosError
from vecinos.language import _


def train(
    data: Data,
    target: Annotated[
        str,
        option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column to predict: its name, its position from 1, or the word last.",
        ),
    ],
    columns: ColumnOptions,
    model: ModelOptions,
    validation: ValidationOptions,
    reading: Reading,
    reporting: Reporting,
    cluster: ClusterOptions,
    output: Annotated[
        str | None,
        option(
            "--output",
            "-o",
            metavar="MODEL",
            help="Save the model to this file. It holds the training rows.",
        ),
    ] = None,
    task: Annotated[
        str | None,
        option(
            metavar="TASK",
            help="classification or regression. Needed only when the target is whole numbers "
            "that could be classes.",
        ),
    ] = None,
    auto: Annotated[
        bool,
        option(
            "--auto",
            help="Also learn how much each column counts. It is slower, and often more accurate.",
        ),
    ] = False,
    no_adjust: Annotated[
        bool,
        option(
            "--no-adjust",
            help="With --auto, do not adjust the neighbours' targets for how they differ from "
            "the row.",
        ),
    ] = False,
    sample_weight: Annotated[
        str | None,
        option(metavar="COLUMN", help="Multiply each row's vote by this column.", panel="Columns"),
    ] = None,
    importance: WithImportance = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Choose k by cross-validation, show how well the model predicts, and save it.

    Example: vecinos train penguins.csv --target species -o penguins.vecinos
    """
    from vecinos.text import commands

    if no_adjust and not auto:
        raise VecinosError("--no-adjust only applies with --auto")
    options = model.options() | validation.options(auto) | ({"adjust": False} if no_adjust else {})
    fitted, ranked, plots = vecinos.workflows.train(
        data,
        target,
        output,
        task=task,
        auto=auto,
        columns=columns.columns(sample_weight, validation.group, validation.time),
        folds_file=validation.folds_file,
        test=validation.test_rows(),
        compare=validation.compare,
        importance=importance,
        reading=reading.options(),
        reports=reporting.reports(),
        cluster=cluster.cluster(),
        n_jobs=jobs,
        **options,
    )
    reporting.tell(len(plots))
    if as_json:
        print_result(None, ranked, commands.training_data(fitted))
    else:
        print_result(commands.training_text(fitted), ranked)
    tell(
        _("Saved the model to {file}", file=output)
        if output
        else _("The model was not saved; add -o MODEL to keep it.")
    )
    if fitted.data.is_local and not (auto or as_json):
        print(f"\n{_(commands.AUTO_HINT)}")
