import dask.dataframe as dd
import psutil
import pytest

import vecinos
import vecinos.dask


def listening():
    return {c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN}


def test_threads_predict_as_one_machine_does_and_listen_on_loopback_only(mixed):
    table = mixed(60, seed=0, blanks=False)
    X, y = table[["count", "town"]], table["label"]
    frame, before = dd.from_pandas(table, npartitions=3), listening()
    with vecinos.dask.local_cluster(2, processes=False):
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}
        model = vecinos.dask.KNNClassifier().fit(frame[list(X)], frame["label"])
        found = model.predict(frame[list(X)]).compute()
        with pytest.warns(vecinos.VecinosWarning, match="nowhere"):
            model.predict(dd.from_pandas(X.assign(town="nowhere"), npartitions=1)).compute()
    assert list(found) == list(vecinos.KNNClassifier().fit(X, y).predict(X))
