"""Where the queries and their voters are, for a model that has a location."""

import numpy as np

from vecinos.data.encoding import Encoder
from vecinos.data.places import check_on_the_globe, kilometres
from vecinos.data.tables.frames import Frame
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN


def place_names(model: FittedKNN) -> list[str]:
    return [model.schema.names[at] for at in model.location or ()]


def query_places(model: FittedKNN, frame: Frame) -> np.ndarray | None:
    """Return each query's latitude and longitude, or None if the model or the frame has none.

    Columns that were only found by name never stop an explanation: a bad cell has no place.
    """
    names, schema = place_names(model), model.schema
    if not model.location or (schema.named and frame.named and set(names) - set(frame.names)):
        return None
    encoder = Encoder([schema.columns[at] for at in model.location])
    positions = model.reader.positions(frame, list(model.location))
    if model.options.location is not None:
        check_on_the_globe(places := encoder.table(frame.by_value(), positions), names)
        return places
    try:
        places = encoder.table(frame.by_value(), positions)
    except VecinosError:
        return np.full((len(frame), 2), np.nan)
    return np.where(abs(places) > (90, 360), np.nan, places)


def training_places(model: FittedKNN, rows: np.ndarray) -> np.ndarray:
    assert model.location
    return model.dataset.values_in(rows, list(model.location))


def kilometres_to(model: FittedKNN, places: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return how far each place is from its training row, which is NaN for row -1."""
    return np.where(rows >= 0, kilometres(places, training_places(model, rows)), np.nan)


def offsets(origins: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the kilometres east and north at which to draw each place around its origin.

    This is the azimuthal equidistant projection, which keeps distances and bearings from there.
    """
    (own, _), (theirs, _) = np.radians(origins).T, np.radians(places).T
    turn = np.radians(places[:, 1] - origins[:, 1])
    north = np.cos(own) * np.sin(theirs) - np.sin(own) * np.cos(theirs) * np.cos(turn)
    bearings = np.arctan2(np.sin(turn) * np.cos(theirs), north)
    directions = np.column_stack([np.sin(bearings), np.cos(bearings)])
    return kilometres(origins, places)[:, None] * directions
