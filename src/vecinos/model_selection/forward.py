"""Validation forward in time: later rows are predicted from earlier ones."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Grouping, Scheme, Split
from vecinos.errors import VecinosError, listing, spelled
from vecinos.notices import Notice, record

FORWARD_FOLDS = 5


def forward_folds(time: np.ndarray, folds: int = FORWARD_FOLDS) -> Folds | None:
    """Cut time into blocks of about equal size, and predict each from those before it.

    Returns None if there are fewer than two different times.
    """
    return _cut_at(time, np.arange(1, folds + 1) / (folds + 1))


def folds_by_date(
    dataset: Dataset, *, name: str, least_rows: int, shuffled: bool = False
) -> Folds | None:
    """Return folds forward in a column, but for those that train on fewer than `least_rows`.

    `shuffled` permutes the column first, which gives a control with folds of the same sizes.
    """
    time = dataset.column(dataset.schema.names.index(name))
    if shuffled:
        time = np.random.default_rng(0).permutation(time)
        time = time if dataset.groups is None else time[dataset.groups.codes]
    folds = forward_folds(time)
    if folds is None:
        return None
    splits = tuple(s for s in folds.splits if len(s.training_rows(folds.rows)) >= least_rows)
    scheme = Scheme("forward", len(splits), column=name)
    return Folds(scheme, folds.rows, splits) if splits else None


def _cut_at(time: np.ndarray, proportions: np.ndarray) -> Folds | None:
    """Start a fold after each of these proportions of the rows, in order of time.

    Rows with the same time stay together, and a row with no time is in no fold.
    """
    moments, counts = np.unique(time[time == time], return_counts=True)
    if len(moments) < 2:
        return None
    rows_before = counts.cumsum()[:-1]
    nearest = [abs(rows_before - one * counts.sum()).argmin() for one in proportions]
    starts = moments[1 + np.unique(nearest)]
    splits = tuple(
        Split(np.flatnonzero((time >= start) & (time < end)), np.flatnonzero(time < start))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
    )
    return Folds(Scheme("forward", len(splits)), len(time), splits)


def asked_forward_folds(cv: Any, n_repeats: Any, dataset: Dataset) -> Folds:
    """Return the folds for `cv="time"`, or for `time` with a count or a proportion as `cv`."""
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
    dates = {c.name: at for at, c in enumerate(dataset.schema.columns) if c.is_date}
    if len(dates) != 1:
        found = f"has several dates, {listing(dates)}" if dates else "has no column of dates"
        raise VecinosError(f"the table {found}; say what orders the rows, with fit(X, y, time=...)")
    return dataset.column(dates.popitem()[1])


def _without_held_out_groups(folds: Folds, dataset: Dataset) -> Folds:
    """Remove from each fold's training rows the groups that it holds out.

    Subjects that vecinos found by itself are not removed, since later rows may well be theirs.
    """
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
    grouping: Grouping | None = "groups" if groups.are_given else None
    return Folds(Scheme("forward", len(splits), grouping=grouping), folds.rows, tuple(splits))
