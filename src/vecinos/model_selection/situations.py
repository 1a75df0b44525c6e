"""Validating each situation that a table leaves in doubt, and keeping a setting for each.

Later rows may be of new subjects or of known ones, and after the training period or within it.
Each of those takes other folds. The model's own setting is the most cautious one, and the others
become its `familiar` settings.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from vecinos.data.columns.base import LEAST_ROWS
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.doubts import Doubts, find_order
from vecinos.data.folds import Folds, Scheme, splits_by_label
from vecinos.data.sampling import sample_rows
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import CVResult, TimeCheck
from vecinos.model.fitted import FittedKNN, Setting, Situation
from vecinos.model_selection.cross_validation import FoldMaker
from vecinos.model_selection.schemes import FOLDS, PARTS, forward_splits, with_new_groups_only
from vecinos.notices import Notice, ignore, listening, record

_ROWS_SCORED = 5000
_LEAST_TRAINING_ROWS = 5
# To be clearly worse, the squared error must be larger by this margin, and by one of the ratios.
# That for time is the larger, since forward folds train on fewer rows, and so choose less well.
_STANDARD_ERRORS = 2.5
_RATIO_FOR_ROWS, _RATIO_FOR_TIME = 1.03, 1.15
# A new group has a large error anyway, so the same drift is a smaller part of it.
_RATIO_FOR_NEW_GROUPS = 1.1
# A needless setting for known rows does no harm, so it takes less evidence than its notice does.
_STANDARD_ERRORS_TO_KEEP = 1.0


class Trainer(ABC):
    """Validates one kind of model on any folds."""

    names: list[str]  # the columns in the distance, one of which may give the rows an order
    is_tuned = False  # whether the folds choose the parameters, or only calibrate the model
    n_folds, n_parts = FOLDS, PARTS

    @abstractmethod
    def validate(
        self, draw: FoldMaker, scored: np.ndarray | None = None, like: CVResult | None = None
    ) -> CVResult | None:
        """Return the result on some folds, or None if they cannot give one.

        If `scored` rows are given, only those are scored. The choice of `like` is not made again.
        """

    @abstractmethod
    def setting(self, result: CVResult) -> Setting:
        """Return the setting that one of its results stands for."""


def are_own_folds(cv: Any) -> bool:
    """Return whether `cv` is a splitter or some pairs, and not a scheme that is drawn here."""
    return not isinstance(cv, str | Real | None)


def are_in_doubt(groups: Groups | None) -> bool:
    """Return whether later rows may be of these groups, with enough rows to validate that."""
    if groups is None or not groups.may_recur:
        return False
    return len(_rows_with_company(groups.codes)) >= LEAST_ROWS


def has_known_rows(dataset: Dataset) -> bool:
    """Return whether the groups are in doubt, and are not all copies of one upsampled class."""
    groups = dataset.groups
    return bool(
        groups and are_in_doubt(groups) and np.ptp(dataset.y[_rows_with_company(groups.codes)])
    )


def _rows_with_company(codes: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(codes)[codes] > 1)


@dataclass(frozen=True, eq=False)
class KnownRows:
    """What validates a model for rows of known groups."""

    trainer: Trainer  # Its folds may part the groups, and its distance has the ids.
    dataset: Dataset  # It still has the groups.

    @cached_property
    def codes(self) -> np.ndarray:
        used = np.flatnonzero(np.isin(self.dataset.schema.names, self.trainer.names))
        return Doubts.of(self.dataset, used).familiar_codes()

    def within_the_period(self, new_rows: CVResult, asked: FoldMaker | None) -> CVResult | None:
        """Return their result, or None for a tuned model that does no better on them."""
        draw: FoldMaker = partial(
            _folds_within_groups, codes=self.codes, count=self.trainer.n_folds
        )
        if asked and new_rows.resampling.forward:
            draw = partial(_of_known_groups, draw=asked, codes=self.codes)
        rows, found = _rows_with_company(self.codes), None
        if len(rows) >= LEAST_ROWS:
            found = self.trainer.validate(draw, rows[sample_rows(len(rows), _ROWS_SCORED)])
        if self.trainer.is_tuned:
            is_better = found and _are_new_rows_worse(new_rows, found, _STANDARD_ERRORS_TO_KEEP)
            return found if is_better else None
        return found or new_rows

    def forward_folds(self, dataset: Dataset, shuffled: bool = False) -> Folds | None:
        draw = partial(_forward_folds, names=self.trainer.names, shuffled=shuffled)
        return _of_known_groups(replace(dataset, groups=None), draw=draw, codes=self.codes)


def validate_situations(
    result: CVResult, new: Trainer, known: KnownRows | None, asked: FoldMaker | None
) -> tuple[Setting, dict[Situation, Setting]]:
    """Return the most cautious setting, and those of the familiar situations that need their own.

    `result` is what `new` found on folds that keep the groups together. `asked` makes the folds
    that the user asked for, if any. No others then go forward in their place.
    """
    with listening(ignore):
        within = known.within_the_period(result, asked) if known else None
        worse = None
        if known and within and not asked:
            worse = _if_worse(within, known.trainer, known.forward_folds)
    is_evident = bool(worse and not np.isnan(worse.best_score))
    cautious = _checked_in_time(result, new, may_go_forward=not asked, is_evident=is_evident)
    goes_forward = bool(cautious.time_check and cautious.time_check.is_headline)
    familiar = {}
    if known and within:
        later = None
        if goes_forward:  # What time does to new groups it does to known ones, and the reverse.
            with listening(ignore):
                later = _on_later_rows(worse, within, known.trainer, known.forward_folds)
        # If no group outlasts its period, a later row can only be judged as a new one.
        is_as_new = goes_forward and not later
        if is_as_new and not known.trainer.is_tuned:
            later = cautious
        time = True if later or is_as_new else None
        familiar[Situation(True, time)] = known.trainer.setting(within)
        if later:
            familiar[Situation(True, False)] = known.trainer.setting(later)
    if goes_forward:
        familiar[Situation(False if familiar else None, True)] = new.setting(result)
    return new.setting(cautious), familiar


def _checked_in_time(
    result: CVResult, trainer: Trainer, may_go_forward: bool, is_evident: bool
) -> CVResult:
    """Return the most cautious result, with a `TimeCheck` if later rows score clearly worse.

    `is_evident` says that they do for known groups. They then do for new ones too, though the
    larger errors of those may hide it.
    """
    draw = partial(_forward_folds, names=trainer.names, n_parts=trainer.n_parts)
    if is_evident:
        forward = chosen = _on_later_rows(None, result, trainer, draw)
        if forward is None:
            return result
    elif forward := _if_worse(result, trainer, draw):
        chosen = _on_later_rows(forward, result, trainer, draw) if may_go_forward else None
    else:
        return result
    name, scoring = str(forward.resampling.scheme.column), result.scoring
    score = (chosen or forward).score(scoring)
    check = TimeCheck(name, scoring, result.best_score, score, is_headline=chosen is not None)
    details = {"scoring": scoring, "forward": score, "random": result.best_score}
    if chosen:
        record(Notice("validated_forward", "changed", (name,), details=details, remedy={"cv": 10}))
    else:
        remedy = {"time": name}
        record(Notice("worse_on_later_rows", columns=(name,), details=details, remedy=remedy))
    return replace(chosen or result, time_check=check)


def report_situations(model: FittedKNN) -> None:
    """Record a notice with each situation's score, if known rows clearly score better."""
    result, situations = model.cv_result, model.situations()
    known = [one.cv_result for situation, one in situations if situation.rows]
    new = [one.cv_result for situation, one in situations if not situation.rows]
    if not (result and known and known[0] and new[0] and _are_new_rows_worse(new[0], known[0])):
        return
    details = {
        "scoring": result.scoring,
        "situations": [list(situation) for situation, _ in situations],
        "scores": [one.cv_result.score(result.scoring) for _, one in situations if one.cv_result],
        **dict(zip(("id", "order"), model.doubts_named, strict=True)),
    }
    record(Notice("validated_both_ways", "changed", details=details))


