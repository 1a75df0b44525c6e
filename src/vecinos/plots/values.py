"""The plot of a regressor's predictions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vecinos.display import figure
from vecinos.errors import VecinosError
from vecinos.language import _
from vecinos.plots import canvas
from vecinos.plots.palette import MAIN, diagonal
from vecinos.plots.sources import evaluation_of, rows_scored

_MOST_DOTS = 5000


def predicted_vs_observed(
    source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None
) -> Axes:
    """A dot for each row, or their density when they are many.

    Parameters
    ----------
    source : fitted estimator or Evaluation
    X, y : table and column, optional
        The rows to predict. Without them, a model's held-out predictions are drawn.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNRegressor().fit(table[["species", "sex"]], table["body_mass_g"])
    >>> vecinos.plots.predicted_vs_observed(model).figure.savefig("predicted_vs_observed.png")
    """
    evaluation = evaluation_of(source, X, y)
    found, scores = evaluation.predictions, evaluation.scores
    if evaluation.labels is not None:
        raise VecinosError(
            "this plot is for numbers, and the model predicts classes; use confusion"
        )
    pairs = np.array([found.y, found.predicted])
    margin = 0.04 * (np.ptp(pairs) or abs(pairs.max()) or 1)
    limits = pairs.min() - margin, pairs.max() + margin

    ax = canvas.axes(ax, 4.6)
    if evaluation.n_rows <= _MOST_DOTS:
        alpha = np.clip(15 / evaluation.n_rows**0.5, 0.25, 0.8)
        ax.scatter(pairs[0], pairs[1], s=16, color=MAIN, alpha=alpha, linewidths=0, rasterized=True)
    else:
        cells = ax.hexbin(
            *pairs, gridsize=60, extent=limits * 2, bins="log", mincnt=1, lw=0.1, rasterized=True
        )
        canvas.figure_of(ax).colorbar(cells, ax=ax, label=_("Rows"), format=canvas.NumberTicks())
    ax.set(xlim=limits, ylim=limits)
    ax.locator_params(nbins=5)
    rmse, r2 = figure(scores["rmse"]), figure(scores["r2"])
    note = f"{rows_scored(evaluation)}; RMSE {rmse}; R² {r2}"
    canvas.caption(ax, _("Predicted against observed"), note, _("Observed"), _("Predicted"))
    canvas.legend(ax, [(diagonal(ax), _("Perfect"))])
    return ax
