"""Learning one distance from the rows of all shards."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from vecinos.dask import quantiles
from vecinos.dask.shards import Shards
from vecinos.dask.tasks import flattened, later
from vecinos.distances import recipe
from vecinos.distances.base import Distance, Space
from vecinos.distances.binary import Binary
from vecinos.distances.catalogue import METRICS, learn_distance
from vecinos.distances.gower import Gower, typical_gap
from vecinos.distances.sample import QUARTERS, Moments, Sample
from vecinos.distances.scaling import SCALINGS, inverse
from vecinos.errors import VecinosError, spelled
from vecinos.estimators.setting import Setting
from vecinos.features.census import Census
from vecinos.features.training import Training

_MEDIAN = 1  # its line among the quartiles
Quartile = tuple[int, int]  # a line and a column


def check_reducible(setting: Setting) -> None:
    if setting.metric == "mahalanobis":
        name = spelled("metric='mahalanobis'", "--metric mahalanobis")
        raise VecinosError(
            f"{name} is not available on a cluster, since it learns from whole rows in one place; "
            "choose another distance"
        )
    if not SCALINGS[setting.scale].is_linear:
        name = spelled(f"scale={setting.scale!r}", f"--scale {setting.scale}")
        raise VecinosError(
            f"{name} is not available on a cluster, since every worker would need every training "
            "value; 'robust' also tames outliers"
        )


def learn(
    shards: Shards, setting: Setting, space: Space, census: Census, for_new_rows: bool
) -> Delayed:
    """A task that gives the `Distance`. New rows may have blanks where training had none."""
    kind, with_blanks = METRICS[setting.metric].kind, census.blanks[setting.used] > 0
    wanted: list[Quartile] = []
    if not issubclass(kind, Gower | Binary):
        robust = setting.scale == "robust"
        columns = ~space.of_kind("nominal") & (with_blanks | for_new_rows | robust)
        lines = range(len(QUARTERS)) if robust else [_MEDIAN]
        wanted = [(line, j) for j in np.flatnonzero(columns).tolist() for line in lines]
    summaries = shards.each(_summarise, setting=setting, wanted=wanted)
    (overview,) = flattened(later(_merge, summaries, wanted=wanted))
    windows = shards.each(_windows, overview, setting=setting) if wanted else []
    (distance,) = flattened(later(_learn, overview, windows, space=space))
    if not (issubclass(kind, Gower) and with_blanks.any()):
        return distance
    gaps = [
        later(_typical_gap, distance, shards.each(_filled, at=setting.used[j]), position=j)
        for j in np.flatnonzero(with_blanks).tolist()
    ]
    return flattened(later(_charging_blanks, distance, gaps, columns=with_blanks))[0]


class _Summary(NamedTuple):
    rows: int
    low: np.ndarray
    high: np.ndarray
    total: np.ndarray
    above_low: Moments  # a large offset would cost the shards' means the digits that part them
    landmarks: dict[int, quantiles.Landmarks]


class _Overview(NamedTuple):
    rows: int
    moments: Moments
    brackets: dict[Quartile, quantiles.Bracket]


def _summarise(training: Training, *, setting: Setting, wanted: list[Quartile]) -> _Summary:
    values = setting.used_values(training.values)
    low, high = (end.reduce(values, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
    return _Summary(
        len(values),
        low,
        high,
        np.add.reduce(values, axis=0, where=values == values),
        Sample.whole(values - low).moments,
        {j: quantiles.landmarks(values[:, j].copy()) for j in {j for _, j in wanted}},
    )


def _merge(shards: Sequence[_Summary], *, wanted: list[Quartile]) -> _Overview:
    brackets = {
        (line, j): quantiles.bracket([shard.landmarks[j] for shard in shards], QUARTERS[line])
        for line, j in wanted
    }
    return _Overview(sum(shard.rows for shard in shards), _merged_moments(shards), brackets)


def _merged_moments(shards: Sequence[_Summary]) -> Moments:
    """The squares within the shards plus those between them, in units of the range."""
    sizes, _, _, means, deviations = np.stack([shard.above_low for shard in shards], axis=1)
    lows, filled = np.array([shard.low for shard in shards]), sizes.sum(axis=0)
    low = np.nan_to_num(np.fmin.reduce(lows))
    high = np.nan_to_num(np.fmax.reduce([shard.high for shard in shards]))
    unit, count = inverse(high - low), np.maximum(filled, 1)
    centres = (np.nan_to_num(lows - low) + means) * unit
    between = sizes * (centres - (sizes * centres).sum(axis=0) / count) ** 2
    squares = (between + np.maximum(sizes - 1, 0) * (deviations * unit) ** 2).sum(axis=0)
    mean = np.where(high > low, np.sum([shard.total for shard in shards], axis=0) / count, low)
    deviation = np.sqrt(squares / np.maximum(filled - 1, 1)) * (high - low)
    return Moments(filled, low, high, mean, deviation)


def _windows(
    training: Training, overview: _Overview, *, setting: Setting
) -> dict[Quartile, quantiles.Window]:
    return {
        (line, j): quantiles.window(training.values[:, setting.used[j]].copy(), bracket)
        for (line, j), bracket in overview.brackets.items()
    }


@dataclass(frozen=True, eq=False)
class _ReducedSample(Sample):
    """The statistics of rows that are elsewhere. Quartiles that nothing reads are 0."""

    overview: _Overview
    known_quartiles: np.ndarray

    def column(self, position: int) -> np.ndarray:
        """No cells, so Gower's distance charges nothing for blanks until `_charging_blanks`."""
        return self.values[:, position]

    @property
    def with_blanks(self) -> np.ndarray:
        return self.moments.filled < self.overview.rows

    @cached_property
    def moments(self) -> Moments:
        return self.overview.moments

    @cached_property
    def quartiles(self) -> np.ndarray:
        return self.known_quartiles


def _learn(
    overview: _Overview, windows: Sequence[dict[Quartile, quantiles.Window]], *, space: Space
) -> Distance:
    quartiles = np.zeros((len(QUARTERS), len(space.columns)))
    for place, bracket in overview.brackets.items():
        quartiles[place] = quantiles.quantile([shard[place] for shard in windows], bracket)
    return learn_distance(space, _ReducedSample(quartiles[:0], np.arange(0), overview, quartiles))


def _filled(training: Training, *, at: int) -> np.ndarray:
    cells = training.values[:, at]
    return cells[cells == cells]


def _typical_gap(distance: Gower, pieces: Sequence[np.ndarray], *, position: int) -> float:
    """It takes the whole column in order, so each column has a task of its own."""
    cells = np.concatenate(pieces)
    cells.sort()
    return float(typical_gap(cells, distance.roles[position], np.array(np.nan)))


def _charging_blanks(distance: Gower, gaps: list[float], *, columns: np.ndarray) -> Gower:
    charging = copy.deepcopy(distance)
    charging.charges[columns] = gaps * charging.factors[columns]
    recipe.part_of(charging.recipe, recipe.BLANK)[:] = charging.charges
    return charging
