"""The resampling schemes: from the `cv` parameter to folds."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from vecinos.data.dataset import Dataset, Groups
from vecinos.data.folds import Folds, Grouping, Scheme, Split, splits_by_label
from vecinos.data.training.notices import report_groups
from vecinos.errors import Answer, VecinosError, listing, option_name, spelled
from vecinos.notices import Notice, record
from vecinos.phrase import N_, Nn_

FOLDS, REPEATS, BOOTSTRAPS = 10, 5, 25
_REPEATS_FOR_SUBJECTS = 1
_FORWARD_FOLDS = 5
PARTS = 5  # A fold that is forward and grouped gives up about one part of its training rows.
_QUANTILE_STRATA = 5
# Under leave-one-out, groups that the user did not give share at most this many folds.
_MOST_GROUP_FOLDS = 200


def make_folds(dataset: Dataset, *, cv: Any, n_repeats: Any, seed: int) -> Folds:
    """Return the folds that the user's `cv` and `n_repeats` ask for."""
    if n_repeats is not None and (not isinstance(n_repeats, Integral) or int(n_repeats) < 1):
        raise VecinosError(
            "{option} must be 1 or more; got {n_repeats!r}",
            option=spelled("n_repeats", "--repeats"),
            n_repeats=n_repeats,
        )
    if len(dataset) < 2:
        raise VecinosError("the table has 1 sample (row); resampling takes two or more")
    if dataset.time is not None or (isinstance(cv, str) and cv == "time"):
        return _forward_folds(cv, n_repeats, dataset)
    if n_repeats is not None and not (
        isinstance(cv, Real | None) or (isinstance(cv, str) and cv == "bootstrap")
    ):
        raise VecinosError("n_repeats applies to a number of folds, a hold-out or the bootstrap")
    random, groups = np.random.default_rng(seed), dataset.groups
    is_drawn_here = isinstance(cv, str | Real | None)
    folds = (
        _drawn_folds(cv, n_repeats, _Units(dataset, groups, random))
        if is_drawn_here
        else _given_folds(cv, dataset, random)
    )
    if groups and (is_drawn_here or groups.are_given or folds.splits_any(groups.codes)):
        report_groups(groups, kept_together=is_drawn_here)
    return folds


def own_folds(dataset: Dataset, *, folds: int, seed: int = 0) -> Folds:
    """Return up to `folds` folds for a model that was fitted without any. No notice is given."""
    units = _Units(dataset, dataset.groups, np.random.default_rng(seed))
    units.require_two()
    return units.deal(min(folds, len(units.sizes)), 1)


def split_for_test(dataset: Dataset, share: float, seed: int, time: np.ndarray | None) -> Folds:
    """Return one split that holds out about a `share` of the rows: the latest, given their `time`.

    Groups stay whole, and every class keeps enough rows to be validated.
    """
    if time is not None:
        return _latest(dataset, share, time)
    units = _Units(dataset, dataset.groups, np.random.default_rng([seed, 1]))
    least_kept = 2 * dataset.schema.y.has_classes
    chosen = units.stratified(
        min(round(share * len(units.sizes)), len(units.sizes) - 1), least_kept
    )
    if not len(chosen):
        raise VecinosError(
            "a test of {share:g} takes no row, since the table has too few rows or groups ({n:,}); "
            "give a larger share, or test rows of their own",
            share=share,
            n=len(units.sizes),
        )
    return units.folds_of(Scheme("hold_out", proportion=share), [Split(units.rows_of(chosen))])


