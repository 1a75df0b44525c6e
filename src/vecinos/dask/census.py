"""What the client knows of the training rows: a few totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vecinos.dask.shards import Shards
from vecinos.dask.tasks import compute, later
from vecinos.features.training import Training


@dataclass(frozen=True, eq=False)
class Census:
    rows: int
    blanks: np.ndarray  # for each column
    largest: np.ndarray  # each column's largest magnitude
    class_sizes: np.ndarray  # empty in regression
    target_low: float
    target_high: float
    target_total: float
    weighted: bool


def take_census(shards: Shards) -> Census:
    return compute(later(_add_up, shards.each(_count)))[0]


def _count(training: Training) -> Census:
    targets, labels = training.y.values, training.y.labels
    return Census(
        len(training),
        np.isnan(training.values).sum(axis=0),
        np.fmax.reduce(abs(training.values), axis=0, initial=0),
        np.bincount(targets, minlength=len(labels)) if labels else np.zeros(0, np.int64),
        float(targets.min()),
        float(targets.max()),
        float(targets.sum()),
        training.sample_weight is not None,
    )


def _add_up(parts: Sequence[Census]) -> Census:
    return Census(
        sum(part.rows for part in parts),
        np.sum([part.blanks for part in parts], axis=0),
        np.max([part.largest for part in parts], axis=0),
        np.sum([part.class_sizes for part in parts], axis=0),
        min(part.target_low for part in parts),
        max(part.target_high for part in parts),
        sum(part.target_total for part in parts),
        parts[0].weighted,
    )
