"""Plots of a model itself: how much each column counts, and its cross-validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats

from vecinos.display import figure, figures
from vecinos.errors import VecinosError, check_choice
from vecinos.explain.importance import Importance, column_importance
from vecinos.language import _, ngettext
from vecinos.metrics.scores import SCORES
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.plots import canvas
from vecinos.plots.canvas import COLOURS, INK, MAIN, MUTED
from vecinos.text.choices import setting_name, varied_parameters

_BAR_INCHES = 2.9  # Long column names leave this much of the width for the bars.
_MOST_TICKS = 13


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
        raise VecinosError("most must be a whole number of at least 1; got {most!r}", most=most)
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


def _validated(given: Any) -> tuple[FittedKNN, CVResult]:
    model = fitted_model(given)
    if model.cv_result is None:
        raise VecinosError(
            "this {estimator} has no tuning run to draw; fit a KNNClassifierCV or a "
            "KNNRegressorCV, or give Auto an outer_cv",
            estimator=model.options.estimator,
        )
    return model, model.cv_result


def _note(model: FittedKNN, result: CVResult, scores: Sequence[str]) -> str:
    note = result.resampling.scheme.described()
    if not result.has_spread:
        note += ": " + _("one score, so no spread")
    # Auto's folds are scored after their cut-offs are applied, so they need no such remark.
    is_adjusted = not (model.decision.is_plain or model.learned)
    if is_adjusted and any(SCORES[name].of_counts for name in scores):
        note += "; " + _("by majority vote, which the model then adjusts")
    return note[0].upper() + note[1:]


def tuning_curve(model: Any, score: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A score against k, with its spread and the chosen k.

    A grid has a line for each distance, scaling and vote weights.

    Parameters
    ----------
    model : fitted estimator
        A CV estimator, or an Auto estimator with `outer_cv`.
    score : str, optional
        By default the score that chose k.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.tuning_curve(model).figure.savefig("tuning_curve.png")
    """
    model, result = _validated(model)
    table, chosen, score = result.table, result.chosen, score or result.scoring
    check_choice("score", score, table.scores)
    ks = np.array([candidate.n_neighbors for candidate in table.candidates])
    means, spreads = table.mean(score), table.deviation(score)
    lines = _lines(result, score)

    ax = canvas.axes(ax, 3.8)
    entries: list[tuple[Artist, str]] = []
    for (name, places), colour in zip(lines, COLOURS, strict=False):
        layer = 4 if chosen in places else 3
        (line,) = ax.plot(ks[places], means[places], "o-", color=colour, ms=3.5, zorder=layer)
        entries.append((line, name or _("Mean")))
    if rest := [line[1] for line in lines[len(COLOURS) :]]:
        muted = [ax.plot(ks[at], means[at], ".-", color=MUTED, lw=1, ms=3)[0] for at in rest]
        entries.append((muted[0], _("{n:,} more, none better", n=len(rest))))
    chosen_line = lines[0][1]
    if np.isfinite(spreads[chosen_line]).any():
        low, high = (means - spreads)[chosen_line], (means + spreads)[chosen_line]
        band = ax.fill_between(ks[chosen_line], low, high, color=MAIN, alpha=0.15, linewidth=0)
        ax.vlines(ks[chosen_line], low, high, color=MAIN, alpha=0.25, linewidth=1)
        entries.append((band, _("± 1 SD of the chosen line") if len(lines) > 1 else _("± 1 SD")))
    elif len(lines) == 1:
        entries.clear()  # A single score should not be labelled "Mean".
    ax.axvline(ks[chosen], color=INK, linestyle=":", linewidth=1)
    (ring,) = ax.plot(ks[chosen], means[chosen], "o", color=INK, ms=10, mfc="none", zorder=5)
    entries.append(
        (ring, _("Chosen: k = {k} ({score})", k=ks[chosen], score=figure(means[chosen])))
    )
    _mark_ks(ax, np.unique(ks))
    label = SCORES[score].label
    names = _("Neighbours (k)"), f"{_(label)} ({_(SCORES[score].better)})"
    canvas.caption(ax, _("{score} against k", score=label), _note(model, result, [score]), *names)
    canvas.legend(ax, entries)
    return ax