def _latest(dataset: Dataset, share: float, time: np.ndarray) -> Folds:
    """Hold out the latest rows, and train on all others, those with no time included."""
    splits, groups = forward_splits(time, share), dataset.groups
    if not splits:
        raise VecinosError(
            "{option} has fewer than two different values, so no row is later",
            option=option_name("time"),
        )
    (split,) = splits
    if groups is None or groups.source == "counts":
        return Folds(Scheme("forward"), len(time), (Split(split.test),))
    is_late = np.isin(np.arange(len(time)), split.test)
    early, late = (np.bincount(groups.codes, side) for side in (~is_late, is_late))
    # A group in the test loses its earlier rows. So groups are taken, from those that lose least,
    # only until that has cost training one part of its rows, as in a forward fold.
    order = np.flatnonzero(late)
    order = order[np.argsort(early[order] / late[order], kind="stable")]
    count = max(int((early[order].cumsum() <= early.sum() / PARTS).sum()), 1)
    is_tested = np.isin(groups.codes, order[:count])
    split = Split(np.flatnonzero(is_late & is_tested), np.flatnonzero(~is_late & ~is_tested))
    if not len(split.training_rows(len(time))):
        raise VecinosError(
            "every group has rows both early and late, so none can be held out forward in time; "
            "validate by groups or by time, not both"
        )
    grouping: Grouping | None = None if groups.source == "copies" else "groups"
    return Folds(Scheme("forward", grouping=grouping), len(time), (split,))


def asked_time(cv: Any, dataset: Dataset) -> np.ndarray | None:
    """Return the times by which the user asked to validate, if any."""
    is_by_date = dataset.time is None and isinstance(cv, str) and cv == "time"
    return _only_date(dataset) if is_by_date else dataset.time


def _drawn_folds(cv: Any, n_repeats: Any, units: "_Units") -> Folds:
    repeats = int(n_repeats or 0)
    if cv is None:
        return units.k_fold(FOLDS, repeats or units.default_repeats)
    if isinstance(cv, Integral):
        return units.k_fold(int(cv), repeats or 1)
    if isinstance(cv, Real):
        return units.hold_out(float(cv), repeats or 1)
    if cv == "bootstrap":
        return units.bootstrap(repeats or BOOTSTRAPS)
    if cv == "loo":
        return units.leave_one_out()
    raise VecinosError(
        "unknown cv {cv!r}; give a number of folds, a share to hold out, 'loo', 'bootstrap', "
        "'time', a splitter or (train, test) pairs",
        cv=cv,
    )


