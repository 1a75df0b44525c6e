"""Scoring a model on rows whose target is known, and noticing if they are training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.data.checks.copies import fingerprints
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.encoding import is_missing
from vecinos.data.queries import Queries
from vecinos.data.schema import Target
from vecinos.data.tables.frames import aligned
from vecinos.data.tables.spelling import LabelMatcher
from vecinos.data.targets import (
    as_numbers,
    check_length,
    check_some_weight,
    class_codes,
    column_cells,
    describe_classes,
    read_weights,
)
from vecinos.data.training.notices import report_coded, report_unlabelled
from vecinos.display import Shown, plain_data
from vecinos.errors import VecinosError, listing
from vecinos.metrics.confusion import ConfusionMatrix
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import all_scores
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.validation import validation, validation_notices
from vecinos.notices import Notice, collecting, record

# Matches must exceed chance by this fraction of the rows. Fewer cannot inflate a score by much.
_LEAST_EXCESS = 0.02
_MOST_GATHERED = 4_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Shown):
    """Predictions with their truth, and the scores that follow from them.

    `labels` are the model's classes, then any others that the truth holds. It is None for numbers.
    """

    predictions: Predictions
    labels: list[Any] | None
    optimistic: bool = False  # whether more rows are training rows than chance would give
    n_training_rows: int = 0
    order: tuple[int, ...] | None = None  # of the model's classes, if they are ordered
    notices: tuple[Notice, ...] = ()
    symbol: str | None = None  # the unit of a numeric target
    # The rules that turned these rows' probabilities into classes, if they are known.
    decisions: tuple[Decision, ...] = ()

    @classmethod
    def of(cls, predictions: Predictions, target: Target) -> "Evaluation":
        labels = target.classes.tolist() if target.has_classes else None
        return cls(predictions, labels, order=target.order, symbol=target.unit)

    @property
    def shown(self) -> list[int]:
        """The labels' positions, in the order that tables and plots list them."""
        ordered = self.order or ()
        return [*ordered, *range(len(ordered), len(self.labels or ()))]

    @property
    def n_rows(self) -> int:
        return len(self.predictions)

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: float(score) for name, score in all_scores(self.predictions).items()}

    @cached_property
    def confusion(self) -> ConfusionMatrix | None:
        found = self.predictions
        if self.labels is None:
            return None
        return ConfusionMatrix.of(
            found.y, found.predicted, self.labels, found.positive, found.weights, self.shown
        )

    def to_dict(self) -> dict[str, Any]:
        rows = {"optimistic": self.optimistic, "n_training_rows": self.n_training_rows}
        matrix = {"confusion_matrix": self.confusion.to_dict()} if self.confusion else {}
        return plain_data({"n_rows": self.n_rows, **rows, **self.scores, **matrix})


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Queries whose target is known, with both encoded as the model's training rows are."""

    queries: Queries
    truth: np.ndarray
    weights: np.ndarray | None
    labels: list[Any] | None
    rows: np.ndarray | None = None  # their positions in the table, if they were read from one

    @classmethod
    def read(cls, model: FittedKNN, X: Any, y: Any, sample_weight: Any = None) -> "LabelledRows":
        X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
        queries, (name, cells), target = model.reader.read(X), column_cells(y, "y"), model.schema.y
        called = Target(name).called
        check_length(called, len(cells.data), len(queries))
        numbers = None if target.has_classes else as_numbers(cells, target.column)
        blank = cells.blank if numbers is None else is_missing(numbers, target.missing_code)
        if blank.all():
            raise VecinosError(
                "there is nothing to score: no row has a value for {called}", called=called
            )
        if n_blank := int((blank if numbers is None else np.isnan(numbers)).sum()):
            report_unlabelled(n_blank, name)
        if target.missing_code is not None and (n_coded := int(blank.sum()) - n_blank):
            report_coded(n_coded, name, target.missing_code)
        rows, weights = np.flatnonzero(~blank & model.has_neighbors(queries)), None
        if not len(rows):
            wanted = model.parameters.constraints.described(model.schema)
            raise VecinosError(
                "there is nothing to score: no training row has {wanted}", wanted=wanted
            )
        if sample_weight is not None:
            weights = read_weights(sample_weight, len(queries))[rows]
            check_some_weight(bool(weights.any()))
        if numbers is not None:
            return cls(queries.take(rows), numbers[rows], weights, None, rows)
        found = describe_classes(name, cells := cells.take(rows))
        codes, labels = _among_the_classes(found, target)
        truth = codes[class_codes(cells, found.labels or ())]
        return cls(queries.take(rows), truth, weights, labels, rows)

    def beside(self, predictions: Predictions) -> Predictions:
        """Attach the truth to predictions. A class that the model never saw has probability 0."""
        unseen = len(self.labels) - predictions.n_outputs if self.labels else 0
        estimates = predictions.estimates
        if unseen:
            estimates = np.pad(estimates, [(0, 0)] * (estimates.ndim - 1) + [(0, unseen)])
        return replace(predictions, estimates=estimates, truth=self.truth, weights=self.weights)


