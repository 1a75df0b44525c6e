"""The estimators that learn their own distance."""

from collections.abc import Mapping, Sequence
from typing import Any

from vecinos.data.columns import ColumnType
from vecinos.estimators.base import Classifier, ColumnKey, Regressor, ValidatedEstimator


class AutoKNNClassifier(ValidatedEstimator, Classifier):
    """A kNN that learns its column weights, and weighs the neighbours by kriging.

    Parameters
    ----------
    n_neighbors : int, optional
        How many rows stand behind a prediction, with any that tie with the last; at most 256.
        By default it is 32, or more for grouped rows. The pure vote learns it.
    adjust : bool, default=True
        True adjusts the neighbours along a trend, and smooths the probabilities toward it, as far
        as that helps. False keeps to the pure vote.
    column_weights : dict, optional
        A column's name to a factor on the weight that is learned for it. 0 leaves it out.
    column_types, class_weight, positive, threshold, same, earlier, within, location
        As in `KNNClassifierCV`.
    outer_cv : optional
        Folds that score the model, each learning everything again. Anything that `KNNClassifierCV`
        takes as `cv`, or "auto": five folds (ten for small regressions), or folds forward in time
        if a date calls for them. With None, nothing is scored. They never change the model, except
        that a splitter or pairs leave it one setting for known and new ids.
    n_repeats : int, optional
        How many times the outer folds are drawn.
    scoring : str, optional
        The score that `best_score_` reports; by default "roc_auc".
    random_state : int, default=0
        Seeds the outer folds. Learning itself is not random.
    n_jobs : int, optional
        Threads; by default, every core that the process may use.

    Attributes
    ----------
    column_weights_ : dict
        Each column's name to its weight, from 0 to 1.
    ignored_columns_ : list of str
        Those that predict no better than chance. A query need not have them.
    adjusted_ : bool
    best_params_ : dict
    best_score_, cv_results_, time_check_
        As in `KNNClassifierCV`, and only with `outer_cv`.

    Examples
    --------
    >>> import numpy as np
    >>> import vecinos
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = vecinos.AutoKNNClassifier().fit(X, X[:, 0] + X[:, 1] > 0)
    >>> model.column_weights_["x2"] < 0.3, model.predict([[1, 1, -5]]).tolist()
    (True, [True])
    """

    column_weights_: dict[str, float]
    ignored_columns_: list[str]
    adjusted_: bool
    threshold_: float | None

    def __init__(
        self,
        *,
        n_neighbors: int | None = None,
        adjust: bool = True,
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: Any = None,
        threshold: float | str | None = "auto",
        outer_cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        random_state: Any = 0,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class AutoKNNRegressor(ValidatedEstimator, Regressor):
    """A kNN that learns its distance, adjusts each neighbour along a trend, and weighs the
    neighbours by kriging.

    Parameters
    ----------
    n_neighbors : int, optional
        How many rows stand behind a prediction, with any that tie with the last; at most 256.
        By default 32, or without `adjust` a number that is learned.
    adjust : bool, default=True
        False keeps to the pure vote: a mean of the neighbours' own values, with no negative weight.
    column_types, column_weights, same, earlier, within, location, outer_cv, n_repeats
        As in `AutoKNNClassifier`.
    scoring : {"rmse", "mae", "r2", "mape"}, optional
        The score that `best_score_` reports; by default "rmse".
    random_state, n_jobs
        As in `AutoKNNClassifier`.

    Attributes
    ----------
    column_weights_, ignored_columns_, adjusted_, best_params_, best_score_, cv_results_
        As in `AutoKNNClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> import vecinos
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = vecinos.AutoKNNRegressor(outer_cv=3, scoring="r2").fit(X, X[:, 0] + X[:, 1])
    >>> model.adjusted_, model.best_score_ > 0.95
    (True, True)
    """

    column_weights_: dict[str, float]
    ignored_columns_: list[str]
    adjusted_: bool

    def __init__(
        self,
        *,
        n_neighbors: int | None = None,
        adjust: bool = True,
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        outer_cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        random_state: Any = 0,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
