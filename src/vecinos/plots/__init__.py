"""Matplotlib plots of a model and of its predictions.

Each takes an optional `ax` and returns the Axes. Without one it opens a figure in pyplot, as pandas
does, which a notebook or `plt.show()` shows. Save it with `ax.figure.savefig(path)`.
"""

from vecinos.plots.model import column_weights, importance, resamples, tuning_curve
from vecinos.plots.predictions import calibration, confusion, predicted_vs_observed, roc_curve
from vecinos.plots.regions import neighbourhoods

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
