"""Fitting one metric to the rows of all shards, from statistics that are merged over them.

The exact quantiles of a column that no worker holds whole take two passes. In the first, each shard
sends an evenly spaced sample of its sorted cells, its landmarks. They give two values between which
the quantile must lie. In the second, each shard sends only its few cells within that bracket, and
the number of its cells below it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from vecinos.dask.tasks import flattened, later
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.partitions import Partitions
from vecinos.data.schema import Schema
from vecinos.engine.distances.base import Metric, MetricSpec
from vecinos.engine.distances.registry import fit_metric, mean_gaps_needed, quartiles_needed
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.engine.distances.statistics import (
    QUARTERS,
    MergedStatistics,
    PartialMoments,
    mean_gap,
    merge_moments,
    partial_moments,
    quantiles,
)
from vecinos.errors import VecinosError, spelled
from vecinos.model.parameters import Parameters


class Landmarks(NamedTuple):
    cells: np.ndarray  # the last of every `step` sorted cells
    step: int
    n_filled: int


class Bracket(NamedTuple):
    position: float  # of the quantile among the sorted cells of all shards
    low: float
    high: float


class Window(NamedTuple):
    """One shard's cells within a bracket."""

    n_below: int
    distinct: np.ndarray
    counts: np.ndarray


Quartile = tuple[int, int]  # a position in QUARTERS, and a column
Summary = tuple[PartialMoments, dict[int, Landmarks]]
Brackets = dict[Quartile, Bracket]


def check_mergeable(parameters: Parameters) -> None:
    """Refuse a metric or a scaling that cannot be fitted from each shard's statistics."""
    metric, scale = parameters.metric, parameters.scale
    if metric == "mahalanobis":
        raise VecinosError(
            "{option} is not available on a cluster, since it learns from whole rows in one "
            "place; choose another distance",
            option=spelled(f"metric={metric!r}", f"--metric {metric}"),
        )
    if not SCALINGS[scale].is_linear:
        raise VecinosError(
            "{option} is not available on a cluster, since every worker would need every training "
            "value; 'robust' also tames outliers",
            option=spelled(f"scale={scale!r}", f"--scale {scale}"),
        )


def merged_metric(
    data: Partitions, schema: Schema, parameters: Parameters, totals: Totals, for_new_rows: bool
) -> Delayed:
    """Return a task that fits the `Metric` to the rows of all shards.

    With `for_new_rows` it is ready for a blank in any column, since a later query may have one.
    """
    check_mergeable(parameters)
    spec, used = parameters.metric_spec(schema), parameters.used
    constants = {"spec": spec, "used": used}
    # The statistics take an outlier for a blank.
    with_blanks = (totals.blanks[used] > 0) | np.isin(np.arange(len(used)), list(spec.outliers))
    wanted = quartiles_needed(spec, with_blanks | for_new_rows)
    summaries = data.each(_summary, wanted=wanted, **constants)
    (brackets,) = flattened(later(_brackets, summaries, wanted=wanted))
    windows = data.each(_windows, brackets, **constants) if wanted else []
    # A column's mean gap needs all its cells sorted in one place, so each has a task of its own.
    columns = mean_gaps_needed(spec, with_blanks)
    gaps = [
        later(_mean_gap, data.each(_filled, at=at, **constants), kind=spec.kinds[at])
        for at in columns
    ]
    metric = later(_fitted, summaries, brackets, windows, gaps, columns=columns, spec=spec)
    return flattened(metric)[0]


def _summary(
    dataset: Dataset, *, wanted: list[Quartile], spec: MetricSpec, used: np.ndarray
) -> Summary:
    values = spec.without_outliers(dataset.values_of(used))
    columns = {at for _, at in wanted}
    return partial_moments(values), {at: landmarks(values[:, at].copy()) for at in columns}


def _brackets(summaries: Sequence[Summary], *, wanted: list[Quartile]) -> Brackets:
    return {
        (quarter, at): bracket([by_column[at] for _, by_column in summaries], QUARTERS[quarter])
        for quarter, at in wanted
    }


def _windows(
    dataset: Dataset, brackets: Brackets, *, spec: MetricSpec, used: np.ndarray
) -> dict[Quartile, Window]:
    values = spec.without_outliers(dataset.values_of(used))
    return {
        quartile: window(values[:, quartile[1]].copy(), within)
        for quartile, within in brackets.items()
    }


def _filled(dataset: Dataset, *, at: int, spec: MetricSpec, used: np.ndarray) -> np.ndarray:
    values = spec.without_outliers(dataset.values_of(used)) if at in spec.outliers else None
    cells = dataset.column(used[at]) if values is None else values[:, at]
    return cells[~np.isnan(cells)]


def _mean_gap(pieces: Sequence[np.ndarray], *, kind: str) -> float:
    return mean_gap(np.sort(np.concatenate(pieces)), kind)


def _fitted(
    summaries: Sequence[Summary],
    brackets: Brackets,
    windows: Sequence[dict[Quartile, Window]],
    gaps: Sequence[float],
    *,
    columns: list[int],
    spec: MetricSpec,
) -> Metric:
    partials = [partial for partial, _ in summaries]
    quartiles = np.zeros((len(QUARTERS), len(spec.kinds)))
    for quartile, within in brackets.items():
        quartiles[quartile] = quantile([shard[quartile] for shard in windows], within)
    n_rows, mean_gaps = sum(part.n_rows for part in partials), dict(zip(columns, gaps, strict=True))
    return fit_metric(spec, MergedStatistics(n_rows, merge_moments(partials), quartiles, mean_gaps))


def landmarks(cells: np.ndarray) -> Landmarks:
    filled = np.sort(cells[cells == cells])
    step = max(1, math.isqrt(len(filled)))
    return Landmarks(filled[step - 1 :: step].copy(), step, len(filled))


def bracket(shards: Sequence[Landmarks], proportion: float) -> Bracket:
    """Return two values between which the quantile at `proportion` is sure to lie."""
    position = proportion * max(sum(shard.n_filled for shard in shards) - 1, 0)
    cells = np.concatenate([shard.cells for shard in shards])
    steps = np.concatenate([np.full(len(shard.cells), shard.step) for shard in shards])
    order = np.argsort(cells)
    at_least_up_to = np.cumsum(steps[order])
    # Each shard may have up to step - 1 more cells below a value than its landmarks there count.
    at_most_below = at_least_up_to - steps[order] + sum(shard.step - 1 for shard in shards)
    ends = np.concatenate([[-np.inf], cells[order], [np.inf]])
    low = ends[np.searchsorted(at_most_below, math.floor(position), side="right")]
    high = ends[np.searchsorted(at_least_up_to, math.ceil(position), side="right") + 1]
    return Bracket(position, low, high)


def window(cells: np.ndarray, within: Bracket) -> Window:
    inside = cells[(cells >= within.low) & (cells <= within.high)]
    return Window(int(np.count_nonzero(cells < within.low)), *np.unique(inside, return_counts=True))


def quantile(shards: Sequence[Window], within: Bracket) -> float:
    """Return the quantile, or 0 for a column with no filled cell."""
    cells = np.concatenate([shard.distinct for shard in shards])
    if not len(cells):
        return 0.0
    order = np.argsort(cells)
    up_to = np.cumsum(np.concatenate([shard.counts for shard in shards])[order])
    up_to += sum(shard.n_below for shard in shards)
    ranks = [math.floor(within.position), math.ceil(within.position)]
    around = cells[order][np.searchsorted(up_to, ranks, side="right")]
    return float(quantiles(around, np.array([within.position % 1]), len(around))[0])
