import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit

import vecinos
from vecinos import VecinosError
from vecinos.notices import Notice

pytestmark = pytest.mark.usefixtures("quietly")


def reloaded(model, folder):
    vecinos.save(model, folder / "m.vecinos")
    return vecinos.load(folder / "m.vecinos")


@pytest.fixture(scope="module")
def saved(penguins, tmp_path_factory):
    X, species = (part[::4] for part in penguins)
    path = tmp_path_factory.mktemp("model") / "m.vecinos"
    vecinos.save(
        vecinos.KNNClassifierCV([3, 9], cv=2, threshold=0.2).fit(X, species == "Chinstrap"), path
    )
    return path.read_bytes()


def rewritten(data, change):
    """A zip that is intact, but whose members `change` has edited."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document, members)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return out.getvalue()


def test_a_classifier_keeps_its_threshold_weights_and_calibration(penguins, tmp_path):
    X, y = penguins[0], penguins[1] == "Chinstrap"
    model = vecinos.KNNClassifierCV(
        range(5, 9),
        cv=ShuffleSplit(3, train_size=0.5, random_state=0),
        weights=["uniform", "gaussian"],
        column_types={"year": [2007, 2008, 2009]},
        column_weights={"island": 0.3},
        class_weight={True: 2},
        threshold="f1",
    ).fit(X, y, np.linspace(1, 2, len(X)))
    loaded = reloaded(model, tmp_path)
    assert loaded.predict_table(X, coverage=0.95, flag_far=True).equals(
        model.predict_table(X, coverage=0.95, flag_far=True)
    )
    assert (loaded.summary(), loaded.threshold_) == (model.summary(), model.threshold_)
    assert loaded.explain(X[:2]).to_dicts() == model.explain(X[:2]).to_dicts()
    np.testing.assert_equal(loaded.cv_results_, model.cv_results_)
    assert clone(loaded).fit(X, y, np.linspace(1, 2, len(X))).best_score_ == model.best_score_


@pytest.mark.parametrize(
    "model",
    [
        vecinos.KNNClassifier(metric="minkowski", p=np.inf),
        vecinos.KNNRegressor(aggregate="median", column_weights={0: 2}),
        vecinos.KNNRegressorCV(np.array([2, 3]), cv="loo", scale=None),
        vecinos.NearestNeighbors(metric="mahalanobis"),
    ],
)
def test_every_estimator_opens_whole(model, tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 3))
    loaded = reloaded(model.fit(X, (X[:, 0] > 0).astype(np.int8)), tmp_path)
    assert type(loaded) is type(model)
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    np.testing.assert_equal(loaded.kneighbors(X + 1), model.kneighbors(X + 1))
    if hasattr(model, "predict"):
        np.testing.assert_array_equal(loaded.predict(X + 1), model.predict(X + 1), strict=True)


def test_the_same_training_gives_the_same_bytes(penguins, tmp_path):
    for name in "ab":
        vecinos.save(vecinos.KNNClassifierCV(cv=3).fit(*penguins), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def with_identifiers():
    random = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "name": [f"Person {row}" for row in range(60)],
            "email": [f"user{row}@example.org" for row in range(60)],
            "size": [1e7, *random.normal(size=59)],
            "town": ["Alder", "Birch"] * 30,
        }
    )
    return vecinos.KNNRegressorCV([3], cv=2).fit(X, random.normal(size=60))


def test_notices_are_saved(tmp_path):
    model = with_identifiers()
    assert {"identifier", "outliers"} <= {notice.kind for notice in model.fitted_.notices}
    assert reloaded(model, tmp_path).fitted_.notices == model.fitted_.notices


def test_a_notice_of_an_unknown_kind_loads_and_prints(tmp_path):
    model, notice = with_identifiers(), Notice("from_a_later_release", columns=("town",))
    model = type(model).from_fitted(replace(model.fitted_, notices=(notice,)))
    assert str(reloaded(model, tmp_path).fitted_.notices[0]) == "from_a_later_release: 'town'"


@pytest.mark.parametrize(
    ("column", "cell", "is_held"),
    [
        ("town", "Birch", True),
        ("name", "Person 7", True),
        ("email", "user7@example.org", False),  # This identifier is not kept.
        ("town", "ask Ana", False),  # No training row has this cell.
        ("dropped", "555-0100", False),
    ],
)
def test_a_notice_adds_no_cell_to_the_file(column, cell, is_held, tmp_path):
    model = with_identifiers()
    notice = Notice("word_among_numbers", columns=(column,), cells=(cell,), remedy={"na": [cell]})
    model = type(model).from_fitted(replace(model.fitted_, notices=(notice,)))
    (loaded,) = reloaded(model, tmp_path).fitted_.notices
    assert loaded == (notice if is_held else notice.without_cells())
    assert (cell.encode() in (tmp_path / "m.vecinos").read_bytes()) == is_held


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "is damaged: it is cut short"),
        (lambda data: data[:200] + b"\xff\xff" + data[202:], "is damaged"),
        (lambda data: b"", "is not a vecinos model file"),
        (lambda data: b"\x80\x04a pickle", "is not a vecinos model file"),
        (
            lambda data: rewritten(data, lambda d, _: d.update(format="other")),
            "is not a vecinos model file",
        ),
        (
            lambda data: rewritten(data, lambda d, _: d.update(format_version=99)),
            "version 99, from a newer vecinos",
        ),
        (
            lambda data: rewritten(data, lambda d, _: d["model"].update(estimator="os.system")),
            "its estimator cannot be right",
        ),
        (
            lambda data: rewritten(data, lambda _, m: m.update({"arrays/0": bytes(2**27)})),
            "its own size plus 64 MiB",
        ),
    ],
)
def test_a_truncated_foreign_or_newer_file_is_refused(saved, tmp_path, damage, message):
    (tmp_path / "m").write_bytes(damage(saved))
    with pytest.raises(VecinosError, match=message):
        vecinos.load(tmp_path / "m")


def places(node):
    for key in (
        range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ()
    ):
        yield node, key
        yield from places(node[key])


def test_any_edit_gives_a_clear_error_or_a_model_that_works(saved, penguins, tmp_path):
    random, refused = np.random.default_rng(0), 0
    junk = [None, -1, 0, 10**6, 0.5, float("nan"), "x", [], [3], {}, True, "<i4", "nominal"]

    def edit(document, members):
        if random.random() < 0.3:
            name = random.choice([name for name in members if name != "model.json"])
            cells = np.frombuffer(members[name], np.int32).copy()
            cells[random.integers(len(cells))] = random.choice([-1, 3, 2**30, 0x7FF00000])
            members[name] = cells.tobytes()
        else:
            node, key = (found := list(places(document)))[random.integers(len(found))]
            node[key] = junk[random.integers(len(junk))]

    for _ in range(400):
        (tmp_path / "m").write_bytes(rewritten(saved, edit))
        try:
            model = vecinos.load(tmp_path / "m")
            model.summary(), model.explain(penguins[0][:1]), model.predict_set(penguins[0][:1], 0.5)
            assert model.predict_proba(penguins[0][:5]).sum(axis=1) == pytest.approx([1] * 5)
        except VecinosError:
            refused += 1
    assert 200 < refused < 400


def test_a_failed_save_leaves_the_earlier_file(saved, penguins, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_bytes(saved)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(VecinosError, match="No space left"):
        vecinos.save(vecinos.KNNClassifier().fit(*penguins), tmp_path / "m")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("m", saved)]
