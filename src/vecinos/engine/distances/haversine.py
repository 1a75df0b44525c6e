"""The haversine distance: the length of the shortest way over the globe between two places.

It grows with the straight line between the places' unit vectors in three dimensions, so the
Euclidean search methods serve it.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from vecinos.engine.distances.base import MetricSpec
from vecinos.engine.distances.embedded import EmbeddedEuclidean
from vecinos.engine.distances.kernel_params import EPSILON
from vecinos.engine.distances.statistics import Statistics
from vecinos.errors import VecinosError, counted
from vecinos.language import N_


class GreatCircle(EmbeddedEuclidean):
    """Latitude and longitude in radians, on a sphere of radius 1. No scaling applies."""

    spoilt_by_scaling = N_("angles")
    ignores_linear_scaling = True
    rtol, rtol_offset = 2 * EPSILON, 1.0  # This makes longitudes of 180 and -180 the same place.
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
                "the haversine distance takes two columns, latitude and then longitude, and got "
                f"{counted(len(names), 'column')}: {', '.join(map(repr, names[:8]))}; "
                "keep only those two"
            )
        for name, kind in zip(names, spec.kinds, strict=True):
            if kind != "numeric":
                raise VecinosError(
                    f"the haversine distance takes degrees, and column {name!r} is {kind}; "
                    "if it holds degrees, give it the type 'numeric'"
                )
        if spec.weights[0] != spec.weights[1]:
            raise VecinosError(
                f"the haversine distance cannot weigh {names[0]!r} and {names[1]!r} differently; "
                "leave their weights out"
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
    names, order = spec.column_names, "latitude and then longitude"
    if spec.longitude_first:
        places, names, order = places[:, ::-1], names[::-1], "latitude and longitude"
    for cells, name, role, limit in zip(
        places.T, names, ("latitude", "longitude"), (90, 360), strict=True
    ):
        if len(outside := cells[abs(cells) > limit]):
            raise VecinosError(
                f"column {name!r} holds {outside[0]:g}, and a {role} is from -{limit} to {limit}; "
                f"the haversine distance takes {order}, in degrees"
            )
    return places
