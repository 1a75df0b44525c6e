"""The user's parameters, checked and resolved against the training table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from vecinos.distances.angular import Cosine
from vecinos.distances.base import Space
from vecinos.distances.catalogue import METRICS, SYNONYMS
from vecinos.distances.scaling import SCALINGS
from vecinos.errors import VecinosError, check_choice, counted, notice, spelled, suggestion
from vecinos.features.inference import by_position
from vecinos.features.notices import report_wild_cells
from vecinos.features.target import Target, find_label
from vecinos.features.training import Training
from vecinos.voting.poll import Rules
from vecinos.voting.weights import WEIGHTINGS


@dataclass(frozen=True)
class Setting:
    """Everything that decides a vote, but for the rows themselves."""

    n_neighbors: int
    metric: str
    scale: str | None
    column_weights: tuple[float, ...]  # 0 for a column that is left out
    p: float = 2.0
    weights: str = "uniform"
    tie_tolerance: float = 1e-4
    aggregate: str = "mean"
    class_weights: tuple[float, ...] | None = None
    balanced: bool = False
    # As in format 1: sets and intervals take no heed of copies or weights, and have one width.
    plain_calibration: bool = False

    def __post_init__(self) -> None:
        check_k(self.n_neighbors)
        check_choice("metric", self.metric, ["auto", *METRICS])
        check_choice("scale", self.scale, SCALINGS)
        check_choice("weights", self.weights, WEIGHTINGS)
        check_choice("aggregate", self.aggregate, ["mean", "median"])
        if not isinstance(self.p, Real) or not self.p >= 0.1:
            raise VecinosError(f"p must be a number of at least 0.1; got {self.p!r}")
        for amount in (self.tie_tolerance, *self.column_weights, *(self.class_weights or ())):
            check_amount("a tolerance or weight", amount)
        if not any(self.column_weights):
            raise VecinosError(
                "no column is left for the distance: each is an identifier, blank, or of weight 0"
            )

    @property
    def used(self) -> np.ndarray:
        """The positions of the columns that count."""
        return np.flatnonzero(self.column_weights)

    def used_values(self, values: np.ndarray) -> np.ndarray:
        return values if all(self.column_weights) else values.take(self.used, axis=1)

    def space(self, training: Training) -> Space:
        columns = tuple(training.columns[at] for at in self.used)
        weights = np.array(self.column_weights)[self.used]
        return Space(columns, weights, self.metric, self.scale, self.p)

    def rules(self, ks: Any = None) -> Rules:
        ks = np.array([self.n_neighbors] if ks is None else ks, np.int64)
        return Rules(ks, self.weights, self.tie_tolerance)


def resolve(params: Mapping[str, Any], training: Training) -> Setting:
    """From an estimator's parameters, each with one value."""
    weights = _column_weights(params.get("column_weights"), training)
    metric, scale = params["metric"], params["scale"]
    if isinstance(metric, str) and metric == "auto":
        kinds = {column.kind for column, w in zip(training.columns, weights, strict=True) if w}
        metric = "euclidean" if kinds <= {"numeric", "binary"} else "gower"
        if params["p"] != 2:  # as in scikit-learn, where p alone chooses the distance
            metric = "minkowski"
    tolerance, p = params.get("tie_tolerance", 0.0), params["p"]
    class_weight = params.get("class_weight")
    balanced = isinstance(class_weight, str) and class_weight == "balanced"
    setting = Setting(
        n_neighbors=check_k(params.get("n_neighbors", 1)),
        metric=SYNONYMS.get(metric, metric) if isinstance(metric, str) else metric,
        scale=None if isinstance(scale, str) and scale == "none" else scale,
        column_weights=weights,
        p=float(p) if isinstance(p, Real) else p,
        weights=params.get("weights", "uniform"),
        tie_tolerance=check_amount(spelled("tie_tolerance", "--tie-tolerance"), tolerance),
        aggregate=params.get("aggregate", "mean"),
        class_weights=None
        if class_weight is None or balanced
        else _class_weights(class_weight, training.y),
        balanced=balanced,
    )
    if setting.scale != "auto":
        return setting
    if _why_unscaled(setting, training):
        return replace(setting, scale=None)
    is_wild = any(training.columns[at].wild for at in setting.used)
    return setting if is_wild else replace(setting, scale="standard")


def _why_unscaled(setting: Setting, training: Training) -> str | None:
    if issubclass(METRICS[setting.metric].kind, Cosine):
        return f"scaling would change the angles that the {setting.metric} distance measures"
    if setting.metric == "gower" or any(
        training.columns[at].kind == "nominal" for at in setting.used
    ):
        return None
    return "every row has length 1" if training.has_unit_rows(setting.used) else None


def report_scaling(asked: Any, setting: Setting, training: Training) -> None:
    """Say what the scaling that was `asked` for came to, if it is not the standard one."""
    if isinstance(asked, str) and asked == "auto" and setting.scale is None:
        option = spelled("scale='standard'", "--scale standard")
        notice(
            f"the columns are not scaled, since {_why_unscaled(setting, training)}; to scale "
            f"them, pass {option}"
        )
    for at in setting.used.tolist() if SCALINGS[setting.scale].skips_wild_cells else ():
        if (column := training.columns[at]).wild:
            report_wild_cells(column, *training.wild_cells(at))


def check_k(k: Any, rows: int | None = None, of_what: str = "the training table") -> int:
    name = spelled("k (n_neighbors)", "k")
    if not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1:
        raise VecinosError(f"{name} must be a whole number of at least 1; got {k!r}")
    if rows is not None and int(k) > rows:
        samples = spelled(f" (n_samples={rows})", "")
        raise VecinosError(f"{name} is {k}, but {of_what} has only {counted(rows, 'row')}{samples}")
    return int(k)


def check_amount(what: str, amount: Any) -> float:
    if not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
        raise VecinosError(f"{what} must be a finite number, and not negative; got {amount!r}")
    return float(amount)


def _column_weights(given: Any, training: Training) -> tuple[float, ...]:
    names = [column.name for column in training.columns]
    if isinstance(given, list | tuple | np.ndarray):
        if len(given) != len(names):
            raise VecinosError(f"column_weights has {len(given)} weights for {len(names)} columns")
        given = dict(zip(names, given, strict=True))
    weights = [float(c.is_usable) for c in training.columns]
    for at, weight in by_position(
        given, names, spelled("column_weights", "--column-weight")
    ).items():
        weights[at] *= check_amount(f"the weight of column {names[at]!r}", weight)
    return tuple(weights)


def _class_weights(given: Any, target: Target) -> tuple[float, ...]:
    option, labels = spelled("class_weight", "--class-weight"), target.labels or ()
    if not isinstance(given, Mapping):
        raise VecinosError(
            f"{option} must be 'balanced', or a weight for some classes; got {given!r}"
        )
    weights = [1.0] * len(labels)
    for label, weight in given.items():
        at = find_label(label, labels)
        if at is None:
            raise VecinosError(
                f"{option} names {label!r}, which is not a class; "
                f"{suggestion(label, map(str, labels))}"
            )
        weights[at] = check_amount(f"the weight of class {label!r}", weight)
        if not weights[at]:
            raise VecinosError(
                f"the weight of class {label!r} is zero; to do without a class, drop its rows"
            )
    return tuple(weights)
