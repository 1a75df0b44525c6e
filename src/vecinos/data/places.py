"""Places: which two columns hold a latitude and a longitude, and the kilometres between two."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vecinos.data.columns import by_position
from vecinos.data.dataset import Dataset
from vecinos.data.tables.cells import row_label
from vecinos.data.tables.names import coordinate_named
from vecinos.engine.distances.embedded import Haversine
from vecinos.errors import VecinosError, option_name, spelled, type_option
from vecinos.phrase import N_

Location = tuple[int, int]  # The positions of the columns of latitudes and of longitudes.
# The largest size of each coordinate, in degrees. Some tables count longitudes from 0 to 360.
_DEGREES = {"latitude": 90, "longitude": 360}


_ROLES = {"latitude": N_("latitude"), "longitude": N_("longitude")}
COORDINATES = {"latitude": N_("latitudes"), "longitude": N_("longitudes")}


def how_to_name_a_location() -> str:
    return spelled("location=('lat', 'lon')", "--location lat,lon")


def find_location(given: Any, names: list[str]) -> Location | None:
    """Return the two columns that `location` names or, without it, the only two so named.

    The latitude is the first that is given, unless the columns' names say otherwise.
    """
    if given is None:
        roles = list(map(coordinate_named, names))
        is_clear = all(roles.count(role) == 1 for role in _DEGREES)
        return (roles.index("latitude"), roles.index("longitude")) if is_clear else None
    option = option_name("location")
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    wanted = [name if isinstance(name, int | np.integer) else str(name) for name in listed]
    found = [*by_position(dict.fromkeys(wanted), names, option)] if len(wanted) == 2 else []
    if len(found) != 2:
        raise VecinosError(
            "{option} takes two columns, a latitude and a longitude, as in {example}; got "
            "{given!r}",
            option=option,
            example=how_to_name_a_location(),
            given=given,
        )
    first, second = (coordinate_named(names[at]) for at in found)
    if first and first == second:
        raise VecinosError(
            "{option} takes a latitude and a longitude, and by their names {name!r} and "
            "{other_name!r} are both {roles}; name one column of each kind",
            option=option,
            name=names[found[0]],
            other_name=names[found[1]],
            roles=COORDINATES[first],
        )
    is_reversed = first == "longitude" or second == "latitude"
    return (found[1], found[0]) if is_reversed else (found[0], found[1])


def check_location(location: Location, dataset: Dataset) -> None:
    """Raise an error unless the two columns hold degrees, and some row has both."""
    columns = [dataset.schema.columns[at] for at in location]
    for column in columns:
        if not ((column.is_number and column.width == 1) or column.is_empty):
            raise VecinosError(
                "a location takes degrees, and column {name!r} does not hold plain numbers; if it "
                "should, pass {option}",
                name=column.name,
                option=type_option(column.name, "numeric"),
            )
    names = [column.name for column in columns]
    places = np.column_stack([dataset.column(at) for at in location])
    if np.isnan(places).any(axis=1).all():
        raise VecinosError(
            "no row has a location: each lacks {name!r} or {other_name!r}",
            name=names[0],
            other_name=names[1],
        )
    check_on_the_globe(places, names, dataset.row_numbers)


def check_on_the_globe(
    places: np.ndarray, names: list[str], row_numbers: np.ndarray | None = None
) -> None:
    """Raise an error that names the first latitude or longitude that is out of range."""
    for cells, name, (role, most) in zip(places.T, names, _DEGREES.items(), strict=True):
        for at in np.flatnonzero(abs(cells) > most)[:1]:
            row = row_label(int(at if row_numbers is None else row_numbers[at]))
            raise VecinosError(
                "column {name!r} holds {cell:.10g} in {row}, which is off the globe: a {role} is "
                "from -{most} to {most} degrees; correct it, or leave it blank",
                name=name,
                cell=cells[at],
                row=row,
                role=_ROLES[role],
                most=most,
            )


def location_in(dataset: Dataset, given: Any) -> Location | None:
    """Return the table's location. Columns that are found by name count if they hold degrees."""
    location = find_location(given, dataset.schema.names)
    try:
        if location:
            check_location(location, dataset)
    except VecinosError:
        if given is not None:
            raise
        return None
    return location


def kilometres(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the great-circle distances between places, or NaN where a coordinate is blank.

    The last axis of each array is (latitude, longitude), in degrees, and the others broadcast.
    """
    first, second = np.radians(first), np.radians(second)
    north, east = np.moveaxis(np.sin((first - second) / 2) ** 2, -1, 0)
    haversine = north + np.cos(first[..., 0]) * np.cos(second[..., 0]) * east
    return 2 * Haversine.radius * np.arcsin(np.sqrt(haversine.clip(0, 1)))
