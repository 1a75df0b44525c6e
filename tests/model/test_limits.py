"""`within`, against a plain loop over the training rows."""

import datetime
import pickle

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from limited_tables import DAY, any_limits, distances, eligible, sales, without_filters
from sklearn.model_selection import KFold

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.mark.parametrize("seed", range(24))
def test_any_limits_match_a_loop_through_saving(seed, tmp_path):
    random = np.random.default_rng(seed)
    (X, y), (queries, _) = (sales(random, n, copies=seed % 3 == 0) for n in (300, 60))
    limits, k = any_limits(random), int(random.integers(1, 9))
    metric, weights = ["euclidean", "manhattan"][seed % 2], ["uniform", "distance"][seed % 4 // 2]
    options = {"metric": metric, "weights": weights, "scale": None, **without_filters(), **limits}
    model = vecinos.KNNRegressor(k, **options).fit(X, y)
    apart = np.where(eligible(X, queries, **limits), distances(X, queries, metric), np.inf)
    answered = np.isfinite(apart).any(axis=1)
    expected = np.full(len(queries), np.nan)
    for at in np.flatnonzero(answered):
        rows = np.isfinite(apart[at])
        expected[at] = oracle.regress(apart[at, rows][None], y[rows], min(k, rows.sum()), weights)[
            0
        ]
    vecinos.save(model, tmp_path / "m.vecinos")
    for one in model, vecinos.load(tmp_path / "m.vecinos"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(one.predict(queries), expected)
    nearest = np.sort(apart, axis=1)[:, :k]
    np.testing.assert_allclose(
        model.kneighbors(queries)[0], np.where(nearest < np.inf, nearest, np.nan)
    )


@pytest.mark.parametrize(
    "limits",
    [
        {"within": {"sold": "900d"}},
        {"within": {"sold": "200d", "location": "6km"}},
        {"within": {"location": "1km"}},
        {"within": {"sqft": "30%", "beds": 2}, "earlier": "sold"},
        {"within": {"location": "9km"}, "same": "city", "earlier": "sold"},
    ],
)
def test_a_table_large_enough_for_trees_matches_a_loop(limits):
    random = np.random.default_rng(0)
    (X, _), (queries, _) = sales(random, 40_000), sales(random, 3000)
    model = vecinos.NearestNeighbors(7, scale=None, **without_filters(), **limits).fit(X)
    found, some = model.kneighbors(queries)[0][::60], queries[::60]
    apart = np.where(eligible(X, some, **limits), distances(X, some), np.nan)
    np.testing.assert_allclose(found, np.sort(apart, axis=1)[:, :7])


@pytest.mark.parametrize("seed", range(6))
def test_tuning_scores_what_a_refit_on_each_fold_predicts(seed):
    random = np.random.default_rng(seed)
    X, y = sales(random, 900 if seed else 6000, copies=seed == 1)
    options = without_filters() | any_limits(random)
    folds = list(KFold(3, shuffle=True, random_state=0).split(y))
    tuned = vecinos.KNNRegressorCV([4], cv=folds, weights="uniform", **options).fit(X, y)
    expected = np.empty(len(y))
    for train, test in folds:
        expected[test] = vecinos.KNNRegressor(4, **options).fit(X[train], y[train]).predict(X[test])
    held_out = tuned.fitted_.cv_result.held_out
    assert sorted(held_out.rows) == np.flatnonzero(~np.isnan(expected)).tolist()
    np.testing.assert_allclose(held_out.predicted, expected[held_out.rows])


def test_leaving_one_out_matches_a_loop():
    X, y = sales(np.random.default_rng(0), 400)
    limits = {"within": {"location": "3km", "sqft": "25%"}}
    options = {"cv": "loo", "scale": None, "weights": "uniform", **without_filters(), **limits}
    held_out = vecinos.KNNRegressorCV([1], **options).fit(X, y).fitted_.cv_result.held_out
    apart = np.where(
        eligible(X, X, **limits) & ~np.eye(len(y), dtype=bool), distances(X, X), np.inf
    )
    assert sorted(held_out.rows) == np.flatnonzero(np.isfinite(apart).any(axis=1)).tolist()
    np.testing.assert_allclose(held_out.predicted, y[apart.argmin(axis=1)][held_out.rows])


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("kind", [vecinos.AutoKNNRegressor, vecinos.AutoKNNClassifier])
def test_auto_explains_with_the_nearest_eligible_rows(kind, adjust, tmp_path):
    random = np.random.default_rng(1)
    (X, y), (queries, _) = sales(random, 400), sales(random, 40)
    limits = {"within": {"location": "3km", "sold": "1y"}, "earlier": "sold"}
    y = y if kind is vecinos.AutoKNNRegressor else y > np.median(y)
    vecinos.save(kind(adjust=adjust, n_neighbors=8, **limits).fit(X, y), tmp_path / "m.vecinos")
    table = vecinos.load(tmp_path / "m.vecinos").explain_table(queries, coverage=0.8)
    pairs, allowed = table.drop_nulls("neighbor"), eligible(X, queries, **limits)
    assert allowed[pairs["query"], pairs["neighbor"]].all()
    counts = np.bincount(pairs["query"], minlength=len(queries))
    assert (counts >= np.minimum(allowed.sum(axis=1), 8)).all()
    assert 0 < (counts == 0).sum() == table["prediction"].null_count()


def test_an_interval_is_wider_where_few_rows_are_within_the_limit():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"x": random.normal(size=600), "day": [*random.uniform(0, 99, 599), 500]})
    options = {"within": {"day": 20}, "column_weights": {"day": 0}}
    model = vecinos.KNNRegressorCV([10], cv=3, **options).fit(X, X["x"] + random.normal(size=600))
    queries = pl.DataFrame({"x": [X["x"][-1]] * 3, "day": [50, 500, 900]})
    many, one, none = np.diff(model.predict_interval(queries, 0.5))[:, 0]
    assert one > many and np.isnan(none)


