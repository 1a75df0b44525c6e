"""Exact, fast k-nearest-neighbours classification and regression for real tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Editors and type checkers read these imports. At run time each name loads on first use, so that
# importing vecinos loads no heavy library.
if TYPE_CHECKING:
    from vecinos import dask as dask
    from vecinos import neighbors as neighbors
    from vecinos import plots as plots
    from vecinos import report as report
    from vecinos import workflows as workflows
    from vecinos.errors import VecinosError as VecinosError
    from vecinos.errors import VecinosWarning as VecinosWarning
    from vecinos.estimators.auto import AutoKNNClassifier as AutoKNNClassifier
    from vecinos.estimators.auto import AutoKNNRegressor as AutoKNNRegressor
    from vecinos.estimators.functions import confusion_matrix as confusion_matrix
    from vecinos.estimators.functions import knn as knn
    from vecinos.estimators.functions import pairwise_distances as pairwise_distances
    from vecinos.estimators.imputer import KNNImputer as KNNImputer
    from vecinos.estimators.plain import KNNClassifier as KNNClassifier
    from vecinos.estimators.plain import KNNRegressor as KNNRegressor
    from vecinos.estimators.plain import NearestNeighbors as NearestNeighbors
    from vecinos.estimators.saving import load as load
    from vecinos.estimators.saving import save as save
    from vecinos.estimators.tuned import KNNClassifierCV as KNNClassifierCV
    from vecinos.estimators.tuned import KNNRegressorCV as KNNRegressorCV
    from vecinos.io.readers import read_table as read_table
    from vecinos.language import set_language as set_language
    from vecinos.model.checking import check_table as check_table
    from vecinos.model_selection.importance import column_importance as column_importance
else:
    _PACKAGES = ("dask", "neighbors", "plots", "report", "workflows")
    _NAMES_IN = {
        "errors": ("VecinosError", "VecinosWarning"),
        "estimators.auto": ("AutoKNNClassifier", "AutoKNNRegressor"),
        "estimators.functions": ("confusion_matrix", "knn", "pairwise_distances"),
        "estimators.plain": ("KNNClassifier", "KNNRegressor", "NearestNeighbors"),
        "estimators.saving": ("load", "save"),
        "estimators.tuned": ("KNNClassifierCV", "KNNRegressorCV"),
        "io.readers": ("read_table",),
        "language": ("set_language",),
        "model_selection.importance": ("column_importance",),
        "estimators.imputer": ("KNNImputer",),
        "model.checking": ("check_table",),
    }
    _HOMES = {name: module for module, names in _NAMES_IN.items() for name in names}
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return import_module(f"vecinos.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'vecinos' has no attribute {name!r}")
        return getattr(import_module(f"vecinos.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
