"""Under haversine, the names say which column is the latitude. The oracle is scikit-learn."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import haversine_distances

import vecinos
from vecinos import VecinosError

pytestmark = pytest.mark.usefixtures("quietly")

# Madrid, Barcelona, Oslo, Lima and Nairobi. Every longitude could also be a latitude.
PLACES = np.array([[40.4, -3.7], [41.4, 2.2], [59.9, 10.7], [-12.1, -77.0], [-1.3, 36.8]])
KILOMETRES = haversine_distances(np.radians(PLACES)) * 6371.0088
LONGITUDE_FIRST = pd.DataFrame(PLACES[:, ::-1], columns=["longitud", "latitud"])


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize(
    "names",
    [
        ("lat", "lon"),
        ("Latitude", "Longitude"),
        ("LATITUD", "LONGITUD"),
        ("pickup_lat", "pickup_lng"),
        ("decimalLatitude", "decimalLongitude"),
        ("lat1", "long1"),
        ("lat°", "lonº"),
        ("Latitud (°)", "este"),
        ("north", "geo.lng"),
        ("lat_lon_1", "lon"),
    ],
)
def test_the_names_decide_the_order(names, order):
    table = pd.DataFrame(PLACES, columns=names).iloc[:, order]
    assert_allclose(vecinos.pairwise_distances(table, metric="haversine"), KILOMETRES)


@pytest.mark.parametrize(
    "names", [None, ("x", "y"), ("salon", "plate"), ("along", "later"), ("lon_lat_1", "lon_lat_2")]
)
def test_latitude_is_first_if_no_name_tells(names):
    table = PLACES if names is None else pd.DataFrame(PLACES, columns=names)
    assert_allclose(vecinos.pairwise_distances(table, metric="haversine"), KILOMETRES)


@pytest.mark.parametrize(
    ("names", "kind"), [(("lat_from", "lat_to"), "latitudes"), (("lng", "longitud"), "longitudes")]
)
def test_two_names_of_one_kind_are_refused(names, kind):
    table = pd.DataFrame(PLACES, columns=names)
    with pytest.raises(VecinosError, match=f"'{names[0]}' and '{names[1]}' are both {kind}"):
        vecinos.NearestNeighbors(2, metric="haversine").fit(table)
    assert vecinos.pairwise_distances(table).shape == KILOMETRES.shape


def test_each_column_is_checked_against_its_own_range():
    search = vecinos.NearestNeighbors(1, metric="haversine").fit(LONGITUDE_FIRST)
    assert search.kneighbors({"longitud": 140, "latitud": 0})[1].tolist() == [[4]]
    with pytest.raises(VecinosError, match="'latitud' holds 95, and a latitude is"):
        search.kneighbors({"longitud": 0, "latitud": 95})


def test_a_model_is_explained_and_saved_in_the_named_order(tmp_path):
    model = vecinos.KNNRegressor(1, metric="haversine")
    model.fit(LONGITUDE_FIRST[1:], [1.5, 2.5, 3.5, 4.5])
    vecinos.save(model, tmp_path / "places")
    madrid = LONGITUDE_FIRST[:1]
    for one in model, vecinos.load(tmp_path / "places"):
        assert_allclose(one.kneighbors(madrid)[0], [[KILOMETRES[0, 1]]])
        assert_allclose(one.explain_table(madrid)["distance"], KILOMETRES[0, 1])


def test_tuning_scores_the_same_in_either_order():
    table = pd.DataFrame(np.random.default_rng(0).uniform(-80, 80, (80, 2)), columns=["lat", "lon"])
    target = table["lat"] * table["lon"]
    scores = [
        vecinos.KNNRegressorCV(metric="haversine").fit(table[names], target).best_score_
        for names in (["lat", "lon"], ["lon", "lat"])
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-12)


@pytest.mark.parametrize("features", [[], ["--features", "latitud,longitud"]])
def test_the_command_reads_the_names(cli, features):
    LONGITUDE_FIRST.to_csv("places.csv", index=False)
    run = cli("neighbors", "places.csv", "-k", 1, "--metric", "haversine", *features)
    distances = pd.read_csv(io.StringIO(run.out))["distance"]
    assert_allclose(distances, np.sort(KILOMETRES)[:, 1], rtol=1e-5)
