"""What goes wrong, and what is refused, gets one clear message."""

import os
import socket
import subprocess
import sys
import threading

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import psutil
import pytest

import vecinos
import vecinos.dask
from vecinos import VecinosError
from vecinos.dask.tasks import in_partition
from vecinos.notices import Notice, collecting, ignore, listening, record
from vecinos.report import write_predictions, write_report

pytestmark = pytest.mark.usefixtures("cluster")
GOOD = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [5.0, 7, 6, 9], "y": ["u", "v", "u", "v"]})


def fit(table, kind="KNNClassifier", **parameters):
    model = getattr(vecinos.dask, kind)(n_neighbors=1, **parameters)
    return model.fit(table.drop(columns="y"), table["y"])


def test_a_scheduler_that_is_not_listening():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
    with pytest.raises(VecinosError, match=f"no Dask scheduler answered at '{address}'"):
        vecinos.dask.connect(address, timeout=0.3)


def test_a_missing_extra():
    program = "import sys; sys.modules['distributed'] = None; import vecinos.dask"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 1
    assert "distributed is not installed" in run.stderr
    assert run.stderr.strip().endswith('pip install ".[dask]"')


def test_a_local_cluster_listens_on_loopback_only(cluster):
    processes = map(psutil.Process, [os.getpid(), *cluster.run(os.getpid).values()])
    listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def ordered(*levels):
    return GOOD.assign(b=pd.Categorical(["S", "L", "S", "L"], levels, ordered=True))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (GOOD, GOOD.drop(columns="b"), "partition 0 has 'b', and partition 1 does not"),
        (GOOD, GOOD.assign(c=1), "partition 1 has 'c', and partition 0 does not"),
        (GOOD, GOOD.assign(b="x"), "'b' holds numbers in partition 0, and text in partition 1"),
        (GOOD, GOOD.assign(y=1), "'y' holds text in partition 0, and numbers in partition 1"),
        (GOOD, GOOD.drop(columns="y"), "KeyError: .*'y'"),
        (ordered("S", "L"), ordered("L", "S"), "levels 'S', 'L' in partition 0, and .* 'L', 'S'"),
    ],
)
@pytest.mark.slow
def test_partitions_whose_columns_disagree(joined, first, second, message):
    with pytest.raises(VecinosError, match=f"columns disagree: .*{message}"):
        fit(joined(first, second))


@pytest.mark.parametrize(
    ("second", "parameters", "message"),
    [
        (
            GOOD.assign(a=[1, 2, float("inf"), 4]),
            {},
            "partition 1: column 'a' holds infinity in row 2",
        ),
        (GOOD.assign(a=[1, 2, 3, 8.0]), {"column_types": {"a": [1, 2, 3, 4]}}, "holds 8 in row 7"),
        (GOOD, {"metric": "jaccard"}, "takes binary columns only"),
        (GOOD, {"metric": "mahalanobis"}, "metric='mahalanobis' is not available on a cluster"),
        (GOOD, {"scale": "rank"}, "scale='rank' is not available on a cluster"),
        (GOOD, {"kind": "KNNClassifierCV", "scale": ["range", "bins"]}, "scale='bins' is not"),
        (
            GOOD.assign(a=0.5),
            {"kind": "KNNClassifierCV", "cv": "loo"},
            "leave-one-out is not available",
        ),
    ],
)
def test_bad_cells_and_refused_settings(joined, second, parameters, message):
    with pytest.raises(VecinosError, match=message):
        fit(joined(GOOD, second), **parameters)


def test_tables_that_cannot_be_learned_from(cut):
    X, model = cut(GOOD[["a", "b"]], 2), vecinos.dask.KNNClassifier(1)
    for y, message in [
        (cut(GOOD)["y"], "has 2 partitions, and the target has 1"),
        (cut(GOOD, 1)["y"], "in partition .: inconsistent numbers of samples"),
        (["u"] * 4, "only one class"),
        ([None] * 4, "the target is blank .* in every row"),
    ]:
        with pytest.raises(VecinosError, match=message):
            model.fit(X, y)
    with pytest.raises(VecinosError, match="is 5, but the training table has only 4 rows"):
        vecinos.dask.KNNClassifier().fit(X, GOOD["y"])


