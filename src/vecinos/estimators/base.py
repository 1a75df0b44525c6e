"""What the estimators share."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from vecinos import text
from vecinos.data.columns.base import Column
from vecinos.display import Text
from vecinos.errors import VecinosError, check_choice
from vecinos.explain.adjustments import report_if_unadjusted
from vecinos.explain.explanation import Explanation, explain
from vecinos.model.columns import ColumnsTuple
from vecinos.model.cv_result import CVResultsDict, TimeCheck
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import OPTIONS_OF, Options
from vecinos.model_selection.assessing import evaluate_test, train_on_frames
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.evaluation import Evaluation, LabelledRows, evaluate, evaluate_held_out
from vecinos.model_selection.training import in_memory
from vecinos.notices import Notice
from vecinos.text.assessment import comparison_data
from vecinos.uncertainty.conformal import prediction_sets
from vecinos.uncertainty.far import is_far
from vecinos.uncertainty.intervals import prediction_intervals
from vecinos.uncertainty.prediction_table import prediction_table
from vecinos.update.removing import find_rows
from vecinos.update.updating import Update, update

if TYPE_CHECKING:
    import polars as pl


ColumnKey = str | int  # a name, or a position


class KNNEstimator(BaseEstimator):
    n_jobs: int | None
    n_neighbors_: int
    effective_metric_: str
    columns_: tuple[Column, ...]
    column_types_: dict[str, str]
    n_features_in_: int
    n_samples_fit_: int
    feature_names_in_: np.ndarray
    target_name_: str | None
    notices_: tuple[Notice, ...]
    update_: Update

    def _keep_parameters(self, given: dict[str, Any]) -> None:
        """Store `__init__`'s arguments untouched, as scikit-learn asks; `fit` checks them."""
        self.__dict__ |= {name: value for name, value in given.items() if name != "self"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @classmethod
    def from_fitted(cls, model: FittedKNN) -> Self:
        """Wrap a model that was fitted or loaded elsewhere in an estimator."""
        return cls._become(cls(**model.options.as_dict()), model)

    @property
    def fitted_(self) -> FittedKNN:
        """The fitted model itself."""
        if "_model" not in vars(self):
            check_is_fitted(self, "n_neighbors_")
        model = self._model
        return model if model.options.n_jobs is self.n_jobs else model.with_n_jobs(self.n_jobs)

    def _read(self, options: Options, *table: Any, **others: Any) -> Backend:
        return in_memory(options, *table, **others)

    def _fit(self, table: list[Any], test: Any = None, compare: bool = False) -> Self:
        name = next(kind.__name__ for kind in type(self).__mro__ if kind.__name__ in OPTIONS_OF)
        options = Options(name, **{option: getattr(self, option) for option in OPTIONS_OF[name]})
        return self._become(train_on_frames(options, table, test, compare, self._read))

    def _become(self, model: FittedKNN) -> Self:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._model = model
        self.__dict__ |= _attributes(model)
        return self

    def build(self, *, coverage: bool = True) -> Self:
        """Do now all the work that would make a later query pause. No answer changes.

        It loads the kernels and builds every index. Threads can then share the model and never
        wait for one another. Call it again after loading, or after adding or removing rows.

        Parameters
        ----------
        coverage : bool, default=True
            Also calibrates intervals or sets for every pattern of blanks, which takes the longest.

        Returns
        -------
        self

        Examples
        --------
        >>> import vecinos
        >>> vecinos.KNNRegressor(1).fit([[1], [2], [3]], [10, 20, 30]).build().predict([[2.2]])
        array([20.])
        """
        from vecinos.explain.ahead import build

        build(self.fitted_, coverage)
        return self

    def add_rows(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Predict and score some rows, and then add them. All that was learned stays as it is.

        Parameters
        ----------
        X : table
            It may hold new levels. Its rows are numbered on from those that `fit` was given.
        y : column
            Rows where it is blank are left out. A model with no target takes none.
        sample_weight : column, optional
            It is needed if `fit` was given weights.

        Returns
        -------
        self
            Its `update_` has the scores. After an error, it is unchanged.

        Examples
        --------
        >>> import vecinos
        >>> model = vecinos.KNNRegressor(1).fit([[1], [2], [3], [4]], [10, 20, 30, 40])
        >>> model.add_rows([[9]], [90]).predict([[8]])
        array([90.])
        >>> model.update_.evaluation.scores["mae"]
        50.0
        """
        if X is None:
            raise VecinosError("add_rows needs a table of rows to add; got None")
        return self._updated(*update(self.fitted_, X, y, sample_weight))

    def remove_rows(self, rows: Any, *, by_number: bool = False) -> Self:
        """Remove training rows. All that was learned stays as it is, and so do the rows' numbers.

        Parameters
        ----------
        rows : one value, or a column of them
            The rows' identifiers. If the model has none, their labels in a pandas index, or else
            their numbers from 0.
        by_number : bool, default=False
            Takes `rows` as numbers in any case, which tells apart rows that share an identifier.

        Returns
        -------
        self
            After an error, it is unchanged.

        Examples
        --------
        >>> import vecinos
        >>> model = vecinos.KNNRegressor(1).fit([[1], [2], [4], [8]], [10, 20, 40, 80])
        >>> model.remove_rows([1]).kneighbors([[3.1]], return_distance=False)
        array([[2]])
        """
        model = self.fitted_
        return self._updated(*update(model, remove=find_rows(model, rows, by_number)))

    def _updated(self, model: FittedKNN, done: Update) -> Self:
        self._become(model).update_ = done
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find exactly k training rows for each query, by distance and then by row.

        Parameters
        ----------
        X : table, optional
            Without it, the neighbours of each training row among the others. A row that `fit`
            left out then has NaN and -1.
        n_neighbors : int, optional
            By default `n_neighbors_`. Each query is measured by the distance of its own setting.
        return_distance : bool, default=True

        Returns
        -------
        distances, indices : arrays of shape (n_queries, n_neighbors)
            The indices count the rows of the table that `fit` was given. Where `same` or `earlier`
            leaves fewer than k rows, NaN and -1 follow those.
        """
        model = self.fitted_
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        distances, rows = model.kneighbors(None if X is None else model.reader.read(X), k)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> csr_matrix:
        """The neighbours of `kneighbors`, as a sparse graph for clustering and embedding.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`. A row that `fit` left out has no edges.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1, or its distance.

        Returns
        -------
        scipy.sparse.csr_matrix
            A line for each query, nearest first, and a column for each row that `fit` was given.

        Examples
        --------
        >>> import vecinos
        >>> X = [[1.0, "red"], [1.2, "red"], [5.0, "blue"], [4.0, "blue"]]
        >>> vecinos.NearestNeighbors(1).fit(X).kneighbors_graph().indices.tolist()
        [1, 0, 3, 2]
        """
        check_choice("mode", mode, ["connectivity", "distance"])
        distances, rows = self.kneighbors(X, n_neighbors)
        is_edge = rows >= 0
        values = distances[is_edge] if mode == "distance" else np.ones(is_edge.sum())
        starts = np.append(0, is_edge.sum(axis=1).cumsum())
        n_given = self.fitted_.dataset.n_rows_given
        return csr_matrix((values, rows[is_edge], starts), shape=(len(rows), n_given))

    def neighbors_table(self, X: Any = None, n_neighbors: int | None = None) -> "pl.DataFrame":
        """The neighbours of `kneighbors` as a table, with their own columns.

        Parameters
        ----------
        X : table, optional
            Without it, the neighbours of each training row among the others.
        n_neighbors : int, optional
            By default the model's k.

        Returns
        -------
        polars.DataFrame
            A row for each query and neighbour: `query`, `rank` from 1, `neighbor`, `distance`,
            and then the neighbour's columns and target. Rows are named by their positions, or
            by their labels in a pandas index.

        Examples
        --------
        >>> import vecinos
        >>> model = vecinos.NearestNeighbors(1, scale=None).fit([[0], [3], [10]])
        >>> model.neighbors_table([[4]]).rows(named=True)
        [{'query': 0, 'rank': 1, 'neighbor': 1, 'distance': 1.0, 'x0': 3}]
        """
        from vecinos.explain.comparables import neighbors_table

        model = self.fitted_
        return neighbors_table(model, X, self.n_neighbors_ if n_neighbors is None else n_neighbors)

    def is_far(self, X: Any) -> np.ndarray:
        """Whether each row is further from all training rows than 99% of those are from another,
        or has a number far outside its column's training range."""
        return is_far(self.fitted_, self.fitted_.reader.read(X, compare=False))


def _attributes(model: FittedKNN) -> dict[str, Any]:
    """Return the fitted attributes: those that scikit-learn expects, and those in the manual."""
    schema, target, result = model.schema, model.schema.target, model.cv_result
    found: dict[str, Any] = {
        "columns_": ColumnsTuple(schema.columns),
        "column_types_": {column.name: column.kind for column in schema.columns},
        "n_features_in_": len(schema.columns),
        "n_samples_fit_": model.n_rows,
        "n_neighbors_": model.parameters.n_neighbors,
        "effective_metric_": model.parameters.metric,
        "target_name_": target and target.name,
        "notices_": model.notices,
    }
    if schema.named:
        found["feature_names_in_"] = np.array(schema.names, dtype=object)
    if target and target.has_classes:
        found |= {"classes_": target.classes, "positive_": target.classes.tolist()[target.positive]}
    if result or model.learned:
        found["best_params_"] = model.best_params
        found |= {"threshold_": model.decision.cutoff} if model.options.has_classes else {}
    if model.learned:
        found |= {"column_weights_": model.column_weights, "adjusted_": bool(model.adjustment)}
        found["ignored_columns_"] = model.ignored_columns
    if result:
        cv_results = CVResultsDict(result.table.as_cv_results(), result.scoring)
        found |= {"cv_results_": cv_results, "scoring_": result.scoring}
        found |= {"best_index_": result.chosen, "best_score_": result.best_score}
        found |= {"n_splits_": result.resampling.n_splits, "time_check_": result.time_check}
    if result and model.test:
        found |= {"test_score_": model.test.scores[result.scoring]}
        found |= {"test_scores_": model.test.scores}
    if result and model.peers:
        found["comparison_"] = comparison_data(model, result)
    return found


class SupervisedEstimator(KNNEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table and its target.

        Parameters
        ----------
        X : table
            An array, a list of rows, or a pandas, polars or Arrow frame, with its text and blanks.
        y : column
            Rows where it is blank are left out.
        sample_weight : column, optional
            Multiplies each row's vote.

        Returns
        -------
        self
        """
        return self._fit([X, y, sample_weight])

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row: NaN, or None for a class, if no row is eligible."""
        model = self.fitted_
        return model.schema.y.decoded(model.predicted(model.reader.read(X)))

    def predict_table(
        self,
        X: Any,
        *,
        coverage: float | None = None,
        flag_far: bool = False,
        exclude: Any = None,
        only: Any = None,
    ) -> "pl.DataFrame":
        """Every kind of prediction from one search.

        Parameters
        ----------
        X : table
        coverage : float, optional
            Adds `prediction_set`, or `lower` and `upper`.
        flag_far : bool, default=False
            Adds `far_from_training`.
        exclude, only : table, optional
            Pairs of a `query` and a `neighbor`, as `explain_table` names them. A query takes the
            next row in place of one in `exclude`, and has no neighbours but those in `only`.

        Returns
        -------
        polars.DataFrame
            With `prediction`, and `probability_LABEL` for each class. The columns `excluded` and
            `only` record any changes.
        """
        from vecinos.model.pairs import choices_in

        choices = choices_in(self.fitted_, X, exclude, only)
        return prediction_table(self.fitted_, X, coverage, flag_far, choices)

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Every score, and for classes the confusion matrix, on rows whose target is known."""
        return evaluate(self.fitted_, X, y)

    def evaluate_held_out(self) -> Evaluation:
        """Score the training rows, each predicted once by a model that had not seen it."""
        return evaluate_held_out(self.fitted_)

    def explain(self, X: Any, *, adjustments: bool = False) -> Explanation:
        """For each row, the training rows that voted: their values, distances and weights.

        With `adjustments`, each voter also has its adjustment for each column.
        """
        if adjustments:
            report_if_unadjusted(self.fitted_)
        return explain(self.fitted_, X, adjustments=adjustments)

    def explain_table(
        self,
        X: Any,
        *,
        top: int | None = None,
        coverage: float | None = None,
        adjustments: bool = False,
        exclude: Any = None,
        only: Any = None,
    ) -> "pl.DataFrame":
        """The comparables: a flat table with a row for each query and each row that voted.

        Parameters
        ----------
        X : table
        top : int, optional
            Keeps the heaviest voters. One more row then stands for the rest.
        coverage : float, optional
            As in `predict_table`.
        adjustments : bool, default=False
            Adds `adjustment_NAME` for each predictor. These sum to `adjustment`.
        exclude, only : table, optional
            As in `predict_table`.

        Returns
        -------
        polars.DataFrame
            `query`, its `prediction` and `far_from_training`; the voter's `rank`, `neighbor`,
            `distance`, `weight`, target, any `adjustment` and `contribution`; and then its own
            columns. A query's contributions sum to its prediction, or to its predicted class's
            `probability`.

        Examples
        --------
        >>> import vecinos
        >>> model = vecinos.KNNRegressor(4).fit([[1], [2], [4], [8]], [10, 20, 40, 80])
        >>> table = model.explain_table([[0]], top=1)
        >>> table.select("prediction", "neighbor", "weight", "contribution", "note").rows()
        [(37.5, 0, 0.25, 2.5, None), (37.5, None, 0.75, 35.0, '3 more rows')]
        """
        from vecinos.explain.comparables import explanation_table
        from vecinos.model.pairs import choices_in

        choices = choices_in(self.fitted_, X, exclude, only)
        return explanation_table(self.fitted_, X, top, coverage, adjustments, choices)

    def summary(self) -> Text:
        """The rows, the columns and how they are treated, and how the settings came about."""
        return text.summary(self.fitted_)


class ValidatedEstimator(SupervisedEstimator):
    """An estimator that scores held-out rows while it is fitted: a tuned one, or Auto."""

    best_params_: dict[str, Any]
    best_score_: float
    best_index_: int
    scoring_: str
    n_splits_: int
    cv_results_: dict[str, Any]
    time_check_: TimeCheck | None
    test_score_: float
    test_scores_: dict[str, float]
    comparison_: list[dict[str, Any]]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        test: Any = None,
        compare: bool = False,
    ) -> Self:
        """Choose the settings on held-out rows, and learn from all rows but those of a `test`.

        Parameters
        ----------
        X : table
            An array, a list of rows, or a pandas, polars or Arrow frame, with its text and blanks.
        y : column
            Rows where it is blank are left out.
        sample_weight : column, optional
            Multiplies each row's vote, and its share of each score.
        groups : column, optional
            The rows of a group are always held out together.
        time : str or column, optional
            A column's name or its values. Later rows are then predicted from earlier ones.
        test : float or tuple, optional
            A share of the rows to set aside, or `(X_test, y_test)` with any weights as a third
            item. They choose nothing, and are scored once, as `test_score_` and `test_scores_`.
        compare : bool, default=False
            Also scores scikit-learn's linear model and gradient boosting on the same folds and
            test rows, as `comparison_`.

        Returns
        -------
        self

        Examples
        --------
        >>> import vecinos
        >>> table = vecinos.read_table("examples/penguins.csv")
        >>> X, y = table.drop("species"), table["species"]
        >>> model = vecinos.KNNClassifierCV(cv=3).fit(X, y, test=0.2, compare=True)
        >>> model.n_samples_fit_, model.test_score_ > 0.95
        (275, True)
        >>> [line["model"] for line in model.comparison_]
        ['knn', 'linear', 'boosting']
        """
        return self._fit([X, y, sample_weight, groups, time], test, compare)

    def evaluate_test(self) -> Evaluation:
        """Every score, and for classes the confusion matrix, on the `test` rows of `fit`."""
        if found := evaluate_test(self.fitted_):
            return found
        if self.fitted_.test:
            raise VecinosError("a saved model holds no test rows; their scores are in test_scores_")
        raise VecinosError("this model has no test rows; fit it with test=0.2")


class Classifier(ClassifierMixin, SupervisedEstimator):
    classes_: np.ndarray
    positive_: Any

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        return self.fitted_.vote(self.fitted_.reader.read(X)).estimates

    def predict_set(self, X: Any, coverage: float = 0.9) -> list[list[Any]]:
        """For each row, its prediction and the classes that cannot be ruled out, likeliest first.

        Of the rows of any one class, about `coverage` or more get a set that holds it.
        """
        model = self.fitted_
        queries = model.reader.read(X)
        return prediction_sets(model, queries, model.predict(queries), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, over the rows whose target is known."""
        rows = LabelledRows.read(self.fitted_, X, y, sample_weight)
        is_right = self.fitted_.predicted(rows.queries) == rows.truth
        return float(np.average(is_right, weights=rows.weights))


class Regressor(RegressorMixin, SupervisedEstimator):
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (lower, upper) for each row. About `coverage` of them hold the true value."""
        model = self.fitted_
        queries = model.reader.read(X)
        return prediction_intervals(model, queries, model.predict(queries), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², over the rows whose target is known."""
        rows = LabelledRows.read(self.fitted_, X, y, sample_weight)
        predicted = self.fitted_.predicted(rows.queries)
        return float(r2_score(rows.truth, predicted, sample_weight=rows.weights))
