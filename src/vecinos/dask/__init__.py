"""Exact kNN on a Dask cluster, with the answers of the local estimators.

Reading, checking, tuning and voting are the local code, run on `partitions.ClusterPartitions`. This
package adds what is particular to a cluster:

- `statistics` merges what a metric learns from, so that all shards share one metric.
- `neighbors` searches each shard with the local engine, and merges the lists.
- `model` has the models that vote on the workers, and `lazy` their results as Dask collections.
- `backend` fits and cross-validates them for `model_selection.training`.

No training row reaches the client. Every step is a pure task and nothing is scattered, so Dask can
compute again whatever a lost worker held.
"""

from importlib.util import find_spec

from vecinos.errors import VecinosError


class MissingExtra(VecinosError, ImportError):
    pass


for _package in ("dask", "distributed", "pandas", "pyarrow"):
    if find_spec(_package) is None:
        raise MissingExtra(
            "a cluster, a folder of data or a folder of shards needs the dask extra, and "
            '{package} is not installed; in a clone of vecinos, run: pip install ".[dask]"',
            package=_package,
        )

from vecinos.dask.connection import connect, local_cluster  # noqa: E402
from vecinos.dask.estimators import (  # noqa: E402
    KNNClassifier,
    KNNClassifierCV,
    KNNRegressor,
    KNNRegressorCV,
    load,
    save,
)
from vecinos.dask.lazy import predict  # noqa: E402

__all__ = [
    "KNNClassifier",
    "KNNClassifierCV",
    "KNNRegressor",
    "KNNRegressorCV",
    "connect",
    "load",
    "local_cluster",
    "predict",
    "save",
]