def rows_within(cells, query, limit, **options):
    X = pl.DataFrame({"a": cells, "x": np.arange(len(cells)) ** 2.0})
    model = vecinos.NearestNeighbors(len(cells), within={"a": limit}, **options).fit(X)
    rows = model.kneighbors(pl.DataFrame({"a": [query], "x": [0.0]}))[1][0]
    return sorted(rows[rows >= 0])


DATES = [datetime.date(*day) for day in [(2023, 2, 27), (2023, 2, 28), (2023, 3, 1), (2025, 3, 1)]]
LEAP_DAY = datetime.date(2024, 2, 29)


@pytest.mark.parametrize(
    ("cells", "query", "limit", "expected"),
    [
        ([0.1, 0.5, 0.500001, None], 0.3, 0.2, [0, 1]),
        ([0.1, 0.5, 0.6], 0.3, "0,2", [0, 1]),
        ([79, 80, 120, 121], 100, "20 %", [1, 2]),
        ([-121, -120, 0], -100, "20%", [1]),
        ([0.0, 1e-9, 3], 0, 0, [0]),
        ([1, 2, 3], None, 9, []),
        ([1.7e12, 1.7e12 + 1, 1.7e12 + 2], 1.7e12, 1, [0, 1]),
        (["80 m²", "95 m²", "120 m²"], "90 m²", "10 m²", [0, 1]),
        (DATES, LEAP_DAY, "365d", [2]),
        (DATES, LEAP_DAY, "1 año", [1, 2]),
        (DATES, LEAP_DAY, np.timedelta64(12, "M"), [1, 2]),
        (DATES, LEAP_DAY, 366 * DAY, [1, 2, 3]),
        (DATES, LEAP_DAY, pd.Timedelta(hours=365 * 24 + 5), [2]),
        ([DAY / 24, DAY / 12, DAY], DAY / 24, "60min", [0, 1]),
    ],
)
def test_a_limit_includes_its_ends(cells, query, limit, expected):
    assert rows_within(cells, query, limit) == expected


def test_ordered_levels_are_limited_by_steps():
    levels = ["low", "mid", "high", "top"]
    assert rows_within(levels, "mid", 1, column_types={"a": levels}) == [0, 1, 2]


