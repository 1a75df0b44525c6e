"""Plots of a tuning run."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats

from vecinos.errors import VecinosError, check_choice
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.plots import canvas
from vecinos.plots.palette import COLOURS, INK, MAIN, MUTED
from vecinos.plots.sources import core_of
from vecinos.stats.scores import SCORES
from vecinos.tuning.results import Tuning
from vecinos.tuning.summary import varied_parameters

_MOST_TICKS = 13


def _tuning_of(model: SupervisedEstimator) -> Tuning:
    core_of(model)
    tuning: Tuning | None = getattr(model, "tuning_", None)
    if tuning is None:
        raise VecinosError(
            f"a {type(model).__name__} has no tuning run to draw; fit a KNNClassifierCV or a "
            "KNNRegressorCV"
        )
    return tuning


def _note(tuning: Tuning, scores: Sequence[str]) -> str:
    note = tuning.folds.description
    if tuning.table.scores[tuning.scoring].shape[1] == 1:
        note += ": one score, so no spread"
    if not tuning.decision.is_plain and any(SCORES[name].from_labels for name in scores):
        note += "; by majority vote, which the model then adjusts"
    return note[0].upper() + note[1:]


def tuning_curve(
    model: SupervisedEstimator, score: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A score against k, with its spread and the chosen k; by default the score that chose.

    A grid has a line for each distance, scaling and vote weights.
    """
    tuning = _tuning_of(model)
    table, chosen, score = tuning.table, tuning.chosen, score or tuning.scoring
    check_choice("score", score, table.scores)
    ks = np.array([candidate.n_neighbors for candidate in table.candidates])
    means, spreads = table.mean(score), table.deviation(score)
    lines = _lines(tuning, score)

    ax = canvas.axes(ax, 3.8)
    entries: list[tuple[Artist, str]] = []
    for (name, places), colour in zip(lines, COLOURS, strict=False):
        layer = 4 if chosen in places else 3
        (line,) = ax.plot(ks[places], means[places], "o-", color=colour, ms=3.5, zorder=layer)
        entries.append((line, name or "Mean"))
    if rest := [places for _, places in lines[len(COLOURS) :]]:
        muted = [ax.plot(ks[at], means[at], ".-", color=MUTED, lw=1, ms=3)[0] for at in rest]
        entries.append((muted[0], f"{len(rest):,} more, none better"))
    own = lines[0][1]
    if np.isfinite(spreads[own]).any():
        low, high = (means - spreads)[own], (means + spreads)[own]
        band = ax.fill_between(ks[own], low, high, color=MAIN, alpha=0.15, linewidth=0)
        ax.vlines(ks[own], low, high, color=MAIN, alpha=0.25, linewidth=1)
        entries.append((band, "± 1 SD" + " of the chosen line" * (len(lines) > 1)))
    elif len(lines) == 1:
        entries.clear()  # one score is no mean
    ax.axvline(ks[chosen], color=INK, linestyle=":", linewidth=1)
    (ring,) = ax.plot(ks[chosen], means[chosen], "o", color=INK, ms=10, mfc="none", zorder=5)
    entries.append((ring, f"Chosen: k = {ks[chosen]} ({canvas.amount(means[chosen])})"))
    _mark_ks(ax, np.unique(ks))
    label = SCORES[score].label
    better = "higher" if SCORES[score].direction > 0 else "lower"
    names = "Neighbours (k)", f"{label} ({better} is better)"
    canvas.caption(ax, f"{label} against k", _note(tuning, [score]), *names)
    canvas.legend(ax, entries)
    return ax


def _lines(tuning: Tuning, score: str) -> list[tuple[str, list[int]]]:
    """The candidates that differ only in k, by name: the chosen one's first, then the best."""
    varied, merit = varied_parameters(tuning), tuning.table.merit(score)
    lines: dict[str, list[int]] = {}
    for at, candidate in enumerate(tuning.table.candidates):
        name = ", ".join(getattr(candidate, parameter) or "unscaled" for parameter in varied)
        lines.setdefault(name, []).append(at)
    return sorted(
        lines.items(), key=lambda line: (tuning.chosen not in line[1], -merit[line[1]].max())
    )


def _mark_ks(ax: Axes, ks: np.ndarray) -> None:
    """Label values that were tried, as many as have room; a wide range is logarithmic."""
    places = ks.astype(float)
    if ks[-1] > 25 * ks[0]:
        ax.set_xscale("log")
        ax.minorticks_off()
        places = np.log(ks)
    room, shown = np.ptp(places) / _MOST_TICKS, [0]
    for at in np.lexsort((ks % 5 > 0, ks % 10 > 0, ks % 50 > 0)):  # round numbers first
        if abs(places[at] - places[shown]).min() > room:
            shown.append(at)
    ax.set_xticks(ks[shown], [str(k) for k in ks[shown]])


def resamples(
    model: SupervisedEstimator, scores: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Box plots of the chosen model's scores over the resamples: by default ROC AUC, sensitivity
    and specificity, or RMSE and MAE."""
    tuning = _tuning_of(model)
    table = tuning.table
    usual = ["rmse", "mae"] if "rmse" in table.scores else ["roc_auc", "sensitivity", "specificity"]
    scores = [scores] if isinstance(scores, str) else list(scores or usual)
    for name in scores:
        check_choice("score", name, table.scores)
    by_fold = [table.scores[name][tuning.chosen] for name in scores]
    defined = [values[~np.isnan(values)] for values in by_fold]

    ax = canvas.axes(ax, 3.8)
    for at, values in enumerate(defined):
        if len(values) > 1:
            _box(ax, at, values)
            sideways = np.linspace(-0.18, 0.18, len(values))
            ax.plot(at + sideways, values, "o", color=MAIN, ms=4, alpha=0.45, mew=0)
        else:
            ax.plot([at] * len(values), values, "o", color=MAIN, ms=8)
    means = [canvas.amount(table.mean(name)[tuning.chosen]) for name in scores]
    names = [f"{SCORES[name].label}\n{mean}" for name, mean in zip(scores, means, strict=True)]
    canvas.name_ticks(ax.xaxis, names)
    ax.set_xlim(-0.6, len(scores) - 0.4)
    title = f"Scores over the resamples at k = {table.candidates[tuning.chosen].n_neighbors}"
    canvas.caption(ax, title, _note(tuning, scores), "Score, and its mean")
    return ax


def _box(ax: Axes, at: int, values: np.ndarray) -> None:
    """Not `Axes.boxplot`, which starts pyplot and so settles the program's backend."""
    (box,) = boxplot_stats(values)
    left, right, low, high = at - 0.25, at + 0.25, box["q1"], box["q3"]
    ax.plot([left, right, right, left, left], [low, low, high, high, low], color=INK, linewidth=1)
    ax.plot([left, right], [box["med"]] * 2, color=INK, linewidth=2)
    ax.vlines([at, at], [box["whislo"], high], [low, box["whishi"]], color=INK, linewidth=1)
