"""Choosing the estimator that `train` fits, from its target and its options."""

from typing import Any

import numpy as np

from vecinos.data.labels import MOST_CLASSES, column_cells
from vecinos.data.names import is_class_name
from vecinos.errors import VecinosError, check_choice, option_name, spelled
from vecinos.model.options import OPTIONS_OF, Options

_MOST_AMBIGUOUS_VALUES = 10
_FLAGS = {"n_neighbors": "-k", "column_weights": "--column-weight"}


def options_for(y: Any, task: str | None, auto: bool, given: dict[str, Any]) -> Options:
    """Return the options of the tuned or Auto estimator that suits the target `y`."""
    task = _task_of(y) if task is None else task
    check_choice(option_name("task"), task, ["classification", "regression"])
    kind = "KNNRegressor" if task == "regression" else "KNNClassifier"
    estimator = f"Auto{kind}" if auto else f"{kind}CV"
    if auto:
        cv = given.pop("cv", None)
        given = {"outer_cv": "auto" if cv is None else cv} | given
        if isinstance(ks := given.get("n_neighbors"), list) and len(ks) == 1:
            given["n_neighbors"] = ks[0]
    for name in sorted(given.keys() - set(OPTIONS_OF[estimator])):
        flag = spelled(name, _FLAGS.get(name) or option_name(name))
        where = f"with {option_name('auto')}" if name in OPTIONS_OF[f"{kind}CV"] else f"to {task}"
        raise VecinosError(f"{flag} does not apply {where}")
    return Options(estimator, **given)


def _task_of(y: Any) -> str:
    name, cells = column_cells(y, "y")
    if cells.levels is not None or cells.type != "number":
        return "regression" if cells.type in ("date", "duration") else "classification"
    values = np.unique(cells.numbers)
    if len(values) <= 2:
        return "classification"
    most = MOST_CLASSES if is_class_name(name or "") else _MOST_AMBIGUOUS_VALUES
    if len(values) <= most and not (values % 1).any():
        choices = spelled(
            "task='classification' or task='regression'",
            "--task classification or --task regression",
        )
        raise VecinosError(
            f"the target {cells.name!r} holds {len(values)} different whole numbers, which could "
            f"be classes or amounts; pass {choices}"
        )
    return "regression"
