"""The distances by name."""

from typing import NamedTuple

from vecinos.distances.angular import Cosine, Pearson, Spearman
from vecinos.distances.base import Distance, Space
from vecinos.distances.binary import Binary
from vecinos.distances.gower import Gower
from vecinos.distances.mahalanobis import Mahalanobis
from vecinos.distances.minkowski import Minkowski
from vecinos.distances.sample import Sample


class Metric(NamedTuple):
    kind: type[Distance]
    meaning: str


METRICS = {
    "euclidean": Metric(Minkowski, "root of the sum of squared differences"),
    "manhattan": Metric(Minkowski, "sum of absolute differences"),
    "gower": Metric(Gower, "mean dissimilarity, for mixed columns"),
    "chebyshev": Metric(Minkowski, "largest absolute difference"),
    "minkowski": Metric(Minkowski, "p-th root of the sum of differences to the power p"),
    "mahalanobis": Metric(Mahalanobis, "Euclidean, allowing for correlated columns"),
    "cosine": Metric(Cosine, "1 - the cosine of the angle between rows"),
    "pearson": Metric(Pearson, "1 - the correlation between rows"),
    "spearman": Metric(Spearman, "1 - the rank correlation between rows"),
    "hamming": Metric(Binary, "binary: share of columns that differ (simple matching)"),
    "jaccard": Metric(Binary, "binary: mismatches among columns present in either row"),
    "dice": Metric(Binary, "binary: as Jaccard, with shared presences counted twice"),
    "rogerstanimoto": Metric(Binary, "binary: as Hamming, with mismatches counted twice"),
    "sokalsneath": Metric(Binary, "binary: as Jaccard, with mismatches counted twice"),
    "russellrao": Metric(Binary, "binary: share of columns not present in both rows"),
}
# The names that SciPy and the textbook use, where they differ from ours.
SYNONYMS = {"correlation": "pearson", "cityblock": "manhattan", "matching": "hamming"}


def learn_distance(space: Space, sample: Sample) -> Distance:
    """`sample` is of values that `space` has tamed."""
    distance = METRICS[space.metric].kind(space, sample)
    # A distance for each left-out row has no one range; its caller sees to the dates.
    if space.dates and sample.moments.filled.ndim == 1:
        filled, low, high, *_ = sample.moments
        distance.date_ranges = tuple((at, low[at], high[at]) for at in space.dates if filled[at])
    return distance
