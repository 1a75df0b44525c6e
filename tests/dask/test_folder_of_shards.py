import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vecinos
import vecinos.dask
from vecinos import VecinosError
from vecinos.persistence import folder as storage

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.fixture(scope="module")
def table(mixed):
    return mixed(90, seed=0, blanks=False)


@pytest.fixture(scope="module")
def tuned(cluster, table, cut):
    parts = cut(table, 40)
    model = vecinos.dask.KNNClassifierCV([3, 5], cv=2, class_weight={"top": 2})
    return model.fit(parts.drop(columns=["label", "amount"]), parts["label"], parts["amount"] + 1)


@pytest.fixture(scope="module")
def original(tuned, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    vecinos.dask.save(tuned, path)
    return path


@pytest.fixture
def saved(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}


@pytest.mark.slow
def test_it_loads_as_it_was_and_saves_over_itself(tuned, table, saved):
    loaded, before = vecinos.dask.load(saved), contents(saved)
    assert type(loaded) is vecinos.dask.KNNClassifierCV
    assert loaded.get_params() == tuned.get_params()
    assert loaded.summary() == tuned.summary()
    assert loaded.predict_table(table, coverage=0.8).equals(
        tuned.predict_table(table, coverage=0.8)
    )
    vecinos.dask.save(loaded, saved)
    assert contents(saved) == before


def test_a_new_model_replaces_the_old_and_spares_other_files(table, cut, saved):
    (saved / "notes.txt").write_text("mine")
    model = vecinos.dask.KNNRegressor().fit(cut(table[["count"]], 9), table["amount"])
    vecinos.dask.save(model, saved)
    assert_array_equal(vecinos.dask.load(saved).predict(table), model.predict(table))
    document = (saved / "model.json").read_text()
    assert {name for name in contents(saved) if name not in document} == {"model.json", "notes.txt"}


def test_a_failed_save_leaves_what_was_there(tuned, saved, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    before = contents(saved)
    monkeypatch.setattr(storage, "_publish", full_disk)
    for path in (saved, tmp_path / "new"):
        with pytest.raises(VecinosError, match="No space left"):
            vecinos.dask.save(tuned, path)
    assert contents(saved) == before
    assert list(tmp_path.iterdir()) == [saved]


def test_only_a_model_is_written_over(tuned, tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(VecinosError, match="holds something other than a model"):
        vecinos.dask.save(tuned, tmp_path)
    with pytest.raises(VecinosError, match="it is a file"):
        vecinos.dask.save(tuned, tmp_path / "model.json")
    with pytest.raises(VecinosError, match="is not a folder of shards"):
        vecinos.dask.load(tmp_path)
    assert contents(tmp_path) == {"model.json": b"{}"}


def shard_file(folder, document):
    return folder / document["shards"][1]["values"]["member"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder, d: shard_file(folder, d).unlink(), "cannot be read"),
        (lambda folder, d: shard_file(folder, d).write_bytes(b"0"), "cut short or changed"),
        (lambda _, d: d["shards"].pop(), "count of rows"),
        (lambda _, d: d["shards"][0].update(y=d["shards"][1]["y"]), "its target"),
        (lambda _, d: d["shards"][0]["values"].update(member="../x"), "not the name of an array"),
        (lambda _, d: d["model"]["parameters"].update(class_weights=[1.0]), "class weights"),
        (lambda _, d: d.pop("totals"), "model.json is wrong"),
        (lambda _, d: d.update(format_version=99), "format version 99"),
    ],
)
def test_damage_is_named(saved, damage, message):
    document = json.loads((saved / "model.json").read_text())
    damage(saved, document)
    (saved / "model.json").write_text(json.dumps(document))
    with pytest.raises(VecinosError, match=message):
        vecinos.dask.load(saved)


def test_saves_that_overlap_leave_one_whole_model(tmp_path):
    def save(seed):
        with storage.drafting(tmp_path / "model") as (draft, document):
            document["arrays"] = [storage.store(draft, np.array([seed, at])) for at in range(20)]

    save(0)
    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(save, range(4)))
        names = storage.read_document(tmp_path / "model")["arrays"]
        assert contents(tmp_path / "model").keys() == {*names, "model.json"}
