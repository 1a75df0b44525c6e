"""Several distances around the learned one, whose votes are pooled.

No one set of weights suits every region of a table whose columns interact. Each distance
doubles the weights of half the columns and halves the others, and their mistakes partly cancel.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from vecinos.distances.minkowski import Minkowski
from vecinos.estimators.core import Core
from vecinos.search.index import Index

TILT = 2.0


def draw_tilts(weights: np.ndarray) -> np.ndarray:
    """(distances, columns). Going down the weights, the columns alternate singly and then in
    pairs, so that each half has strong ones and weak ones."""
    if np.count_nonzero(weights) == 1:
        return np.ones((1, len(weights)))
    places = np.argsort(np.argsort(-weights, kind="stable"))
    signs = 2.0 * np.array([places % 2, places // 2 % 2]) - 1
    return TILT ** np.vstack([signs, -signs])


def tilted(core: Core, points: np.ndarray, tilt: np.ndarray) -> Core:
    """The same rows, scaling and ballots, under other column weights."""
    assert isinstance(core.distance, Minkowski)
    member, distance = copy(core), copy(core.distance)
    distance.space = replace(distance.space, weights=distance.space.weights * tilt)
    distance.write_recipe(distance.scaling.factors, widest_span=1.0)
    member.distance, member.ballots = distance, core.ballots
    member.index = Index(distance, points, core.index.twins)
    return member
