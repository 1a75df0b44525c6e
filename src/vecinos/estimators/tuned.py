"""The estimators that tune themselves, and then refit on all rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from vecinos.data.columns import ColumnType
from vecinos.estimators.base import Classifier, ColumnKey, Regressor, ValidatedEstimator


class KNNClassifierCV(ValidatedEstimator, Classifier):
    """`KNNClassifier`, with k chosen by resampling and then refitted on all rows.

    Parameters
    ----------
    n_neighbors : int or list of int, optional
        By default 1-10, 15, 20, 30, 50, 75 and 100, and on upward while that helps.
    metric, scale, weights : str or list of str
        As in `KNNClassifier`. A list is a grid.
    p : float or list of float, default=2
        The power of the "minkowski" metric. A list is a grid, and makes that the default metric.
    column_types, column_weights, class_weight, tie_tolerance, same, earlier, within, location
        As in `KNNClassifier`.
    cv : int, float, str, splitter or pairs, optional
        By default 10 stratified folds, 5 times. Or a number of folds; a share to hold out; "loo",
        "bootstrap" or "time"; a scikit-learn splitter; or (train, test) pairs of row numbers.
    n_repeats : int, optional
        How many times the folds, the hold-out or the bootstrap are drawn.
    scoring : str, optional
        The score that chooses. By default the best ROC AUC among those with a Brier score within
        10% of the best, or "brier" under leave-one-out.
    select : {"best", "one_se"}, default="best"
        "one_se" takes the largest k within a standard error of the best.
    threshold : float, str or None, default="auto"
        "auto" leaves the majority vote only if it neglects a rare class, and None never does. A
        number is the least probability at which the positive class is predicted, and a score's
        name tunes that number for it.
    positive : label, optional
        As in `KNNClassifier`.
    random_state : int, default=0
        Seeds the folds.
    n_jobs : int, optional
        Threads; by default, every core that the process may use.

    Attributes
    ----------
    best_params_ : dict
        The chosen `n_neighbors`, `metric`, `scale` and `weights`, and any `p` of "minkowski".
    best_score_ : float
        Their mean held-out score, by `scoring_`. Where known ids, copies or dates within the
        training period have a setting of their own, each attribute is that of the most cautious.
    cv_results_ : dict
        Every score of every candidate, keyed as GridSearchCV's.
    threshold_ : float or None
        The cut-off, if the majority vote was left.
    time_check_ : TimeCheck or None
        Both scores, if a date among the predictors does clearly worse on later rows.

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNClassifierCV([5, 50], cv=5).fit(table.drop("species"), table["species"])
    >>> model.best_params_["n_neighbors"], model.best_score_ > 0.99
    (5, True)
    """

    threshold_: float | None

    def __init__(
        self,
        n_neighbors: int | Sequence[int] | None = None,
        *,
        metric: str | Sequence[str] = "auto",
        p: float | Sequence[float] = 2,
        scale: str | Sequence[str | None] | None = "auto",
        weights: str | Sequence[str] = "uniform",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        tie_tolerance: float = 1e-4,
        cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        select: str = "best",
        threshold: float | str | None = "auto",
        positive: Any = None,
        random_state: Any = 0,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class KNNRegressorCV(ValidatedEstimator, Regressor):
    """`KNNRegressor`, with k chosen by resampling and then refitted on all rows.

    Parameters
    ----------
    n_neighbors, metric, p, scale, weights
        As in `KNNClassifierCV`. A list is a grid.
    aggregate : {"mean", "median"}, default="mean"
    column_types, column_weights, tie_tolerance, same, earlier, within, location, cv, n_repeats
        As in `KNNClassifierCV`. Folds are stratified by quantiles of the target.
    scoring : {"rmse", "mae", "r2", "mape"}, optional
        The score that chooses; by default "rmse".
    select, random_state, n_jobs
        As in `KNNClassifierCV`.

    Attributes
    ----------
    best_params_, best_score_, cv_results_, time_check_
        As in `KNNClassifierCV`.

    Examples
    --------
    >>> import numpy as np
    >>> import vecinos
    >>> x = np.linspace(0, 6, 100)
    >>> model = vecinos.KNNRegressorCV([2, 20]).fit(x[:, None], np.sin(x))
    >>> model.n_neighbors_, model.scoring_
    (2, 'rmse')
    """

    def __init__(
        self,
        n_neighbors: int | Sequence[int] | None = None,
        *,
        metric: str | Sequence[str] = "auto",
        p: float | Sequence[float] = 2,
        scale: str | Sequence[str | None] | None = "auto",
        weights: str | Sequence[str] = "uniform",
        aggregate: str = "mean",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        tie_tolerance: float = 1e-4,
        cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        select: str = "best",
        random_state: Any = 0,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
