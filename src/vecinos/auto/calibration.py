"""From kriged class flags to probabilities.

The flags of a few dozen rows are a noisy estimate, above all of a rare class. They are therefore
mixed with the trend's own probabilities, as far as left-out rows show that this helps.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from vecinos.metrics.counts import effective_rows

STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
# The trend always has some weight, so that it can rank the classes for which no neighbour votes.
TREND_WEIGHTS = (0.03, 0.12, 0.25, 0.4, 0.55, 0.7, 0.82, 0.9, 0.95, 0.98)
POWERS = (0.85, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
CANDIDATES = list(itertools.product(STRENGTHS, TREND_WEIGHTS, POWERS))
_SHARPNESS = 2.0


@dataclass(frozen=True)
class Calibration:
    """Three steps, in this order.

    Attributes
    ----------
    trend_weight : the weight of the trend's probabilities, beside the neighbours'.
    power : the probabilities are raised to this, and rescaled. It is the inverse of a temperature.
    smoothing : the weight of the classes' proportions, since no table can rule a class out.
    """

    trend_weight: float
    power: float
    smoothing: float

    def apply(self, voted: np.ndarray, trends: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """Return probabilities from the neighbours' valid ones, as (rows, classes)."""
        proba = rescaled((voted + self.trend_weight * (trends - voted)) ** self.power)
        return proba + self.smoothing * (prior - proba)


def rescaled(amounts: np.ndarray) -> np.ndarray:
    """Clip negative amounts, and make each row sum to 1."""
    amounts = np.maximum(amounts, 0)
    return amounts / (amounts @ np.ones(amounts.shape[-1]))[..., None]


def losses_of(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each row's Brier score plus half its log-loss, which punishes overconfidence."""
    own = proba[..., np.arange(len(y)), y]
    return np.einsum("...c,...c->...", proba, proba) - 2 * own + 1 - np.log(own) / 2


def calibrate(
    votes: np.ndarray,
    gaps: np.ndarray,
    trends: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, Calibration]:
    """Return the strength of the adjustment and a calibration, from some left-out rows.

    The candidates are averaged by how well they do. Taking the best would let one row change all
    the predictions.
    """
    size, prior = effective_rows(weights), np.bincount(y, weights, votes.shape[1]) / weights.sum()
    smoothing, losses = 1 / (size + 2), []
    for strength in STRENGTHS:
        voted = rescaled(votes + strength * gaps)
        for pair in itertools.product(TREND_WEIGHTS, POWERS):
            proba = Calibration(*pair, smoothing).apply(voted, trends, prior)
            losses.append(size * np.average(losses_of(proba, y), weights=weights))
    says = np.exp(_SHARPNESS * (min(losses) - np.array(losses)))
    strength, trend_weight, power = np.average(CANDIDATES, axis=0, weights=says).tolist()
    return min(strength, 1.0), Calibration(trend_weight, power, smoothing)
