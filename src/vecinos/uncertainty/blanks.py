"""The held-out predictions that calibrate a query with a blank or an unseen level.

A query's *pattern* says which of its cells are known, blank or unseen. A sample of the held-out
rows is given the same pattern, and is predicted again from the rows that its folds trained on.
Each row's held-out estimate then moves by as much as the pattern moved that prediction. Taking the
move, and not the prediction itself, keeps Auto honest, since its weights have seen every row.

A table can have as many patterns as rows, so a rare pattern is rounded up to one of a few that
hide at least as much. The rounding depends on the model alone, and never on the other queries.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from vecinos.auto.order import content_order
from vecinos.data.dataset import renumbered
from vecinos.data.folds import Folds, splits_by_label
from vecinos.data.queries import Queries
from vecinos.data.sampling import evenly
from vecinos.engine.distances.base import UNSEEN
from vecinos.engine.search.threads import batches
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN, once
from vecinos.model_selection.validation import validation
from vecinos.notices import Notice, record

_KNOWN, _BLANK, _UNSEEN = range(3)
# A wide table has more patterns and slower searches, so fewer of its rows are given each pattern.
_CELLS_TREATED, _ROWS_TREATED, _LEAST_OF_A_CLASS = 20_000, (400, 1000), 20
# If this many held-out rows of a class already have a pattern, they calibrate it themselves. They
# show what a blank means, which may be more than that a value was lost.
_ENOUGH_WITH_A_PATTERN = 100
_MOST_FOLDS = 10
_MOST_CELLS_KEPT = 2**20  # A larger table builds its folds' models when needed, one at a time.
_SLACK_IN_VOTES = 0.25
# A column's effect is measured on about this many predictions in all, and on at least so many rows.
_PREDICTIONS_FOR_EFFECTS, _LEAST_ROWS_FOR_EFFECTS = 4000, 20
# Rounding keeps a single gap in any of this many strongest columns, and all gaps in so many.
_KEPT_ALONE, _KEPT_TOGETHER = 64, 3
# The effect of the other gaps is rounded up to one of these fractions of those columns' total.
_FRACTIONS = 1.5 ** np.arange(-11, 1)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Held-out predictions of rows that are like some queries.

    Attributes
    ----------
    places : the rows' positions among all of the model's held-out rows.
    queries : the rows as they were predicted, or None if no cell was hidden.
    """

    held_out: Predictions
    places: np.ndarray
    queries: Queries | None = None


def calibrations(model: FittedKNN, queries: Queries) -> Iterator[tuple[np.ndarray, Calibration]]:
    """Yield the positions of the queries that share a calibration, with that calibration."""
    calibrator, is_complete = _calibrator(model), np.isfinite(queries.values).all(axis=1)
    yield np.flatnonzero(is_complete), calibrator.ordinary
    if not len(rows := np.flatnonzero(~is_complete)):
        return
    if not model.data.is_local:
        record(Notice("blanks_not_calibrated", "changed"))
        yield rows, calibrator.cautious
        return
    patterns = calibrator.patterns_of(queries.values[rows])
    distinct, labels = np.unique(patterns, axis=0, return_inverse=True)
    rounded = np.array([calibrator.rounded(pattern) for pattern in distinct])
    distinct, rounded_labels = np.unique(rounded, axis=0, return_inverse=True)
    splits = splits_by_label(rounded_labels.ravel()[labels.ravel()])
    for split, calibration in zip(splits, calibrator.calibrated(distinct), strict=True):
        yield rows[split.test], calibration


def every_calibration(model: FittedKNN) -> list[Calibration]:
    """Make each calibration that `calibrations` could ever yield for this setting."""
    calibrator = _calibrator(model)
    return [calibrator.ordinary, *calibrator.calibrate_all()]


@once
def _calibrator(model: FittedKNN) -> "_Calibrator":
    return _Calibrator(model)


