"""Identical queries, and folds that hold out whole groups, against plain NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from vecinos import KNNRegressorCV
from vecinos.engine.points import Points
from vecinos.engine.search.folds import FoldSearch
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.request import Request

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.mark.parametrize("seed", range(3))
def test_identical_queries_are_searched_once_and_each_gets_its_answer(fitted, seed):
    random = np.random.default_rng(seed)
    train, queries = (random.integers(9, size=(n, 3)).astype(float) for n in (9000, 6000))
    index, matrix = Index(fitted(train, "euclidean"), Points(train)), cdist(queries[:300], train)
    index.build(2)
    _, rows = nearest_rows(index, queries, 20, 2)
    np.testing.assert_array_equal(rows[:300], matrix.argsort(kind="stable")[:, :20])
    assert index.searcher.planner.tree.work[0] == len(np.unique(queries, axis=0))

    skipped, visited = random.random(len(queries)) < 0.3, []
    index.search(Request(queries, 3, skipped=skipped), lambda at, _: visited.extend(at), 2)
    assert sorted(visited) == np.flatnonzero(~skipped).tolist()


def patients(random, is_rounded):
    """Return rows that are much nearer to their own group than to any other, and the groups."""
    groups = random.integers(12, size=2400)
    values = 3 * random.normal(size=(12, 3))[groups] + random.normal(size=(len(groups), 3))
    return np.rint(values) + 0.0 if is_rounded else values, groups


@pytest.mark.parametrize("is_rounded", [False, True], ids=["distinct", "copies across groups"])
def test_folds_of_whole_groups_share_one_search(spec_for, is_rounded):
    values, groups = patients(np.random.default_rng(0), is_rounded)
    search = FoldSearch(spec_for(values, "euclidean"), values, 2, groups=groups)
    search.expect(np.arange(len(values)), 5, 0.9)
    for group in range(12):
        train, test = np.flatnonzero(groups != group), np.flatnonzero(groups == group)
        nearest = np.empty((len(test), 5))

        def visit(positions, found, nearest=nearest):
            for at, distances, counts in zip(positions, *found[1:], strict=True):
                nearest[at] = distances.repeat(counts)[:5]

        search.search(train, test, 5, 0.0, visit)
        np.testing.assert_allclose(nearest, np.sort(cdist(values[test], values[train]))[:, :5])
    assert is_rounded or search._index.searcher.planner.tree.work[0] < 1.1 * len(values)


@pytest.mark.parametrize("splits_groups", [False, True])
def test_a_fold_may_train_on_the_group_that_it_holds_out(splits_groups):
    random = np.random.default_rng(1)
    values, groups = patients(random, False)
    y, labels = random.normal(size=len(values)), np.arange(len(values)) if splits_groups else groups
    folds = [(np.flatnonzero(labels % 4 != i), np.flatnonzero(labels % 4 == i)) for i in range(4)]
    model = KNNRegressorCV([1], cv=folds, scale=None, tie_tolerance=0, scoring="mae")
    errors = [
        abs(y[train][cdist(values[test], values[train]).argmin(axis=1)] - y[test]).mean()
        for train, test in folds
    ]
    assert abs(model.fit(values, y, groups=groups).best_score_) == pytest.approx(np.mean(errors))
