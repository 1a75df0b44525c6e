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

Quartile = tuple[int, int]  # a line of QUARTERS, and a column
Summary = tuple[PartialMoments, dict[int, quantiles.Landmarks]]
Brackets = dict[Quartile, quantiles.Bracket]


def check_mergeable(parameters: Parameters) -> None:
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
    """A task that gives the `Metric`. New rows may have blanks where training had none."""
    where = {"spec": spec, "used": used}
    with_blanks = with_blanks | np.isin(np.arange(len(used)), list(spec.wild))
    wanted = quartiles_needed(spec, with_blanks | for_new_rows)
    summaries = data.each(_summary, wanted=wanted, **where)
    (brackets,) = flattened(later(_brackets, summaries, wanted=wanted))
    windows = data.each(_windows, brackets, **where) if wanted else []
    # A mean gap takes a whole column in order, so each column has a task of its own.
    columns = mean_gaps_needed(spec, with_blanks)
    gaps = [
        later(_mean_gap, data.each(_filled, at=at, **where), kind=spec.kinds[at]) for at in columns
    ]
    return flattened(
        later(_fitted, summaries, brackets, windows, gaps, columns=columns, spec=spec)
    )[0]


def _summary(
    dataset: Dataset, *, wanted: list[Quartile], spec: MetricSpec, used: np.ndarray
) -> Summary:
    values = spec.without_wild_cells(dataset.values_of(used))
    columns = {at for _, at in wanted}
    return partial_moments(values), {
        at: quantiles.landmarks(values[:, at].copy()) for at in columns
    }


def _brackets(summaries: Sequence[Summary], *, wanted: list[Quartile]) -> Brackets:
    return {
        (line, at): quantiles.bracket([landmarks[at] for _, landmarks in summaries], QUARTERS[line])
        for line, at in wanted
    }


def _windows(
    dataset: Dataset, brackets: Brackets, *, spec: MetricSpec, used: np.ndarray
) -> dict[Quartile, quantiles.Window]:
    values = spec.without_wild_cells(dataset.values_of(used))
    return {
        place: quantiles.window(values[:, place[1]].copy(), within)
        for place, within in brackets.items()
    }


def _filled(dataset: Dataset, *, at: int, spec: MetricSpec, used: np.ndarray) -> np.ndarray:
    values = spec.without_wild_cells(dataset.values_of(used)) if at in spec.wild else None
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
    for place, bracket in brackets.items():
        quartiles[place] = quantiles.quantile([shard[place] for shard in windows], bracket)
    n_rows, mean_gaps = sum(part.n_rows for part in partials), dict(zip(columns, gaps, strict=True))
    return fit_metric(spec, MergedStatistics(n_rows, merge_moments(partials), quartiles, mean_gaps))
