"""Distances that are Euclidean once each row is mapped to other coordinates.

The cosine, Pearson, Spearman and haversine distances all map a row to a unit vector.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import L2, CoarseMetric, Metric, MetricSpec, in_batches
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import Statistics, inverse
from vecinos.engine.points import Points
from vecinos.errors import VecinosError
from vecinos.language import N_, Nn_


class EmbeddedEuclidean(Metric):
    """A subclass writes `coordinates`. The package's docstring has an example.

    The reduced distance is the squared Euclidean distance between coordinates. For any other
    increasing function of it than the square root, override `from_reduced` and `to_reduced`.
    """

    # These say how close two points must be to count as equal. See `pack_params`.
    rtol: ClassVar[float] = 2 * kp.EPSILON
    rtol_offset: ClassVar[float] = 0.0

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(spec, statistics)
        spec.require("numeric", "binary", "ordinal")
        self._euclidean = Minkowski(replace(spec, name="euclidean"), statistics)
        self.is_data_independent = spec.scale is None and not statistics.with_blanks.any()
        self._width = self.embed(statistics.moments.mean[None]).shape[1]
        roles = np.full(self._width, kp.NUMBER)
        self.kernel_params = kp.pack_params(
            kp.EUCLIDEAN, roles, 1, 1, rtol=self.rtol, rtol_offset=self.rtol_offset
        )

    @abstractmethod
    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        """Return any number of finite coordinates for each row, from it and `self.spec` alone.

        In `scaled`, medians have replaced blanks and unseen levels, and the spec's scaling has been
        applied. Applying `self.spec.weights` is left to this method.
        """

    def embed(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(in_batches(self._embed_batch, values), np.float64)

    def _embed_batch(self, values: np.ndarray) -> np.ndarray:
        scaling = self._euclidean.scaling
        filled = self._euclidean.embed(np.where(np.isinf(values), np.nan, values))
        return self.coordinates((filled - scaling.centres) * scaling.factors)

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        return np.sqrt(reduced)

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        return distances**2

    def coarse_metric(self, typical: float) -> CoarseMetric:
        factors, categories = np.ones(self._width), np.zeros(self._width, bool)
        euclidean = float(self.to_reduced(np.array(typical))) ** 0.5
        return _CoarseEuclidean(L2, factors, categories, euclidean, self)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Return how far the query's point moves, squared, if one column takes the row's value."""
        point, gaps = self.embed(np.atleast_2d(query)), np.empty(values.shape)
        for j in range(values.shape[1]):
            changed = np.broadcast_to(query, values.shape).copy()
            changed[:, j] = values[:, j]
            gaps[:, j] = np.square(self.embed(changed) - point).sum(axis=1)
        return gaps


@dataclass(frozen=True)
class _CoarseEuclidean(CoarseMetric):
    metric: Metric

    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        return self.metric.from_reduced(coarse**2)

    def coarse_radii(self, queries: np.ndarray, radii: np.ndarray) -> np.ndarray:
        return np.sqrt(self.metric.to_reduced(radii))


def _inverse_lengths(rows: np.ndarray) -> np.ndarray:
    return inverse(np.sqrt(np.square(rows, dtype=np.float64).sum(axis=1)))


class Cosine(EmbeddedEuclidean):
    """1 - the cosine of the angle between two rows.

    For unit vectors that equals half the squared Euclidean distance, which stays accurate when the
    angle is small. A row of zeros has no direction, and is 1 from any row that has.
    """

    spoilt_by_scaling = N_("angles")
    # Normalising leaves rounding errors relative to the whole vector's length, which is 1, even in
    # a coordinate that is near 0.
    rtol, rtol_offset = 8 * kp.EPSILON, 1.0

    def direction(self, scaled: np.ndarray) -> np.ndarray:
        """Return the vectors, of any length, between which the angle is taken."""
        return scaled

    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        """Return unit vectors. A row of zeros points along an extra axis of its own."""
        rows = self.direction(scaled) * np.sqrt(self.spec.weights)
        # Dividing by a power of two keeps the squares finite, and changes no digit.
        exponents = np.frexp(abs(rows).max(axis=1, keepdims=True))[1]
        rows *= np.ldexp(1.0, -np.maximum(exponents, -1000))
        return Points(rows, _inverse_lengths(rows))[:]

    def points(self, values: np.ndarray) -> Points:
        """Avoid a normalised copy where possible, by keeping the rows beside their lengths."""
        if type(self) is Cosine and self.is_data_independent and (self.spec.weights == 1).all():
            with np.errstate(over="ignore"):
                factors = in_batches(_inverse_lengths, values)
            # Beyond this range, squares may have overflowed or vanished, unless the row is zeros.
            if not values[(factors < 1e-100) | (factors > 1e100)].any():
                return Points(values, factors)
        return super().points(values)

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        return reduced / 2

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        return 2 * distances

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        return np.square(self.embed(values) - self.embed(np.atleast_2d(query)))[:, :-1]


