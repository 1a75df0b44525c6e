"""The distances by name. The package's docstring says how to add one."""

from typing import NamedTuple

from vecinos.engine.distances.angular import Cosine, Pearson, Spearman
from vecinos.engine.distances.base import Metric, MetricSpec
from vecinos.engine.distances.binary import Binary
from vecinos.engine.distances.gower import Gower
from vecinos.engine.distances.haversine import Haversine
from vecinos.engine.distances.mahalanobis import Mahalanobis
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import Statistics
from vecinos.language import N_


class MetricEntry(NamedTuple):
    kind: type[Metric]
    meaning: str  # one line, for users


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
    """Fit the metric that `spec` names, to statistics of `spec.without_wild_cells(values)`."""
    metric = METRICS[spec.name].kind(spec, statistics)
    # Leave-one-out statistics have a range for each row. `FoldSearch` clamps those dates itself.
    if spec.dates and statistics.moments.filled.ndim == 1:
        filled, low, high, *_ = statistics.moments
        metric.date_ranges = tuple((j, low[j], high[j]) for j in spec.dates if filled[j])
    return metric
