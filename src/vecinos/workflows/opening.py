"""Opening a saved model, to describe it or to predict with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from vecinos.errors import VecinosError
from vecinos.io.readers import ReadOptions, Source, names_a_table
from vecinos.model.fitted import FittedKNN
from vecinos.persistence.file import load_file
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.files import FilePath, is_folder, open_data


def describe(model: FilePath) -> FittedKNN:
    """Open a model's file or folder, to look at it: the job of `vecinos info`.

    Parameters
    ----------
    model : str or path
        Of a folder of shards, no shard is read.

    Returns
    -------
    FittedKNN

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.describe("penguins.vecinos").parameters.metric
    'gower'
    """
    if not is_folder(model):
        return load_file(model)
    from vecinos.dask.saving import describe_folder

    return describe_folder(model)


@contextmanager
def opened_model(
    path: FilePath, cluster: Cluster | None, n_jobs: int | None
) -> Iterator[FittedKNN]:
    """Open a model for predicting. If a cluster is asked for, its workers count the votes."""
    # Describing the model first refuses a bad one before any worker starts.
    model, cluster = describe(path), cluster or Cluster()
    if model.schema.target is None:
        raise VecinosError(
            "{path!r} holds a {estimator}, which has no target to predict",
            path=os.fspath(path),
            estimator=model.options.estimator,
        )
    with cluster.running():
        if is_folder(path):
            from vecinos.dask.saving import load_folder

            model = load_folder(path)
        elif cluster.is_asked_for:
            from vecinos.dask.model import ClusterModel

            model = ClusterModel.like(model)
        yield model.with_n_jobs(n_jobs)


@contextmanager
def opened_inputs(
    model: FilePath,
    data: FilePath,
    reading: ReadOptions | None,
    n_jobs: int | None,
    cluster: Cluster | None = None,
) -> Iterator[tuple[FittedKNN, Source]]:
    """Open a model for predicting, and the file of its queries."""
    if os.fspath(data).endswith(".vecinos") and names_a_table(os.fspath(model)):
        raise VecinosError(
            "the model comes first, and then the table: {model} {data}",
            model=os.fspath(data),
            data=os.fspath(model),
        )
    with (
        opened_model(model, cluster, n_jobs) as fitted,
        open_data(data, reading, fitted) as source,
    ):
        yield fitted, source