class Pearson(Cosine):
    """The cosine distance, once each row is centred on its own mean."""

    def direction(self, scaled: np.ndarray) -> np.ndarray:
        weights = self.spec.weights
        shifted = scaled - scaled[:, :1]  # This makes a constant row come out exactly zero.
        return shifted - (shifted * weights).sum(axis=1, keepdims=True) / weights.sum()


class Spearman(Pearson):
    """The Pearson distance, once each row's values are replaced by their ranks within it."""

    def direction(self, scaled: np.ndarray) -> np.ndarray:
        from scipy.stats import rankdata

        return super().direction(rankdata(scaled, axis=1))


class GreatCircle(EmbeddedEuclidean):
    """The shortest way over a sphere of radius 1, between latitudes and longitudes in radians.

    It grows with the straight line between the places' unit vectors. No scaling applies.
    """

    spoilt_by_scaling = N_("angles")
    ignores_linear_scaling = True
    rtol, rtol_offset = 2 * kp.EPSILON, 1.0  # This makes longitudes of 180 and -180 the same place.
    radius: ClassVar[float] = 1.0

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(replace(spec, scale=None), statistics)
        self.spec = spec

    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        latitudes, longitudes = scaled.T
        to_axis = np.cos(latitudes)
        return np.column_stack(
            [to_axis * np.cos(longitudes), to_axis * np.sin(longitudes), np.sin(latitudes)]
        )

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        """Convert squared chords to arcs.

        A lower bound can exceed the diameter, so the function goes on increasing beyond it.
        """
        halves = np.sqrt(reduced) / 2
        inside = np.minimum(halves, 1)
        return (np.arcsin(inside) + (halves - inside)) * (2 * self.radius)

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        halves = distances / (2 * self.radius)
        inside = np.minimum(halves, np.pi / 2)
        return (2 * (np.sin(inside) + (halves - inside))) ** 2


class Haversine(GreatCircle):
    """Places in degrees, and distances in kilometres. The spec says which column comes first."""

    radius = 6371.0088  # the Earth's mean radius

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        names, moments = spec.column_names, statistics.moments
        if len(names) != 2:
            raise VecinosError(
                Nn_(
                    "the haversine distance takes two columns, latitude and then longitude, and "
                    "got {n:,} column: {names}; keep only those two",
                    "the haversine distance takes two columns, latitude and then longitude, and "
                    "got {n:,} columns: {names}; keep only those two",
                    len(names),
                    names=", ".join(map(repr, names[:8])),
                )
            )
        for name, kind in zip(names, spec.kinds, strict=True):
            if kind != "numeric":
                raise VecinosError(
                    "the haversine distance takes degrees, and column {name!r} is {kind}; if it "
                    "holds degrees, give it the type 'numeric'",
                    name=name,
                    kind=kind,
                )
        if spec.weights[0] != spec.weights[1]:
            raise VecinosError(
                "the haversine distance cannot weigh {name!r} and {other_name!r} differently; "
                "leave their weights out",
                name=names[0],
                other_name=names[1],
            )
        _checked_places(np.array([moments.low, moments.high]), spec)
        super().__init__(spec, statistics)

    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        return super().coordinates(np.radians(_checked_places(scaled, self.spec)))

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        return N_("latitude and longitude in degrees, distances in kilometres")


def _checked_places(places: np.ndarray, spec: MetricSpec) -> np.ndarray:
    """Return the places with latitude first. Raise an error if a value is out of range."""
    names, order = spec.column_names, N_("latitude and then longitude")
    if spec.longitude_first:
        places, names, order = places[:, ::-1], names[::-1], N_("latitude and longitude")
    for cells, name, role, limit in zip(
        places.T, names, (N_("latitude"), N_("longitude")), (90, 360), strict=True
    ):
        if len(outside := cells[abs(cells) > limit]):
            raise VecinosError(
                "column {name!r} holds {outside:g}, and a {role} is from -{limit} to {limit}; the "
                "haversine distance takes {order}, in degrees",
                name=name,
                outside=outside[0],
                role=role,
                limit=limit,
                order=order,
            )
    return places