def _folds_within_groups(dataset: Dataset, *, codes: np.ndarray, count: int) -> Folds:
    """Deal each group's rows to different folds, so that a held-out row's group is always known.

    Any groups that the dataset still has are copies, which are dealt together.
    """
    units = dataset.groups.codes if dataset.groups else np.arange(len(dataset))
    first_rows = np.unique(units, return_index=True)[1]
    order = np.random.default_rng(0).permutation(len(first_rows))
    order = order[np.argsort(codes[first_rows][order], kind="stable")]
    splits = splits_by_label((np.argsort(order) % count)[units])
    return Folds(Scheme("k_fold", len(splits)), len(dataset), tuple(splits))


def _of_known_groups(dataset: Dataset, *, draw: FoldMaker, codes: np.ndarray) -> Folds | None:
    """Return forward folds that hold out only the rows of groups that they also train on."""
    if (folds := draw(dataset)) is None:
        return None
    splits = [
        replace(split, test=test[np.isin(codes[test], codes[train])])
        for split, (train, test) in zip(folds.splits, folds, strict=True)
    ]
    if sum(len(split.test) for split in splits) < LEAST_ROWS:
        return None
    return replace(folds, splits=tuple(split for split in splits if len(split.test)))


def _forward_folds(
    dataset: Dataset, *, names: list[str], n_parts: int = PARTS, shuffled: bool = False
) -> Folds | None:
    """Return folds forward in the order that one of the named columns gives, if any does.

    `shuffled` permutes the times first, which gives a control with folds of the same sizes.
    """
    if (order := find_order(dataset, names)) is None:
        return None
    groups = dataset.groups if dataset.groups and dataset.groups.source != "counts" else None
    times, rows = order.times, len(dataset)
    if shuffled:
        times = np.random.default_rng(0).permutation(times)
    splits = forward_splits(times)
    if not order.has_periods:
        splits = [replace(split, period=0) for split in splits]
    if groups:
        splits = with_new_groups_only(splits, groups.codes, n_parts)
    splits = [split for split in splits if len(split.training_rows(rows)) >= _LEAST_TRAINING_ROWS]
    is_grouped = groups is not None and groups.source != "copies"
    scheme = Scheme("forward", len(splits), grouping="groups" if is_grouped else None)
    return Folds(replace(scheme, column=order.name), rows, tuple(splits)) if splits else None


