"""Exact kNN on a Dask cluster, with the answers of the local estimators.

1. `survey` counts each partition's values, and types the columns from the merged counts.
2. `shards` encodes each partition where it lies. No training row reaches the client.
3. `statistics` reduces the shards to what a distance learns, so all shards share one distance.
4. `votes` has the local engine list, in each shard, all within reach of the shard's own k-th
   neighbour. That covers all within reach of the overall k-th, so the merged lists obey the tie
   rule, and the local rules count them.

Every step is a pure task and nothing is scattered, so Dask can compute again whatever a lost
worker held.
"""

from importlib.util import find_spec

from vecinos.errors import VecinosError


class MissingExtra(VecinosError, ImportError):
    pass


for _package in ("dask", "distributed", "pandas", "pyarrow"):
    if find_spec(_package) is None:
        raise MissingExtra(
            f"a cluster, a folder of data or a folder of shards needs the dask extra, and "
            f'{_package} is not installed; in a clone of vecinos, run: pip install ".[dask]"'
        )

from vecinos.dask.connection import connect, local_cluster  # noqa: E402
from vecinos.dask.estimators import (  # noqa: E402
    KNNClassifier,
    KNNClassifierCV,
    KNNRegressor,
    KNNRegressorCV,
)
from vecinos.dask.folder import load, save  # noqa: E402
from vecinos.dask.spreading import predict  # noqa: E402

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
