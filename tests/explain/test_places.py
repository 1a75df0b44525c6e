"""Kilometres between queries and comparables, and the columns that name them."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics.pairwise import haversine_distances

import vecinos
from vecinos.explain.places import offsets

pytestmark = pytest.mark.usefixtures("quietly")
RANDOM = np.random.default_rng(0)
SALES = pl.DataFrame(
    {
        "parcel_id": [f"P{n}" for n in range(40)],
        "address": [f"{n} Mill Road" for n in range(40)],
        "agent": ["Ana", "Bo", None, "=Cy"] * 10,
        "zip": [f"0{n % 3}100" for n in range(40)],
        "north": RANDOM.uniform(40, 41, 40),
        "east": RANDOM.uniform(-4, -3, 40),
        "sqft": RANDOM.uniform(500, 900, 40),
        "price": RANDOM.uniform(1e5, 2e5, 40),
    }
)
PLACE = ("north", "east")
X, Y = SALES.select(*PLACE, "sqft"), SALES["price"]


def kilometres(queries, rows):
    both = (np.radians(table.select(PLACE).to_numpy()) for table in (queries, rows))
    return 6371 * haversine_distances(*both).diagonal()


@pytest.mark.parametrize("weights", [None, dict.fromkeys(PLACE, 0)])
def test_kilometres_are_scikit_learns(cli, weights):
    model = vecinos.KNNRegressor(location=PLACE, column_weights=weights).fit(X[:30], Y[:30])
    table = model.explain_table(X[30:], top=3)
    assert table.filter(pl.col("neighbor").is_null())["distance_km"].is_null().all()
    voters = table.drop_nulls("neighbor")
    expected = kilometres(X[30:][voters["query"]], X[voters["neighbor"]])
    np.testing.assert_allclose(voters["distance_km"], expected, rtol=1e-5)
    frame = model.explain(X[30:]).to_frame()
    expected = kilometres(X[30:][frame["query"]], X[frame["row"]])
    np.testing.assert_allclose(frame["distance_km"], expected, rtol=1e-5)

    vecinos.save(model, "m.vecinos")
    X[30:].write_csv("q.csv")
    assert cli("explain", "m.vecinos", "q.csv", "--top", 3, "-o", "c.parquet").status == 0
    assert pl.read_parquet("c.parquet")["distance_km"].equals(table["distance_km"])
    printed = cli("explain", "m.vecinos", "q.csv", "--row", 1).out
    assert f" {table['distance_km'][0]:.2f} " in printed


def test_a_query_need_not_have_a_place_that_does_not_count():
    named = X.rename({"north": "lat", "east": "lon"})
    model = vecinos.KNNRegressor(1, column_weights={"lat": 0, "lon": 0}).fit(named, Y)
    assert "distance_km" not in model.explain_table(named.select("sqft"))
    odd = named[:3].with_columns(lat=pl.Series([named["lat"][0], None, 400.0]))
    assert model.explain_table(odd)["distance_km"].to_list() == [0, None, None]
    assert model.explain_table(odd.with_columns(lat=pl.lit("far")))["distance_km"].is_null().all()


def test_a_place_off_the_globe_is_refused():
    model = vecinos.KNNRegressor(location=PLACE).fit(X, Y)
    with pytest.raises(vecinos.VecinosError, match=r"'north' holds 400 in row 0.*off the globe"):
        model.explain_table(X.with_columns(north=400.0))


def test_the_map_keeps_bearings_across_the_date_line():
    origins = np.array([[60.0, 179.99]] * 2)
    found = offsets(origins, np.array([[60.0, -179.99], [59.99, 179.99]]))
    np.testing.assert_allclose(found, [[1.112, 0], [0, -1.112]], atol=1e-3)


def test_every_column_that_was_named_identifies_the_comparables(cli):
    SALES.write_csv("s.csv")
    names = ["parcel_id", "address", "agent", "zip"]
    options = "--identifier", ",".join(names), "--features", "sqft", "-k", 1, "--folds", 2
    assert cli("train", "s.csv", "-t", "price", *options, "-o", "m.vecinos").status == 0
    assert cli("explain", "m.vecinos", "s.csv", "-o", "c.parquet").status == 0
    table = pl.read_parquet("c.parquet")
    for name in names:
        assert table[f"neighbor_{name}"].to_list() == SALES[name].to_list()
        assert table[f"query_{name}"].to_list() == SALES[name].to_list()
    lines = cli("explain", "m.vecinos", "s.csv", "--row", 4).out.splitlines()[-3:]
    assert lines[0].split()[1:5] == names
    assert all(
        line.split()[1:7] == ["P3", "3", "Mill", "Road", "=Cy", "00100"] for line in lines[1:]
    )
