"""A nearly empty training row is nobody's near neighbour."""

import numpy as np
import polars as pl
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.mark.parametrize(
    "model", [vecinos.AutoKNNClassifier(), vecinos.KNNClassifier(metric="gower")], ids=repr
)
@pytest.mark.parametrize("lacking", [[], ["sex"], ["sex", "body_mass_g", "bill_depth_mm"]])
def test_penguins_with_no_measurements(penguins_path, model, lacking):
    table = vecinos.read_table(penguins_path)
    is_empty = table["body_mass_g"].is_null().to_numpy()
    model.fit(table.drop("species"), table["species"])
    queries = table.filter(~is_empty).with_columns(pl.lit(None).alias(name) for name in lacking)
    assert not is_empty[model.kneighbors(queries, 5, return_distance=False)].any()


@pytest.mark.parametrize(
    "model",
    [
        vecinos.AutoKNNRegressor(),
        vecinos.AutoKNNRegressor(adjust=False),
        vecinos.KNNRegressor(metric="gower"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("width", [4, 20])
@pytest.mark.parametrize("lacking", [0, 0.5])
@pytest.mark.parametrize("n_empty", [2, 19, 40])
@pytest.mark.slow
def test_rows_with_one_number_get_no_more_than_their_part(model, width, lacking, n_empty):
    random = np.random.default_rng(width)
    X = random.normal(size=(800, width))
    y = X.sum(axis=1)
    X[:n_empty, 1:], X[500:, width - int(lacking * width) :] = np.nan, np.nan
    nearest = model.fit(X[:500], y[:500]).kneighbors(X[500:], 5, return_distance=False)
    assert np.mean(nearest < n_empty) <= n_empty / 500


def test_a_common_blank_that_tells_the_class_still_finds_its_like():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 3)), random.random(600) < 0.3
    X[y, 0] = np.nan
    assert (
        vecinos.AutoKNNClassifier(adjust=False).fit(X[:400], y[:400]).score(X[400:], y[400:]) == 1
    )
