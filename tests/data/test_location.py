"""The columns of a place, and the kilometres between places."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics.pairwise import haversine_distances

import vecinos
from vecinos.data.places import find_location, kilometres


def table(north="lat", east="lon", scale=1.0):
    rng = np.random.default_rng(0)
    cells = {"size": (50, 90), east: (-4, -3), north: (40, 41)}
    return pl.DataFrame({name: rng.uniform(*ends, 40) * scale for name, ends in cells.items()})


def test_kilometres_match_scikit_learn():
    places = np.random.default_rng(0).uniform([-90, -180], [90, 360], (50, 2))
    expected = haversine_distances(np.radians(places)) * 6371.0088
    np.testing.assert_allclose(kilometres(places[:, None], places), expected, atol=1e-6)
    assert np.isnan(kilometres(np.array([np.nan, 0]), places)).all()


@pytest.mark.parametrize(
    ("given", "names", "expected"),
    [
        (None, ["Longitude", "size", "Latitud"], (2, 0)),
        (None, ["longitud", "ancho"], None),
        (None, ["from_lat", "from_lon", "to_lat", "to_lon"], None),
        (("y", "x"), ["x", "y"], (1, 0)),
        (("lon", "lat"), ["lon", "lat"], (1, 0)),
        ([1, 0], ["x", "y"], (1, 0)),
    ],
)
def test_the_location_is_given_or_found_by_name(given, names, expected):
    assert find_location(given, names) == expected


def test_a_saved_model_keeps_its_location(tmp_path):
    model = vecinos.NearestNeighbors(location=("y", "x")).fit(table("y", "x"))
    vecinos.save(model, tmp_path / "m.vecinos")
    assert vecinos.load(tmp_path / "m.vecinos").fitted_.location == (2, 1)


def test_columns_found_by_name_count_only_if_they_hold_degrees():
    assert vecinos.NearestNeighbors().fit(table()).fitted_.location == (2, 1)
    assert vecinos.NearestNeighbors().fit(table(scale=1000)).fitted_.location is None


@pytest.mark.parametrize(
    ("location", "X", "message"),
    [
        ("lat", table(), "takes two columns"),
        (("lat", "lat"), table(), "takes two columns"),
        (("lat", "long"), table(), "names 'long', which is not a predictor"),
        (("lat", "lat2"), table(east="lat2"), "are both latitudes"),
        (("lat", "lon"), table(scale=3), "'lat' holds 12.* in row 0.*off the globe"),
        (("lat", "lon"), table().with_columns(lat=pl.lit("north")), "takes degrees"),
        (("lat", "lon"), table().with_columns(lat=pl.lit(None, float)), "no row has a location"),
    ],
)
@pytest.mark.filterwarnings("ignore::vecinos.VecinosWarning")
def test_a_bad_location_is_refused(location, X, message):
    with pytest.raises(vecinos.VecinosError, match=message):
        vecinos.NearestNeighbors(location=location).fit(X)


def test_the_command_reads_a_location_that_is_no_feature(tmp_path):
    table("y", "x").with_columns(price=pl.col("x").sin()).write_csv(tmp_path / "t.csv")
    columns = vecinos.workflows.Columns(features=["size"], location="Y,X")
    model = vecinos.workflows.train(tmp_path / "t.csv", "price", columns=columns, cv=2).model
    assert (model.location, model.parameters.column_weights) == ((2, 1), (1, 0, 0))
