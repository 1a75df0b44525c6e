"""Bar charts with a bar for each column."""

import numpy as np
from matplotlib.axes import Axes

from vecinos.errors import VecinosError, counted
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.plots import canvas
from vecinos.plots.palette import INK, MAIN
from vecinos.plots.sources import core_of
from vecinos.stats.scores import SCORES
from vecinos.tuning.importance import Importance, column_importance

_BAR_INCHES = 2.9  # what long names leave of the width


def column_weights(model: SupervisedEstimator, *, most: int = 20, ax: Axes | None = None) -> Axes:
    """The weight of each column in the distance, for the `most` heaviest."""
    core = core_of(model)
    weights = np.array(core.setting.column_weights)
    used = np.argsort(-weights, kind="stable")[: len(core.setting.used)]
    ax, note = _bars([core.training.columns[at].name for at in used], weights[used], None, most, ax)
    if ignored := len(weights) - len(used):
        note += f"; {ignored:,} more ignored"
    canvas.caption(ax, "Column weights", note, "Weight in the distance", inches=_BAR_INCHES)
    return ax


def importance(
    source: Importance | SupervisedEstimator, *, most: int = 20, ax: Axes | None = None
) -> Axes:
    """What shuffling each column costs, for the `most` costly. `source` is a result of
    `column_importance`, or a model to compute one from."""
    if not isinstance(source, Importance):
        core_of(source)
        source = column_importance(source)
    ax, note = _bars(source.columns, source.mean, source.deviation, most, ax)
    note += f", on {counted(source.n_rows, 'row')}; ±1\N{NO-BREAK SPACE}SD"
    score = SCORES[source.scoring]
    loss = f"{score.label} {'lost' if score.direction > 0 else 'added'} by shuffling"
    canvas.caption(ax, "Column importance", note, loss, inches=_BAR_INCHES)
    return ax


def _bars(
    names: list[str], lengths: np.ndarray, spreads: np.ndarray | None, most: int, ax: Axes | None
) -> tuple[Axes, str]:
    """The first `most`, from the top down, and words that say how many those are."""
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
    ax.locator_params(axis="x", nbins=5)
    canvas.name_ticks(ax.yaxis, shown)
    ax.tick_params(axis="y", length=0)
    columns = counted(len(names), "column")
    return ax, columns if len(shown) == len(names) else f"The top {len(shown)} of {columns}"