class _Units:
    """The units that folds are drawn from: single rows, or whole groups of rows.

    Each unit is in a stratum, which is a class or a quantile of a numeric target.
    """

    def __init__(
        self, dataset: Dataset, groups: Groups | None, random: np.random.Generator
    ) -> None:
        self.target, self.rows, self.random = dataset.schema.y, len(dataset), random
        self.y = dataset.y
        self.groups, self.groups_are_given = groups, bool(groups and groups.are_given)
        self.unit_of = np.arange(self.rows) if groups is None else groups.codes
        self.sizes = np.bincount(self.unit_of)
        if not self.target.has_classes:
            means = np.bincount(self.unit_of, self.y) / self.sizes
            cuts = np.quantile(means, np.linspace(0, 1, _QUANTILE_STRATA + 1)[1:-1])
            self.strata = np.searchsorted(cuts, means)
        else:  # A group takes the stratum of its rarest class, since a fold could lack that one.
            rarity = np.argsort(np.argsort(np.bincount(self.y), kind="stable"))
            self.strata = np.full(len(self.sizes), len(rarity))
            np.minimum.at(self.strata, self.unit_of, rarity[self.y])

    @property
    def default_repeats(self) -> int:
        """With no more groups than folds, every repeat would hold out the same rows.

        Subjects leave time for the folds of known ones. Their scores depend on which subjects the
        table happens to have far more than on how those are dealt, so little is lost.
        """
        if self.groups and len(self.sizes) <= FOLDS:
            return 1
        return _REPEATS_FOR_SUBJECTS if self.groups and self.groups.source == "subject" else REPEATS

    def folds_of(
        self, scheme: Scheme, splits: Iterable[Split], leaves_one_out: bool = False
    ) -> Folds:
        """Return folds whose scheme also says what was held out together."""
        if groups := self.groups:
            grouping: Grouping = "copies" if groups.source == "copies" else "groups"
            column = groups.column if groups.source == "subject" else None
            scheme = replace(scheme, grouping=grouping, column=column)
        return Folds(scheme, self.rows, tuple(splits), leaves_one_out)

    def _shuffled(self) -> np.ndarray:
        """Return the units by stratum, shuffled. Large groups come first, to keep folds even."""
        order = self.random.permutation(len(self.sizes))
        if self.groups:
            order = order[np.argsort(-self.sizes[order], kind="stable")]
        return order[np.argsort(self.strata[order].astype(np.int16), kind="stable")]

    def rows_of(self, units: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(self.sizes), bool)
        chosen[units] = True
        return np.flatnonzero(chosen[self.unit_of])

    def k_fold(self, folds: int, repeats: int) -> Folds:
        return self.deal(self._possible_folds(folds), repeats)

    def deal(self, folds: int, repeats: int) -> Folds:
        """Deal the shuffled units to the folds in turn, which spreads each stratum evenly."""
        splits = []
        for _repeat in range(repeats):
            order = self._shuffled()
            splits += [Split(self.rows_of(order[fold::folds])) for fold in range(folds)]
        return self.folds_of(Scheme("k_fold", folds, repeats), splits)

    def _possible_folds(self, folds: int) -> int:
        """Return `folds`, or fewer with a notice if the table or its rarest class is too small."""
        if folds < 2:
            raise VecinosError(
                "{option} must be 2 folds or more; got {folds}",
                option=spelled("cv", "--folds"),
                folds=folds,
            )
        if self.groups_are_given and len(self.sizes) < folds:
            fewer = spelled(f"cv={len(self.sizes)}", f"--folds {len(self.sizes)}")
            advice = (
                N_("pass {fewer}", fewer=fewer)
                if len(self.sizes) > 1
                else N_("grouped folds take two or more")
            )
            raise VecinosError(
                "there are fewer groups ({count}) than folds ({folds}); {advice}",
                count=len(self.sizes),
                folds=folds,
                advice=advice,
            )
        self.require_two()
        folds = min(folds, len(self.sizes)) if self.groups else folds
        most = self.rows // 2
        rarest: list[Any] = []
        if self.target.labels is not None:
            sizes, labels = np.bincount(self.y), self.target.labels
            single = [label for label, size in zip(labels, sizes, strict=True) if size == 1]
            if single and sizes.max() > 1:
                classes = {"target": self.target.name, "labels": single}
                record(Notice("single_row_classes", details=classes))
            most = int(sizes[sizes > 1].min(initial=sizes.max()))
            rarest = [label for label, size in zip(labels, sizes, strict=True) if size == most]
        elif folds <= self.rows and most >= FOLDS:
            return folds
        if most < 2 and rarest:
            raise VecinosError(
                Nn_(
                    "class {labels} of {target} has only 1 row, too few to both learn from and "
                    "test on; add rows, or merge or drop the class",
                    "each of the classes {labels} of {target} has only 1 row, too few to both "
                    "learn from and test on; add rows, or merge or drop the class",
                    len(rarest),
                    labels=listing(rarest),
                    target=self.target.called,
                )
            )
        if most < 2:
            raise VecinosError(
                "the table has only {rows} rows, too few for cross-validation", rows=self.rows
            )
        if most < folds:
            n_rows = most if rarest else self.rows
            details = {"target": self.target.name, "labels": rarest, "folds": most, "asked": folds}
            record(Notice("fewer_folds", "changed", count=n_rows, details=details))
        return min(folds, most)

    def hold_out(self, proportion: float, repeats: int) -> Folds:
        count = round(proportion * len(self.sizes)) if 0 < proportion < 1 else 0
        if not 0 < count < len(self.sizes):
            flag, total = spelled("cv", "--holdout"), len(self.sizes)
            if self.groups:
                raise VecinosError(
                    "{flag} must be a share between 0 and 1 that leaves some of the {total:,} "
                    "groups on each side; got {proportion:g}",
                    flag=flag,
                    total=total,
                    proportion=proportion,
                )
            raise VecinosError(
                "{flag} must be a share between 0 and 1 that leaves some of the {total:,} rows on "
                "each side; got {proportion:g}",
                flag=flag,
                total=total,
                proportion=proportion,
            )
        splits = [Split(self.rows_of(self.stratified(count))) for _repeat in range(repeats)]
        return self.folds_of(Scheme("hold_out", n_repeats=repeats, proportion=proportion), splits)

    def stratified(self, count: int, least_kept: int = 0) -> np.ndarray:
        """Draw `count` units evenly from the strata, or fewer to leave `least_kept` in each."""
        order = self.random.permutation(len(self.sizes))
        order = order[np.argsort(self.strata[order], kind="stable")]
        strata = self.strata[order]
        places = ((np.arange(count) + 0.5) * len(order) / max(count, 1)).astype(int)
        taken = strata[places]
        n_before = np.arange(count) - np.searchsorted(taken, taken)
        return order[places[n_before < np.bincount(strata)[taken] - least_kept]]

    def bootstrap(self, repeats: int) -> Folds:
        """Only rows that were never drawn are held out, so no row's copies vote for it."""
        splits: list[Split] = []
        self.require_two()
        while len(splits) < repeats:
            drawn = self.random.integers(len(self.sizes), size=len(self.sizes))
            copies = np.bincount(drawn, minlength=len(self.sizes))[self.unit_of]
            if not copies.all():
                train = np.repeat(np.arange(self.rows), copies)
                splits.append(Split(np.flatnonzero(copies == 0), train))
        return self.folds_of(Scheme("bootstrap", n_repeats=repeats), splits)

    def leave_one_out(self) -> Folds:
        self.require_two()
        if self.groups_are_given:
            return self.folds_of(Scheme("leave_one_group_out"), splits_by_label(self.unit_of))
        # One search serves all single rows, but each fold of groups needs its own, so groups that
        # were only found share a limited number of folds.
        several = self.random.permutation(np.flatnonzero(self.sizes > 1))
        count = min(len(several), _MOST_GROUP_FOLDS)
        splits = [Split(self.rows_of(several[fold::count])) for fold in range(count)]
        alone = len(several) < len(self.sizes)
        return self.folds_of(Scheme("leave_one_out"), splits, leaves_one_out=alone)

    def require_two(self) -> None:
        if len(self.sizes) < 2:
            raise VecinosError("every row is in the same group, so none can be held out")


