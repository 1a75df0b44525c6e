"""Spellings are merged over all partitions together, as they are in memory."""

import numpy as np
import pandas as pd
import pytest

import vecinos
import vecinos.dask

pytestmark = pytest.mark.usefixtures("cluster")


def test_the_commonest_spelling_may_be_in_another_partition(joined):
    first = pd.DataFrame({"town": ["LUGO", "Vigo ", "Vigo"], "y": ["ALTO", "Bajo", "Bajo"]})
    second = pd.DataFrame({"town": ["Lugo", "Lugo", "vigo"], "y": ["Alto", "Alto", "Bajo"]})
    whole, parts = pd.concat([first, second], ignore_index=True), joined(first, second)
    with pytest.warns(vecinos.VecinosWarning, match="merged spellings") as in_memory:
        local = vecinos.KNNClassifier(2).fit(whole[["town"]], whole["y"])
    with pytest.warns(vecinos.VecinosWarning, match="merged spellings") as on_the_cluster:
        sharded = vecinos.dask.KNNClassifier(2).fit(parts[["town"]], parts["y"])
    assert [str(one.message) for one in on_the_cluster] == [str(one.message) for one in in_memory]
    assert sharded.columns_ == local.columns_ and local.columns_[0].levels == ("Lugo", "Vigo")
    np.testing.assert_array_equal(sharded.predict(whole[["town"]]), local.predict(whole[["town"]]))
