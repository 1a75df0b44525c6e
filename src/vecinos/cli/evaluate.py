"""`vecinos evaluate`"""

from typing import Annotated

from vecinos.cli.cluster import Cluster, files_of, refuse_for_shards
from vecinos.cli.options import (
    AsJson,
    Data,
    Jobs,
    ModelPath,
    Reading,
    WithImportance,
    model_columns,
    option,
)
from vecinos.cli.reporting import Reporting
from vecinos.cli.terminal import print_json
from vecinos.errors import VecinosError


def evaluate(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    reporting: Reporting,
    cluster: Cluster,
    target: Annotated[
        str | None,
        option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The true values. Default: the column trained on.",
        ),
    ] = None,
    importance: WithImportance = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Score a model on rows whose target is known: the confusion matrix, or the errors.

    Example: vecinos evaluate penguins.vecinos test.csv
    """
    import vecinos

    refuse_for_shards(model_path, **vars(reporting))
    reporting.check([*files_of(model_path, data)])
    with cluster.model(model_path, jobs) as model:
        model.target_name_ = target or model.target_name_  # so that it is read as the target was
        if model.target_name_ is None:
            raise VecinosError(
                "the model's target had no name; say which column it is with --target"
            )
        with reading.open(data, like=model) as source:
            target = source.find(model.target_name_)
            predictors = model_columns(model, source, besides=target)
            if target in predictors:
                raise VecinosError(
                    f"column {target!r} is one of the model's predictors, not its target"
                )
            table = source.read([*predictors, target])
        X, y = table[predictors], table[target]
        evaluation = model.evaluate(X, y)
        ranked = vecinos.column_importance(model, X, y) if importance else None
        reporting.write(model, evaluation, ranked)
    if as_json:
        print_json(evaluation.to_dict() | ({"importance": ranked.to_dict()} if ranked else {}))
    else:
        print(evaluation, *([ranked] if ranked else []), sep="\n\n")
