"""Scoring scikit-learn's linear model and gradient boosting on a model's own folds and test rows.

Only `compare=True` imports this module, since scikit-learn is slow to load.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vecinos import progress
from vecinos.data.encoding import Encoder
from vecinos.data.folds import Folds
from vecinos.data.tables.frames import Frame
from vecinos.engine.distances.base import UNSEEN
from vecinos.errors import VecinosError, option_name
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import all_scores
from vecinos.model.assessment import Peer
from vecinos.model.cv_result import CVResult
from vecinos.model.decision import decide
from vecinos.model.fitted import FittedKNN
from vecinos.model.parameters import Parameters
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import CrossValidator, Plan
from vecinos.model_selection.evaluation import LabelledRows
from vecinos.model_selection.peers import PeerModel, PeerTable
from vecinos.model_selection.situations import are_own_folds
from vecinos.model_selection.validation import validation

_MOST_FOLDS = 1000  # Leaving one row out costs kNN one search, but costs the others a fit.


def check_folds(backend: Backend) -> None:
    """Refuse leave-one-out on a large table, before any time is spent on training."""
    cv = backend.options.outer_cv if backend.options.is_auto else backend.options.cv
    leaves_one_out = type(cv).__name__ == "LeaveOneOut" or (isinstance(cv, str) and cv == "loo")
    groups = backend.dataset.groups
    n = int(groups.codes.max()) + 1 if groups else len(backend.dataset)
    if leaves_one_out and n > _MOST_FOLDS:
        raise VecinosError(
            "{compare} would fit each of the other models {n:,} times under leave-one-out; give a "
            "number of folds with {cv}",
            compare=option_name("compare"),
            n=n,
            cv=option_name("cv"),
        )


def compare(
    model: FittedKNN, backend: Backend, X_test: Any, test: LabelledRows | None
) -> tuple[Peer, ...]:
    """Score each peer as the model was scored. `backend` has the rows before Auto's learning."""
    own, dataset = validation(model), backend.dataset
    assert own.folds is not None
    asked, ids = backend.asked_columns.tolist(), _unseen_ids(model, backend, own.folds)
    table = for_test = PeerTable(dataset, [at for at in asked if at not in ids], model.parameters)
    plan = Plan.of(dataset, own.folds, seed=0, scored=own.voted.rows, keys=backend.keys)
    plan = replace(plan, resampling=own.resampling)
    queries = None
    if test:
        frame = model.reader.frame(X_test)
        if _has_known_id(model, frame, ids):  # kNN uses the ids of such rows, so the others must.
            for_test = PeerTable(dataset, asked, model.parameters)
        queries = for_test.read(frame, model.reader)[test.rows]
    peers = []
    for name in ("linear", "boosting"):
        peer = PeerModel(name, table, backend.threads)
        result = _validate(_PeerValidator(plan, own.folds, peer), model.parameters, own.scoring)
        # The other models get the same help with a rare class as kNN does.
        decision = decide(model.options.asked_threshold, result.voted)
        result = replace(result, held_out=decision.apply(result.voted))
        scores = None
        if test and queries is not None:
            peer = PeerModel(name, for_test, backend.threads)
            found = decision.apply(peer.predict(np.arange(len(dataset)), queries))
            scores = {n: float(value) for n, value in all_scores(test.beside(found)).items()}
        peers.append(Peer(name, result.decided_scores(), result.fold_scores, scores))
    return tuple(peers)


def _has_known_id(model: FittedKNN, frame: Frame, ids: list[int]) -> bool:
    if not (read := [at for at in ids if at in model.parameters.used]):
        return False
    columns = [model.schema.columns[at] for at in read]
    values = Encoder(columns).table(frame, model.reader.positions(frame, read))
    return bool((values < UNSEEN).any())


def _unseen_ids(model: FittedKNN, backend: Backend, folds: Folds) -> list[int]:
    """Return the id columns of which no fold trains on a held-out row's value."""
    asked, groups = backend.asked_columns.tolist(), model.dataset.groups
    cv = model.options.outer_cv if model.options.is_auto else model.options.cv
    if groups is None or (are_own_folds(cv) and folds.splits_any(groups.codes)):
        return []
    grouped = Backend(backend.options, backend.schema, model.data)
    weights = tuple(float(at in asked) for at in range(len(backend.schema.columns)))
    return grouped.ids(replace(model.parameters, column_weights=weights))


def _validate(validator: "_PeerValidator", parameters: Parameters, scoring: str) -> CVResult:
    table = validator.score(parameters, [parameters.n_neighbors])
    voted = validator.held_out(parameters)
    return CVResult(table, 0, scoring, validator.plan.resampling, validator.folds, voted, voted)


class _PeerValidator(CrossValidator):
    """Fits a peer to each fold. kNN's parameters mean nothing to it, so it has one candidate."""

    folds: Folds

    def __init__(self, plan: Plan, folds: Folds, peer: PeerModel) -> None:
        super().__init__(plan)
        self.folds, self.peer = folds, peer

    def predict(
        self, parameters: Parameters, ks: list[int], fold_indices: Sequence[int]
    ) -> Iterator[Predictions]:
        plan, splits, values = self.plan, self.folds.splits, self.peer.table.values
        everyone = np.arange(self.folds.rows)
        with progress.task(N_("Scoring other models"), len(fold_indices)) as advance:
            for at in fold_indices:
                test = plan.scored[plan.test_rows[at]]
                if at < len(splits) or not len(test):
                    train = splits[at].training_rows(len(everyone)) if len(test) else everyone
                    found = self.peer.predict(train, values[test])
                else:  # Each of the remaining rows is a fold of its own.
                    found = Predictions.concatenate(
                        [self.peer.predict(np.delete(everyone, row), values[[row]]) for row in test]
                    )
                classes = None if found.classes is None else found.classes[None]
                yield replace(found, estimates=found.estimates[None], classes=classes)
                advance(1)
