"""Plots of a model's predictions against the truth."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy.stats import binomtest

from vecinos.display import figure, in_words
from vecinos.errors import VecinosError
from vecinos.language import _, ngettext, number
from vecinos.metrics.counts import effective_rows, ratio
from vecinos.metrics.curves import Ranked
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import fitted_model
from vecinos.model_selection.evaluation import Evaluation, evaluate, evaluate_held_out
from vecinos.plots import canvas
from vecinos.plots.canvas import ACCENT, COLOURS, INK, MAIN, MUTED, diagonal
from vecinos.text.scores import count_text, decision_note

_BINS = 10
# In inches. A larger matrix, with its names, would not fit on paper with text of 7 points.
_WIDEST_MATRIX, _TALLEST_MATRIX = 6.8, 10.3
_LETTERS_ACROSS = 44  # This many letters fit under a confusion matrix.
_MOST_DOTS = 5000


def evaluation_of(source: Any, X: Any, y: Any) -> Evaluation:
    """Return `source` if it is an Evaluation, or evaluate it on `X` and `y` or on held-out rows."""
    if isinstance(source, Evaluation):
        if X is not None or y is not None:
            raise VecinosError("an evaluation already holds its rows; leave out X and y")
        return source
    model = fitted_model(source)
    if (X is None) != (y is None):
        raise VecinosError("give both X and y, or neither for the model's held-out predictions")
    return evaluate_held_out(model) if X is None else evaluate(model, X, y)


def _rows_scored(evaluation: Evaluation) -> str:
    known, n_rows = evaluation.n_training_rows, evaluation.n_rows
    if evaluation.optimistic and known < n_rows:
        return _("Optimistic: {known:,} of {n:,} rows were in training", known=known, n=n_rows)
    if evaluation.optimistic:
        return ngettext("Optimistic: {n:,} training row", "Optimistic: {n:,} training rows", n_rows)
    if evaluation.predictions.weights is not None:
        return ngettext("{n:,} held-out row, weighted", "{n:,} held-out rows, weighted", n_rows)
    return ngettext("{n:,} held-out row", "{n:,} held-out rows", n_rows)


def _class_evaluation(source: Any, X: Any, y: Any) -> tuple[Evaluation, list[Any], str]:
    evaluation = evaluation_of(source, X, y)
    if evaluation.labels is None:
        raise VecinosError(
            "this plot is for classes, and the model predicts numbers; use predicted_vs_observed"
        )
    return evaluation, evaluation.labels, _rows_scored(evaluation)


def roc_curve(source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Sensitivity against false alarms: of the positive class, or of each against the rest.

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
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.roc_curve(model).figure.savefig("roc_curve.png")
    """
    evaluation, labels, rows = _class_evaluation(source, X, y)
    found = evaluation.predictions
    scored = [found.positive] if found.n_outputs == 2 else range(found.n_outputs)
    areas = {at: area for at, area in zip(scored, found.ranked.auc(), strict=True) if area >= 0}
    if not areas:
        raise VecinosError("a ROC curve needs rows of two classes, and these are all of one")
    named = [at for at in evaluation.shown if at in areas]
    if len(named) > len(COLOURS):  # The colours go to the classes with the lowest areas.
        named = sorted(areas, key=areas.__getitem__)[: len(COLOURS)]

    ax = canvas.axes(ax, 4.5)
    entries: list[tuple[Artist, str]] = []
    for at, colour in zip(named, COLOURS, strict=False):
        (line,) = ax.plot(*_roc_points(found, at), color=colour, zorder=3)
        entries.append((line, f"{labels[at]} (AUC {number(areas[at], '.4f')})"))
    if others := [at for at in areas if at not in named]:
        lines = [ax.plot(*_roc_points(found, at), color=MUTED, linewidth=1)[0] for at in others]
        entries.append((lines[0], _("{n:,} more, none lower", n=len(others))))
    if found.n_outputs == 2:
        rates = 1 - found.counts.specificity(), found.counts.sensitivity()
        (dot,) = ax.plot(*(rate[found.positive] for rate in rates), "o", color=ACCENT, zorder=4)
        names = _("The model's predictions"), decision_note(evaluation)
        entries.append((dot, ", ".join(filter(None, names))))
    else:
        rows += "; " + _("each class against the rest")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    canvas.caption(ax, _("ROC curve"), rows, _("False alarms (1 - specificity)"), _("Sensitivity"))
    canvas.legend(ax, [*entries, (diagonal(ax), _("Guessing"))])
    return ax


