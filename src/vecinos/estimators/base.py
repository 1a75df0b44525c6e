"""What every estimator shares: reading queries as it read its training rows, and searching."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from vecinos.errors import VecinosError
from vecinos.estimators.core import Core, all_blank
from vecinos.features.encoding import Encoder, positions_in
from vecinos.features.frames import Incoming, incoming
from vecinos.features.inference import ColumnType
from vecinos.features.remarks import gathered_remarks
from vecinos.schema.habits import Habits
from vecinos.search.threads import thread_count


class NeighboursEstimator(BaseEstimator):
    column_types: Mapping[Any, ColumnType] | None
    n_jobs: int | None
    target_name_: str | None

    def _keep_parameters(self, given: dict[str, Any]) -> None:
        """Store `__init__`'s arguments untouched, as scikit-learn asks; `fit` checks them."""
        self.__dict__.update({name: value for name, value in given.items() if name != "self"})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _install(self, core: Core, positive: int = 0) -> Self:
        """Become the model that `core` is, whether it was just fitted or was loaded."""
        thread_count(self.n_jobs)
        training = core.training
        self._core, self._positive = core, positive
        self._encoder = Encoder([training.columns[at] for at in core.setting.used])
        self.columns_ = training.columns
        self.column_types_ = {column.name: column.kind for column in training.columns}
        self.n_features_in_, self.n_samples_fit_ = len(training.columns), len(training)
        self.n_neighbors_, self.effective_metric_ = core.setting.n_neighbors, core.setting.metric
        self.target_name_ = training.target.name if training.target else None
        self.__dict__.pop("feature_names_in_", None)
        if training.named:
            self.feature_names_in_ = np.array(list(self.column_types_), dtype=object)
        return self

    @property
    def _fitted(self) -> Core:
        if "_core" not in vars(self):
            check_is_fitted(self)
        return self._core

    @property
    def _habits(self) -> Habits | None:
        return self._fitted.training.habits

    def _remember(self, habits: Habits) -> None:
        self._core.training = replace(self._core.training, habits=habits)

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _positions(self, table: Incoming) -> list[int]:
        """Where the columns that count are: by name between frames, else by position."""
        if self._fitted.training.named and table.named:
            return positions_in(table, self._encoder.columns)
        if len(table.names) != self.n_features_in_:
            raise VecinosError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return self._core.setting.used.tolist()

    def _queries(self, X: Any, for_prediction: bool = True) -> np.ndarray:
        table = incoming(X).by_value()
        positions = self._positions(table)
        with gathered_remarks() as remarks:
            values = self._encoder.table(table, positions, remarks)
            remarks.add_blank(np.flatnonzero(all_blank(values)).tolist())
            if for_prediction and len(values) and (profile := self._core.profile):
                remarks.add_profile(self._encoder.columns, values, *profile)
        return values

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """`(distances, indices)` of exactly k training rows a query, by distance and then row.

        Without `X`, the neighbours of each training row among the others. Indices count the
        rows of the table that `fit` was given; one that it left out has NaN and -1.
        """
        core, k = self._fitted, self.n_neighbors_ if n_neighbors is None else n_neighbors
        queries = None if X is None else core.clamped(self._queries(X))
        distances, rows = core.nearest(queries, k, self._threads)
        numbers, given = core.training.row_numbers, core.training.rows_given
        if len(numbers) < given:
            rows = numbers[rows]
        if len(numbers) < given and X is None:
            whole = np.full((given, k), np.nan), np.full((given, k), -1)
            whole[0][numbers], whole[1][numbers] = distances, rows
            distances, rows = whole
        return (distances, rows) if return_distance else rows

    def is_far(self, X: Any) -> np.ndarray:
        """Whether each row is further from all training rows than 99% of those are from another."""
        return self._is_far(self._queries(X, for_prediction=False))

    def _is_far(self, queries: np.ndarray) -> np.ndarray:
        distances, _ = self._core.nearest(queries, 1, self._threads)
        return distances[:, 0] > self._core.far_distance * (1 + 1e-9)
