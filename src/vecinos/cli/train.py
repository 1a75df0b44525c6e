"""`vecinos train`"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from vecinos.cli.cluster import Cluster, lazy_columns
from vecinos.cli.options import AsJson, Data, Jobs, Reading, WithImportance, is_folder, option
from vecinos.cli.reporting import Reporting
from vecinos.cli.results import training_result, training_text
from vecinos.cli.terminal import print_json, tell
from vecinos.cli.train_options import Columns, Model, Validation
from vecinos.errors import VecinosError, check_choice
from vecinos.schema.habits import Habits

if TYPE_CHECKING:
    import polars as pl

_MOST_AMBIGUOUS_VALUES = 10
_FLAGS = {"n_neighbors": "-k", "column_weights": "--column-weight"}
_AUTO_HINT = (
    "Try --auto, which also learns how much each column should count; it is often more accurate."
)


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
    cluster: Cluster,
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
            help="Needed for whole numbers that could be classes.",
        ),
    ] = None,
    auto: Annotated[
        bool, option("--auto", help="Learn the distance too: column weights, kernel and k.")
    ] = False,
    no_adjust: Annotated[
        bool, option("--no-adjust", help="With --auto, keep to the neighbours' pure vote.")
    ] = False,
    importance: WithImportance = False,
    as_json: AsJson = False,
    jobs: Jobs = None,
) -> None:
    """Tune k by cross-validation, show how well it predicts, and save the model.

    Example: vecinos train penguins.csv --target species -o penguins.vecinos
    """
    from vecinos.readers import names_a_table
    from vecinos.writers import refuse_overwriting

    if task is not None:
        check_choice("--task", task, ["classification", "regression"])
    if output is not None and (output == "-" or names_a_table(output)):
        raise VecinosError(f"-o names the model's file, such as model.vecinos; got {output!r}")
    local_options = {**vars(reading), **vars(reporting), "auto": auto, "importance": importance}
    cluster.check_training(data, output, **local_options)
    refuse_overwriting(output, [data, validation.folds_file])
    reporting.check([data, validation.folds_file, output])
    if no_adjust and not auto:
        raise VecinosError("--no-adjust only applies with --auto")
    parameters = model.parameters() | ({"adjust": False} if no_adjust else {})
    table = _read(data, target, columns, validation, reading)
    parameters |= validation.parameters(len(table.y), auto) | table.parameters
    home = import_module("vecinos.dask" if is_folder(data) else "vecinos")
    with cluster.running():
        task = task or _task_of(table.y)
        estimator = _estimator(home, task, auto, parameters).set_params(n_jobs=jobs)
        estimator.fit(
            table.give_up_predictors(), table.y, table.sample_weight, table.groups, table.time
        )
        estimator._remember(table.habits)

        ranked = home.column_importance(estimator) if importance else None
        if output is not None:
            home.save(estimator, output)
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
    if not (auto or as_json or is_folder(data)):
        print(f"\n{_AUTO_HINT}")


@dataclass
class _Table:
    X: "pl.DataFrame | None"
    y: "pl.Series"
    sample_weight: "pl.Series | None"
    groups: "pl.Series | None"
    time: "pl.Series | None"
    parameters: dict[str, Any]  # of the estimator, about these columns
    habits: Habits

    def give_up_predictors(self) -> Any:
        """The model makes its own copy, and a large table should not be held twice."""
        X, self.X = self.X, None
        return X


def _read(
    data: str, target: str, columns: Columns, validation: Validation, reading: Reading
) -> _Table:
    import polars as pl

    with reading.open(data) as source:
        jobs = {"target": target, "row weight": columns.sample_weight, "group": validation.group}
        found = {job: source.find(name) for job, name in jobs.items() if name is not None}
        reserved = {name: job for job, name in found.items()}
        if len(reserved) < len(found):
            raise VecinosError("--target, --sample-weight and --group must be different columns")
        predictors, types = columns.predictors(source, reserved), columns.types(source)
        if not predictors:
            raise VecinosError(f"no column is left to predict {found['target']!r} from")
        time = validation.time and source.find(validation.time)
        source.declare(types)
        frame = (
            lazy_columns(source)
            if is_folder(data)
            else source.read(list(dict.fromkeys([*predictors, *reserved, *filter(None, [time])])))
        )
        habits, name = source.habits, found["target"]
        if not source.stores_types and frame[name].dtype == pl.Boolean:
            source.declare({name: "nominal"})  # so that FALSO is predicted as FALSO
            frame = frame.with_columns(source.read([name]))
        typed = [*predictors, *[name] * (types.get(name) == "numeric")]
        parameters = {
            "column_types": {name: kind for name, kind in types.items() if name in typed},
            "column_weights": columns.weights(source),
        }
    y, weights, groups = (frame[found[job]] if job in found else None for job in jobs)
    assert y is not None
    return _Table(
        frame[predictors],
        y,
        weights,
        groups,
        frame[time] if time else None,
        {n: v for n, v in parameters.items() if v},
        habits,
    )


def _task_of(y: Any) -> str:
    from vecinos.features.target import MOST_CLASSES
    from vecinos.schema.names import is_class_name

    if hasattr(y, "some_values"):  # a column of a folder, which only the workers read
        y = y.some_values(MOST_CLASSES)
    if not y.dtype.is_numeric():
        return "regression" if y.dtype.is_temporal() else "classification"
    values = y.cast(float).drop_nans().drop_nulls().unique()
    if len(values) <= 2:
        return "classification"
    most = MOST_CLASSES if is_class_name(y.name) else _MOST_AMBIGUOUS_VALUES
    if len(values) <= most and (values == values.round()).all():
        raise VecinosError(
            f"the target {y.name!r} holds {len(values)} different whole numbers, which could be "
            "classes or amounts; pass --task classification or --task regression"
        )
    return "regression"


def _estimator(home: Any, task: str, auto: bool, parameters: dict[str, Any]) -> Any:
    kind = "KNNRegressor" if task == "regression" else "KNNClassifier"
    estimator = getattr(home, f"Auto{kind}" if auto else f"{kind}CV")()
    for name in parameters.keys() - estimator.get_params():
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        plain = getattr(home, f"{kind}CV")().get_params()
        raise VecinosError(
            f"{flag} does not apply " + ("with --auto" if name in plain else f"to {task}")
        )
    return estimator.set_params(**parameters)