def _roc_points(found: Predictions, at: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and the true positive rates of one class, at every cut-off."""
    positives, true = Ranked(found.y == at, found.estimates[:, at], found.weights).cuts()[1:]
    false = positives - true
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


def calibration(source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """How often a class comes true, against its predicted probability.

    The class is the positive one of two, or else each row's likeliest.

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
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.calibration(model).figure.savefig("calibration.png")
    """
    evaluation, labels, rows = _class_evaluation(source, X, y)
    found = evaluation.predictions
    if found.n_outputs == 2:
        about = _("Predicted probability of {label}", label=labels[found.positive])
        proba, events = found.estimates[:, found.positive], found.y == found.positive
    else:
        about = _("Predicted probability of the likeliest class")
        proba, events = found.estimates.max(axis=1), found.estimates.argmax(axis=1) == found.y
    # The bins span the probabilities that occur, which for a rare class are all small.
    bins = np.minimum(proba * (_BINS / (proba.max() or 1)) + 1e-9, _BINS - 1).astype(int)
    bins = np.unique(bins, return_inverse=True)[1]
    weights = np.ones(len(bins)) if found.weights is None else found.weights
    predicted, observed = (
        np.bincount(bins, x * weights) / np.bincount(bins, weights) for x in (proba, events)
    )
    # Unequal weights make a bin's share as uncertain as that of fewer rows.
    sizes = np.array([round(effective_rows(weights[bins == at])) for at in range(len(observed))])
    tests = map(binomtest, np.rint(observed * sizes).astype(int).tolist(), sizes.tolist())
    low, high = np.transpose([test.proportion_ci(method="wilson") for test in tests])

    ax = canvas.axes(ax, 4.5)
    (line,) = ax.plot(predicted, observed, "o-", color=MAIN)
    ax.vlines(predicted, low, high, color=MAIN, alpha=0.45)
    # A rare class has only small probabilities, which one wide interval must not squeeze together.
    margins, widest = np.array([-0.03, 1.03]), predicted.max() or 1
    ax.set(xlim=margins * widest, ylim=margins * max(widest, high.max()))
    canvas.caption(ax, _("Calibration"), rows, about, _("Share of rows where it came true"))
    canvas.legend(ax, [(line, _("Observed, with 95% interval")), (diagonal(ax), _("Perfect"))])
    return ax


def confusion(source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The counts of each prediction for each actual class, laid out as caret's are.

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
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.confusion(model).figure.savefig("confusion.png")
    """
    evaluation, labels, rows = _class_evaluation(source, X, y)
    matrix = evaluation.confusion
    assert matrix is not None
    actual, hits = matrix.counts.sum(axis=0), matrix.counts.diagonal()
    mistakes = actual + matrix.counts.sum(axis=1) - 2 * hits
    cell = max(0.1 + 0.085 * len(count_text(matrix.counts.max(), ",")), 0.28)
    n_lines = canvas.line_count(_matrix_names(matrix.labels)[1])
    most = int(min(_WIDEST_MATRIX / cell, _TALLEST_MATRIX / (canvas.LINE * n_lines)))
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:most])
    if note := decision_note(evaluation):
        rows += f", {note}"
    if len(kept) < len(labels):
        rows += "; " + _(
            "the {shown} most confused of {n:,} classes", shown=len(kept), n=len(labels)
        )
    counts = matrix.counts[np.ix_(kept, kept)]
    shades = np.nan_to_num(ratio(counts, actual[kept]))
    across, down = _matrix_names([matrix.labels[at] for at in kept])

    side = max(3.1, cell * len(kept))
    height = max(side, canvas.LINE * canvas.line_count(down) * len(kept))
    margin = 0.6 + 0.072 * max(len(line) for name in down for line in name.split("\n"))
    ax = canvas.axes(ax, height + 1.3, max(canvas.WIDTH, side + margin))
    edges = np.arange(len(kept) + 1) - 0.5
    ax.pcolormesh(edges, edges, shades, cmap="Blues", vmin=0, vmax=1, edgecolors="white", lw=0.5)
    ax.set(ylim=edges[[-1, 0]])
    few = len(kept) <= 5
    lettering: dict[str, Any] = {"ha": "center", "va": "center", "size": 12 if few else 9}
    for row, column in np.argwhere((counts > 0) | few):
        colour = "white" if shades[row, column] > 0.6 else INK
        ax.text(column, row, count_text(counts[row, column], ","), color=colour, **lettering)
    canvas.name_ticks(ax.xaxis, across)
    canvas.name_ticks(ax.yaxis, down)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if matrix.n_effective is not None:
        rows += "; " + _("the numbers are sums of weights")
    note = f"{rows}; " + _("darker is more of the actual class")
    canvas.caption(ax, _("Confusion matrix"), note, _("Actual"), _("Predicted"), inches=side)
    return ax


def _matrix_names(labels: list[Any]) -> tuple[list[str], list[str]]:
    """Return the tick labels of the columns and of the rows. Long column labels become numbers."""
    room = max(3, _LETTERS_ACROSS // len(labels) - 1)
    names = [str(label) for label in labels]
    words = [word for name in names for word in name.split()]
    if max(map(len, words), default=0) <= room and max(map(len, names)) <= 3 * room:
        return [canvas.wrapped(n, room) for n in names], [canvas.wrapped(n, 20) for n in names]
    numbers = [str(at + 1) for at in range(len(names))]
    return numbers, [
        f"{canvas.wrapped(name, 20)} ({n})" for name, n in zip(names, numbers, strict=True)
    ]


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
    rmse, r2 = figure(scores["rmse"]), in_words(figure(scores["r2"]))
    note = f"{_rows_scored(evaluation)}; RMSE {rmse}; R² {r2}"
    unit = f" ({evaluation.symbol})" if evaluation.symbol else ""
    labels = _("Observed") + unit, _("Predicted") + unit
    canvas.caption(ax, _("Predicted against observed"), note, *labels)
    canvas.legend(ax, [(diagonal(ax), _("Perfect"))])
    return ax