def _given_folds(cv: Any, dataset: Dataset, random: np.random.Generator) -> Folds:
    """Return the folds of a splitter or of (train, test) pairs, unchanged.

    A splitter is passed the groups only if the user gave them.
    """
    rows, groups = len(dataset), dataset.groups
    groups = groups if groups and groups.are_given else None
    if isinstance(cv, Folds):
        if cv.rows != rows:
            raise VecinosError(
                "this model's folds are those of a table of {trained:,} rows, and this table has "
                "{rows:,}; give it a number of folds, or the splitter again",
                trained=cv.rows,
                rows=rows,
            )
        return cv
    if type(cv).__name__ == "LeaveOneOut":
        return _Units(dataset, groups, random).leave_one_out()
    if type(cv).__name__ == "PredefinedSplit":
        cv = cv.split()
    if hasattr(cv, "split"):
        positions, splitter = np.arange(rows), type(cv).__name__
        pairs = cv.split(dataset.values, dataset.y, *([groups.codes] if groups else []))
    elif isinstance(cv, Iterable):
        # The pairs number the rows of the table as it was given, and some may have been left out.
        pairs, positions, splitter = cv, np.full(dataset.n_rows_given, -1), None
        positions[dataset.row_numbers] = np.arange(rows)
    else:
        raise VecinosError(
            "cv must be a number, a name, a splitter or (train, test) pairs; got {cv!r}", cv=cv
        )
    splits = []
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise VecinosError(
                "fold {number} of cv is not a (train, test) pair of row numbers", number=number
            )
        train, test = (_rows(part, positions, number) for part in pair)
        is_rest = len(train) + len(test) == rows and np.bincount(np.append(train, test)).max() == 1
        if len(test):
            splits.append(Split(test, None if is_rest else train))
    if not splits:
        raise VecinosError(
            "cv gave no fold with rows to hold out; a generator can be used only once"
        )
    return Folds(Scheme("given", len(splits), splitter=splitter), rows, tuple(splits))


def _rows(part: Any, positions: np.ndarray, number: int) -> np.ndarray:
    """Return one side of a given fold, as positions among the rows that were kept."""
    given = np.asarray(part)
    if given.dtype == bool and given.shape == positions.shape:
        given = np.flatnonzero(given)
    are_numbers = given.dtype.kind in "iu" and given.ndim == 1
    if given.size and not (are_numbers and given.min() >= 0 and given.max() < len(positions)):
        raise VecinosError(
            "fold {number} of cv must hold row numbers from 0 to {count}",
            number=number,
            count=len(positions) - 1,
        )
    rows = positions[given.astype(np.intp)]
    return rows[rows >= 0]


