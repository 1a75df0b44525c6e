"""The resampling schemes: from the `cv` parameter to folds."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from vecinos.errors import VecinosError, counted, listing, notice, row_name, spelled
from vecinos.features.target import column_cells
from vecinos.features.training import Training, check_length
from vecinos.tuning.folds import Folds, Split, splits_by_label

FOLDS, REPEATS, BOOTSTRAPS = 10, 5, 25
_QUANTILE_STRATA = 5


def make_folds(cv: Any, n_repeats: Any, training: Training, groups: Any, seed: int) -> Folds:
    if n_repeats is not None and (not isinstance(n_repeats, Integral) or int(n_repeats) < 1):
        raise VecinosError(
            f"{spelled('n_repeats', '--repeats')} must be 1 or more; got {n_repeats!r}"
        )
    if len(training) < 2:
        raise VecinosError("the table has 1 sample (row); resampling takes two or more")
    group_of = None if groups is None else _read_groups(groups, training)
    if isinstance(cv, Folds) and cv.rows == len(training):
        return cv
    if type(cv).__name__ == "LeaveOneOut":
        cv = "loo"
    if n_repeats is not None and not (
        isinstance(cv, Real | None) or (isinstance(cv, str) and cv == "bootstrap")
    ):
        raise VecinosError("n_repeats applies to a number of folds, a hold-out or the bootstrap")
    if not isinstance(cv, str | Real | None):
        return _given_folds(cv, training, group_of)
    units = _Units(training, group_of, np.random.default_rng(seed))
    repeats = int(n_repeats or 0)
    if cv is None or isinstance(cv, Integral):
        return units.k_fold(
            FOLDS if cv is None else int(cv), repeats or (REPEATS if cv is None else 1)
        )
    if isinstance(cv, Real):
        return units.hold_out(float(cv), repeats or 1)
    if cv == "bootstrap":
        return units.bootstrap(repeats or BOOTSTRAPS)
    if cv == "loo":
        return units.leave_one_out()
    raise VecinosError(
        f"unknown cv {cv!r}; give a number of folds, a share to hold out, 'loo', 'bootstrap', a "
        "splitter or (train, test) pairs"
    )


def _read_groups(groups: Any, training: Training) -> np.ndarray:
    _, cells, _ = column_cells(groups, "groups")
    check_length("groups", len(cells.data), training.rows_given)
    codes, levels = cells.take(training.row_numbers).coded()
    if (codes < 0).any():
        row = row_name(int(training.row_numbers[codes.argmin()]))
        raise VecinosError(f"{cells.name!r} is blank in {row}; every row needs a group")
    return np.unique(
        np.argsort(np.argsort(np.array(levels, dtype=str)))[codes], return_inverse=True
    )[1]


class _Units:
    """Rows, or whole groups of them, in strata: the classes, or quantiles of a numeric target."""

    def __init__(
        self, training: Training, group_of: np.ndarray | None, random: np.random.Generator
    ) -> None:
        self.target, self.rows, self.random = training.y, len(training), random
        self.grouped = group_of is not None
        self.unit_of = np.arange(self.rows) if group_of is None else group_of
        self.sizes = np.bincount(self.unit_of)
        values = self.target.values
        if self.target.labels is None:
            means = np.bincount(self.unit_of, values) / self.sizes
            cuts = np.quantile(means, np.linspace(0, 1, _QUANTILE_STRATA + 1)[1:-1])
            self.strata = np.searchsorted(cuts, means)
        else:  # a group counts for its rarest class, which is the one that a fold could lack
            rarity = np.argsort(np.argsort(np.bincount(values), kind="stable"))
            self.strata = np.full(len(self.sizes), len(rarity))
            np.minimum.at(self.strata, self.unit_of, rarity[values])
        self.manner = "grouped" if self.grouped else "stratified"

    def _shuffled(self) -> np.ndarray:
        """In random order within each stratum; large groups first, to keep folds even."""
        order = self.random.permutation(len(self.sizes))
        if self.grouped:
            order = order[np.argsort(-self.sizes[order], kind="stable")]
        return order[np.argsort(self.strata[order].astype(np.int16), kind="stable")]

    def _holding_out(self, units: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(self.sizes), bool)
        chosen[units] = True
        return np.flatnonzero(chosen[self.unit_of])

    def k_fold(self, folds: int, repeats: int) -> Folds:
        folds, splits = self._possible_folds(folds), []
        for _ in range(repeats):
            order = self._shuffled()
            splits += [Split(self._holding_out(order[fold::folds])) for fold in range(folds)]
        times = f", repeated {repeats} times" if repeats > 1 else ""
        return Folds(
            f"{self.manner} {folds}-fold cross-validation{times}", self.rows, tuple(splits)
        )

    def _possible_folds(self, folds: int) -> int:
        if folds < 2:
            raise VecinosError(f"{spelled('cv', '--folds')} must be 2 folds or more; got {folds}")
        if self.grouped and len(self.sizes) < folds:
            fewer = spelled(f"cv={len(self.sizes)}", f"--folds {len(self.sizes)}")
            advice = f"pass {fewer}" if len(self.sizes) > 1 else "grouped folds take two or more"
            raise VecinosError(
                f"there are fewer groups ({len(self.sizes)}) than folds ({folds}); {advice}"
            )
        most, cause = self.rows // 2, f"the table has only {self.rows} rows"
        if self.target.labels is not None:
            sizes = np.bincount(self.target.values)
            most = int(sizes.min())
            rarest = [
                label for label, size in zip(self.target.labels, sizes, strict=True) if size == most
            ]
            named = (
                f"class {listing(rarest)}"
                if len(rarest) == 1
                else f"each of the classes {listing(rarest)}"
            )
            cause = f"{named} of {self.target.called} has only {counted(most, 'row')}"
        elif folds <= self.rows and most >= FOLDS:
            return folds
        if most < 2:
            raise VecinosError(
                f"{cause}, too few to both learn from and test on; add rows, or merge or drop the "
                "class"
                if self.target.labels
                else f"{cause}, too few for cross-validation"
            )
        if most < folds:
            notice(f"{cause}, so {most} folds are used and not {folds}")
        return min(folds, most)

    def hold_out(self, share: float, repeats: int) -> Folds:
        count = round(share * len(self.sizes)) if 0 < share < 1 else 0
        if not 0 < count < len(self.sizes):
            raise VecinosError(
                f"{spelled('cv', '--holdout')} must be a share between 0 and 1 that leaves some of "
                f"the {len(self.sizes):,} {'groups' if self.grouped else 'rows'} on each side; got "
                f"{share:g}"
            )
        evenly = ((np.arange(count) + 0.5) * len(self.sizes) / count).astype(int)
        splits = []
        for _ in range(repeats):
            order = self.random.permutation(len(self.sizes))
            splits.append(
                Split(
                    self._holding_out(order[np.argsort(self.strata[order], kind="stable")][evenly])
                )
            )
        times = f", repeated {repeats} times" if repeats > 1 else ""
        return Folds(f"{self.manner} hold-out of {100 * share:g}%{times}", self.rows, tuple(splits))

    def bootstrap(self, repeats: int) -> Folds:
        """Only rows that were never drawn are held out, so no row's copies vote for it."""
        splits: list[Split] = []
        self._require_two()
        while len(splits) < repeats:
            drawn = self.random.integers(len(self.sizes), size=len(self.sizes))
            copies = np.bincount(drawn, minlength=len(self.sizes))[self.unit_of]
            if not copies.all():
                splits.append(
                    Split(np.flatnonzero(copies == 0), np.repeat(np.arange(self.rows), copies))
                )
        kind = "bootstrap of groups" if self.grouped else "bootstrap"
        return Folds(f"{kind}, {counted(repeats, 'resample')}", self.rows, tuple(splits))

    def leave_one_out(self) -> Folds:
        self._require_two()
        if self.grouped:
            return Folds(
                "leave-one-group-out", self.rows, tuple(splits_by_label(self.unit_of)), pooled=True
            )
        return Folds("leave-one-out", self.rows)

    def _require_two(self) -> None:
        if len(self.sizes) < 2:
            raise VecinosError("every row is in the same group, so none can be held out")