def _if_worse(result: CVResult, trainer: Trainer, draw: Any) -> CVResult | None:
    """Return the result of the same choice on forward folds, if that is clearly worse."""
    if result.resampling.forward or result.resampling.n_rows < LEAST_ROWS:
        return None
    assert result.voted.rows is not None
    scored = result.voted.rows[sample_rows(len(result.voted), _ROWS_SCORED)]
    forward = trainer.validate(draw, scored, like=result)
    if forward is None or not _is_clearly_worse(forward.voted, result.voted, _RATIO_FOR_TIME):
        return None
    # Forward folds also train on fewer rows. Folds of the same sizes, shuffled, control for that.
    control = trainer.validate(partial(draw, shuffled=True), scored, like=result)
    ratio = _RATIO_FOR_NEW_GROUPS if forward.resampling.scheme.grouping else _RATIO_FOR_TIME
    return forward if control and _is_clearly_worse(forward.voted, control.voted, ratio) else None


def _on_later_rows(
    forward: CVResult | None, result: CVResult, trainer: Trainer, draw: FoldMaker
) -> CVResult | None:
    """Return a full result on the forward folds, or None if they cannot stand for the model.

    `forward` is any result that they have given already, for the choice of `result`.
    """
    if forward is None or trainer.is_tuned or len(result.voted) > _ROWS_SCORED:
        forward = trainer.validate(draw)
    # There is no score if each class has a period of its own.
    return None if forward is None or np.isnan(forward.best_score) else forward


def _are_new_rows_worse(
    new: CVResult, known: CVResult, standard_errors: float = _STANDARD_ERRORS
) -> bool:
    return _is_clearly_worse(new.voted, known.voted, _RATIO_FOR_ROWS, standard_errors)


def _is_clearly_worse(
    one: Predictions,
    other: Predictions,
    least_ratio: float,
    standard_errors: float = _STANDARD_ERRORS,
) -> bool:
    """Compare the squared errors, or Brier's scores, of the rows that both hold out."""
    assert one.rows is not None and other.rows is not None
    rows, mine, theirs = np.intersect1d(one.rows, other.rows, return_indices=True)
    if len(rows) < 2:
        return False
    one, other = one.take(mine), other.take(theirs)
    truth = one.y[:, None] if one.classes is None else one.y[:, None] == np.arange(one.n_outputs)
    unit, weights = float(np.ptp(one.y)) or 1.0, 1.0 if one.weights is None else one.weights
    errors, others = (
        np.square((p.estimates - truth) / unit).sum(axis=1) * weights for p in (one, other)
    )
    margin = standard_errors * np.std(errors - others, ddof=1) / np.sqrt(len(rows))
    return bool(errors.mean() > max(least_ratio * others.mean(), others.mean() + margin))
