"""Bar charts with a bar for each column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vecinos.errors import VecinosError
from vecinos.explain.importance import Importance, column_importance
from vecinos.language import _, ngettext
from vecinos.metrics.scores import SCORES
from vecinos.model.fitted import fitted_model
from vecinos.plots import canvas
from vecinos.plots.canvas import INK, MAIN

_BAR_INCHES = 2.9  # Long column names leave this much of the width for the bars.


def column_weights(model: Any, *, most: int = 20, ax: Axes | None = None) -> Axes:
    """The weight of each column in the distance, heaviest first.

    Parameters
    ----------
    model : fitted estimator
    most : int, default=20
        How many columns are drawn.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.column_weights(model).figure.savefig("column_weights.png")
    """
    model = fitted_model(model)
    weights = np.array(model.parameters.column_weights)
    used = np.argsort(-weights, kind="stable")[: len(model.parameters.used)]
    ax, note = _bars([model.schema.names[at] for at in used], weights[used], None, most, ax)
    if ignored := len(model.ignored_columns):
        note += "; " + ngettext("{n:,} more ignored", "{n:,} more ignored", ignored)
    canvas.caption(ax, _("Column weights"), note, _("Weight in the distance"), inches=_BAR_INCHES)
    return ax


def importance(source: Any, *, most: int = 20, ax: Axes | None = None) -> Axes:
    """What shuffling each column costs, most costly first.

    Parameters
    ----------
    source : Importance or fitted estimator
        A result of `column_importance`, or a model to compute one from.
    most : int, default=20
        How many columns are drawn.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.importance(model).figure.savefig("importance.png")
    """
    if not isinstance(source, Importance):
        source = column_importance(source)
    ax, note = _bars(source.columns, source.mean, source.deviation, most, ax)
    note = ngettext(
        "{columns}, on {n:,} row", "{columns}, on {n:,} rows", source.n_rows, columns=note
    )
    note += "; ±1\N{NO-BREAK SPACE}" + _("SD")
    score = SCORES[source.scoring]
    loss = (
        _("{score} lost by shuffling", score=score.label)
        if score.direction > 0
        else _("{score} added by shuffling", score=score.label)
    )
    canvas.caption(ax, _("Column importance"), note, loss, inches=_BAR_INCHES)
    return ax


def _bars(
    names: list[str], lengths: np.ndarray, spreads: np.ndarray | None, most: int, ax: Axes | None
) -> tuple[Axes, str]:
    """Draw the first `most` bars from the top down. Return the axes, and a note of how many."""
    if not isinstance(most, int) or most < 1:
        raise VecinosError(f"most must be a whole number of at least 1; got {most!r}")
    shown = [canvas.wrapped(name, 28) for name in names[:most]]
    step = max(0.22, 0.15 * canvas.line_count(shown))
    ax = canvas.axes(ax, 1.4 + step * max(len(shown), 4))
    errors = None if spreads is None else spreads[:most]
    whiskers = {"ecolor": INK, "elinewidth": 1}
    ax.barh(range(len(shown)), lengths[:most], 0.7, xerr=errors, color=MAIN, error_kw=whiskers)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=4)
    canvas.name_ticks(ax.yaxis, shown)
    ax.tick_params(axis="y", length=0)
    if len(shown) < len(names):
        return ax, _("The top {shown} of {n:,} columns", shown=len(shown), n=len(names))
    return ax, ngettext("{n:,} column", "{n:,} columns", len(names))
