"""The default distance of a table of numbers does not make a nearly empty row a near neighbour."""

import numpy as np
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.mark.parametrize("kind", [vecinos.KNNRegressor, vecinos.KNNRegressorCV])
@pytest.mark.parametrize("n_filled", [0, 1, 9])
def test_nearly_empty_rows_get_no_more_than_their_part(kind, n_filled):
    X = np.random.default_rng(0).normal(size=(500, 20))
    y = X.sum(axis=1)
    X[:15, n_filled:] = np.nan
    nearest = kind().fit(X[:300], y[:300]).kneighbors(X[300:], 5, return_distance=False)
    assert np.mean(nearest < 15) <= 15 / 300


def test_scattered_blanks_keep_the_euclidean_distance():
    X = np.random.default_rng(0).normal(size=(100, 4))
    X[0, :2] = X[1, 2:] = np.nan
    assert vecinos.KNNRegressor().fit(X, np.arange(100.0)).fitted_.parameters.metric == "euclidean"