def test_limits_are_refused_on_a_cluster(cut):
    for name, value in {"within": {"a": 1}, "location": ("a", "b")}.items():
        with pytest.raises(VecinosError, match=f"^{name} is not available .* in shards"):
            fit(cut(GOOD, 2), **{name: value})
    local = vecinos.KNNRegressor(1, within={"a": 1}).fit(GOOD[["a"]], GOOD["b"])
    with pytest.raises(VecinosError, match="same, earlier or within"):
        vecinos.dask.predict(local, cut(GOOD, 2))


def test_what_a_sharded_model_refuses(cut, tmp_path):
    model = fit(cut(GOOD, 2))
    with pytest.raises(VecinosError, match=r"^a report is not available"):
        write_report(fit(cut(GOOD, 2), "KNNClassifierCV", cv=2), tmp_path / "report.html")
    for name in ("explain", "kneighbors", "is_far"):
        with pytest.raises(VecinosError, match=f"{name}.* is not available"):
            getattr(model, name)(GOOD)
    for feature, use in {
        "explain": lambda: model.explain_table(GOOD),
        r"adding rows \(add_rows\)": lambda: model.add_rows(GOOD, GOOD["y"]),
        r"removing rows \(remove_rows\)": lambda: model.remove_rows([0]),
        "exclude": lambda: model.predict_table(GOOD, exclude=[(0, 1)]),
        "only": lambda: model.predict_table(GOOD, only=[(0, 1)]),
        "listing neighbours": model.neighbors_table,
        r"listing neighbours \(kneighbors\)": model.kneighbors_graph,
        "flagging far rows .*": lambda: model.predict_table(GOOD, flag_far=True),
        "column importance on the training rows": lambda: vecinos.column_importance(model),
        "a page of predictions": lambda: write_predictions(model, tmp_path / "page.html", GOOD),
    }.items():
        with pytest.raises(VecinosError, match=f"^{feature} is not available"):
            use()
    with pytest.raises(VecinosError, match="use the CV estimator"):
        model.predict_set(GOOD)
    with pytest.raises(VecinosError, match="lacks column 'b'"):
        model.predict(dd.from_pandas(GOOD[["a"]]))
    with pytest.raises(VecinosError, match="unknown method 'predict_proba'"):
        vecinos.dask.predict(
            vecinos.KNNRegressor(1).fit(GOOD[["a"]], GOOD["b"]), GOOD, "predict_proba"
        )


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", "in partition 1: every predictor is blank in row 1"),
        ("es", "en la partición 1: todos los predictores están en blanco (fila 1)"),
    ],
)
def test_a_notice_about_lazy_queries_reaches_the_client(cut, monkeypatch, language, expected):
    model, heard, arrived = fit(cut(GOOD, 2)), [], threading.Event()

    def hear(message, category=None, *_, **__):
        if category is vecinos.VecinosWarning:
            heard.append(message)
            arrived.set()

    monkeypatch.setenv("VECINOS_LANG", language)  # here alone: the workers have started
    monkeypatch.setattr(distributed.client.warnings, "warn", hear)
    model.predict(cut(GOOD.where(GOOD["a"] < 4), 2)).compute()
    assert arrived.wait(60)
    assert heard[0].startswith(expected)


def test_a_notice_from_a_partition_is_data_that_names_it():
    with listening(ignore), collecting() as notices, in_partition("partition 3"):
        record(Notice("far_rows", rows=(1,), count=1))
    assert notices == [Notice("far_rows", rows=(1,), count=1, details={"partition": "partition 3"})]
    assert str(notices[0]).startswith("in partition 3: ")


def test_a_model_that_outlives_its_cluster_says_so(cluster, cut, tmp_path):
    table = cut(pd.DataFrame({"a": np.arange(20.0), "y": np.arange(20.0)}), 10)
    with vecinos.dask.connect(cluster.scheduler.address):
        model = vecinos.dask.KNNRegressor().fit(table[["a"]], table["y"])
    for use in (lambda: model.predict(table), lambda: vecinos.dask.save(model, tmp_path / "m")):
        with pytest.raises(VecinosError, match="cluster that has been closed"):
            use()