class _Calibrator:
    """Makes the calibration of each pattern when it is first needed, and keeps it."""

    def __init__(self, model: FittedKNN) -> None:
        self.model, self.held_out = model, validation(model).held_out
        self.ordinary = Calibration(self.held_out, np.arange(len(self.held_out)))
        self._coordinates = model.reader.encoder.coordinates
        self._made: dict[bytes, Calibration] = {}
        self._kept_folds: list[tuple[FittedKNN, np.ndarray]] = []

    @cached_property
    def cautious(self) -> Calibration:
        """The calibration of a guess: some other row's number, or no class to rule out."""
        estimates = np.random.default_rng(0).permutation(self.held_out.estimates)
        if self.model.schema.y.has_classes:
            estimates[:] = 0
        return replace(self.ordinary, held_out=replace(self.held_out, estimates=estimates))

    def patterns_of(self, values: np.ndarray) -> np.ndarray:
        cells = self._coordinates.first(values)
        return np.select([np.isnan(cells), cells == UNSEEN], [_BLANK, _UNSEEN]).astype(np.int8)

    def rounded(self, pattern: np.ndarray) -> np.ndarray:
        """Return the pattern whose calibration serves this one."""
        is_single = np.count_nonzero(pattern) == 1
        if pattern.tobytes() in self._common or (is_single and len(pattern) <= _KEPT_ALONE):
            return pattern
        effects = self._effects
        weaker = self._strongest[_KEPT_ALONE if is_single else _KEPT_TOGETHER :]
        if not pattern[weaker].any():
            return pattern
        steps = _FRACTIONS * effects[weaker].sum()
        wanted = steps[np.searchsorted(steps[:-1], effects[weaker] @ (pattern[weaker] != _KNOWN))]
        return self._with_gaps(pattern, weaker, wanted)

    def _with_gaps(self, pattern: np.ndarray, weaker: np.ndarray, wanted: float) -> np.ndarray:
        """Replace a pattern's gaps in the `weaker` columns with some of the `wanted` effect."""
        effects = self._effects
        # The strongest columns that could be among its gaps stand in for them.
        possible = weaker[effects[weaker] <= wanted]
        rounded = pattern.copy()
        rounded[weaker] = _KNOWN
        rounded[possible[: np.searchsorted(effects[possible].cumsum(), wanted) + 1]] = _BLANK
        return rounded

    def calibrate_all(self) -> list[Calibration]:
        """Calibrate every pattern that `rounded` can return, and let go of the folds' models."""
        columns, order = self.model.reader.encoder.columns, self._strongest
        states = [range(3 if column.levels else 2) for column in columns]
        complete = np.zeros(len(columns), np.int8)

        def pattern_of(at: Any, values: Any) -> np.ndarray:
            pattern = complete.copy()
            pattern[at] = values
            return pattern

        def with_any_gaps(pattern: np.ndarray, weaker: np.ndarray) -> list[np.ndarray]:
            steps = _FRACTIONS * self._effects[weaker].sum()
            return [pattern, *(self._with_gaps(pattern, weaker, step) for step in steps)]

        patterns = [np.frombuffer(common, np.int8) for common in self._common]
        patterns += [pattern_of(at, state) for at in order[:_KEPT_ALONE] for state in states[at]]
        patterns += with_any_gaps(complete, order[_KEPT_ALONE:])
        strong, weaker = np.split(order, [_KEPT_TOGETHER])
        for values in product(*(states[at] for at in strong)):
            patterns += with_any_gaps(pattern_of(strong, values), weaker)
        distinct = np.unique(patterns, axis=0)
        found = self.calibrated(distinct[distinct.any(axis=1)])
        self._kept_folds = []
        return found

    def calibrated(self, patterns: np.ndarray) -> list[Calibration]:
        new = patterns[[pattern.tobytes() not in self._made for pattern in patterns]]
        for pattern, estimates in zip(new, self._estimates(new, self._sample), strict=True):
            self._made[pattern.tobytes()] = self._calibration(pattern, self._moved(estimates))
        return [self._made[pattern.tobytes()] for pattern in patterns]

    def _moved(self, treated: np.ndarray) -> np.ndarray:
        """Return the sample's held-out estimates, moved as its folds' were by some pattern."""
        moved = self.held_out.estimates[self._sample] + (treated - self._untreated)
        if self.model.schema.y.has_classes:
            # Blanks send many rows to the same neighbours, so their probabilities nearly tie, at
            # a level that differs between folds. A threshold just above it would leave them out.
            moved = np.minimum(moved, treated - _SLACK_IN_VOTES / self.model.parameters.n_neighbors)
        return np.where(np.isnan(moved), self.cautious.held_out.estimates[self._sample], moved)

    def _calibration(self, pattern: np.ndarray, moved: np.ndarray) -> Calibration:
        """Join the rows that already have a pattern to the sample's rows of the other classes."""
        natural = self._common.get(pattern.tobytes(), self._sample[:0])
        is_needed = ~np.isin(self._strata[self._sample], self._strata[natural])
        places = np.concatenate([natural, self._sample[is_needed]])
        held_out = self.held_out.take(places)
        estimates = np.vstack([self.held_out.estimates[natural], moved[is_needed]])
        queries = self._treated(self._queries_at(places), pattern)
        return Calibration(replace(held_out, estimates=estimates), places, queries)

    def _treated(self, queries: Queries, pattern: np.ndarray) -> Queries:
        states = np.repeat(pattern, self._coordinates.widths)
        hidden = np.where(states == _BLANK, np.nan, UNSEEN)
        return replace(queries, values=np.where(states == _KNOWN, queries.values, hidden))

    def _estimates(self, patterns: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Predict some rows under each pattern, as (patterns, rows, outputs).

        A row that has no eligible neighbour among the rows of its fold gets NaN.
        """
        estimates = np.full((len(patterns), len(places), self.held_out.n_outputs), np.nan)
        for fold, tested in self._folds() if len(patterns) else ():
            if not len(at := np.flatnonzero(np.isin(places, tested))):
                continue
            queries = self._queries_at(places[at])
            for part in batches(len(patterns), queries.values.size):
                treated = [self._treated(queries, pattern) for pattern in patterns[part]]
                found = fold.vote(Queries.concatenate(treated)).estimates
                estimates[part, at] = found.reshape(len(treated), len(at), -1)
        return estimates

    @cached_property
    def _untreated(self) -> np.ndarray:
        return self._estimates(np.full((1, len(self._coordinates.widths)), _KNOWN), self._sample)[0]

    @cached_property
    def _effects(self) -> np.ndarray:
        """For each column, the sum of the squared moves that a blank there causes."""
        width = len(self._coordinates.widths)
        count = max(_PREDICTIONS_FOR_EFFECTS // width, _LEAST_ROWS_FOR_EFFECTS)
        some = evenly(len(self._sample), count)
        treated = self._estimates(_BLANK * np.eye(width, dtype=np.int8), self._sample[some])
        moves = np.nan_to_num(treated - self._untreated[some])
        return np.square(moves / (abs(moves).max() or 1)).sum(axis=(1, 2))

    @property
    def _strongest(self) -> np.ndarray:
        return np.argsort(-self._effects, kind="stable")

    def _queries_at(self, places: np.ndarray) -> Queries:
        return self.model.local_index.queries_at(self._rows[places])

    @property
    def _rows(self) -> np.ndarray:
        assert self.held_out.rows is not None
        return self.held_out.rows

    @cached_property
    def _strata(self) -> np.ndarray:
        """Each held-out row's class. In regression, all the rows are as one class."""
        has_classes = self.model.schema.y.has_classes
        return self.held_out.y if has_classes else np.zeros(len(self.held_out), int)

    @cached_property
    def _places_by_class(self) -> list[np.ndarray]:
        """The held-out rows in content order, so that no sample depends on the table's order."""
        dataset = self.model.dataset
        if dataset.as_trained:  # Rows that were added since the folds were drawn must not move it.
            dataset = dataset.take(np.arange(validation(self.model).resampling.n_rows))
        order, _ = content_order(dataset, self.model.parameters.used)
        places = np.argsort(np.argsort(order)[self._rows])
        return [places[split.test] for split in splits_by_label(self._strata[places])]

    @cached_property
    def _sample(self) -> np.ndarray:
        """The places of the held-out rows that are given each pattern."""
        count = int(np.clip(_CELLS_TREATED // self._coordinates.count, *_ROWS_TREATED))
        most = max(count // len(self._places_by_class), _LEAST_OF_A_CLASS)
        return np.concatenate([one[evenly(len(one), most)] for one in self._places_by_class])

    @cached_property
    def _common(self) -> dict[bytes, np.ndarray]:
        """The places of the rows that have each pattern, in the classes that have enough."""
        found: dict[bytes, list[int]] = {}
        for places in self._places_by_class if self.model.totals.blanks.any() else ():
            patterns = self.patterns_of(self._queries_at(places).values)
            distinct, labels, counts = np.unique(
                patterns, axis=0, return_inverse=True, return_counts=True
            )
            for label in np.flatnonzero((counts >= _ENOUGH_WITH_A_PATTERN) & distinct.any(axis=1)):
                found.setdefault(distinct[label].tobytes(), []).extend(
                    places[labels.ravel() == label]
                )
        return {pattern: np.array(places) for pattern, places in found.items()}

    def _folds(self) -> Iterable[tuple[FittedKNN, np.ndarray]]:
        """Return the model of each fold, with the places of the rows that it predicts."""
        if not self._kept_folds and self.model.dataset.cells.size <= _MOST_CELLS_KEPT:
            self._kept_folds = list(self._built_folds())
        return self._kept_folds or self._built_folds()

    def _built_folds(self) -> Iterator[tuple[FittedKNN, np.ndarray]]:
        model, folds = self.model, validation(self.model).folds
        assert folds is not None
        for at, is_trained_on in _merged_folds(folds, self._rows[self._sample]):
            if len(rows := model.dataset.take(np.flatnonzero(is_trained_on))):
                k = min(model.parameters.n_neighbors, len(rows))
                parameters = replace(model.parameters, n_neighbors=k)
                yield FittedKNN.of(model.options, parameters, rows, model.learned), self._sample[at]


def _merged_folds(folds: Folds, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield positions in `rows`, and a mask of the rows from which all of those may be predicted.

    Each row goes with the first split that holds it out. Consecutive splits are merged if there are
    many, and the rows that were each left out alone are dealt among the folds.
    """
    first = np.full(folds.rows, -1)
    for at, split in reversed(list(enumerate(folds.splits))):
        first[split.test] = at
    splits, labels = first[rows], np.arange(len(rows)) % _MOST_FOLDS
    if (is_split := splits >= 0).any():
        codes = renumbered(splits[is_split])
        labels[is_split] = codes * _MOST_FOLDS // (codes.max() + 1)
    for fold in splits_by_label(labels):
        is_trained_on = np.ones(folds.rows, bool)
        is_trained_on[rows[fold.test]] = False
        for at in np.setdiff1d(splits[fold.test], -1):
            trained = folds.splits[at].training_rows(folds.rows)
            is_trained_on &= np.bincount(trained, minlength=folds.rows) > 0
        yield fold.test, is_trained_on
