"""Test rows choose nothing. The oracle is a model that was trained without ever seeing them."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_squared_error, roc_auc_score

import vecinos
from vecinos import workflows
from vecinos.workflows import frames

pytestmark = pytest.mark.usefixtures("quietly")


def table(n=200, seed=0):
    random = np.random.default_rng(seed)
    x, z, colour = random.normal(size=n), random.normal(size=n), random.choice(list("rgb"), n)
    y = x + (colour == "r") + random.normal(size=n) / 2
    label = np.where(y > 1, "yes", "no")
    return pl.DataFrame({"x": x, "z": z, "colour": colour, "y": y, "label": label})


def set_aside(model):
    return np.setdiff1d(np.arange(model.dataset.n_rows_given), model.dataset.row_numbers)


def members(path):
    with zipfile.ZipFile(path) as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(found.pop("model.json")), found


@pytest.mark.parametrize(
    ("target", "other", "auto"),
    [("label", "y", False), ("y", "label", False), ("y", "label", True)],
)
def test_the_targets_of_a_test_file_change_nothing_but_its_score(tmp_path, target, other, auto):
    rows = table(160).drop(other)
    rows[:120].write_csv(tmp_path / "train.csv")
    test, saved = rows[120:], []
    changed = (
        test[target].reverse().scatter(0, None).scatter(1, "new" if target == "label" else 1e9)
    )
    for version in (test, test.with_columns(changed)):
        version.write_csv(tmp_path / "test.csv")
        paths = tmp_path / "train.csv", target, tmp_path / "m"
        workflows.train(*paths, test=tmp_path / "test.csv", cv=2, auto=auto)
        saved.append(members(tmp_path / "m"))
    workflows.train(*paths, cv=2, auto=auto)
    saved.append(members(tmp_path / "m"))
    first, second, none = (document["model"].pop("test") for document, _ in saved)
    assert first["scores"] != second["scores"] and none is None
    assert saved[0] == saved[1] == saved[2]


@pytest.mark.parametrize("kind", ["polars", "pandas", "dicts", "array"])
def test_a_share_gives_the_model_of_the_other_rows_alone(kind):
    rows = table()
    X, y = rows.select("x", "z", "colour"), rows["label"]
    given = {"polars": X, "pandas": X.to_pandas(), "dicts": X.to_dicts(), "array": X.to_numpy()}
    model = vecinos.KNNClassifierCV(cv=3).fit(given[kind], y, test=0.25)
    test, kept = set_aside(model.fitted_), model.fitted_.dataset.row_numbers
    alone = vecinos.KNNClassifierCV(cv=3).fit(X[kept], y[kept])
    assert len(test) == 50 and abs((y[test] == "yes").mean() - (y == "yes").mean()) <= 0.02
    assert (model.best_params_, model.best_score_) == (alone.best_params_, alone.best_score_)
    expected = roc_auc_score(y[test] == "yes", alone.predict_proba(X[test])[:, 1])
    assert model.test_score_ == pytest.approx(expected) == model.evaluate_test().scores["roc_auc"]
    np.testing.assert_array_equal(model.kneighbors(X)[1], kept[alone.kneighbors(X)[1]])


def test_the_test_rows_of_a_file_type_no_column_and_are_not_saved(tmp_path):
    rows = table().drop("label").with_columns(n=(pl.int_range(200) * 7 % 23).cast(str))
    path = tmp_path / "t.csv"
    rows.write_csv(path)
    clean = workflows.train(path, "y", test=0.2, cv=2).model
    test = set_aside(clean)
    # Read with the others, these cells would make a level, a column of codes and an outlier.
    rows = rows.with_columns(
        rows["colour"].scatter(test[:5], "SECRET"),
        rows["n"].scatter(test, "007"),
        rows["z"].scatter(test[3], 1e6),
    )
    rows.write_csv(path)
    heard = []
    with vecinos.notices.listening(heard.append):
        model = workflows.train(path, "y", tmp_path / "m", test=0.2, cv=2).model
    assert model.schema == clean.schema and model.notices == clean.notices
    assert model.cv_result.best_score == clean.cv_result.best_score
    assert any(str(one).startswith("in the test rows") and "SECRET" in str(one) for one in heard)
    assert "SECRET" not in json.dumps(members(tmp_path / "m")[0])
    loaded = vecinos.load(tmp_path / "m")
    assert loaded.test_scores_ == model.test.scores and loaded.n_samples_fit_ == 160
    assert "40 more set aside" in loaded.summary() and "does not hold them" in loaded.summary()
    with pytest.raises(vecinos.VecinosError, match="holds no test rows"):
        loaded.evaluate_test()


def test_the_index_labels_of_test_rows_are_not_saved(tmp_path):
    rows = table().to_pandas().rename(index="person {:03}".format)
    model = vecinos.KNNRegressorCV(cv=2).fit(rows[["x", "z"]], rows["y"], test=0.2)
    vecinos.save(model, tmp_path / "m")
    saved = json.dumps(members(tmp_path / "m")[0])
    lacking = [at for at, name in enumerate(rows.index) if name not in saved]
    assert lacking == set_aside(model.fitted_).tolist()


def test_notices_number_the_rows_of_the_whole_table():
    rows = table()
    X, y = rows.select("x", "z"), rows["y"].scatter([0, 1], None)
    model, notices = frames.train(X, y, test=0.2, cv=2)
    assert [(one.kind, one.count) for one in notices] == [("unlabelled_rows", 2)]
    assert model.n_left_out == 2
    row = int(set_aside(model)[-3])
    blank = X.with_columns(X[name].scatter(row, None) for name in X.columns)
    assert frames.train(blank, y, test=0.2, cv=2).notices[-1].rows == (row,)


def test_the_test_is_weighted_as_training_is():
    rows, weights = table(), np.random.default_rng(1).uniform(0.1, 5, 200)
    X, y = rows.select("x", "z"), rows["y"]
    model = vecinos.KNNRegressorCV(cv=2).fit(X, y, weights, test=0.2)
    test = set_aside(model.fitted_)
    squared = mean_squared_error(y[test], model.predict(X[test]), sample_weight=weights[test])
    assert model.test_score_ == pytest.approx(squared**0.5)


@pytest.mark.parametrize("how", ["declared", "found", "copies"])
def test_no_group_is_on_both_sides(how):
    rows, groups = table(), np.arange(200) % 50
    X, y = rows.select("x", "z"), rows["y"]
    if how == "found":
        X = X.with_columns(patient_id=pl.Series([f"P{code}" for code in groups]))
    if how == "copies":
        X, y = X[groups], y[groups]
    model = frames.train(X, y, groups=groups if how == "declared" else None, test=0.2, cv=2).value
    test = set_aside(model)
    assert len(test) == 40 and not np.isin(groups[test], groups[model.dataset.row_numbers]).any()


@pytest.mark.parametrize("seed", range(4))
def test_a_class_of_two_rows_stays_in_training(seed):
    rows = table(40)
    y = rows["label"].scatter([3, 9], "rare")
    model = frames.train(rows.select("x"), y, test=0.5, cv=2, random_state=seed).value
    assert not np.isin([3, 9], set_aside(model)).any()


@pytest.mark.parametrize("drift", [0, 1])
def test_the_latest_rows_are_tested_if_time_is_given_or_matters(drift):
    rows, days = table(300), np.random.default_rng(2).permutation(300)
    X = rows.select("x", sold=np.datetime64("2020-01-01") + days)
    y = rows["x"] + drift * days / 20 + rows["z"] / 5
    asked = frames.train(X, y, time="sold", test=0.2, n_neighbors=5).value
    assert sorted(days[set_aside(asked)]) == list(range(240, 300))
    found, notices = frames.train(X, y, test=0.2, n_neighbors=5)
    assert ("tested_on_latest" in [one.kind for one in notices]) == bool(drift)
    assert (
        (days[set_aside(found)].min() == 240) == found.cv_result.resampling.forward == bool(drift)
    )
    random = frames.train(X, y, test=0.2, n_neighbors=5, cv=10).value
    assert days[set_aside(random)].min() < 100


def test_with_time_and_groups_the_test_is_later_and_of_other_groups():
    rows, (days, shops) = table(400), np.divmod(np.arange(400), 40)
    X = rows.select("x", patient_id=pl.Series([f"P{code}" for code in shops]))
    model, notices = frames.train(X, rows["y"], time=days, test=0.2, n_neighbors=5)
    kept = model.dataset.row_numbers
    assert days[kept].max() == 7 and len(set(shops[kept])) == 32
    assert model.test.n_rows == 16 and notices[0].count == 400 - len(kept) - 16


def test_a_test_of_training_rows_is_called_optimistic():
    X, y = table().select("x", "z"), table()["y"]
    model = vecinos.KNNRegressorCV(cv=2).fit(X, y, test=(X, y))
    assert "optimistic: 200 of its rows" in model.summary()


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (1.5, "between 0 and 1"),
        (0.001, "takes no row"),
        ("x", "a pair"),
        (([[1]], [1, 2]), "has 2"),
    ],
)
def test_a_bad_test_is_refused(test, message):
    with pytest.raises(vecinos.VecinosError, match=message):
        frames.train(table().select("x"), table()["y"], test=test)


def test_a_test_file_that_lacks_a_column_is_refused_before_training(tmp_path, monkeypatch):
    table().write_csv(tmp_path / "a.csv")
    table().drop("z").write_csv(tmp_path / "b.csv")
    monkeypatch.setattr("vecinos.model_selection.assessing.train", None)
    with pytest.raises(vecinos.VecinosError, match=r"b\.csv.* lacks column 'z'"):
        workflows.train(tmp_path / "a.csv", "y", test=tmp_path / "b.csv")
    with pytest.raises(vecinos.VecinosError, match="need their known target"):
        workflows.train(tmp_path / "a.csv", "z", test=tmp_path / "b.csv")


def overlaps(model):
    return {one.kind: one.count for one in model.notices if one.kind.startswith("test_")}


def test_a_test_file_is_checked_against_the_declared_groups_and_times(tmp_path):
    at = np.arange(200)
    rows = table().select("x", "y", shop=at // 4, day=np.datetime64("2020-01-01") + at)
    rows[:150].write_csv(tmp_path / "a.csv")
    paths = tmp_path / "a.csv", "y", tmp_path / "m"
    columns = workflows.Columns(group="shop", time="day", drop=["day"])
    early = rows.with_columns(pl.col("day") - pl.duration(days=10))
    for test, expected in (
        (rows[152:], {}),
        (early[150:].drop("shop", "day"), {}),
        (early[150:], {"test_of_known_groups": 2, "test_within_the_period": 9}),
    ):
        test.write_csv(tmp_path / "b.csv")
        workflows.train(*paths, columns=columns, test=tmp_path / "b.csv", cv=2)
        loaded = vecinos.load(tmp_path / "m")
        assert overlaps(loaded.fitted_) == expected
        assert ("test is optimistic" in loaded.summary()) == bool(expected)


def test_given_test_rows_are_checked_against_what_training_found():
    rows, random = table(400), np.random.default_rng(3)
    ids, days = np.arange(400) % 80, random.permutation(400)
    X = rows.select("x", patient_id=pl.Series([f"P{code}" for code in ids]))
    y = rows["x"] + 3 * random.normal(size=80)[ids]
    model = frames.train(X[:360], y[:360], test=(X[360:], y[360:]), n_neighbors=3).value
    assert overlaps(model) == {"test_of_known_groups": 40}
    X, y = rows.select("x", sold=np.datetime64("2020-01-01") + days), rows["x"] + days / 20
    for is_test, expected in (days % 10 == 0, {"test_within_the_period": 40}), (days >= 360, {}):
        test = X.filter(is_test), y.filter(is_test)
        model = frames.train(X.filter(~is_test), y.filter(~is_test), test=test, n_neighbors=3).value
        assert overlaps(model) == expected


@pytest.mark.parametrize(
    "options",
    [{"n_neighbors": 5, "n_repeats": 1}, pytest.param({"auto": True}, marks=pytest.mark.slow)],
)
def test_a_test_of_the_latest_rows_stands_beside_forward_folds(options):
    """Only the test's own period drifts, so the earlier rows would keep their random folds."""
    rows, days = table(300), np.arange(300)
    X = rows.select("x", sold=np.datetime64("2020-01-01") + days)
    y = rows["x"] + rows["z"] / 5 + 5 * (days >= 250)
    model = frames.train(X, y, test=0.2, **options).value
    assert set_aside(model).min() == 240 and model.cv_result.resampling.forward
    assert model.cv_result.time_check is None


def test_a_test_file_does_not_settle_the_order_of_dates(tmp_path):
    rows = table(60).select("x", "y", sold=pl.Series([f"{n % 12 + 1}/3/2020" for n in range(60)]))
    dates = rows["sold"].scatter(59, "25/3/2020")
    rows.with_columns(dates).write_csv(tmp_path / "a.csv")
    rows.with_columns(sold=pl.lit("3/25/2020")).write_csv(tmp_path / "b.csv")
    model = workflows.train(tmp_path / "a.csv", "y", test=tmp_path / "b.csv", cv=2).model
    assert model.schema.file_format.date_order == "dmy"
