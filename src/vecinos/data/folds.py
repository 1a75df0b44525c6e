"""Cross-validation folds: the scheme that drew them, and the rows that each one holds out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np

from vecinos.language import _, ngettext, using_language, with_marks

Method = Literal[
    "k_fold",
    "hold_out",
    "bootstrap",
    "leave_one_out",
    "leave_one_group_out",
    "forward",  # Each fold trains on rows that are earlier than the rows that it holds out.
    "given",  # The user gave (train, test) pairs or a splitter.
    "other",  # Only the scheme's name is known.
]
Grouping = Literal["groups", "copies"]
_FOLDS_CHECKED = 10


@dataclass(frozen=True)
class Scheme:
    """How some folds were drawn. `str` gives its name in English, for errors and JSON."""

    method: Method
    n_folds: int = 1  # This counts the folds in each repeat.
    n_repeats: int = 1  # In the bootstrap, this counts the resamples.
    proportion: float = 0.0  # A hold-out takes this proportion of the rows.
    grouping: Grouping | None = None  # Rows of this sort are held out together.
    column: str | None = None  # It names the groups, or orders the rows in time.
    splitter: str | None = None  # The name of the user's splitter class, or of an "other" scheme.

    def __str__(self) -> str:
        with using_language("en"):
            return self.described()

    def described(self) -> str:
        """Return the scheme's name in the current language."""
        name = self._method_described()
        if self.n_repeats > 1 and self.method != "bootstrap":
            name = _("{part}, repeated {n} times", part=name, n=self.n_repeats)
        if self.column:
            return _("{part}, by {column}", part=name, column=self.column)
        return _("{part}, with copies together", part=name) if self.grouping == "copies" else name

    def _method_described(self) -> str:
        n, percent = self.n_folds, with_marks(f"{100 * self.proportion:g}%")
        match self.method, self.grouping:
            case "k_fold", "groups":
                return _("grouped {n}-fold cross-validation", n=n)
            case "k_fold", _:
                return _("stratified {n}-fold cross-validation", n=n)
            case "hold_out", "groups":
                return _("grouped hold-out of {n}", n=percent)
            case "hold_out", _:
                return _("stratified hold-out of {n}", n=percent)
            case "bootstrap", "groups":
                return ngettext(
                    "bootstrap of groups, {n:,} resample",
                    "bootstrap of groups, {n:,} resamples",
                    self.n_repeats,
                )
            case "bootstrap", _:
                return ngettext(
                    "bootstrap, {n:,} resample", "bootstrap, {n:,} resamples", self.n_repeats
                )
            case "leave_one_out", _:
                return _("leave-one-out")
            case "leave_one_group_out", _:
                return _("leave-one-group-out")
            case "forward", "groups":
                return ngettext(
                    "{n:,} grouped fold forward in time", "{n:,} grouped folds forward in time", n
                )
            case "forward", _:
                return ngettext("{n:,} fold forward in time", "{n:,} folds forward in time", n)
            case "given", _ if self.splitter:
                return ngettext(
                    "{n:,} fold by {splitter}",
                    "{n:,} folds by {splitter}",
                    n,
                    splitter=self.splitter,
                )
            case "given", _:
                return ngettext("{n:,} fold as given", "{n:,} folds as given", n)
        return self.splitter or self.method


class Resampling(NamedTuple):
    """A summary of some `Folds`, which a model keeps even if the folds stay on a cluster."""

    scheme: Scheme
    n_rows: int
    n_rows_scored: int  # It is under `n_rows` if only a sample is scored.
    n_splits: int
    is_pooled: bool

    @property
    def forward(self) -> bool:
        return self.scheme.method == "forward"


@dataclass(frozen=True, eq=False)
class Split:
    """One fold, as positions among the training rows."""

    test: np.ndarray
    train: np.ndarray | None = None  # None means every other row, which would be bulky to keep.
    period: int = 0  # Forward in time, this numbers the period that the held-out rows are of.

    def training_rows(self, rows: int) -> np.ndarray:
        if self.train is not None:
            return self.train
        kept = np.ones(rows, bool)
        kept[self.test] = False
        return np.flatnonzero(kept)


@dataclass(frozen=True, eq=False)
class Folds:
    """The splits of a table of `rows` training rows.

    With `leaves_one_out`, each row that no split holds out is also a fold of its own.
    """

    scheme: Scheme
    rows: int
    splits: tuple[Split, ...] = ()
    leaves_one_out: bool = False

    @property
    def lone_rows(self) -> np.ndarray:
        """The rows that are each a fold of their own."""
        lone = np.full(self.rows, self.leaves_one_out)
        for split in self.splits if self.leaves_one_out else ():
            lone[split.test] = False
        return np.flatnonzero(lone)

    @property
    def count(self) -> int:
        return len(self.splits) + (len(self.lone_rows) if self.leaves_one_out else 0)

    @property
    def is_pooled(self) -> bool:
        """Whether all held-out rows are scored together, as one fold.

        A fold of one row, or of one group, often has no score of its own, such as an AUC.
        """
        leaves_out = self.scheme.method in ("leave_one_out", "leave_one_group_out")
        return leaves_out or all(len(split.test) == 1 for split in self.splits)

    @property
    def smallest_training(self) -> int:
        """The fewest rows that any fold trains on."""
        sizes = [self.rows - len(s.test) if s.train is None else len(s.train) for s in self.splits]
        return min(sizes, default=self.rows - 1)

    def splits_any(self, groups: np.ndarray) -> bool:
        """Return whether one of the first folds both trains on and holds out rows of one group."""
        return self.leaves_one_out or any(
            np.isin(groups[test], groups[train]).any()
            for train, test in islice(self, _FOLDS_CHECKED)
        )

    def target_variance(self, y: np.ndarray, weights: np.ndarray) -> float | None:
        """Return the variance against which every fold's R² is measured, or None for its own.

        A fold of a few groups, or of a short period, may hardly vary, and its own R² then has no
        lower limit. So the variance is that of all the held-out rows, each within its own period,
        since later rows are scored a period at a time too.
        """
        if self.scheme.grouping != "groups" and self.scheme.method != "forward":
            return None
        periods = np.where(self.leaves_one_out, 0, np.full(self.rows, -1))
        for split in self.splits:
            periods[split.test] = split.period
        rows = np.flatnonzero(periods >= 0)
        periods, y, weights = periods[rows], y[rows] - y[rows[0]], weights[rows]
        means = np.bincount(periods, weights * y)[periods] / np.bincount(periods, weights)[periods]
        with np.errstate(over="ignore"):
            variance = float(np.average(np.square(y - means), weights=weights))
        return variance if 0 < variance < np.inf else None

    def summary(self, n_rows_scored: int) -> Resampling:
        return Resampling(self.scheme, self.rows, n_rows_scored, self.count, self.is_pooled)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (train, test) pairs, as scikit-learn's `cv` takes them."""
        for split in chain(self.splits, map(Split, self.lone_rows[:, None])):
            yield split.training_rows(self.rows), split.test

    def __repr__(self) -> str:
        return f"<{self.scheme}>"


def splits_by_label(labels: np.ndarray) -> list[Split]:
    """Return a split for each distinct label, which holds out the rows that have it."""
    order = np.argsort(labels, kind="stable")
    return [Split(rows) for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)]
