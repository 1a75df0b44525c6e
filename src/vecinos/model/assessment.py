"""What a model was measured against, once it was chosen: test rows, and other kinds of model."""

from dataclasses import dataclass

import numpy as np

from vecinos.data.folds import Scheme
from vecinos.metrics.predictions import Predictions


@dataclass(frozen=True, eq=False)
class FinalTest:
    """The scores on rows that chose nothing.

    Attributes
    ----------
    n_rows : how many rows were scored.
    scheme : how they were drawn from the training table, or None if they were given apart.
    n_set_aside : the rows of that table that the model lacks for the test's sake.
    n_training_rows : how many test rows are training rows, if that is more than chance would give.
    predictions, labels : those of an `Evaluation`. They hold the test's targets, so are not saved.
    """

    scores: dict[str, float]
    n_rows: int
    scheme: Scheme | None = None
    n_set_aside: int = 0
    n_training_rows: int = 0
    predictions: Predictions | None = None
    labels: list[object] | None = None


@dataclass(frozen=True, eq=False)
class Peer:
    """Another kind of model, scored on the same folds and test rows."""

    name: str  # "linear" or "boosting"
    validation: dict[str, float]  # as `CVResult.decided_scores` gives them
    fold_scores: np.ndarray  # each fold's, by the score that chose the model's own settings
    test: dict[str, float] | None = None
