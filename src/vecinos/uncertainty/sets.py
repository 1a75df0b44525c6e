"""Prediction sets: the classes that cannot be ruled out at some coverage."""

from typing import Any

import numpy as np

from vecinos.metrics.conformal import least_probabilities
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.validation import validation


def prediction_sets(model: FittedKNN, predictions: Predictions, coverage: float) -> list[list[Any]]:
    """For each row, its prediction and the classes that cannot be ruled out, likeliest first."""
    known = validation(model).held_out
    labels, proba = model.schema.y.classes.tolist(), predictions.estimates
    inside = proba >= least_probabilities(known.y, known.estimates, coverage, labels, known.weights)
    inside[np.arange(len(proba)), predictions.predicted] = predictions.predicted >= 0
    orders = np.argsort(np.where(inside, -proba, 1), axis=1, kind="stable").tolist()
    sizes = inside.sum(axis=1).tolist()
    return [[labels[at] for at in order[:size]] for order, size in zip(orders, sizes, strict=True)]
