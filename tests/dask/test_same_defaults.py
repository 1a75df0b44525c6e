"""The checks of a table, and what they decide, are the same on a cluster."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import vecinos
import vecinos.dask

pytestmark = pytest.mark.usefixtures("cluster")


def fitted(kind, X, y, **others):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model = kind([3, 9], n_repeats=None if others else 1).fit(X, y, **others)
    return model, sorted(str(w.message) for w in said if w.category is vecinos.VecinosWarning)


def assert_same_model(name, table, target, cut, **others):
    X, parts = table.drop(columns=target), cut(table, len(table) // 5, len(table) // 2)
    local, expected = fitted(getattr(vecinos, name), X, table[target], **others)
    sharded, said = fitted(
        getattr(vecinos.dask, name), parts.drop(columns=target), parts[target], **others
    )
    if local.fitted_.familiar:
        # A cluster keeps only the cautious setting, and says so in place of each situation's score.
        (skipped,) = set(said) - set(expected)
        assert skipped.startswith("on a cluster")
        assert all("each row is predicted" in one for one in set(expected) - set(said))
        assert sharded.best_params_ == local.best_params_
    else:
        assert said == expected
        assert str(sharded.summary()) == str(local.summary())
    assert_allclose(sharded.best_score_, local.best_score_, rtol=1e-12)
    return said


def visits(seed=0, patients=60, each=4):
    random = np.random.default_rng(seed)
    own = np.repeat(random.normal(size=(patients, 3)), each, axis=0)
    table = pd.DataFrame(own + random.normal(0, 0.1, own.shape), columns=["a", "b", "c"])
    return table.assign(y=table["a"] + own[:, 1] ** 2)


def drifting(table):
    days = np.arange(len(table))
    return table.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), y=table["y"] + days / 20
    )


FAULTS = {
    "copies": (lambda t: pd.concat([t, t]).sample(frac=1, random_state=0), "copies"),
    "subjects": (lambda t: t.assign(patient_id=np.arange(len(t)) // 4 + 500), "patient_id"),
    "a counter": (lambda t: t.assign(n=np.arange(len(t)) + 1), "'n'"),
    "a missing code": (lambda t: t.assign(b=t["b"].abs().mask(t.index % 9 == 0, -999)), "-999"),
    "a low value": (lambda t: t.assign(b=t["b"].abs().mask(t.index % 9 == 0, -20)), "real value"),
    "a shared code": (
        lambda t: t.abs().mask(np.arange(t.size).reshape(t.shape) % 9 == 0, -200),
        "left out",
    ),
    "a wild cell": (lambda t: t.assign(c=t["c"].mask(t.index == 100, 7e6)), "'c'"),
    "a leak": (lambda t: t.assign(twice=2 * t["y"]), "leak"),
    "drift": (drifting, "'day'"),
}


@pytest.mark.slow
def test_a_far_target_and_a_leaking_pair_are_only_named(cut):
    table = visits(patients=240, each=1)
    table = table.assign(y=(table["a"] + table["b"]).mask(table.index == 100, 1e4))
    parts = cut(table, 50, 120)
    _, said = fitted(vecinos.dask.KNNRegressorCV, parts.drop(columns="y"), parts["y"])
    assert "the sum of 'a' and 'b'" in said[0]
    assert "10000 in row 100" in said[1] and "on a cluster" in said[1]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_fault_gets_the_same_notice_and_the_same_model(fault, cut):
    spoil, word = FAULTS[fault]
    table = spoil(visits(patients=240, each=1) if fault == "drift" else visits())
    assert any(word in notice for notice in assert_same_model("KNNRegressorCV", table, "y", cut))


def test_the_cut_off_of_a_rare_class(cut):
    table = visits(patients=900, each=1)
    noisy = table["a"] + np.random.default_rng(1).normal(size=900)
    said = assert_same_model("KNNClassifierCV", table.assign(y=noisy > 1.6), "y", cut)
    assert any("when its probability is" in notice for notice in said)


def test_folds_forward_in_time(cut):
    assert_same_model("KNNRegressorCV", drifting(visits(each=2)), "y", cut, time="day")


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize("package", [vecinos, vecinos.dask], ids=["local", "sharded"])
@pytest.mark.slow
def test_columns_of_a_merge_stay_paired(package, tmp_path):
    """A shuffle gives its rows in no fixed order, so each column must come from the same run."""
    random = np.random.default_rng(0)
    left = pd.DataFrame({"key": random.permutation(600), "a": random.normal(size=600)})
    right = left.assign(y=left["a"] > 0, ward=left["key"] % 30).drop(columns="a").sort_values("key")
    for name, table in (("left", left), ("right", right)):
        dd.from_pandas(table.reset_index(drop=True), 4).to_parquet(tmp_path / name)
    both = dd.read_parquet(tmp_path / "left").merge(dd.read_parquet(tmp_path / "right"), on="key")
    model = package.KNNClassifierCV([3], cv=3).fit(both[["a"]], both["y"], groups=both["ward"])
    assert model.best_score_ > 0.99
    assert model.score(both[["a"]], both["y"]) > 0.99
    assert model.evaluate(both[["a"]], both["y"]).scores["accuracy"] > 0.99
