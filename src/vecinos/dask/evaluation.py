"""Scoring a sharded model, and noticing when the rows scored are its own."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from vecinos.dask.core import ShardedCore
from vecinos.dask.tasks import compute, later
from vecinos.estimators.evaluation import _are_training_rows
from vecinos.estimators.setting import Setting
from vecinos.features.training import Training
from vecinos.search.twins import row_hashes

_MOST_COMPARED = 4_000_000


def are_training_rows(core: ShardedCore, queries: np.ndarray, truth: np.ndarray) -> bool:
    """The local test, on fingerprints: a share of them, which keeps equal rows together."""
    one_in = core.census.rows // _MOST_COMPARED + 1
    asked = _fingerprints(queries, truth, one_in)
    trained = core.shards.each(_of_shard, setting=core.setting, one_in=one_in)
    return bool(len(asked)) and compute(later(_compare, trained, asked=asked))[0]


def _fingerprints(values: np.ndarray, targets: np.ndarray, one_in: int) -> np.ndarray:
    rows = np.nan_to_num(np.column_stack([values, targets]), nan=np.pi) + 0.0
    hashes = row_hashes(rows) >> np.uint64(11)  # a float holds 53 bits
    return hashes[hashes % one_in == 0].astype(float)


def _of_shard(training: Training, *, setting: Setting, one_in: int) -> np.ndarray:
    return _fingerprints(setting.used_values(training.values), training.y.values, one_in)


def _compare(shards: Sequence[np.ndarray], *, asked: np.ndarray) -> bool:
    trained = np.concatenate(shards)
    target = SimpleNamespace(values=np.zeros(len(trained)))
    core: Any = SimpleNamespace(values=trained, training=SimpleNamespace(y=target))
    return _are_training_rows(core, asked, np.zeros(len(asked)))
