"""Column importance: how much worse held-out rows score when one column is shuffled."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos import progress
from vecinos.display import Shown, Table, Text
from vecinos.errors import VecinosError, check_choice, counted
from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.evaluation import Evaluation, known_truth
from vecinos.estimators.sampling import sample_rows
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.features.frames import aligned
from vecinos.features.training import check_length
from vecinos.resampling.folds import Folds
from vecinos.resampling.schemes import own_folds
from vecinos.stats.scores import CLASS_SCORES, SCORES, VALUE_SCORES

_MOST_ROWS = 2000
_FOLDS = 5


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Shown):
    """The loss in `scoring` for each column, largest first, over several shuffles."""

    columns: list[str]
    mean: np.ndarray
    deviation: np.ndarray
    scoring: str
    n_rows: int

    def to_dict(self) -> dict[str, float]:
        return dict(zip(self.columns, self.mean.tolist(), strict=True))

    def text(self) -> Text:
        label = SCORES[self.scoring].label
        rows = [
            [name, f"{mean:.4f}", f"{sd:.4f}"]
            for name, mean, sd in zip(self.columns, self.mean, self.deviation, strict=True)
        ]
        scored = counted(self.n_rows, "held-out row")
        heading = f"Column importance: what shuffling each costs in {label}, on {scored}"
        return Text([heading, "", Table(["Column", "Loss", "SD"], rows)])


def column_importance(
    model: SupervisedEstimator,
    X: Any = None,
    y: Any = None,
    *,
    scoring: str | None = None,
    n_repeats: int = 3,
    random_state: int = 0,
) -> Importance:
    """Permutation importance, on held-out rows `X` and `y`.

    Without them, the model is refitted on folds of its own training rows. At most 2,000 rows
    are scored.
    """
    core, threads = model._fitted, model._threads
    is_numeric = core.training.y.labels is None
    scoring = scoring or getattr(model, "scoring_", "rmse" if is_numeric else "roc_auc")
    check_choice("scoring", scoring, VALUE_SCORES if is_numeric else CLASS_SCORES)
    if (X is None) != (y is None) or n_repeats < 1:
        raise VecinosError("give both X and y, or neither, and at least one repeat")
    if X is None:
        labels = None if is_numeric else core.training.y.classes.tolist()
        parts = _own_folds(model, random_state)
    else:
        X, y = aligned(X, y=y)
        queries, target = model._queries(X), model._read_target(y)
        check_length(target.called, len(target.values), len(queries))
        rows, truth, labels = known_truth(core, target)
        kept = sample_rows(len(rows), _MOST_ROWS, random_state)
        parts = iter([(core, queries[rows[kept]], truth[kept], np.ones(len(kept)))])

    random, width = np.random.default_rng(random_state), len(core.setting.used)
    truths, weights, predicted = [], [], []
    with progress.task("Shuffling columns", None):
        for fitted, queries, truth, masses in parts:
            shuffles = (
                _shuffled(queries, j, random) for j in range(width) for _ in range(n_repeats)
            )
            variants = itertools.chain([queries], shuffles)
            predicted.append([fitted.predict(variant, threads) for variant in variants])
            truths.append(truth)
            weights.append(masses)
    truth, score = np.concatenate(truths), SCORES[scoring]
    merits = []
    for folds in zip(*predicted, strict=True):
        joined = Predictions(*map(np.concatenate, zip(*folds, strict=True)))
        evaluation = Evaluation.of(
            truth, joined, labels, model._decision, model._positive, weights=np.concatenate(weights)
        )
        merits.append(score.direction * score.compute(evaluation.predictions))
    losses = (merits[0] - np.array(merits[1:])).reshape(width, n_repeats)
    order = np.argsort(-losses.mean(axis=1), kind="stable")
    names = [core.training.columns[at].name for at in core.setting.used[order]]
    deviation = losses.std(axis=1, ddof=min(1, n_repeats - 1))
    return Importance(names, losses.mean(axis=1)[order], deviation[order], scoring, len(truth))


def _shuffled(queries: np.ndarray, column: int, random: np.random.Generator) -> np.ndarray:
    shuffled = queries.copy()
    shuffled[:, column] = random.permutation(queries[:, column])
    return shuffled


def _own_folds(
    model: SupervisedEstimator, seed: int
) -> Iterator[tuple[Core, np.ndarray, np.ndarray, np.ndarray]]:
    """Models and their held-out rows, from the model's own folds if it has usable ones."""
    core = model._fitted
    values = core.values  # a model on a cluster refuses here
    tuning = getattr(model, "tuning_", None) or getattr(model, "validation_", None)
    folds: Folds = (
        tuning.folds
        if tuning and not tuning.folds.is_pooled
        else own_folds(_FOLDS, core.grouped_training, seed)
    )
    unseen, room = np.ones(folds.rows, bool), _MOST_ROWS
    for train, test in folds:
        test = test[unseen[test]]
        test = test[sample_rows(len(test), room, seed)]
        if len(test) > 1:
            unseen[test], room = False, room - len(test)
            yield (
                core.refitted(core.grouped_training.take(train), model._threads),
                values[test],
                core.training.y.values[test],
                core.training.masses[test],
            )
