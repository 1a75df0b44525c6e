"""The user's options, checked and resolved against the training table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from vecinos.data.as_trained import Scale
from vecinos.data.checks.numbers import has_unit_rows
from vecinos.data.columns import by_position
from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.constraints import Constraints
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.partitions import Partitions
from vecinos.data.places import COORDINATES
from vecinos.data.schema import Schema, Target
from vecinos.data.tables.names import coordinate_named
from vecinos.data.targets import find_label
from vecinos.data.training.notices import report_outliers
from vecinos.engine.distances.base import MetricSpec
from vecinos.engine.distances.registry import METRICS, SYNONYMS
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.errors import VecinosError, check_choice, spelled, suggestion
from vecinos.model.options import Options
from vecinos.model.voting.weights import KRIGING, WEIGHTINGS, Weighting, weighting_for
from vecinos.notices import Notice, record
from vecinos.phrase import N_, Nn_


@dataclass(frozen=True)
class Parameters:
    """Everything that decides a prediction, apart from the training rows themselves."""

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
    constraints: Constraints = field(default_factory=Constraints)
    # These have a weight of 0, and are still read, since another of the model's settings uses them.
    idle_columns: tuple[int, ...] = ()
    # If Auto learned how each block's weight divides, each coordinate's proportion of its column's.
    proportions: tuple[float, ...] = ()
    # These training rows are not merged with their copies, since some query rejects or names them.
    unmerged_rows: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_k(self.n_neighbors)
        check_choice("metric", self.metric, ["auto", *METRICS])
        check_choice("scale", self.scale, SCALINGS)
        check_choice("weights", self.weights, [*WEIGHTINGS, KRIGING])
        check_choice("aggregate", self.aggregate, ["mean", "median"])
        if not isinstance(self.p, Real) or not self.p >= 0.1:
            raise VecinosError("p must be a number of at least 0.1; got {p!r}", p=self.p)
        weights = *self.column_weights, *self.proportions, *(self.class_weights or ())
        for amount in {self.tie_tolerance, *weights}:
            check_amount(N_("a tolerance or weight"), amount)
        if not any(self.column_weights):
            if self.constraints.same:
                raise VecinosError(
                    "no column is left for the distance: each is an identifier, blank, or of "
                    "weight 0, or is the same in all neighbours"
                )
            raise VecinosError(
                "no column is left for the distance: each is an identifier, blank, or of weight 0"
            )

    @cached_property
    def used(self) -> np.ndarray:
        """The positions of the columns that count in the distance, and of any idle ones."""
        return np.union1d(np.flatnonzero(self.column_weights), np.array(self.idle_columns, int))

    @cached_property
    def input_columns(self) -> list[int]:
        """The positions of the columns that a query must have, for the distance or a constraint."""
        return list(dict.fromkeys([*self.used.tolist(), *self.constraints.columns]))

    @property
    def weighting(self) -> Weighting:
        return weighting_for(self.weights, len(self.column_weights) - self.column_weights.count(0))

    def depth(self, k: int) -> int:
        """Return how many neighbours a vote of k needs. Some kernels look at one more."""
        return k + (self.weights != KRIGING and WEIGHTINGS[self.weights].depends_on_k)

    def coordinate_weights(self, schema: Schema) -> np.ndarray:
        """Divide each column's weight among its coordinates, so that a block weighs as one."""
        weights = schema.coordinates.repeated(np.array(self.column_weights))
        return weights * (self.proportions or schema.coordinates.proportions)

    def scale_as_trained(self, dataset: Dataset) -> Scale | None:
        """Return what this distance was fitted from, if the rows have changed since."""
        as_trained = dataset.as_trained
        return as_trained.scale_of(self.used, self.metric, self.scale) if as_trained else None

    def metric_spec(self, schema: Schema) -> MetricSpec:
        coordinates = Coordinates([schema.columns[at] for at in self.used])
        columns = coordinates.scalars  # What the engine calls a column is one coordinate.
        weights = self.coordinate_weights(schema)[schema.coordinates.of(self.used)]
        vectors = () if self.proportions else coordinates.vectors
        for vector in vectors if self.scale is None and self.metric != "gower" else ():
            weights[vector] *= len(vector)  # Unscaled, a vector keeps its own distances.
        names = tuple(column.name for column in columns)
        return MetricSpec(
            name=self.metric,
            scale=self.scale,
            p=self.p,
            weights=weights,
            kinds=tuple(column.measured_as for column in columns),
            column_names=names,
            longitude_first=self.metric == "haversine" and _is_longitude_first(names),
            dates=tuple(at for at, column in enumerate(columns) if column.is_time),
            moved_together=tuple(at for at, column in enumerate(columns) if column.is_date),
            outliers={
                at: c.outside_the_scale for at, c in enumerate(columns) if c.outside_the_scale
            },
            vectors=vectors,
        )


