"""Dates: validation forward in time, and queries beyond the training range."""

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold

import vecinos
from vecinos import VecinosError

pytestmark = pytest.mark.usefixtures("quietly")
START = np.datetime64("2020-01-01")
LATER = pl.DataFrame({"date": START + np.array([700]), "x": [0.0]})


def walk(rows=600, seed=3, name="date"):
    random = np.random.default_rng(seed)
    y = random.normal(size=rows).cumsum().round(3)
    table = pl.DataFrame({name: START + np.arange(rows), "x": random.normal(size=rows), "y": y})
    return table.sample(fraction=1, shuffle=True, seed=0)


def steady(rows, seed, start=START):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    moments = start.astype("datetime64[ms]") + 1000 * random.integers(0, 3600, rows)
    labels = np.where(a + b + random.normal(size=rows) > 0, "yes", "no")
    return pl.DataFrame({"stamp": moments, "a": a, "b": b, "y": labels})


def test_a_random_walk_is_scored_on_later_rows(train):
    trained = train(walk(), "y")
    check = trained.model.time_check_
    assert check.is_headline and check.forward_score == trained.model.best_score_
    assert check.forward_score > 2 * check.random_score and trained.score("r2") < 0
    assert trained.said("later rows", "random folds") and "later rows" in trained.model.summary()
    assert np.ptp(trained.model.predict_interval(LATER)) > 2 * check.forward_score


def test_a_model_without_folds_sizes_its_intervals_on_later_rows():
    X, y = walk().drop("y"), walk()["y"]
    for model in (vecinos.KNNRegressor(), vecinos.AutoKNNRegressor()):
        assert np.ptp(model.fit(X, y).predict_interval(LATER)) > 15


@pytest.mark.parametrize(
    ("table", "groups"),
    [
        (walk(name="fecha_nacimiento"), None),
        (walk().with_columns(due=pl.col("date") + pl.duration(days=30)), None),
        (walk(), np.arange(600) // 3),
    ],
)
def test_no_name_second_date_or_groups_settles_the_order(table, groups):
    model = vecinos.KNNRegressorCV().fit(table.drop("y"), table["y"], groups=groups)
    check = model.time_check_
    assert check.is_headline and model.best_score_ == check.forward_score > check.random_score


@pytest.mark.parametrize("cv", [5, KFold(3, shuffle=True, random_state=0)])
def test_both_scores_are_shown_if_the_user_chose_the_folds(cv):
    model = vecinos.KNNRegressorCV(cv=cv).fit(walk().drop("y"), walk()["y"])
    check = model.time_check_
    assert not check.is_headline and model.best_score_ == check.random_score < check.forward_score


def test_a_date_that_means_nothing_changes_no_fold():
    for seed in range(12):
        table = steady(150 * (1 + seed % 4), seed)
        assert vecinos.KNNClassifierCV().fit(table.drop("y"), table["y"]).time_check_ is None


@pytest.mark.parametrize("cv", ["time", KFold(3), "loo"])
@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_folds_are_the_naive_loop(cv, metric):
    table = walk(90 if cv == "loo" else 900)
    X, y = table.drop("y"), table["y"].to_numpy()
    model = vecinos.KNNRegressorCV(4, cv=cv, metric=metric, weights="distance").fit(X, y)
    errors = []
    for train, test in model.fitted_.cv_result.folds:
        plain = vecinos.KNNRegressor(4, metric=metric, weights="distance").fit(X[train], y[train])
        errors.append(plain.predict(X[test]) - y[test])
        assert cv != "time" or X["date"][train].max() < X["date"][test].min()
    errors = [np.concatenate(errors)] if cv == "loo" else errors
    assert model.best_score_ == pytest.approx(np.mean([np.sqrt(np.mean(e**2)) for e in errors]))


def test_time_is_a_name_values_or_an_option(cli, tmp_path):
    X, y = walk().drop("y"), walk()["y"]
    expected = vecinos.KNNRegressorCV(cv="time").fit(X, y).best_score_
    for time in ("date", X["date"], X["date"].cast(pl.String), X["date"].cast(pl.Int64).to_list()):
        assert vecinos.KNNRegressorCV().fit(X, y, time=time).best_score_ == expected
    walk().write_csv(tmp_path / "t.csv")
    command = "train", "t.csv", "-t", "y", "--time", "date", "--json"
    assert cli(*command).json["best_score"] == pytest.approx(expected)
    assert cli(*command, "--drop", "date").json["columns"] == {"x": "numeric"}
    assert cli(*command, "--auto", "--folds", 3).json["resampling"] == "3 folds forward in time"
    assert cli(*command, "--holdout", 0.2).json["n_rows_scored"] == 120


@pytest.mark.parametrize(
    ("options", "time", "message"),
    [
        ({"cv": "time"}, None, "no column of dates"),
        ({}, "when", "no column"),
        ({}, [1] * 40, "fewer than two"),
        ({}, ["soon", "late"] * 20, "holds text"),
        ({"cv": "loo"}, range(40), "draws its own folds"),
    ],
)
def test_time_that_orders_nothing_is_refused(options, time, message):
    with pytest.raises(VecinosError, match=message):
        vecinos.KNNRegressorCV(**options).fit(walk(40)[["x"]], walk(40)["y"], time=time)


def test_later_queries_are_not_drowned_by_their_date(train):
    model, later = train(steady(500, 0), "y").model, steady(1500, 1, START + 60)
    at_the_end = later.with_columns(stamp=steady(500, 0)["stamp"].max())
    assert model.predict_table(later).equals(model.predict_table(at_the_end))
    assert model.evaluate(later, later["y"]).scores["roc_auc"] > 0.85


def test_later_queries_do_not_seek_out_blank_dates():
    table = steady(1000, 0).with_columns(pl.when(pl.int_range(1000) >= 60).then("stamp"))
    X, later = table.drop("y"), steady(200, 1, START + 365).drop("y")
    model = vecinos.KNNClassifier(10, metric="gower").fit(X, table["y"])
    assert (model.kneighbors(later, return_distance=False) < 60).mean() < 0.15
    assert model.is_far(later).all() and model.explain(later[:1])[0].far_from_training
    assert vecinos.pairwise_distances(X[60:], later, "gower").min() > 1000
    declared = vecinos.KNNClassifier(10, metric="gower", column_types={"stamp": "numeric"})
    assert (declared.fit(X, table["y"]).kneighbors(later)[1] < 60).all()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_dates_that_a_frame_holds_as_text_are_dates(dtype):
    days = np.repeat(np.arange(100), 4)
    dates = pl.DataFrame({"day": np.datetime64("2024-01-01") + days})
    y = np.random.default_rng(0).normal(size=100).cumsum()[days] + np.arange(400) / 1000
    as_dates = vecinos.KNNRegressorCV().fit(dates, y)
    as_text = vecinos.KNNRegressorCV().fit(dates.cast(pl.String).cast(dtype), y)
    assert as_text.time_check_ == as_dates.time_check_
    assert as_text.time_check_.is_headline
    assert (as_text.predict(dates.cast(pl.String)) == as_dates.predict(dates)).all()
