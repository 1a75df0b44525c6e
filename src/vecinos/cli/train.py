"""`vecinos train`"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from vecinos.atomic import check_writable
from vecinos.cli.options import AsJson, Data, Jobs, Reading, WithImportance, option
from vecinos.cli.reporting import Reporting
from vecinos.cli.terminal import print_json, tell
from vecinos.cli.train_options import Columns, Model, Validation
from vecinos.errors import VecinosError, check_choice

if TYPE_CHECKING:
    import polars as pl

_MOST_AMBIGUOUS_VALUES = 10
_FLAGS = {"n_neighbors": "-k", "column_weights": "--column-weight"}


def train(
    data: Data,
    target: Annotated[
        str, option("--target", "-t", metavar="COLUMN", help="The column to predict.")
    ],
    columns: Columns,
    model: Model,
    validation: Validation,
    reading: Reading,
    reporting: Reporting,
    output: Annotated[
        str | None,
        option(
            "--output", "-o", metavar="MODEL", help="Save the model; it holds the training rows."
        ),
    ] = None,
    task: Annotated[
        str | None,
        option(
            metavar="classification|regression",
            help="Needed for whole numbers with 3 to 10 values.",
        ),
    ] = None,
    importance: WithImportance = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Tune k by cross-validation, show how well it predicts, and save the model.

    Example: vecinos train penguins.csv --target species -o penguins.vecinos
    """
    import vecinos
    from vecinos.writers import refuse_overwriting

    if task is not None:
        check_choice("--task", task, ["classification", "regression"])
    if output is not None:
        check_writable(output)
        refuse_overwriting(output, [data, validation.folds_file])
    reporting.check([data, validation.folds_file, output])
    parameters = model.parameters()
    table = _read(data, target, columns, validation, reading)
    parameters |= validation.parameters(len(table.y)) | table.parameters
    estimator = _estimator(task or _task_of(table.y), parameters).set_params(n_jobs=jobs)
    estimator.fit(table.X, table.y, table.sample_weight, table.groups)

    ranked = vecinos.column_importance(estimator) if importance else None
    if output is not None:
        vecinos.save(estimator, output)
    reporting.write(estimator, None, ranked)
    if as_json:
        print_json(
            training_result(estimator) | ({"importance": ranked.to_dict()} if ranked else {})
        )
    else:
        print(training_text(estimator), *([ranked] if ranked else []), sep="\n\n")
    tell(
        f"Saved the model to {output}"
        if output
        else "The model was not saved; add -o MODEL to keep it."
    )


@dataclass(frozen=True)
class _Table:
    X: "pl.DataFrame"
    y: "pl.Series"
    sample_weight: "pl.Series | None"
    groups: "pl.Series | None"
    parameters: dict[str, Any]  # of the estimator, about these columns


def _read(
    data: str, target: str, columns: Columns, validation: Validation, reading: Reading
) -> _Table:
    with reading.open(data) as source:
        jobs = {"target": target, "row weight": columns.sample_weight, "group": validation.group}
        found = {job: source.find(name) for job, name in jobs.items() if name is not None}
        reserved = {name: job for job, name in found.items()}
        if len(reserved) < len(found):
            raise VecinosError("--target, --sample-weight and --group must be different columns")
        predictors, types = columns.predictors(source, reserved), columns.types(source)
        if not predictors:
            raise VecinosError(f"no column is left to predict {found['target']!r} from")
        source.declare(types)
        frame = source.read([*predictors, *reserved])
        parameters = {
            "column_types": {name: kind for name, kind in types.items() if name in predictors},
            "column_weights": columns.weights(source),
        }
    y, weights, groups = (frame[found[job]] if job in found else None for job in jobs)
    assert y is not None
    return _Table(frame[predictors], y, weights, groups, {n: v for n, v in parameters.items() if v})


def _task_of(y: "pl.Series") -> str:
    if not y.dtype.is_numeric():
        return "regression" if y.dtype.is_temporal() else "classification"
    values = y.cast(float).drop_nans().drop_nulls().unique()
    if len(values) <= 2:
        return "classification"
    if len(values) <= _MOST_AMBIGUOUS_VALUES and (values == values.round()).all():
        raise VecinosError(
            f"the target {y.name!r} holds {len(values)} different whole numbers, which could be "
            "classes or amounts; pass --task classification or --task regression"
        )
    return "regression"


def _estimator(task: str, parameters: dict[str, Any]) -> Any:
    import vecinos

    estimator = (vecinos.KNNRegressorCV if task == "regression" else vecinos.KNNClassifierCV)()
    for name in parameters.keys() - estimator.get_params():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        raise VecinosError(f"{flag} does not apply to {task}")
    return estimator.set_params(**parameters)


def training_text(model: Any) -> str:
    from vecinos.display import Text

    held_out = model.evaluate_held_out()
    heading = f"Held-out predictions, each of {held_out.n_rows:,} rows counted once:"
    return Text([*model.summary().blocks, "", heading, "", *held_out.blocks()])


def training_result(model: Any) -> dict[str, Any]:
    results = model.cv_results_
    is_classifier = hasattr(model, "classes_")
    classes = (
        {"classes": model.classes_, "positive": model.positive_, "threshold": model.threshold_}
        if is_classifier
        else {}
    )
    return {
        "task": "classification" if is_classifier else "regression",
        "target": model.target_name_,
        "n_rows": model.n_samples_fit_,
        "columns": model.column_types_,
        **classes,
        "resampling": model.tuning_.folds.description,
        "n_rows_scored": model.tuning_.rows_scored,
        "scoring": model.scoring_,
        "best_params": model.best_params_,
        "best_score": model.best_score_,
        "held_out": model.evaluate_held_out().to_dict(),
        "results": [
            dict(zip(results, line, strict=True)) for line in zip(*results.values(), strict=True)
        ],
    }
