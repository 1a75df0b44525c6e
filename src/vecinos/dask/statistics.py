"""Fitting one metric to the rows of all shards, from statistics that are merged over them."""

from collections.abc import Sequence

import numpy as np
from dask.delayed import Delayed

from vecinos.dask import quantiles
from vecinos.dask.tasks import flattened, later
from vecinos.data.dataset import Dataset
from vecinos.data.partitions import Partitions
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
)
from vecinos.errors import VecinosError, spelled
from vecinos.model.parameters import Parameters

Quartile = tuple[int, int]  # a position in QUARTERS, and a column
Summary = tuple[PartialMoments, dict[int, quantiles.Landmarks]]
Brackets = dict[Quartile, quantiles.Bracket]


def check_mergeable(parameters: Parameters) -> None:
    """Refuse a metric or a scaling that cannot be fitted from each shard's statistics."""
    metric, scale = parameters.metric, parameters.scale
    if metric == "mahalanobis":
        raise VecinosError(
            f"{spelled(f'metric={metric!r}', f'--metric {metric}')} is not available on a cluster, "
            "since it learns from whole rows in one place; choose another distance"
        )
    if not SCALINGS[scale].is_linear:
        raise VecinosError(
            f"{spelled(f'scale={scale!r}', f'--scale {scale}')} is not available on a cluster, "
            "since every worker would need every training value; 'robust' also tames outliers"
        )


def merged_metric(
    data: Partitions,
    spec: MetricSpec,
    used: np.ndarray,
    with_blanks: np.ndarray,
    for_new_rows: bool,
) -> Delayed:
    """Return a task that fits the `Metric` to the rows of all shards.

    `with_blanks` marks the columns that have blanks. With `for_new_rows` the metric is ready for a
    blank in any column, since a later query may have one.
    """
    constants = {"spec": spec, "used": used}
    with_blanks = with_blanks | np.isin(np.arange(len(used)), list(spec.outliers))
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
    return flattened(
        later(_fitted, summaries, brackets, windows, gaps, columns=columns, spec=spec)
    )[0]


def _summary(
    dataset: Dataset, *, wanted: list[Quartile], spec: MetricSpec, used: np.ndarray
) -> Summary:
    values = spec.without_outliers(dataset.values_of(used))
    columns = {at for _, at in wanted}
    return partial_moments(values), {
        at: quantiles.landmarks(values[:, at].copy()) for at in columns
    }


def _brackets(summaries: Sequence[Summary], *, wanted: list[Quartile]) -> Brackets:
    return {
        (quarter, at): quantiles.bracket(
            [landmarks[at] for _, landmarks in summaries], QUARTERS[quarter]
        )
        for quarter, at in wanted
    }


def _windows(
    dataset: Dataset, brackets: Brackets, *, spec: MetricSpec, used: np.ndarray
) -> dict[Quartile, quantiles.Window]:
    values = spec.without_outliers(dataset.values_of(used))
    return {
        quartile: quantiles.window(values[:, quartile[1]].copy(), within)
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
    windows: Sequence[dict[Quartile, quantiles.Window]],
    gaps: Sequence[float],
    *,
    columns: list[int],
    spec: MetricSpec,
) -> Metric:
    partials = [partial for partial, _ in summaries]
    quartiles = np.zeros((len(QUARTERS), len(spec.kinds)))
    for quartile, bracket in brackets.items():
        quartiles[quartile] = quantiles.quantile([shard[quartile] for shard in windows], bracket)
    n_rows, mean_gaps = sum(part.n_rows for part in partials), dict(zip(columns, gaps, strict=True))
    return fit_metric(spec, MergedStatistics(n_rows, merge_moments(partials), quartiles, mean_gaps))
