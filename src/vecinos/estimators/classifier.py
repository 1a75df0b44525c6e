"""Classification."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from vecinos.errors import VecinosError, listing
from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.features.inference import ColumnType
from vecinos.features.target import Target, read_labels
from vecinos.features.training import Training
from vecinos.stats.conformal import least_shares


class Classifier(ClassifierMixin, SupervisedEstimator):
    """What every classifier does once it is fitted."""

    def _read_target(self, y: Any) -> Target:
        return read_labels(y)

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, time: Any = None
    ) -> Training:
        training = super()._read_training(X, y, sample_weight, groups, time)
        labels = training.y.labels or ()
        # Weights of zero may leave one class, as they do in some of a bagging ensemble's draws.
        if len(labels) < 2 and (
            training.sample_weight is None or len(read_labels(y).labels or ()) < 2
        ):
            raise VecinosError(
                f"{training.y.called} has only one class, {listing(labels)}; telling classes apart "
                "takes two or more"
            )
        return training

    def _install(self, core: Core, positive: int = 0) -> Self:
        self.classes_ = core.training.y.classes
        self.positive_ = self.classes_.tolist()[positive]
        return super()._install(core, positive)

    def _winners(self, predictions: Predictions) -> np.ndarray:
        return self._decision.apply(*predictions, self._positive)

    def _answers(self, predictions: Predictions) -> np.ndarray:
        return self.classes_[self._winners(predictions)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        return self._predict(X).estimates

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, over the rows whose target is known."""
        truth, predictions, weights = self._beside_the_truth(X, y, sample_weight)
        return float(np.average(self._winners(predictions) == truth, weights=weights))

    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """For each row, its prediction and the classes that cannot be ruled out, likeliest first.

        Of the rows of any one class, about `coverage` or more get a set that holds it.
        """
        return self._sets(self._predict(X), coverage)

    def _sets(self, predictions: Predictions, coverage: float) -> list[list[Any]]:
        held_out, labels, shares = self._held_out, self.classes_.tolist(), predictions.estimates
        truth = self._core.training.y.values[held_out.rows]
        inside = shares >= least_shares(
            truth,
            held_out.estimates,
            coverage,
            labels,
            self._core.calibration_weights(held_out.rows),
        )
        inside[np.arange(len(shares)), self._winners(predictions)] = True
        orders = np.argsort(np.where(inside, -shares, 1), axis=1, kind="stable").tolist()
        sizes = inside.sum(axis=1).tolist()
        return [
            [labels[at] for at in order[:size]] for order, size in zip(orders, sizes, strict=True)
        ]

    def _answer_columns(
        self, queries: np.ndarray, predictions: Predictions, coverage: float | None
    ) -> dict[str, Any]:
        import polars as pl

        labels = self.classes_.tolist()
        columns: dict[str, Any] = {
            "prediction": pl.Series(labels).gather(self._winners(predictions))
        }
        columns |= {
            f"probability_{label}": predictions.estimates[:, at] for at, label in enumerate(labels)
        }
        if coverage is not None:
            sets = [" | ".join(map(str, found)) for found in self._sets(predictions, coverage)]
            columns["prediction_set"] = pl.Series(sets, dtype=pl.String)
        return columns


class KNNClassifier(Classifier):
    """The vote of the k nearest training rows, and of every row tied with the k-th.

    Parameters
    ----------
    n_neighbors : k.
    metric : "auto" is Euclidean when every column is numeric or binary, and Gower otherwise.
        `vecinos info` lists the others.
    p : the power of the "minkowski" metric.
    scale : "auto" is "standard" but for angles, rows of length 1 and wild cells. Or "standard",
        "range", "robust", "rank", "bins", "blend" or None.
    weights : "uniform", "distance", or a kernel: "triangular", "quadratic", "epanechnikov",
        "gaussian" or "rank".
    column_types : name to "numeric", "nominal", "binary", "identifier" or a list of ordered levels.
    column_weights : name to a number that multiplies that column's term in the distance.
    class_weight : "balanced", or label to a number that multiplies that class's votes.
    positive : the class that sensitivity refers to. It does not change predictions.
    tie_tolerance : squared distances within this share of the k-th tie with it, as in R.
    n_jobs : threads; by default, every core that the process may use.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "auto",
        p: float = 2,
        scale: str | None = "auto",
        weights: str = "uniform",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: Any = None,
        tie_tolerance: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