def resolve(
    options: Options, schema: Schema, data: Partitions, left_out: Sequence[int] = ()
) -> Parameters:
    """Check options that each have a single value, and settle those that are "auto"."""
    constraints = options.constraints(schema.names)
    constraints.check(schema)
    weights = column_weights(options.column_weights, schema, constraints, left_out)
    metric, scale, p, class_weight = options.metric, options.scale, options.p, options.class_weight
    if isinstance(metric, str) and metric == "auto":
        metric = _default_metric(schema, data, np.flatnonzero(weights).tolist())
        if p != 2:  # As in scikit-learn, p alone is enough to choose this distance.
            metric = "minkowski"
    balanced = isinstance(class_weight, str) and class_weight == "balanced"
    is_weighted = class_weight is not None and not balanced
    tolerance = options.tie_tolerance if options.has_target else 0.0
    check_choice("weights", options.weights, WEIGHTINGS)
    parameters = Parameters(
        n_neighbors=check_k(options.n_neighbors),
        metric=SYNONYMS.get(metric, metric) if isinstance(metric, str) else metric,
        scale=None if isinstance(scale, str) and scale == "none" else scale,
        column_weights=weights,
        p=float(p) if isinstance(p, Real) else p,
        weights=options.weights,
        tie_tolerance=check_amount(spelled("tie_tolerance", "--tie-tolerance"), tolerance),
        aggregate=options.aggregate,
        class_weights=_class_weights(class_weight, schema.y) if is_weighted else None,
        balanced=balanced,
        constraints=constraints,
    )
    if parameters.metric == "haversine":
        _check_coordinate_names([schema.names[at] for at in parameters.used])
    if parameters.scale != "auto":
        return parameters
    kind = METRICS[parameters.metric].kind
    columns = Coordinates([schema.columns[at] for at in parameters.used]).scalars
    may_be_vectors = not kind.ignores_linear_scaling and all(
        c.measured_as != "nominal" for c in columns
    )
    if kind.spoilt_by_scaling or (
        may_be_vectors and data.reduce(_unit_rows, all, used=parameters.used)
    ):
        return replace(parameters, scale=None)
    skips_some = any(column.outside_the_scale for column in columns)
    return parameters if skips_some else replace(parameters, scale="standard")


def _default_metric(schema: Schema, data: Partitions, used: list[int]) -> str:
    """Return "euclidean" for a table of numbers, and "gower" for any other.

    The Euclidean distance puts a blank vector, or a nearly empty row, at the centre, which is
    nearer to each of the others than they are to one another. Gower's charges the usual gap.
    """
    columns = [schema.columns[at] for at in used]
    if {column.measured_as for column in Coordinates(columns).scalars} - {"numeric", "binary"}:
        return "gower"
    vectors = [at for at in used if schema.columns[at].is_vector]
    if vectors and data.reduce(Totals.of, Totals.merged).blanks[vectors].any():
        return "gower"
    return "gower" if data.reduce(_has_a_nearly_empty_row, any, used=used) else "euclidean"


def _has_a_nearly_empty_row(dataset: Dataset, *, used: list[int]) -> bool:
    """Return whether some row is blank in over half of the `used` columns."""
    firsts = dataset.schema.coordinates.first(np.arange(dataset.cells.shape[1]))[used]
    with_blanks = firsts[dataset.statistics.with_blanks[firsts]]
    if 2 * len(with_blanks) <= len(used):
        return False
    return bool(2 * np.isnan(dataset.cells[:, with_blanks]).sum(axis=1).max() > len(used))


def _is_longitude_first(names: tuple[str, ...]) -> bool:
    """Return whether two columns' names put longitude first. If neither says, latitude is."""
    named = [coordinate_named(name) for name in names]
    return named in (["longitude", "latitude"], ["longitude", None], [None, "latitude"])


def _check_coordinate_names(names: list[str]) -> None:
    """Refuse two columns that are both named as latitudes, or both as longitudes."""
    named = [coordinate_named(name) for name in names]
    if named in (["latitude"] * 2, ["longitude"] * 2):
        raise VecinosError(
            "the haversine distance takes a latitude and a longitude, and by their names {name!r} "
            "and {other_name!r} are both {roles}; use one column of each kind, or rename the one "
            "that is misnamed",
            name=names[0],
            other_name=names[1],
            roles=COORDINATES[str(named[0])],
        )


