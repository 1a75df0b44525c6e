"""Making a setting read further columns, which then have no effect on it.

All the settings of a model read the same columns, so that one reading of the queries serves them.
"""

from dataclasses import replace

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.vote import LearnedVote
from vecinos.data.schema import Schema
from vecinos.model.fitted import Learned, Setting


def widened(setting: Setting, columns: np.ndarray, schema: Schema) -> Setting:
    """Return the setting that reads these sorted columns, which include its own."""
    parameters, learned = setting.parameters, setting.learned
    idle = np.setdiff1d(columns, np.flatnonzero(parameters.column_weights))
    setting = setting._replace(parameters=replace(parameters, idle_columns=tuple(idle.tolist())))
    own, wanted = (np.array(schema.coordinates.of(at)) for at in (parameters.used, columns))
    return setting._replace(learned=learned and with_coordinates(learned, own, wanted))


def with_coordinates(learned: Learned, own: np.ndarray, wanted: np.ndarray) -> Learned:
    """Return what was learned on its `own` coordinates, for the `wanted` ones that include them."""
    if len(own) == len(wanted):
        return learned
    assert isinstance(learned, LearnedVote | LearnedKriging)
    places = np.searchsorted(wanted, own)
    if trend := learned.trend:
        learned = replace(learned, trend=replace(trend, terms=trend.terms.moved(places)))
    if isinstance(learned, LearnedVote):
        return learned
    weights = np.zeros((len(learned.weights), len(wanted)))
    weights[:, places] = learned.weights
    return replace(learned, weights=weights)