def forward_splits(time: np.ndarray, cv: int | float = _FORWARD_FOLDS) -> list[Split]:
    """Cut time into blocks, and hold out each but the first from the blocks before it.

    `cv` is a number of blocks of about equal size to hold out, or the proportion of rows in one.
    Rows with the same time stay together, and a row with no time is in no split. With fewer than
    two different times there are no splits.
    """
    moments, counts = np.unique(time[time == time], return_counts=True)
    if len(moments) < 2:
        return []
    proportions = np.arange(1, cv + 1) / (cv + 1) if cv >= 1 else [1 - cv]
    rows_before = counts.cumsum()[:-1]
    nearest = [abs(rows_before - one * counts.sum()).argmin() for one in proportions]
    starts = moments[1 + np.unique(nearest)]
    return [
        Split(np.flatnonzero((time >= start) & (time < end)), np.flatnonzero(time < start), period)
        for period, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True))
    ]


def _forward_folds(cv: Any, n_repeats: Any, dataset: Dataset) -> Folds:
    """Return the folds for `cv="time"`, or for `time` with a count or a proportion as `cv`."""
    option = spelled("time", "--time")
    is_default = cv is None or (isinstance(cv, str) and cv == "time")
    if n_repeats is not None or not (is_default or isinstance(cv, Real)):
        raise VecinosError(
            "{option} draws its own folds, once; give it a number of folds or a share to hold out "
            "at the most",
            option=option,
        )
    if not (is_default or (int(cv) >= 2 if isinstance(cv, Integral) else 0 < cv < 1)):
        raise VecinosError(
            "{option} takes 2 folds or more, or a share under 1; got {cv!r}", option=option, cv=cv
        )
    time = asked_time(cv, dataset)
    assert time is not None
    splits = forward_splits(time, _FORWARD_FOLDS if is_default else min(cv, len(time)))
    if not splits:
        raise VecinosError(
            "{option} has fewer than two different values, so no row is later", option=option
        )
    if blank := int(np.isnan(time).sum()):
        record(Notice("rows_without_time", "left_out", count=blank))
    groups = dataset.groups
    if groups and groups.source != "counts":
        splits = with_new_groups_only(splits, groups.codes, 1 if groups.are_given else PARTS)
    if not splits:
        raise VecinosError(
            "every group has rows both early and late, so none can be held out forward in time; "
            "validate by groups or by time, not both"
        )
    if groups and groups.source == "subject":
        report_groups(groups, kept_together=True)
    is_grouped = groups is not None and groups.source in ("given", "subject")
    grouping: Grouping | None = "groups" if is_grouped else None
    return Folds(Scheme("forward", len(splits), grouping=grouping), len(time), tuple(splits))


def _only_date(dataset: Dataset) -> np.ndarray:
    dates = {c.name: at for at, c in enumerate(dataset.schema.columns) if c.is_date}
    if len(dates) != 1:
        if dates:
            raise VecinosError(
                "the table has several dates, {names}; say what orders the rows, with fit(X, y, "
                "time=...)",
                names=listing(dates),
                question=N_("Which column orders the rows?"),
                answers=[Answer(name, {"time": name}) for name in dates],
            )
        raise VecinosError(
            "the table has no column of dates; say what orders the rows, with fit(X, y, time=...)"
        )
    return dataset.first_coordinate(dates.popitem()[1])


def with_new_groups_only(splits: list[Split], codes: np.ndarray, n_parts: int) -> list[Split]:
    """Remove from each forward split's training rows the groups that it holds out.

    Groups that last through the periods would leave nothing to train on. So the held-out groups are
    dealt into as many as `n_parts` splits, in proportion to the training rows that they have.
    """
    kept = []
    for split in splits:
        train = split.training_rows(len(codes))
        held_out, places = np.unique(codes[split.test], return_inverse=True)
        count = max(math.ceil(n_parts * np.isin(codes[train], held_out).mean()), 1)
        for part in splits_by_label(places % count):
            test = split.test[part.test]
            if len(others := train[~np.isin(codes[train], codes[test])]):
                kept.append(Split(test, others, split.period))
    return kept
