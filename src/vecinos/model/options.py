"""What a user can ask of a model, before any table is seen."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from vecinos.data.constraints import Constraints
from vecinos.errors import VecinosError, spelled

_TABLE = ("column_types", "same", "earlier", "within", "location", "n_jobs")
_DISTANCE = (*_TABLE, "n_neighbors", "metric", "p", "scale", "column_weights")
_VOTE = (*_DISTANCE, "weights", "tie_tolerance")
_FOLDS = ("n_repeats", "scoring", "random_state")
_TUNED = (*_VOTE, *_FOLDS, "cv", "select")
_AUTO = (*_TABLE, *_FOLDS, "n_neighbors", "column_weights", "adjust", "outer_cv")
_CLASSES = ("class_weight", "positive")

# Each estimator's parameters, known here so that a command need not import scikit-learn.
OPTIONS_OF = {
    "NearestNeighbors": _DISTANCE,
    "KNNClassifier": (*_VOTE, *_CLASSES),
    "KNNRegressor": (*_VOTE, "aggregate"),
    "KNNClassifierCV": (*_TUNED, *_CLASSES, "threshold"),
    "KNNRegressorCV": (*_TUNED, "aggregate"),
    "AutoKNNClassifier": (*_AUTO, *_CLASSES, "threshold"),
    "AutoKNNRegressor": _AUTO,
}


@dataclass(frozen=True, eq=False)
class Options:
    """An estimator's name and its parameters, unchecked. The estimators say what each means."""

    estimator: str
    n_neighbors: Any = None
    metric: Any = "auto"
    p: Any = 2
    scale: Any = "auto"
    weights: Any = "uniform"
    aggregate: Any = "mean"
    column_types: Any = None
    column_weights: Any = None
    same: Any = None
    earlier: Any = None
    within: Any = None
    location: Any = None
    class_weight: Any = None
    positive: Any = None
    tie_tolerance: Any = 1e-4
    cv: Any = None
    n_repeats: Any = None
    scoring: Any = None
    select: Any = "best"
    threshold: Any = "auto"
    adjust: Any = True
    outer_cv: Any = None
    random_state: Any = 0
    n_jobs: Any = None

    @property
    def has_target(self) -> bool:
        return self.estimator != "NearestNeighbors"

    @property
    def has_classes(self) -> bool:
        return "Classifier" in self.estimator

    @property
    def is_tuned(self) -> bool:
        return self.estimator.endswith("CV")

    @property
    def is_auto(self) -> bool:
        return self.estimator.startswith("Auto")

    @property
    def asked_threshold(self) -> Any:
        return self.threshold if "threshold" in OPTIONS_OF[self.estimator] else None

    def constraints(self, names: list[str]) -> Constraints:
        return Constraints.named(self.same, self.earlier, names, self.within, self.location)

    def as_dict(self) -> dict[str, Any]:
        """Return the options that this estimator takes, by name."""
        return {name: getattr(self, name) for name in sorted(OPTIONS_OF[self.estimator])}

    def seed(self) -> int:
        state = self.random_state
        if state is None or isinstance(state, np.random.Generator | np.random.RandomState):
            return int((state or np.random.default_rng()).random() * 2**32)
        if not isinstance(state, Integral) or int(state) < 0:
            option = spelled("random_state", "--seed")
            raise VecinosError(
                "{option} must be a whole number, 0 or more; got {state!r}",
                option=option,
                state=state,
            )
        return int(state)
