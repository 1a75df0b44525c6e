"""Dividing the gap in trend between two rows among the columns in which they differ."""

import numpy as np

from vecinos.auto.logistic import proba_of
from vecinos.auto.trend import Blend, Trend

_NODES = 16
_LEAST_STEP = 1e-6  # Over a shorter step in log-odds, the quadrature is exact but for rounding.


def gaps_by_coordinate(
    trend: Trend, blend: Blend, queries: np.ndarray, voters: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """Return each coordinate's part of the trend at `queries` less the trend at `voters`.

    The two hold values, and are paired row by row. `outputs` says which output each pair is for.
    """
    from scipy.sparse import csr_array

    own, theirs = (trend.terms.table(blend.standardised(rows)) for rows in (queries, voters))
    if trend.intercepts is None:
        slopes = trend.slopes.T[outputs]
    else:
        start, end = (terms @ trend.slopes + trend.intercepts for terms in (theirs, own))
        slopes = _mean_gradients(start, end, outputs) @ trend.slopes.T
    columns = trend.terms.columns
    places, shape = (np.arange(len(columns)), columns), (len(columns), queries.shape[1])
    return ((own - theirs) * slopes) @ csr_array((np.ones(len(columns)), places), shape=shape)


def _mean_gradients(start: np.ndarray, end: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return the mean gradient of one class's probability, on the line between two log-odds.

    These are integrated gradients: times the step, they sum to the change in the probability.
    """
    chosen, step = (np.arange(len(outputs)), outputs), end - start
    gradients = np.zeros_like(step)
    for node, weight in zip(*np.polynomial.legendre.leggauss(_NODES), strict=True):
        scores = start + (node + 1) / 2 * step
        proba = proba_of(scores)
        # Each class's sigmoid is divided by their sum, and its logarithm has the slope 1 - sigmoid.
        rates = weight / 2 * proba[chosen][:, None] * (1 - np.tanh(scores / 2)) / 2
        gradients -= rates * proba
        gradients[chosen] += rates[chosen]
    # What the quadrature misses is added along the step, so that the parts sum exactly.
    missed = proba_of(end)[chosen] - proba_of(start)[chosen] - (gradients * step).sum(axis=1)
    squares = (step**2).sum(axis=1)
    return (
        gradients + step * (missed / np.where(squares > _LEAST_STEP**2, squares, np.inf))[:, None]
    )
