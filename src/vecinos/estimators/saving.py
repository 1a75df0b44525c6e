"""Saving and loading estimators."""

import os
from typing import Any

import vecinos
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.persistence.file import load_file, save_file


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, whole or not at all. The file holds the training rows.

    Parameters
    ----------
    model : fitted estimator of vecinos
    path : str or path

    Examples
    --------
    >>> import vecinos
    >>> vecinos.save(vecinos.KNNRegressor(1).fit([[1], [2]], [4, 6]), "model.vecinos")
    """
    save_file(own_model(model), path)


def own_model(model: Any) -> FittedKNN:
    """Return an estimator's model. A subclass is refused, since no file can hold its code."""
    if not type(model).__module__.startswith("vecinos."):
        raise VecinosError(
            "only vecinos' own estimators can be saved, and this is a {type}",
            type=type(model).__name__,
        )
    return fitted_model(model, needs_target=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `vecinos train` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Of the class that was saved, and fitted.

    Examples
    --------
    >>> import vecinos
    >>> vecinos.save(vecinos.KNNRegressor(1).fit([[1], [2]], [4, 6]), "model.vecinos")
    >>> vecinos.load("model.vecinos").predict([[2]])
    array([6.])
    """
    model = load_file(path)
    return getattr(vecinos, model.options.estimator).from_fitted(model)