def _unit_rows(dataset: Dataset, *, used: np.ndarray) -> bool:
    return has_unit_rows(dataset.cells_of(used))


def report_scaling(asked: Any, parameters: Parameters, schema: Schema, data: Partitions) -> None:
    """Record a notice if "auto" turned scaling off, or if the scaling ignores outliers."""
    could_be_scaled = not METRICS[parameters.metric].kind.ignores_linear_scaling
    if isinstance(asked, str) and asked == "auto" and parameters.scale is None and could_be_scaled:
        is_for_metric = METRICS[parameters.metric].kind.spoilt_by_scaling
        kind = "metric_not_scaled" if is_for_metric else "unit_rows_not_scaled"
        details = {"metric": parameters.metric}
        record(Notice(kind, "changed", details=details, remedy={"scale": "standard"}))
    for at in parameters.used.tolist() if SCALINGS[parameters.scale].skips_outliers else ():
        if schema.columns[at].outliers:
            found = data.reduce(_outlier_rows, Dataset.concatenate, at=at)
            rows, cells = found.row_numbers.tolist(), found.column(at).tolist()
            report_outliers(schema.columns[at], rows, cells)


def _outlier_rows(dataset: Dataset, *, at: int) -> Dataset:
    is_outlier = np.isin(dataset.column(at), dataset.schema.columns[at].outliers)
    return dataset.take(np.flatnonzero(is_outlier))


_TRAINING_TABLE = N_("the training table")


def check_k(k: Any, rows: int | None = None, of_what: str = _TRAINING_TABLE) -> int:
    name = spelled("k (n_neighbors)", "k")
    if not isinstance(k, Integral) or isinstance(k, bool) or int(k) < 1:
        raise VecinosError("{name} must be a whole number of at least 1; got {k!r}", name=name, k=k)
    if rows is not None and int(k) > rows:
        samples = spelled(f" (n_samples={rows})", "")
        raise VecinosError(
            Nn_(
                "{name} is {k}, but {of_what} has only {n:,} row{samples}",
                "{name} is {k}, but {of_what} has only {n:,} rows{samples}",
                rows,
                name=name,
                k=k,
                of_what=of_what,
                samples=samples,
            )
        )
    return int(k)


def check_amount(what: str, amount: Any) -> float:
    if not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
        raise VecinosError(
            "{what} must be a finite number, and not negative; got {amount!r}",
            what=what,
            amount=amount,
        )
    return float(amount)


def column_weights(
    given: Any, schema: Schema, constraints: Constraints, left_out: Sequence[int] = ()
) -> tuple[float, ...]:
    """Return each column's weight. A `same` column gets 0, as neighbours never differ in it."""
    names = schema.names
    if isinstance(given, list | tuple | np.ndarray):
        if len(given) != len(names):
            raise VecinosError(
                "column_weights has {count} weights for {columns} columns",
                count=len(given),
                columns=len(names),
            )
        given = dict(zip(names, given, strict=True))
    unused = {*constraints.same, *left_out}
    weights = [float(c.is_usable and at not in unused) for at, c in enumerate(schema.columns)]
    for at, weight in by_position(
        given, names, spelled("column_weights", "--column-weight")
    ).items():
        weights[at] *= check_amount(N_("the weight of column {name!r}", name=names[at]), weight)
    return tuple(weights)


def _class_weights(given: Any, target: Target) -> tuple[float, ...]:
    option, labels = spelled("class_weight", "--class-weight"), target.labels or ()
    if not isinstance(given, Mapping):
        raise VecinosError(
            "{option} must be 'balanced', or a weight for some classes; got {given!r}",
            option=option,
            given=given,
        )
    weights = [1.0] * len(labels)
    for label, weight in given.items():
        at = find_label(label, labels)
        if at is None:
            raise VecinosError(
                "{option} names {label!r}, which is not a class; {advice}",
                option=option,
                label=label,
                advice=suggestion(label, map(str, labels)),
            )
        weights[at] = check_amount(N_("the weight of class {label!r}", label=label), weight)
        if not weights[at]:
            raise VecinosError(
                "the weight of class {label!r} is zero; to do without a class, drop its rows",
                label=label,
            )
    return tuple(weights)
