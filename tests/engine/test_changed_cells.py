"""Neighbours that are updated for one changed cell, against the oracle on the whole row."""

import numpy as np
import oracle
import pytest

import vecinos
from vecinos.engine.search.changed_cells import Changes, search_changed
from vecinos.engine.search.index import Index
from vecinos.engine.search.request import Request
from vecinos.explain import importance

pytestmark = pytest.mark.usefixtures("quietly")
KINDS = "n" * 40 + "b" * 6 + "c" * 4


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("table", ["plain", "lattice", "one column rules", "outliers", "copies"])
def test_a_proven_list_holds_the_nearest_rows_and_their_ties(fitted, table, metric):
    random = np.random.default_rng(0)
    train, queries = np.split(
        oracle.mixed_table(random, 640, KINDS, 0.05, table == "lattice"), [600]
    )
    train[:, 0] *= 1e9 if table == "one column rules" else 1
    train[:2, 1] = (1e20, -1e20) if table == "outliers" else train[:2, 1]
    if table == "copies":
        train, queries[:20] = np.repeat(train[:200], 3, axis=0), train[:20]
    queries[0, -1], weights = np.inf, random.uniform(0.5, 2, len(KINDS)).round(1)
    distance = fitted(train, metric, None, KINDS, weights)
    index, points = Index(distance, distance.points(train)), distance.embed(queries)

    rows, columns = np.repeat(np.arange(40), 10), random.integers(len(KINDS), size=400)
    columns[::5] = random.integers(2, size=80)
    changed, sources = queries[rows], random.integers(600, size=400)
    changed[np.arange(400), columns] = train[sources, columns]
    changes = Changes(rows, columns, distance.embed(train)[sources, columns])
    matrix, visited = oracle.distances(train, changed, KINDS, metric, None, weights), []

    def check(positions, found):
        visited.extend(positions)
        for position, listed, apart, counts in zip(positions, *found, strict=True):
            expected = np.sort(matrix[position])
            expected = expected[expected <= expected[4] * (1 + 1e-9)]
            np.testing.assert_allclose(np.repeat(apart, counts)[: len(expected)], expected, 1e-12)
            own = matrix[position, index.duplicates.representatives[listed[counts > 0]]]
            np.testing.assert_allclose(apart[counts > 0], own, 1e-12)

    search_changed(index, Request(points, 5, 1e-4), changes, check, 2)
    assert len(set(visited)) == len(visited) > 150


@pytest.mark.parametrize(
    "model",
    [
        vecinos.KNNRegressor(4, weights="distance", metric="manhattan", scale="rank"),
        vecinos.KNNClassifier(5, metric="euclidean"),
    ],
)
def test_importance_is_that_of_searching_every_shuffled_row(monkeypatch, model):
    table = oracle.mixed_table(np.random.default_rng(0), 150, KINDS)
    table[:3, 1:] = np.nan
    model.fit(oracle.as_frame(table, KINDS), (table[:, 0] > 1) + (table[:, 41] == 1) * 1)
    updated = vecinos.column_importance(model, n_repeats=1).to_dict()
    monkeypatch.setattr(importance, "suits_changed_cells", lambda _: False)
    assert updated == pytest.approx(vecinos.column_importance(model, n_repeats=1).to_dict())
