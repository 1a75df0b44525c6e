"""The results that a report is about, the plots that suit them, and saving those plots."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from vecinos import plots
from vecinos.atomic import located, write_file
from vecinos.errors import VecinosError, os_reason
from vecinos.explain.importance import Importance
from vecinos.language import N_
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.model_selection.evaluation import Evaluation
from vecinos.plots.canvas import as_png, figure_of, off_screen
from vecinos.plots.plane import has_default_plane
from vecinos.plots.predictions import evaluation_of
from vecinos.report.privacy import RareCells

# A plot of more inches would not fit on paper. This many bars do, however long their names.
_TALLEST, _FEWER_BARS = 11.5, 14


@dataclass(frozen=True)
class Results:
    """A model and its scores, from the arguments of `write_report` or `save_plots`."""

    model: FittedKNN
    evaluation: Evaluation
    importance: Importance | None
    from_training: bool  # The rows that were scored are held-out training rows.

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        evaluation: Evaluation | None,
        importance: Importance | None,
    ) -> "Results":
        model = fitted_model(model)
        model.data.require_local(N_("a report"))
        if not isinstance(evaluation, Evaluation | None):
            raise VecinosError("evaluation must be a result of model.evaluate(X, y)")
        if not isinstance(importance, Importance | None):
            raise VecinosError("importance must be a result of vecinos.column_importance(model)")
        scored = evaluation_of(evaluation or model, X, y)
        return cls(model, scored, importance, evaluation is None and X is None)

    def without(self, rare: RareCells) -> "Results":
        return replace(self, model=rare.model(), evaluation=rare.evaluation(self.evaluation))


class Exhibit(NamedTuple):
    """A plot of the report, with the test of whether it suits a run, and its caption."""

    plot: Callable[..., Axes]
    source: str  # the field of `Results` that the plot is drawn from
    suits: Callable[[Results], bool]
    caption: str

    @property
    def file_name(self) -> str:
        return f"{self.plot.__name__}.png"


def _has_classes(results: Results) -> bool:
    return results.evaluation.labels is not None


def _has_unequal_weights(results: Results) -> bool:
    """Return whether the usable columns differ in weight, counting those of weight 0."""
    parameters = results.model.parameters
    usable = np.setdiff1d(results.model.schema.usable, parameters.constraints.same)
    return len({parameters.column_weights[at] for at in usable}) > 1


EXHIBITS = (
    Exhibit(
        plots.confusion,
        "evaluation",
        _has_classes,
        N_("Right answers lie on the diagonal. Each other cell counts one kind of mistake."),
    ),
    Exhibit(
        plots.roc_curve,
        "evaluation",
        lambda run: _has_classes(run) and np.ptp(run.evaluation.predictions.y) > 0,
        N_(
            "The nearer a curve comes to the top left corner, the more of its class can be found "
            "with few false alarms."
        ),
    ),
    Exhibit(
        plots.calibration,
        "evaluation",
        _has_classes,
        N_(
            "On the dashed line, probabilities can be taken at their word. Below it they are too "
            "high, and above it too low."
        ),
    ),
    Exhibit(
        plots.predicted_vs_observed,
        "evaluation",
        lambda run: not _has_classes(run),
        N_("Rows above the dashed line were predicted too high, and rows below it too low."),
    ),
    Exhibit(
        plots.tuning_curve,
        "model",
        lambda run: run.model.options.is_tuned,
        N_("A small k follows the noise, and a large k blurs real differences."),
    ),
    Exhibit(
        plots.resamples,
        "model",
        lambda run: run.model.cv_result is not None and run.model.cv_result.has_spread,
        N_("Each dot is one resample of the training rows. A box holds the middle half of them."),
    ),
    Exhibit(
        plots.column_weights,
        "model",
        _has_unequal_weights,
        N_("The longer its bar, the more a column decides which rows are neighbours."),
    ),
    Exhibit(
        plots.importance,
        "importance",
        lambda run: run.importance is not None,
        N_(
            "The longer its bar, the more the model relies on a column. Columns that repeat one "
            "another can each look unimportant."
        ),
    ),
    Exhibit(
        plots.neighbourhoods,
        "model",
        lambda run: has_default_plane(run.model),
        N_(
            "How the method works, on two columns: the training rows inside an outline vote for "
            "the star, an average row."
        ),
    ),
)


def drawn(results: Results) -> Iterator[tuple[Exhibit, Axes]]:
    for exhibit in EXHIBITS:
        if exhibit.suits(results):
            with off_screen():
                ax = exhibit.plot(source := getattr(results, exhibit.source))
                has_bars = exhibit.plot in (plots.column_weights, plots.importance)
                if has_bars and figure_of(ax).get_figheight() > _TALLEST:
                    ax = exhibit.plot(source, most=_FEWER_BARS)
            yield exhibit, ax


def check_folder(folder: str | os.PathLike[str]) -> None:
    """Refuse a folder for plots that neither exists nor can be made in its parent."""
    final = located(folder).resolve()
    if final.exists() and not final.is_dir():
        raise VecinosError(
            "cannot save plots in {folder!r}: it is a file, not a folder", folder=str(folder)
        )
    if not final.parent.is_dir():
        raise VecinosError(
            "cannot save plots in {folder!r}: its parent folder does not exist", folder=str(folder)
        )


def save_plots(
    model: Any,
    folder: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    evaluation: Evaluation | None = None,
    importance: Importance | None = None,
) -> list[Path]:
    """Save the plots of `write_report` as PNG files, each named for its function.

    Like the report, they name no class or level that very few rows have.

    Parameters
    ----------
    model : fitted classifier or regressor
    folder : str or path
        It is made if it is missing.
    X, y : table and column, optional
        The rows to judge the model on. By default, its held-out predictions are judged.
    evaluation : Evaluation, optional
        One that was made earlier, in place of `X` and `y`.
    importance : Importance, optional
        A result of `column_importance`, to be drawn too.

    Returns
    -------
    list of Path

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNRegressor().fit(table[["species", "sex"]], table["body_mass_g"])
    >>> [path.name for path in vecinos.report.save_plots(model, "figures")]
    ['predicted_vs_observed.png']
    """
    check_folder(folder)
    results = Results.of(model, X, y, evaluation, importance)
    results = results.without(RareCells(results.model, results.evaluation))
    pictures = {located(folder) / exhibit.file_name: as_png(ax) for exhibit, ax in drawn(results)}
    try:
        located(folder).resolve().mkdir(exist_ok=True)
    except OSError as error:
        raise VecinosError(
            "cannot make the folder {folder!r}: {reason}",
            folder=str(folder),
            reason=os_reason(error),
        ) from error
    for path, picture in pictures.items():
        write_file(path, picture)
    return list(pictures)
