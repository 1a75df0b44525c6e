"""The commands that use a saved model: `predict`, `evaluate`, `explain` and `info`."""

from typing import Annotated

import typer

import vecinos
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
    Reporting,
    WithImportance,
    option,
    share,
    whole_numbers,
)
from vecinos.cli.terminal import print_json, print_result, tell, tell_written, writer_for
from vecinos.errors import VecinosError
from vecinos.language import _, ngettext

Exclude = Annotated[
    str | None,
    option(
        metavar="FILE",
        help="Reject some rows' neighbours: a table of query and neighbor, or a workbook of "
        "comparables in which they are marked.",
    ),
]
Only = Annotated[
    str | None,
    option(metavar="FILE", help="Name some rows' neighbours, in a table of query and neighbor."),
]


def predict(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    cluster: ClusterOptions,
    output: Output = None,
    coverage: Coverage = None,
    keep: Keep = None,
    exclude: Exclude = None,
    only: Only = None,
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
        exclude=exclude,
        only=only,
        reading=reading.options(),
        cluster=cluster.cluster(),
        n_jobs=jobs,
        writer=writer_for(output, as_json),
    )
    tell_written(ngettext("{n:,} prediction", "{n:,} predictions", rows), rows, output, as_json)
    if report is not None:
        tell(_("Wrote the page to {file}", file=report))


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
    exclude: Exclude = None,
    only: Only = None,
    adjustments: Annotated[
        bool,
        option("--adjustments", help="Give every column's part of each neighbour's adjustment."),
    ] = False,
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
            adjustments=adjustments,
            exclude=exclude,
            only=only,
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
        raise VecinosError("{flag} adds columns to a table of comparables; add -o FILE", flag=flag)
    explanations = vecinos.workflows.explain(
        model_path,
        data,
        rows,
        top=top,
        adjustments=adjustments,
        exclude=exclude,
        only=only,
        reading=reading.options(),
        n_jobs=jobs,
    )
    if as_json:
        print_json([explanation.to_dicts()[0] for explanation in explanations])
    else:
        print(*explanations, sep="\n\n")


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