def _among_the_classes(found: Target, trained: Target) -> tuple[np.ndarray, list[Any]]:
    """Return each found label's code, and all the labels: the trained ones, then new ones."""
    classes = LabelMatcher(trained.labels or ())
    places = {label: classes.find(label) for label in found.labels or ()}
    new, labels = [label for label, at in places.items() if at is None], trained.classes.tolist()
    if len(new) == len(places):
        raise VecinosError(
            "{target} holds {values}, and none of the model's classes: {classes}",
            target=found.called,
            values=listing(new),
            classes=listing(labels),
        )
    if new:
        record(Notice("unseen_classes", details={"target": found.name, "labels": new}))
    codes = [len(labels) + new.index(label) if at is None else at for label, at in places.items()]
    return np.array(codes), labels + new


def evaluate(model: FittedKNN, X: Any, y: Any) -> Evaluation:
    with collecting() as notices:
        rows = LabelledRows.read(model, X, y)
    return replace(evaluate_rows(model, rows), notices=tuple(notices))


def evaluate_rows(model: FittedKNN, rows: LabelledRows) -> Evaluation:
    n_training_rows, optimistic = _count_training_rows(model, rows)
    optimistic &= model.parameters.constraints.earlier is None  # No row is earlier than itself.
    predictions = rows.beside(model.predict(rows.queries))
    order, symbol = model.schema.y.order, model.schema.y.unit
    decisions = tuple(dict.fromkeys(one.decision for one, _rows in model.routes(rows.queries)))
    return Evaluation(
        predictions, rows.labels, optimistic, n_training_rows, order, (), symbol, decisions
    )


def evaluate_held_out(model: FittedKNN) -> Evaluation:
    """Score the held-out votes under the model's own decision, though Auto's folds had theirs."""
    found = Evaluation.of(model.decision.apply(validation(model).voted), model.schema.y)
    return replace(found, notices=validation_notices(model), decisions=(model.decision,))


def _count_training_rows(model: FittedKNN, rows: LabelledRows) -> tuple[int, bool]:
    """Count the rows that equal a training row, and say whether that is more than chance.

    A row is equal if its predictors and its target are. A large table on a cluster is judged on a
    sample that is chosen by fingerprint, so equal rows are either all in it or all out.
    """
    data = model.data
    one_in = model.n_rows // data.gather_limit(_MOST_GATHERED) + 1
    asked = _fingerprints(
        model.reader.encoder.coordinates.defining(rows.queries.values), rows.truth, one_in
    )
    if not len(asked):
        return 0, False
    trained = data.each(_training_fingerprints, used=model.parameters.used, one_in=one_in)
    found, is_more = data.result(data.call(_compare, trained, asked=asked, groups=model.groups))
    return min(found * one_in, len(rows.truth)), is_more


def _fingerprints(values: np.ndarray, targets: np.ndarray, one_in: int) -> np.ndarray:
    """Hash each row as float32, so that a row which was stored in that type still matches."""
    with np.errstate(over="ignore"):
        found = fingerprints(*(part.astype(np.float32).astype(float) for part in (values, targets)))
    return found[found % one_in == 0]


def _training_fingerprints(dataset: Dataset, *, used: np.ndarray, one_in: int) -> np.ndarray:
    rows = dataset.select(used.tolist())
    return _fingerprints(rows.schema.coordinates.defining(rows.values), dataset.typed_y, one_in)


def _compare(
    parts: Sequence[np.ndarray], *, asked: np.ndarray, groups: Groups | None
) -> tuple[int, bool]:
    trained = np.concatenate(parts)
    found = int(np.isin(asked, trained).sum())
    if len(asked) == len(trained) and np.array_equal(np.sort(asked), np.sort(trained)):
        return found, True
    # New rows match as often as training rows match one another, unless many of those were
    # copied on purpose.
    if groups and groups.source == "copies" and groups.codes.max() < 0.8 * len(trained):
        trained = trained[np.unique(groups.codes, return_index=True)[1]]
    counts = np.unique(trained, return_counts=True)[1]
    chance = counts[counts > 1].sum() / max(len(trained), 1)
    margin = 3 * np.sqrt(chance * (1 - chance) * (1 / len(asked) + 2 / max(len(trained), 1)))
    return found, bool(found / len(asked) - chance > max(margin, _LEAST_EXCESS))
