"""Exact, fast k-nearest-neighbours classification and regression for real tables."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that importing vecinos loads no heavy library.
_HOMES = {
    "KNNClassifier": "estimators.classifier",
    "KNNRegressor": "estimators.regressor",
    "NearestNeighbors": "estimators.neighbors",
    "knn": "estimators.functions",
    "pairwise_distances": "estimators.functions",
    "KNNClassifierCV": "tuning.estimators",
    "KNNRegressorCV": "tuning.estimators",
    "AutoKNNClassifier": "auto.estimators",
    "AutoKNNRegressor": "auto.estimators",
    "confusion_matrix": "estimators.functions",
    "column_importance": "tuning.importance",
    "read_table": "readers",
    "save": "modelfile",
    "load": "modelfile",
    "VecinosError": "errors",
    "VecinosWarning": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("plots", "report", "dask"):
        return import_module(f"vecinos.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'vecinos' has no attribute {name!r}")
    return getattr(import_module(f"vecinos.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
