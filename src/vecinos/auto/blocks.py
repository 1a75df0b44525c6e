"""Handing Auto each coordinate of a block as a column of its own, and joining what it learns."""

from dataclasses import replace

import numpy as np

from vecinos.data.constraints import Constraints
from vecinos.data.dataset import Dataset
from vecinos.data.schema import Schema
from vecinos.engine.distances.statistics import inverse
from vecinos.model.parameters import Parameters


def with_scalar_columns(dataset: Dataset) -> Dataset:
    """Return the same cells, with a column for each coordinate."""
    schema = dataset.schema
    return replace(dataset, schema=replace(schema, columns=tuple(schema.coordinates.scalars)))


def by_coordinate(parameters: Parameters, schema: Schema) -> Parameters:
    """Return the parameters for the dataset that `with_scalar_columns` makes."""
    return replace(
        parameters,
        column_weights=tuple(parameters.coordinate_weights(schema).tolist()),
        constraints=parameters.constraints.renumbered(schema.coordinates.of),
        idle_columns=(),
        proportions=(),
    )


def by_column(learned: Parameters, constraints: Constraints, schema: Schema) -> Parameters:
    """Undo `by_coordinate`. A column weighs what its coordinates do together, and at most 1."""
    coordinates, weights = schema.coordinates, np.array(learned.column_weights)
    totals = coordinates.summed(weights)
    return replace(
        learned,
        column_weights=tuple((totals / totals.max()).tolist()),
        constraints=constraints,
        idle_columns=(),
        proportions=tuple((weights * coordinates.repeated(inverse(totals))).tolist()),
    )
