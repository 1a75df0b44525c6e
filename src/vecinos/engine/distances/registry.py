"""The distances by name. The package's docstring says how to add one."""

from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import Metric, MetricSpec
from vecinos.engine.distances.binary import Binary
from vecinos.engine.distances.embedded import Cosine, Haversine, Pearson, Spearman
from vecinos.engine.distances.gower import Gower
from vecinos.engine.distances.minkowski import Mahalanobis, Minkowski
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.engine.distances.statistics import (
    MEDIAN,
    QUARTERS,
    SavedStatistics,
    Statistics,
    runs_of,
)
from vecinos.language import N_


class MetricEntry(NamedTuple):
    kind: type[Metric]
    meaning: str  # the line that `vecinos info` shows


METRICS = {
    "euclidean": MetricEntry(Minkowski, N_("root of the sum of squared differences")),
    "manhattan": MetricEntry(Minkowski, N_("sum of absolute differences")),
    "gower": MetricEntry(Gower, N_("mean dissimilarity, for mixed columns")),
    "chebyshev": MetricEntry(Minkowski, N_("largest absolute difference")),
    "minkowski": MetricEntry(Minkowski, N_("p-th root of the sum of differences to the power p")),
    "mahalanobis": MetricEntry(Mahalanobis, N_("Euclidean, allowing for correlated columns")),
    "cosine": MetricEntry(Cosine, N_("1 - the cosine of the angle between rows")),
    "pearson": MetricEntry(Pearson, N_("1 - the correlation between rows")),
    "spearman": MetricEntry(Spearman, N_("1 - the rank correlation between rows")),
    "haversine": MetricEntry(
        Haversine, N_("kilometres between latitudes and longitudes in degrees")
    ),
    "hamming": MetricEntry(Binary, N_("binary: share of columns that differ (simple matching)")),
    "jaccard": MetricEntry(Binary, N_("binary: mismatches among columns present in either row")),
    "dice": MetricEntry(Binary, N_("binary: as Jaccard, with shared presences counted twice")),
    "rogerstanimoto": MetricEntry(Binary, N_("binary: as Hamming, with mismatches counted twice")),
    "sokalsneath": MetricEntry(Binary, N_("binary: as Jaccard, with mismatches counted twice")),
    "russellrao": MetricEntry(Binary, N_("binary: share of columns not present in both rows")),
}
# The names that SciPy, scikit-learn and the textbook use, where they differ from ours.
SYNONYMS = {
    "cityblock": "manhattan",
    "correlation": "pearson",
    "infinity": "chebyshev",
    "l1": "manhattan",
    "l2": "euclidean",
    "matching": "hamming",
    "p": "minkowski",
    "sokalmichener": "rogerstanimoto",
}


def fit_metric(spec: MetricSpec, statistics: Statistics) -> Metric:
    """Fit the metric that `spec` names, to statistics of `spec.without_outliers(values)`."""
    return METRICS[spec.name].kind(spec, statistics)


def saved_statistics(metric: Metric) -> SavedStatistics:
    """Return what fits a metric again without its rows, for rows with a blank in any column.

    It holds no more of their cells than the metric does: only a scaling that ranks needs them all.
    """
    spec, statistics = metric.spec, metric.statistics
    width, is_scaled = len(spec.kinds), ~spec.of_kind("nominal")
    quartiles, gaps, knots, counts = np.zeros((3, width)), np.empty(0), {}, {}
    for place in quartiles_needed(spec, np.ones(width, bool)):
        quartiles[place] = statistics.quartiles[place]
    if isinstance(metric, Gower):
        transforms = metric.scaling.transforms
        gaps = np.array(
            [statistics.mean_gap(j, spec.kinds[j], transforms.get(j)) for j in range(width)]
        )
    if not SCALINGS[spec.scale].is_linear:
        for j in np.flatnonzero(is_scaled & ~spec.in_vectors).tolist():
            knots[j], _, found = runs_of(statistics.column(j))
            counts[j] = found.astype(np.uint8 if found.max(initial=0) < 256 else np.int64)
    whitening = metric.whitening if isinstance(metric, Mahalanobis) else None
    moments, with_blanks = statistics.moments, statistics.with_blanks
    return SavedStatistics(moments, quartiles, with_blanks, gaps, knots, counts, whitening)


def quartiles_needed(spec: MetricSpec, with_blanks: np.ndarray) -> list[tuple[int, int]]:
    """Return the quartiles that `MergedStatistics` must hold, as (index in `QUARTERS`, column).

    `with_blanks` marks the columns in which a training row or a query may have a blank.
    """
    # The distances that fill blanks with medians are also the only ones that scale by quartiles.
    if METRICS[spec.name].kind.blank_rule != "median":
        return []
    robust = spec.scale == "robust"
    columns = ~spec.of_kind("nominal") & (with_blanks | robust)
    quartiles = range(len(QUARTERS)) if robust else [MEDIAN]
    return [(quartile, j) for j in np.flatnonzero(columns).tolist() for quartile in quartiles]


def mean_gaps_needed(spec: MetricSpec, with_blanks: np.ndarray) -> list[int]:
    """Return the columns whose `mean_gap` the `MergedStatistics` must hold."""
    uses_mean_gaps = METRICS[spec.name].kind.blank_rule == "mean gap"
    return np.flatnonzero(with_blanks & uses_mean_gaps).tolist()
