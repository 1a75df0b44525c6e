"""The user's column weights, which under Auto are factors on the weights that it learns."""

from dataclasses import replace

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.data.constraints import Constraints
from vecinos.data.schema import Schema
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, column_weights
from vecinos.notices import Notice, record


def factors_of(options: Options, schema: Schema) -> np.ndarray:
    """Return each coordinate's factor."""
    factors = np.array(column_weights(options.column_weights, schema, Constraints()))
    return schema.coordinates.repeated(factors)


def scaled_parameters(parameters: Parameters, factors: np.ndarray) -> Parameters:
    """Multiply the column weights by the factors. The heaviest column still weighs 1."""
    weights = np.array(parameters.column_weights) * _relative(factors, parameters.used)
    return replace(parameters, column_weights=tuple((weights / weights.max()).tolist()))


def scaled_kriging(
    learned: LearnedKriging, factors: np.ndarray, used: np.ndarray
) -> LearnedKriging:
    """Multiply the coordinates' weights by the factors.

    Their total stays, since the covariance was learned for distances of that size.
    """
    weights = learned.weights * _relative(factors, used)[used]
    return replace(learned, weights=weights * (learned.weights.sum() / weights.sum()))


def _relative(factors: np.ndarray, used: np.ndarray) -> np.ndarray:
    # A column that counts must keep a weight, however far apart the factors are.
    return np.maximum(factors / factors[used].max(), 1e-100)


def report_idle_factors(model: FittedKNN) -> None:
    """Name the columns that the user wanted to count more, and that Auto ignores."""
    schema = model.schema
    factors = schema.coordinates.first(factors_of(model.options, schema))
    weights = np.sum([one.parameters.column_weights for _, one in model.situations()], axis=0)
    if names := tuple(schema.names[at] for at in np.flatnonzero((factors > 1) & (weights == 0))):
        record(Notice("factor_without_effect", columns=names))
