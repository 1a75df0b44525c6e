"""Filling the blanks of a mixed table."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from vecinos.data.columns import ColumnType
from vecinos.data.encoding import with_missing_keys
from vecinos.data.tables.frames import as_frame
from vecinos.engine.search.threads import thread_count
from vecinos.impute.filling import filled
from vecinos.impute.imputer import FittedImputer


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each blank from the k nearest training rows that have its column.

    A number or a date takes their mean, an ordered level their median, and any other category their
    commonest level. Rows that tie with the k-th vote too. The distance is the sum of the
    standardised differences, and 1 for each category that differs, over the columns that the row
    has. Text whose blanks may mean "none" is left blank with a notice, unless its type is declared.

    Parameters
    ----------
    n_neighbors : int, default=5
        A column with fewer filled cells uses them all.
    weights : str, default="uniform"
        Or "distance", or any other weighting of `KNNClassifier`.
    column_types : dict, optional
        A name to "numeric", "nominal", "binary", "text", "vector", "identifier", or a list of
        ordered levels.
        An identifier is neither filled nor counted in the distance.
    column_weights : dict, optional
        A name to a number that multiplies that column's term in the distance. A column of
        weight 0 is still filled.
    n_jobs : int, optional
        Threads; by default, every core that the process may use.

    Attributes
    ----------
    column_types_ : dict
        Each column's name to its type.
    n_features_in_ : int
    feature_names_in_ : array
        If it was fitted to a frame.

    Examples
    --------
    >>> import polars as pl
    >>> import vecinos
    >>> table = pl.DataFrame(
    ...     {"rooms": [2, 3, 3, 8, 9, None], "kind": ["flat", "flat", None, "farm", "farm", "farm"]}
    ... )
    >>> vecinos.KNNImputer(2).fit_transform(table).rows()[2::3]
    [(3, 'flat'), (8, 'farm')]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights, self.n_jobs = n_neighbors, weights, n_jobs
        self.column_types, self.column_weights = column_types, column_weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows that later blanks are filled from.

        Parameters
        ----------
        X : table
            An array, a list of rows, or a pandas, polars or Arrow frame, with its text and blanks.
        y : ignored

        Returns
        -------
        self
        """
        thread_count(self.n_jobs)  # which refuses a wrong one
        self._imputer = FittedImputer.fit(
            X, self.n_neighbors, self.weights, self.column_types, self.column_weights
        )
        schema = self._imputer.schema
        self.column_types_ = {column.name: column.kind for column in schema.columns}
        self.n_features_in_ = len(schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if schema.named:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """A copy of a table with its blanks filled from the training rows.

        Parameters
        ----------
        X : table

        Returns
        -------
        table
            Of the same kind, with the same dtypes, index and filled cells. In a column of integers
            the mean is rounded. A list of rows gives an array.
        """
        check_is_fitted(self)
        frame, schema = as_frame(X), self._imputer.schema
        if frame.dict_rows and schema.named and not set(schema.names) <= set(frame.names):
            frame = with_missing_keys(frame, schema.names, schema)
        return filled(frame, self._imputer.fills(frame, thread_count(self.n_jobs)))
