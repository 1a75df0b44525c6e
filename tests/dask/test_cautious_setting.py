"""A cluster trains only the cautious setting, and predicts with every setting of a local model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import vecinos
import vecinos.dask

pytestmark = [pytest.mark.usefixtures("cluster", "quietly"), pytest.mark.slow]


def orders():
    """Return orders of 100 items, and then those items with as many new ones."""
    random = np.random.default_rng(0)
    items = pd.DataFrame(random.normal(size=(200, 3)).round(3), columns=list("abc"))
    items["y"] = items["a"] + random.normal(size=200) > 0.8
    return items.iloc[random.integers(0, 100, 500)].reset_index(drop=True), items[list("abc")]


def test_a_cluster_keeps_the_cautious_setting_and_says_so():
    table, _ = orders()
    local = vecinos.KNNClassifierCV(cv=3).fit(table[list("abc")], table["y"])
    parts = dd.from_pandas(table, npartitions=2)
    sharded = vecinos.dask.KNNClassifierCV(cv=3).fit(parts[list("abc")], parts["y"])
    assert local.fitted_.familiar and not sharded.fitted_.familiar
    assert sharded.best_score_ == pytest.approx(local.best_score_)
    assert "one_setting_on_a_cluster" in [notice.kind for notice in sharded.notices_]


def test_lazy_predictions_use_each_querys_setting():
    table, queries = orders()
    model = vecinos.KNNClassifierCV(cv=3, threshold=0.2).fit(table[list("abc")], table["y"])
    parts = dd.from_pandas(queries, npartitions=3)
    assert vecinos.dask.predict(model, parts).compute().tolist() == model.predict(queries).tolist()
    proba = vecinos.dask.predict(model, parts, method="predict_proba").compute()
    np.testing.assert_allclose(proba, model.predict_proba(queries))
