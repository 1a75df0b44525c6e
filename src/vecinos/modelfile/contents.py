"""What a model file holds: the rows and the choices, from which the index is rebuilt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from vecinos.auto.core import AutoCore
from vecinos.auto.estimators import AutoKNNClassifier, AutoKNNRegressor
from vecinos.auto.learning import Learned
from vecinos.auto.validation import Validation
from vecinos.errors import VecinosError
from vecinos.estimators.base import NeighboursEstimator
from vecinos.estimators.classifier import KNNClassifier
from vecinos.estimators.core import Core
from vecinos.estimators.neighbors import NearestNeighbors
from vecinos.estimators.regressor import KNNRegressor
from vecinos.estimators.setting import Setting
from vecinos.features.training import Training
from vecinos.tuning.estimators import KNNClassifierCV, KNNRegressorCV
from vecinos.tuning.results import Tuning

ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(KNNClassifier, KNNClassifierCV, AutoKNNClassifier),
        *(KNNRegressor, KNNRegressorCV, AutoKNNRegressor),
        NearestNeighbors,
    )
}
_SAVED_FOLDS = "the saved folds"


@dataclass(frozen=True, eq=False)
class Contents:
    estimator: str
    parameters: dict[str, Any]
    training: Training
    setting: Setting
    positive: int = 0
    tuning: Tuning | None = None
    learned: Learned | None = None
    validation: Validation | None = None

    @classmethod
    def of(cls, model: NeighboursEstimator) -> "Contents":
        name = type(model).__name__
        if ESTIMATORS.get(name) is not type(model):
            raise VecinosError(f"only vecinos' own estimators can be saved, and this is a {name}")
        core, given = model._fitted, model.get_params(deep=False)
        for option in ("cv", "outer_cv"):
            if not isinstance(given.get(option), str | Real | None):
                given[option] = _SAVED_FOLDS  # a splitter is code, so its splits stand for it
        if not isinstance(given.get("random_state", 0), Real):
            given["random_state"] = None
        parameters = {name: _plain(value) for name, value in given.items()}
        tuning, validation = (getattr(model, part, None) for part in ("tuning_", "validation_"))
        found = tuning, core.learned if isinstance(core, AutoCore) else None, validation
        return cls(
            name, parameters, _to_be_saved(core.training), core.setting, model._positive, *found
        )

    def model(self) -> Any:
        model = ESTIMATORS[self.estimator](
            **{n: restored_parameter(v) for n, v in self.parameters.items()}
        )
        rows = self.training, self.setting
        core = Core(*rows) if self.learned is None else AutoCore(*rows, self.learned)
        model._install(core, self.positive)
        if self.validation is not None:
            model._install_validation(self.validation)
            if model.outer_cv == _SAVED_FOLDS:
                model.outer_cv = self.validation.folds
        if self.tuning is not None:
            model._install_tuning(self.tuning)
            if model.cv == _SAVED_FOLDS:
                model.cv = self.tuning.folds
        return model


def _to_be_saved(training: Training) -> Training:
    """An identifier that does not name the neighbours keeps its name, and none of its cells."""
    unused = {at for at, c in enumerate(training.columns) if c.kind == "identifier"}
    unused -= set(training.naming_columns)
    columns = tuple(
        replace(c, levels=()) if at in unused else c for at, c in enumerate(training.columns)
    )
    values = training.values
    if unused and values.size:
        values = values.copy()
        values[:, list(unused)] = np.nan
    return replace(training, columns=columns, values=values, time=None)


def _plain(value: Any) -> Any:
    """JSON's keys are all text, so a dict is kept as its pairs."""
    if isinstance(value, Mapping):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | Real | None) else [_plain(item) for item in value]


def restored_parameter(value: Any) -> Any:
    return dict(value["pairs"]) if isinstance(value, dict) else value
