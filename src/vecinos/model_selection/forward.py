"""Validation forward in time: later rows are predicted from earlier ones."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Split
from vecinos.errors import VecinosError, counted, listing, spelled
from vecinos.notices import Notice, record

FORWARD_FOLDS = 5


def forward_folds(time: np.ndarray, folds: int = FORWARD_FOLDS) -> Folds | None:
    """Blocks of about equal size, each held out from those before it; None if time stands still."""
    return _cut_at(time, np.arange(1, folds + 1) / (folds + 1))


def folds_by_date(
    dataset: Dataset, *, name: str, least_rows: int, shuffled: bool = False
) -> Folds | None:
    """Forward in a column, without the folds that would learn from fewer than `least_rows`.

    `shuffled` gives folds of the same sizes in which time means nothing.
    """
    time = dataset.column(dataset.schema.names.index(name))
    if shuffled:
        time = np.random.default_rng(0).permutation(time)
        time = time if dataset.groups is None else time[dataset.groups.codes]
    folds = forward_folds(time)
    if folds is None:
        return None
    splits = tuple(s for s in folds.splits if len(s.training_rows(folds.rows)) >= least_rows)
    description = f"{counted(len(splits), 'fold')} forward in time, by {name}"
    return Folds(description, folds.rows, splits, forward=True) if splits else None


def _cut_at(time: np.ndarray, shares: np.ndarray) -> Folds | None:
    """Rows of one moment stay together, and a row with no time is in no fold."""
    moments, counts = np.unique(time[time == time], return_counts=True)
    if len(moments) < 2:
        return None
    rows_before = counts.cumsum()[:-1]
    nearest = [abs(rows_before - share * counts.sum()).argmin() for share in shares]
    starts = moments[1 + np.unique(nearest)]
    splits = tuple(
        Split(np.flatnonzero((time >= start) & (time < end)), np.flatnonzero(time < start))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    )
    description = f"{counted(len(splits), 'fold')} forward in time"
    return Folds(description, len(time), splits, forward=True)


def asked_forward_folds(cv: Any, n_repeats: Any, dataset: Dataset) -> Folds:
    """For `cv="time"`, or a `time` with a number of folds or a share to hold out."""
    option = spelled("time", "--time")
    is_default = cv is None or (isinstance(cv, str) and cv == "time")
    if n_repeats is not None or not (is_default or isinstance(cv, Real)):
        raise VecinosError(
            f"{option} draws its own folds, once; give it a number of folds or a share to hold out "
            "at the most"
        )
    if not (is_default or (int(cv) >= 2 if isinstance(cv, Integral) else 0 < cv < 1)):
        raise VecinosError(f"{option} takes 2 folds or more, or a share under 1; got {cv!r}")
    time = _only_date(dataset) if dataset.time is None else dataset.time
    if is_default or isinstance(cv, Integral):
        folds = forward_folds(time, FORWARD_FOLDS if is_default else min(int(cv), len(time)))
    else:
        folds = _cut_at(time, np.array([1 - cv]))
    if folds is None:
        raise VecinosError(f"{option} has fewer than two different values, so no row is later")
    if blank := int(np.isnan(time).sum()):
        record(Notice("rows_without_time", "left_out", count=blank))
    return _without_held_out_groups(folds, dataset)


def _only_date(dataset: Dataset) -> np.ndarray:
    dates = {c.name: at for at, c in enumerate(dataset.schema.columns) if c.unit == "date"}
    if len(dates) != 1:
        found = f"has several dates, {listing(dates)}" if dates else "has no column of dates"
        raise VecinosError(f"the table {found}; say what orders the rows, with fit(X, y, time=...)")
    return dataset.column(dates.popitem()[1])


def _without_held_out_groups(folds: Folds, dataset: Dataset) -> Folds:
    """Subjects that were found are left as they are, since they may well return later."""
    groups = dataset.groups
    if groups is None or groups.source == "counts":
        return folds
    if groups.source == "subject":
        record(
            Notice(
                "returning_subjects",
                columns=(str(groups.column),),
                remedy={"groups": groups.column},
            )
        )
        return folds
    codes, splits = groups.codes, []
    for train, test in folds:
        if len(others := train[~np.isin(codes[train], codes[test])]):
            splits.append(Split(test, others))
    if not splits:
        raise VecinosError(
            "every group has rows both early and late, so none can be held out forward in time; "
            "validate by groups or by time, not both"
        )
    kind = "grouped fold" if groups.are_given else "fold"
    description = f"{counted(len(splits), kind)} forward in time"
    return Folds(description, folds.rows, tuple(splits), forward=True)
