"""Matplotlib plots of a model and of its predictions.

Each takes an optional `ax` and returns the Axes. None uses pyplot, so none needs a screen or
leaves a figure open. Save one with `ax.figure.savefig(path)`.
"""

from vecinos.plots.classes import calibration, confusion, roc_curve
from vecinos.plots.columns import column_weights, importance
from vecinos.plots.regions import neighbourhoods
from vecinos.plots.tuning import resamples, tuning_curve
from vecinos.plots.values import predicted_vs_observed

__all__ = [
    "calibration",
    "column_weights",
    "confusion",
    "importance",
    "neighbourhoods",
    "predicted_vs_observed",
    "resamples",
    "roc_curve",
    "tuning_curve",
]