def _lines(result: CVResult, score: str) -> list[tuple[str, list[int]]]:
    """Group the candidates that differ only in k into named lines.

    The chosen candidate's line comes first, and the others follow from best to worst.
    """
    varied, signed = varied_parameters(result), result.table.signed_mean(score)
    lines: dict[str, list[int]] = {}
    for at, candidate in enumerate(result.table.candidates):
        name = ", ".join(
            setting_name(candidate, parameter)
            if getattr(candidate, parameter) or candidate.metric == "gower"
            else _("unscaled")
            for parameter in varied
        )
        lines.setdefault(name, []).append(at)
    return sorted(
        lines.items(), key=lambda line: (result.chosen not in line[1], -signed[line[1]].max())
    )


def _mark_ks(ax: Axes, ks: np.ndarray) -> None:
    """Put a tick at as many of the ks as have room. A wide range gets a logarithmic axis."""
    places = ks.astype(float)
    if ks[-1] > 25 * ks[0]:
        ax.set_xscale("log")
        ax.minorticks_off()
        places = np.log(ks)
    room, shown = np.ptp(places) / _MOST_TICKS, [0]
    for at in np.lexsort((ks % 5 > 0, ks % 10 > 0, ks % 50 > 0)):  # Round numbers go first.
        if abs(places[at] - places[shown]).min() > room:
            shown.append(at)
    ax.set_xticks(ks[shown], [str(k) for k in ks[shown]])


def resamples(model: Any, scores: Sequence[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Box plots of the chosen model's scores over the resamples.

    Parameters
    ----------
    model : fitted estimator
        A CV estimator, or an Auto estimator with `outer_cv`.
    scores : list of str, optional
        By default ROC AUC, sensitivity and specificity, or RMSE and MAE.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNClassifierCV(cv=3).fit(table.drop("species"), table["species"])
    >>> vecinos.plots.resamples(model).figure.savefig("resamples.png")
    """
    model, result = _validated(model)
    table = result.table
    usual = ["rmse", "mae"] if "rmse" in table.scores else ["roc_auc", "sensitivity", "specificity"]
    scores = [scores] if isinstance(scores, str) else list(scores or usual)
    for name in scores:
        check_choice("score", name, table.scores)
    by_fold = [table.scores[name][result.chosen] for name in scores]
    defined = [values[~np.isnan(values)] for values in by_fold]

    ax = canvas.axes(ax, 3.8)
    for at, values in enumerate(defined):
        if len(values) > 1:
            _box(ax, at, values)
            sideways = np.linspace(-0.18, 0.18, len(values))
            ax.plot(at + sideways, values, "o", color=MAIN, ms=4, alpha=0.45, mew=0)
        else:
            ax.plot([at] * len(values), values, "o", color=MAIN, ms=8)
    means = figures(table.mean(name)[result.chosen] for name in scores)
    names = [
        f"{canvas.wrapped(SCORES[name].label, 48 // len(scores))}\n{mean}"
        for name, mean in zip(scores, means, strict=True)
    ]
    canvas.name_ticks(ax.xaxis, names)
    ax.set_xlim(-0.6, len(scores) - 0.4)
    title = _("Scores over the resamples at k = {k}", k=result.candidate.n_neighbors)
    canvas.caption(ax, title, _note(model, result, scores), _("Score, and its mean"))
    return ax


def _box(ax: Axes, at: int, values: np.ndarray) -> None:
    """Draw a box plot by hand, since `Axes.boxplot` imports pyplot and so picks a backend."""
    (box,) = boxplot_stats(values)
    left, right, low, high = at - 0.25, at + 0.25, box["q1"], box["q3"]
    ax.plot([left, right, right, left, left], [low, low, high, high, low], color=INK, linewidth=1)
    ax.plot([left, right], [box["med"]] * 2, color=INK, linewidth=2)
    ax.vlines([at, at], [box["whislo"], high], [low, box["whishi"]], color=INK, linewidth=1)
