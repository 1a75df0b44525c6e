"""Choosing the estimator that `train` fits, from its target and its options."""

from typing import Any

from vecinos.data.targets import infer_task
from vecinos.errors import VecinosError, option_name
from vecinos.model.options import OPTIONS_OF, Options


def options_for(y: Any, task: str | None, auto: bool, given: dict[str, Any]) -> Options:
    """Return the options of the tuned or Auto estimator that suits the target `y`."""
    task = infer_task(y, task)
    kind = "KNNRegressor" if task == "regression" else "KNNClassifier"
    estimator = f"Auto{kind}" if auto else f"{kind}CV"
    if auto:
        cv = given.pop("cv", None)
        given = {"outer_cv": "auto" if cv is None else cv} | given
        if isinstance(ks := given.get("n_neighbors"), list) and len(ks) == 1:
            given["n_neighbors"] = ks[0]
    for name in sorted(given.keys() - set(OPTIONS_OF[estimator])):
        flag = option_name(name)
        if name in OPTIONS_OF[f"{kind}CV"]:
            raise VecinosError(
                "{option} does not apply with {auto}", option=flag, auto=option_name("auto")
            )
        if task == "regression":
            raise VecinosError("{option} does not apply to regression", option=flag)
        raise VecinosError("{option} does not apply to classification", option=flag)
    return Options(estimator, **given)
