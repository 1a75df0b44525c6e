"""A few totals that describe training rows, and that add up over the parts of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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


def count_rows(training: Training) -> Census:
    values, target = training.values, training.target
    targets, labels = (target.values, target.labels) if target else (np.zeros(1), None)
    return Census(
        len(training),
        np.isnan(values).sum(axis=0),
        np.fmax(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)),
        np.bincount(targets, minlength=len(labels)) if labels else np.zeros(0, np.int64),
        float(targets.min()),
        float(targets.max()),
        float(targets.sum()),
        training.sample_weight is not None,
    )


def add_up(parts: Sequence[Census]) -> Census:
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
