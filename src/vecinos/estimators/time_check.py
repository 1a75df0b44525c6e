"""Whether a model with a date among its predictors does clearly worse on later rows.

Random folds leave a row's neighbours in time among its voters. A new row has none there.
"""

from dataclasses import dataclass, replace

import numpy as np

from vecinos.display import figure
from vecinos.errors import notice, spelled
from vecinos.estimators.core import Core
from vecinos.estimators.held_out import HeldOut, refitting
from vecinos.estimators.sampling import sample_rows
from vecinos.features.checks import LEAST_ROWS
from vecinos.features.training import Training
from vecinos.resampling.folds import Folds
from vecinos.resampling.forward import forward_folds
from vecinos.schema.names import is_birth_name
from vecinos.stats.counts import defined_mean
from vecinos.stats.scores import SCORES

_ROWS_SCORED = 5000
_LEAST_RATIO, _STANDARD_ERRORS = 1.15, 2.5  # of the squared errors, to be clearly worse


@dataclass(frozen=True)
class TimeCheck:
    """One score, on random folds and forward in the time of `column`."""

    column: str
    scoring: str
    random_score: float
    forward_score: float
    is_headline: bool  # the model reports the forward folds, and they size its intervals

    def folds(self, training: Training) -> Folds:
        at = [column.name for column in training.columns].index(self.column)
        folds = forward_folds(training.values[:, at])
        assert folds is not None
        return replace(folds, description=f"{folds.description}, by {self.column}")

    def __str__(self) -> str:
        scores = (
            f"{SCORES[self.scoring].label} is {figure(self.forward_score)} on later rows, in the "
            f"order of {self.column!r}, against {figure(self.random_score)} on random folds"
        )
        if self.is_headline:
            option = spelled("give a number of folds", "pass --folds 10")
            return f"{scores}; the scores shown are those on later rows (for the others, {option})"
        option = spelled(f"fit with time={self.column!r}", f"pass --time {self.column!r}")
        return f"{scores}; if the model is to predict later rows, {option}"

    def reported(self, forward_score: float | None = None) -> "TimeCheck":
        """Tell the user; with the score of a model that was chosen on the forward folds, if any."""
        check = self if forward_score is None else replace(self, forward_score=forward_score)
        notice(str(check))
        return check


def check_time(
    core: Core,
    held_out: HeldOut,
    scoring: str,
    random_score: float,
    positive: int,
    may_lead: bool,
    threads: int,
) -> TimeCheck | None:
    """For the date that does worst, if any is clearly worse than `held_out`, from random folds."""
    training = core.training
    dates = [at for at in core.setting.used.tolist() if training.columns[at].is_time]
    if held_out.forward or len(training) < LEAST_ROWS:
        return None
    scored = held_out.rows[sample_rows(len(held_out.rows), _ROWS_SCORED)]
    worse = {at: _if_worse(core, training.values[:, at], held_out, scored, threads) for at in dates}
    checks = []
    for at, folds in worse.items():
        if folds:
            predictions = [fold.beside_the_truth(training, positive) for fold in folds]
            score = defined_mean(np.array([SCORES[scoring].compute(p) for p in predictions]))
            name, several = training.columns[at].name, sum(c.is_time for c in training.columns) > 1
            chose_groups = training.groups is not None and training.groups.source == "given"
            # Where time parts the classes, no forward fold has a score to choose by.
            leads = may_lead and not (
                several or chose_groups or is_birth_name(name) or np.isnan(score)
            )
            checks.append(TimeCheck(name, scoring, random_score, float(score), bool(leads)))
    return min(checks, key=lambda c: c.forward_score * SCORES[scoring].direction, default=None)


def _if_worse(
    core: Core, time: np.ndarray, held_out: HeldOut, scored: np.ndarray, threads: int
) -> list[HeldOut] | None:
    """The predictions of the forward folds."""

    def predicted(moments: np.ndarray) -> list[HeldOut]:
        folds = forward_folds(moments)
        if folds is None:
            return []
        splits = tuple(s for s in folds.splits if len(s.training_rows(folds.rows)) >= 5)
        return (
            list(refitting(core, replace(folds, splits=splits), scored, threads)) if splits else []
        )

    forward = predicted(time)
    if not forward or not _is_clearly_worse(core.training, HeldOut.joined(forward), held_out):
        return None
    # Forward folds also learn from fewer rows. So do these, in which time means nothing.
    shuffled = predicted(_shuffled(time, core.grouped_training))
    is_time = _is_clearly_worse(
        core.training, HeldOut.joined(forward), HeldOut.joined(shuffled or forward)
    )
    return forward if is_time else None


def _shuffled(time: np.ndarray, training: Training) -> np.ndarray:
    """Rows that belong together get one moment."""
    moments = np.random.default_rng(0).permutation(time)
    return moments if training.groups is None else moments[training.groups.codes]


def _is_clearly_worse(training: Training, one: HeldOut, other: HeldOut) -> bool:
    """By squared error, or Brier's score, on the rows that both hold out."""
    rows, *places = np.intersect1d(one.rows, other.rows, return_indices=True)
    if len(rows) < 2:
        return False
    truth, labels = training.y.values[rows, None], training.y.labels
    truth = truth if labels is None else truth == np.arange(len(labels))
    unit, weights = float(np.ptp(training.y.values)) or 1.0, training.masses[rows]
    errors, others = (
        np.square((found.estimates[at] - truth) / unit).sum(axis=1) * weights
        for found, at in zip((one, other), places, strict=True)
    )
    luck = _STANDARD_ERRORS * np.std(errors - others, ddof=1) / np.sqrt(len(rows))
    return bool(errors.mean() > max(_LEAST_RATIO * others.mean(), others.mean() + luck))
