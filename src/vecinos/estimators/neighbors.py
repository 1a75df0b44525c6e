"""Search without a target."""

from collections.abc import Mapping
from typing import Any, Self

from vecinos.estimators.base import NeighboursEstimator
from vecinos.estimators.core import Core
from vecinos.estimators.setting import report_scaling, resolve
from vecinos.features.inference import ColumnType
from vecinos.features.training import read_training


class NearestNeighbors(NeighboursEstimator):
    """Exact nearest neighbours: `fit(X)`, then `kneighbors(Q)`.

    The parameters are those of `KNNClassifier`, so columns are scaled unless `scale=None`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "auto",
        p: float = 2,
        scale: str | None = "auto",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        training = read_training(X, None, self.column_types)
        params = self.get_params(deep=False)
        setting = resolve(params, training)
        report_scaling(params["scale"], setting, training)
        return self._install(Core(training, setting))
