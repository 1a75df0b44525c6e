"""A worker of the tests' own cluster is killed while a job runs."""

import os
from collections import Counter

import psutil
import pytest
from distributed import futures_of
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import vecinos
import vecinos.dask

pytestmark = pytest.mark.usefixtures("quietly")
TARGETS = ["label", "amount"]


@pytest.fixture
def killer(cluster, tmp_path):
    """Makes a function that kills a worker, the first time that any task calls it."""
    pids, done = cluster.run(os.getpid), tmp_path / "killed"

    def killing(worker):
        def kill_once():
            if not done.exists():
                done.touch()
                psutil.Process(pids[worker]).kill()

        return kill_once

    yield killing
    cluster.wait_for_workers(2, timeout=120)
    assert len(set(pids.values()) - set(cluster.run(os.getpid).values())) == 1


@pytest.mark.slow
def test_while_predicting(mixed, cut, cluster, killer):
    table, queries = mixed(200, seed=0), mixed(60, seed=1)
    parts = cut(table, 50, 100, 150)
    model = vecinos.dask.KNNClassifier().fit(parts.drop(columns=TARGETS), parts["label"])
    holders = cluster.who_has(futures_of(model.fitted_.index.shards.parts)).values()
    kill_once = killer(Counter(h for some in holders for h in some).most_common(1)[0][0])

    def fatal_halfway(part):
        if len(part) and part.index[0] == 30:
            kill_once()
        return part

    asked = cut(queries, 15, 30, 45)
    shares = model.predict_proba(asked.map_partitions(fatal_halfway, meta=asked._meta)).compute()
    local = vecinos.KNNClassifier().fit(table.drop(columns=TARGETS), table["label"])
    assert_allclose(shares, local.predict_proba(queries), rtol=0, atol=1e-9)


@pytest.mark.slow
def test_while_tuning(mixed, cut, cluster, killer):
    table = mixed(120, seed=0, blanks=False)
    parts, kill_once = cut(table, 30, 60, 90), killer(min(cluster.nthreads()))

    class FatalFolds(KFold):
        """Drawn on a worker, once the shards are in place."""

        def split(self, X, y):
            kill_once()
            return KFold(2).split(X, y)

    local = vecinos.KNNRegressorCV(cv=KFold(2)).fit(table.drop(columns=TARGETS), table["amount"])
    model = vecinos.dask.KNNRegressorCV(cv=FatalFolds())
    model.fit(parts.drop(columns=TARGETS), parts["amount"])
    scores = [found.cv_results_["mean_test_rmse"] for found in (model, local)]
    assert_allclose(*scores, rtol=0, atol=1e-9)
    assert_array_equal(model.predict(table).compute().round(9), local.predict(table).round(9))