def test_a_duration_is_saved(tmp_path):
    X, y = sales(np.random.default_rng(0), 80)
    model = vecinos.KNNRegressor(within={"sold": 90.5 * DAY}).fit(X, y)
    vecinos.save(model, tmp_path / "m.vecinos")
    np.testing.assert_array_equal(vecinos.load(tmp_path / "m.vecinos").predict(X), model.predict(X))


def test_places_are_near_across_the_date_line_and_the_pole():
    X = pl.DataFrame({"lat": [0.0, 0, 89.999, 0], "lon": [179.999, 180.002, 10, 179.9]})
    model = vecinos.NearestNeighbors(3, within={"location": "500 m"}).fit(X)
    rows = model.kneighbors(pl.DataFrame({"lat": [0.0, 89.999], "lon": [-179.999, -170]}))[1]
    assert np.sort(rows).tolist() == [[-1, 0, 1], [-1, -1, 2]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": {"sold": "20%"}}, "wrong kind of limit for dates.*365d"),
        ({"within": {"sold": 365}}, "wrong kind of limit for dates"),
        ({"within": {"sold": "1.5mo"}}, "months whole"),
        ({"within": {"sqft": "2km"}}, "wrong kind of limit for numbers"),
        ({"within": {"sqft": "3d"}}, "wrong kind of limit for numbers"),
        ({"within": {"location": 2}}, "wrong kind of limit for a location.*2km"),
        ({"within": {"city": 1}}, "categories with no order; to match them, name it in same"),
        *(({"within": {"sqft": bad}}, "is not a limit") for bad in (-1, "1,500", "", True, None)),
        ({"within": {"sqft": np.nan}}, "is not a limit"),
        ({"within": {"sqf": 1}}, "did you mean 'sqft'"),
        ({"within": "sqft"}, "must be a dict"),
        ({"within": {"beds": 1}, "same": "beds"}, "both the same and within"),
        ({"within": {"location": "2km"}, "location": ("sqft", "lon")}, "off the globe"),
        ({"within": {"location": "0km"}}, "nothing can be scored; widen the limits"),
    ],
)
def test_a_bad_limit_is_refused(options, message):
    with pytest.raises(vecinos.VecinosError, match=message):
        vecinos.KNNRegressorCV(cv=2, **options).fit(*sales(np.random.default_rng(0), 60))


def test_a_place_must_be_named_and_on_the_globe():
    X, y = sales(np.random.default_rng(0), 60)
    model = vecinos.KNNRegressor(within={"location": "2km"})
    with pytest.raises(vecinos.VecinosError, match="do not show one latitude"):
        model.fit(X.rename({"lat": "north"}), y)
    wrong = X.with_columns(X["lat"].scatter(3, 140.5))
    for job in (lambda: model.fit(wrong, y)), (lambda: model.fit(X, y).predict(wrong)):
        with pytest.raises(
            vecinos.VecinosError, match=r"'lat' holds 140\.5 in row 3, which is off"
        ):
            job()


def test_the_command_gives_what_the_library_does(cli):
    X, y = sales(np.random.default_rng(0), 200)
    X.rename({"lat": "N", "lon": "E"}).with_columns(price=y).write_csv("t.csv")
    limits = "--within", "Location=3,5km,SOLD=1y", "--within", "sqft=30%", "--location", "n,e"
    shown = cli("train", "t.csv", "-t", "price", "--features", "a,b", "-k", "3", *limits, "-o", "m")
    assert "'sqft' within 30% and 'sold' within 1y and a location within 3.5km" in " ".join(
        shown.out.split()
    )
    cli("predict", "m", "t.csv", "-o", "out.csv")
    within = {"location": "3.5km", "sold": "1y", "sqft": "30%"}
    weights = vecinos.load("m").best_params_["weights"]
    model = vecinos.KNNRegressor(3, weights=weights, within=within, **without_filters()).fit(X, y)
    np.testing.assert_allclose(pl.read_csv("out.csv")["prediction"], model.predict(X))
