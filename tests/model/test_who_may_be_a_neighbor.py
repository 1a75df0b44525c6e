"""`same` and `earlier`, against a loop over the queries."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import VecinosError, VecinosWarning

pytestmark = pytest.mark.usefixtures("quietly")
CONSTRAINTS = [
    {"same": "city"},
    {"earlier": "day"},
    {"same": ["city", "floor"], "earlier": "day"},
]
each_constraint = pytest.mark.parametrize("rules", CONSTRAINTS, ids=["same", "earlier", "both"])
OFF_THE_DISTANCE = {"column_weights": {"city": 0, "floor": 0, "day": 0}}


def table(seed, rows, coarse=False):
    """Cities of very unequal sizes, tied days, and blanks in both. A coarse one has copies."""
    random = np.random.default_rng(seed)
    points = random.integers(2, 5, (rows, 2)) * 1.0 if coarse else random.normal(size=(rows, 2))
    city = np.minimum(random.zipf(1.7, rows), 40)
    day = random.integers(2, 6 if coarse else 300, rows) + 0.5
    X = pd.DataFrame(points, columns=["a", "b"]).assign(
        city=np.where(random.random(rows) < 0.02, None, [f"c{n}" for n in city]),
        floor=random.integers(3, 5, rows),
        day=np.where(random.random(rows) < 0.02, np.nan, day),
    )
    return X, points[:, 0] + city % 3 + random.normal(size=rows)


def distances(X, queries, rules, scaled=False):
    """(queries, rows): infinite where the row is not eligible."""
    rows, asked = X[["a", "b"]].to_numpy(), queries[["a", "b"]].to_numpy()
    gaps = (asked[:, None] - rows) / (rows.std(axis=0) if scaled else 1)
    eligible = np.ones((len(asked), len(rows)), bool)
    for name in np.atleast_1d(rules.get("same", [])):
        codes = pd.factorize(pd.concat([queries[name], X[name]]))[0]
        mine, theirs = codes[: len(asked), None], codes[len(asked) :]
        eligible &= (mine == theirs) & (mine >= 0)
    if "earlier" in rules:
        eligible &= X["day"].to_numpy() < queries["day"].to_numpy()[:, None]
    return np.where(eligible, np.sqrt(np.square(gaps).sum(axis=2)), np.inf)


def voters(line, k):
    eligible = np.sort(line[np.isfinite(line)])
    return np.flatnonzero(line <= eligible[:k].max(initial=-1) * (1 + 1e-4) ** 0.5)


def means(matrix, y, k):
    return np.array([y[v].mean() if len(v := voters(line, k)) else np.nan for line in matrix])


@each_constraint
@pytest.mark.parametrize(("rows", "coarse"), [(40, False), (1500, False), (1500, True)])
def test_the_search_is_a_sort_of_the_eligible_rows(rules, rows, coarse):
    (X, _), (queries, _) = table(0, rows, coarse), table(1, 300, coarse)
    model = vecinos.NearestNeighbors(7, scale=None, **rules, **OFF_THE_DISTANCE).fit(X)
    among_themselves = distances(X, X, rules)
    np.fill_diagonal(among_themselves, np.inf)
    for asked, matrix in ((queries, distances(X, queries, rules)), (None, among_themselves)):
        order = np.argsort(matrix, axis=1, kind="stable")[:, :7]
        nearest = np.take_along_axis(matrix, order, axis=1)
        found = model.kneighbors(asked)
        np.testing.assert_allclose(found[0], np.where(nearest < np.inf, nearest, np.nan))
        np.testing.assert_array_equal(found[1], np.where(nearest < np.inf, order, -1))
        lines = model.neighbors_table(asked)
        assert lines["neighbor"].to_list() == order[nearest < np.inf].tolist()
        assert lines["query"].to_list() == np.nonzero(nearest < np.inf)[0].tolist()


def test_rows_that_are_near_only_in_the_future():
    """Time is the whole distance, so the nearest half of the candidates is always dropped."""
    days = np.random.default_rng(0).permutation(20_000) + 0.5
    model = vecinos.NearestNeighbors(3, earlier=0, scale=None).fit(days[:, None])
    found = model.kneighbors()[1]
    wanted = days[:, None] - [1, 2, 3]
    np.testing.assert_array_equal(
        np.where(found < 0, -1, days[found]), np.where(wanted < 0, -1, wanted)
    )


@each_constraint
@pytest.mark.parametrize("coarse", [False, True])
def test_predictions_are_the_vote_of_the_eligible_rows(rules, coarse, tmp_path):
    (X, y), (queries, _) = table(2, 900, coarse), table(3, 200, coarse)
    matrix, settings = distances(X, queries, rules), {"scale": None, **rules, **OFF_THE_DISTANCE}
    model = vecinos.KNNRegressor(6, **settings).fit(X, y)
    vecinos.save(model, tmp_path / "m.vecinos")
    for one in (model, vecinos.load(tmp_path / "m.vecinos"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(one.predict(queries), means(matrix, y, 6))
    medians = [np.median(y[v]) if len(v := voters(line, 6)) else np.nan for line in matrix]
    by_median = vecinos.KNNRegressor(6, aggregate="median", **settings).fit(X, y)
    np.testing.assert_allclose(by_median.predict(queries), medians)
    classifier = vecinos.KNNClassifier(6, **settings).fit(X, y > 1)
    shares = means(matrix, y > 1, 6)
    np.testing.assert_allclose(classifier.predict_proba(queries)[:, 1], shares)
    assert [label is None for label in classifier.predict(queries)] == np.isnan(shares).tolist()


@pytest.mark.parametrize("weights", ["distance", "triangular", "gaussian", "rank"])
def test_too_few_eligible_rows_vote_as_a_table_of_them_would(weights):
    X, y = table(4, 200)
    model = vecinos.KNNRegressor(9, weights=weights, scale=None, same="city", **OFF_THE_DISTANCE)
    sizes = X["city"].value_counts()
    city = sizes[(sizes > 2) & (sizes < 9)].index[0]
    queries, own = table(5, 10)[0].assign(city=city), (X["city"] == city).to_numpy()
    found = model.fit(X, y).explain_table(queries)
    assert set(found["neighbor"]) == set(np.flatnonzero(own))
    if weights != "gaussian":  # whose width depends on k itself
        alone = vecinos.KNNRegressor(own.sum(), weights=weights, scale=None)
        expected = alone.fit(X.loc[own, ["a", "b"]], y[own]).predict(queries)
        np.testing.assert_allclose(model.predict(queries), expected)


@each_constraint
@pytest.mark.parametrize(("rows", "coarse"), [(60, False), (1200, False), (600, True)])
@pytest.mark.parametrize("cv", [4, "bootstrap"])
def test_held_out_scores_are_those_of_refitting(rules, rows, coarse, cv):
    X, y = table(6, rows, coarse)
    model = vecinos.KNNRegressorCV([1, 4], cv=cv, n_repeats=2, **rules, **OFF_THE_DISTANCE)
    result = model.fit(X, y).fitted_.cv_result
    for fold, (train, test) in enumerate(result.folds):
        matrix = distances(X.iloc[train], X.iloc[test], rules, scaled=True)
        expected = [np.nanmean(abs(means(matrix, y[train], k) - y[test])) for k in (1, 4)]
        np.testing.assert_allclose(model.cv_results_[f"split{fold}_test_mae"], expected)


@each_constraint
@pytest.mark.parametrize("scale", [None, "standard"])
def test_leaving_one_out(rules, scale):
    X, y = table(7, 150)
    expected = []
    for row in range(len(X)):
        others = np.arange(len(X)) != row
        matrix = distances(X[others], X[~others], rules, scaled=bool(scale))
        expected.append(means(matrix, y[others], 3)[0])
    settings = {"scale": scale, **rules, **OFF_THE_DISTANCE}
    models = [vecinos.KNNRegressorCV(3, cv="loo", **settings)]
    models += [] if scale else [vecinos.KNNRegressor(3, **settings)]
    for model in models:
        held_out = model.fit(X, y).evaluate_held_out().predictions
        assert held_out.rows.tolist() == np.flatnonzero(~np.isnan(expected)).tolist()
        np.testing.assert_allclose(held_out.predicted, np.array(expected)[held_out.rows])


@each_constraint
@pytest.mark.parametrize("grouped", [False, True])
def test_auto_votes_and_chooses_among_eligible_rows(rules, grouped):
    (X, y), (queries, _) = table(8, 300), table(9, 40)
    groups = np.arange(len(X)) // 3 if grouped else None
    model = vecinos.AutoKNNRegressor(outer_cv=2, **rules).fit(X, y, groups=groups)
    eligible = np.isfinite(distances(X, queries, rules))
    lines = model.explain_table(queries).drop_nulls("neighbor")
    assert eligible[lines["query"], lines["neighbor"]].all()
    assert np.isnan(model.predict(queries)).tolist() == (~eligible.any(axis=1)).tolist()
    able = set()
    for train, test in model.fitted_.cv_result.folds:
        able |= set(test[np.isfinite(distances(X.iloc[train], X.iloc[test], rules)).any(axis=1)])
    assert set(model.evaluate_held_out().predictions.rows) == able


def test_auto_chooses_k_for_the_constrained_vote():
    """Within a city the target is smooth. Across cities it is noise, which wants a large k."""
    random = np.random.default_rng(0)
    city, x = np.arange(800) % 20, random.uniform(0, 6, 800)
    X, y = pd.DataFrame({"x": x, "city": city}), np.sin(x) + 9 * random.normal(size=20)[city]
    assert vecinos.AutoKNNRegressor(same="city", adjust=False).fit(X, y).n_neighbors_ <= 8


def test_intervals_follow_the_errors_of_eligible_rows():
    random = np.random.default_rng(0)
    city, x = np.arange(4000) % 2, random.normal(size=4000)
    X, y = pd.DataFrame({"x": x, "city": city}), random.normal(size=4000) * (1 + 9 * city)
    model = vecinos.KNNRegressorCV(30, cv=5, same="city").fit(X[:2000], y[:2000])
    lower, upper = model.predict_interval(X[2000:], 0.9).T
    inside = (lower <= y[2000:]) & (y[2000:] <= upper)
    assert [inside[::2].mean(), inside[1::2].mean()] == pytest.approx([0.9, 0.9], abs=0.04)


@pytest.mark.parametrize("kind", ["KNNClassifierCV", "AutoKNNClassifier", "KNNRegressorCV"])
def test_rows_with_no_eligible_neighbor_are_blank_and_counted(kind):
    X, y = table(10, 200)
    settings = {"threshold": 0.3} if "Classifier" in kind else {}
    y = y > 1 if settings else y
    model = getattr(vecinos, kind)(same="city", **settings).fit(X, y)
    queries = X[:4].assign(city=["nowhere", "c1", None, "c1"])
    with pytest.warns(VecinosWarning, match="2 rows have no neighbour.*same 'city': row 0, row 2"):
        found = model.predict_table(queries, coverage=0.8)
    assert [set(row) == {None} for row in found.rows()] == [True, False, True, False]
    assert model.evaluate(queries, y[:4]).n_rows == 2
    assert "No training row is eligible" in str(model.explain(queries))
    assert model.explain(queries).to_frame()["query"].unique().sort().to_list() == [1, 3]
    for some in (queries[:1], queries[:0]):
        assert len(model.predict_table(some, coverage=0.8)) == len(some)
        assert model.explain_table(some)["note"].to_list() == ["no eligible row"] * len(some)
        assert len(model.explain(some)) == len(some)
        assert model.neighbors_table(some).is_empty()
    with pytest.raises(VecinosError, match="nothing to score"):
        model.score(queries[:1], y[:1])
    assert "city" not in vecinos.column_importance(model).columns


def test_a_query_of_blanks_keeps_to_its_city():
    X, y = table(11, 200)
    queries = X[:1].assign(a=np.nan, b=np.nan, floor=np.nan, day=np.nan, city="c2")
    model = vecinos.KNNRegressor(same="city").fit(X, y)
    with pytest.warns(VecinosWarning, match="rests on no more than the same 'city'"):
        assert set(model.explain_table(queries)["city"]) == {"c2"}


def test_a_subject_or_a_counter_can_constrain():
    """Either would otherwise be an identifier, and the subject's rows would be held out as one."""
    rows = np.arange(300)
    X = pl.DataFrame({"patient_id": [f"p{n}" for n in rows % 60], "id": rows, "x": np.sin(rows)})
    model = vecinos.KNNRegressorCV(2, same="patient_id", earlier="id").fit(X, rows % 60 * 1.5)
    assert model.best_score_ == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"same": "cty"}, "did you mean 'city'"),
        ({"earlier": "city"}, "text with no order"),
        ({"earlier": ["day", "a"]}, "takes one column"),
        ({"same": "day", "earlier": "day"}, "both the same and earlier"),
        ({"same": "nothing"}, "blank in every row"),
        ({"same": "city", "column_types": {"city": "identifier"}}, "is an identifier"),
        ({"same": "a"}, "no held-out row has a training row with the same 'a'"),
    ],
)
@pytest.mark.parametrize("kind", [vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor])
def test_mistakes(kind, rules, message):
    X, y = table(12, 50)
    with pytest.raises(VecinosError, match=message):
        kind(**rules).fit(X.assign(nothing=None), y)


def test_what_cannot_honour_them_refuses():
    X, y = table(13, 50)
    model = vecinos.KNNRegressor(same="city").fit(X, y)
    with pytest.raises(VecinosError, match="lacks column 'city'"):
        model.predict(X.drop(columns="city"))
    with pytest.raises(VecinosError, match="same, earlier or within"):
        vecinos.plots.neighbourhoods(model)
    with pytest.raises(VecinosError, match="same, earlier or within"):
        vecinos.dask.predict(model, X)
    with pytest.raises(VecinosError, match="earlier is not available"):
        vecinos.dask.KNNRegressor(earlier="day").fit(X, y)
