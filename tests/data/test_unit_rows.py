"""Scaling goes off for rows that were normalised, and not for rows that only have length 1."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def is_scaled(X):
    notices = vecinos.NearestNeighbors().fit(X).notices_
    return "unit_rows_not_scaled" not in [notice.kind for notice in notices]


@pytest.mark.parametrize("rows", [12, 900])
@pytest.mark.parametrize("means", [[0.996], [-1.0], [0.6, 0.8], [0.5] * 4])
def test_steady_columns_beside_small_ones_are_scaled(rows, means):
    random = np.random.default_rng(rows)
    steady = random.normal(means, 0.001, (rows, len(means)))
    X = np.c_[steady, random.uniform([0.01, 0], [0.09, 0.0005], (rows, 2))]
    assert abs(np.linalg.norm(X, axis=1) - 1).max() < 0.01
    assert is_scaled(X)


@pytest.mark.parametrize("width", [2, 3, 20, 384])
@pytest.mark.parametrize("stored", [np.float16, np.float32, lambda X: X.round(3)])
@pytest.mark.parametrize("form", ["centred", "one large dimension", "sparse"])
def test_normalised_rows_are_not_scaled(width, stored, form):
    X = np.random.default_rng(width).normal(size=(300, width))
    if form == "one large dimension":
        X[:, 0] += 2 * np.sqrt(width)
    elif form == "sparse":
        X = np.where((X > 1.5) | (X.max(axis=1, keepdims=True) == X), abs(X), 0)
        X[::50] = 0
    assert not is_scaled(stored(normalize(X)))


def test_embeddings_saved_with_two_decimals_are_not_scaled():
    assert not is_scaled(normalize(np.random.default_rng(0).normal(size=(60, 50))).round(2))