def _given_folds(cv: Any, training: Training, group_of: np.ndarray | None) -> Folds:
    rows = len(training)
    if type(cv).__name__ == "PredefinedSplit":
        cv = cv.split()
    if hasattr(cv, "split"):
        place, called = np.arange(rows), f"by {type(cv).__name__}"
        pairs = cv.split(
            training.values, training.y.values, *([] if group_of is None else [group_of])
        )
    elif isinstance(cv, Iterable):  # these count the rows as given, some of which may be left out
        pairs, place, called = cv, np.full(training.rows_given, -1), "as given"
        place[training.row_numbers] = np.arange(rows)
    else:
        raise VecinosError(
            f"cv must be a number, a name, a splitter or (train, test) pairs; got {cv!r}"
        )
    splits = []
    for number, pair in enumerate(pairs):
        train, test = (_rows(part, place, number) for part in _two_parts(pair, number))
        is_rest = len(train) + len(test) == rows and np.bincount(np.append(train, test)).max() == 1
        if len(test):
            splits.append(Split(test, None if is_rest else train))
    if not splits:
        raise VecinosError(
            "cv gave no fold with rows to hold out; a generator can be used only once"
        )
    return Folds(f"{counted(len(splits), 'fold')} {called}", rows, tuple(splits))


def _two_parts(pair: Any, number: int) -> Any:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise VecinosError(f"fold {number} of cv is not a (train, test) pair of row numbers")
    return pair


def _rows(part: Any, place: np.ndarray, number: int) -> np.ndarray:
    given = np.asarray(part)
    if given.dtype == bool and given.shape == place.shape:
        given = np.flatnonzero(given)
    if given.size and (
        given.dtype.kind not in "iu"
        or given.ndim != 1
        or given.min() < 0
        or given.max() >= len(place)
    ):
        raise VecinosError(f"fold {number} of cv must hold row numbers from 0 to {len(place) - 1}")
    rows = place[given.astype(np.intp)]
    return rows[rows >= 0]
