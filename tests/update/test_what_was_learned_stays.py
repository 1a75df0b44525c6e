"""Every kind of model, on a table with every kind of column."""

import copy
import zipfile
from functools import cache

import numpy as np
import polars as pl
import polars.testing
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
WORDS = ["roof", "yard", "pool", "cellar", "porch", "attic", "shed", "deck", "oak", "view"]
GRADES = ["poor", "fair", "good"]


def houses(rows, seed, zones="abcd", days=(0, 700), blank=0.05):
    random = np.random.default_rng(seed)
    area, zone = random.uniform(50, 250, rows), random.choice(list(zones), rows)
    grade, words = random.integers(3, size=rows), random.integers(10, size=(rows, 5))
    beds, shape = random.integers(5, size=rows), random.normal(size=(rows, 3))
    X = pl.DataFrame(
        {
            "id": [f"H{seed}x{at:04}" for at in range(rows)],
            "area": [f"{one:.4f} m²" for one in area],
            "lot": np.where(random.random(rows) < blank, np.nan, area * random.uniform(1, 3, rows)),
            "beds": [str(one) if one else "Studio" for one in beds],
            "zone": zone,
            "grade": pl.Series(np.take(GRADES, grade), dtype=pl.Enum(GRADES)),
            "garage": random.random(rows) < 0.5,
            "sold": np.datetime64("2022-01-01") + random.integers(*days, size=rows),
            "notes": [" ".join(np.take(WORDS, one)) for one in words],
            "shape": shape,
        }
    )
    y = area + 40 * (zone == "b") - 30 * (zone == "d") + 20 * grade + 8 * beds + 20 * shape[:, 0]
    return X, y + 40 * (words == 2).any(axis=1) + random.normal(200, 10, rows)


def classes(y):
    return np.where(y > 420, "dear", "cheap")


MODELS = {
    "plain": lambda **own: vecinos.KNNRegressor(5, **own),
    "ranks": lambda **own: vecinos.KNNRegressor(5, metric="gower", scale="rank", **own),
    "balanced": lambda **own: vecinos.KNNClassifier(4, class_weight="balanced", **own),
    "tuned": lambda **own: vecinos.KNNRegressorCV([3, 7], **own),
    "tuned classes": lambda **own: vecinos.KNNClassifierCV([3, 7], cv=3, **own),
    "constrained": lambda **own: vecinos.KNNRegressorCV([3], same="zone", earlier="sold", **own),
    "auto": lambda **own: vecinos.AutoKNNRegressor(n_neighbors=8, outer_cv=2, **own),
    "auto classes": lambda **own: vecinos.AutoKNNClassifier(
        n_neighbors=8, class_weight="balanced", **own
    ),
    "auto vote": lambda **own: vecinos.AutoKNNClassifier(n_neighbors=8, adjust=False, **own),
}
EACH = [pytest.param(name, marks=[pytest.mark.slow] * ("auto" in name)) for name in MODELS]


@cache
def _fitted(name):
    X, y = houses(240, 0, blank=0.15)
    model = MODELS[name](column_types={"notes": "text"})
    return model.fit(X, targets(model, y))


def fitted(name):
    return copy.copy(_fitted(name))


def targets(model, y):
    return classes(y) if "Classifier" in type(model).__name__ else y


def reloaded(model, path):
    vecinos.save(model, path / "model")
    return vecinos.load(path / "model")


def estimates(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


def voters(model, X):
    """Return the rows that may vote for each query, and one more, which a kernel looks at."""
    return model.kneighbors(X, model.n_neighbors_ + 1, return_distance=False)


@pytest.mark.parametrize("name", EACH)
def test_removing_what_was_added_restores_every_prediction(name, tmp_path):
    model, (queries, _) = fitted(name), houses(60, 1, "abcdef", (0, 900), blank=0.2)
    before = model.predict_table(queries, coverage=0.8, flag_far=True)
    X, y = houses(50, 2, "aef", (650, 900), blank=0.5)
    model = reloaded(model.add_rows(X, targets(model, y)), tmp_path)
    assert not model.predict_table(queries, coverage=0.8, flag_far=True).equals(before)
    model = reloaded(model.remove_rows(X["id"][:20]), tmp_path).remove_rows(X["id"][20:])
    assert model.columns_[:8] == _fitted(name).columns_[:8]
    for restored in (model, reloaded(model, tmp_path)):
        after = restored.predict_table(queries, coverage=0.8, flag_far=True)
        polars.testing.assert_frame_equal(after, before, rel_tol=1e-12, abs_tol=1e-12)


@pytest.mark.parametrize("name", EACH)
def test_only_predictions_that_use_the_rows_change(name, tmp_path):
    model, (queries, _) = fitted(name), houses(300, 1, days=(0, 690), blank=0.2)
    before, old_voters = estimates(model, queries), voters(model, queries)
    trained = houses(240, 0, blank=0.15)[0].with_row_index()
    # These rows set the ends of the scales.
    gone = [trained["lot"].arg_max(), trained["sold"].arg_max(), trained["sold"].arg_min(), 7]
    X, y = houses(4, 3, "ae", (10, 600), blank=0.5)
    X = X.with_columns(lot=pl.col("lot") * 3, garage=pl.Series([None, True, False, True]))
    model.remove_rows(trained["id"].gather(gone)).add_rows(X, targets(model, 2 * y))
    model = reloaded(model, tmp_path)
    is_used = np.isin(old_voters, gone).any(axis=1) | (voters(model, queries) >= 240).any(axis=1)
    assert 20 < is_used.sum() < 200
    after = estimates(model, queries)
    np.testing.assert_allclose(after[~is_used], before[~is_used], rtol=1e-12, atol=1e-12)
    assert not np.allclose(after[is_used], before[is_used], equal_nan=True)


@pytest.mark.slow
@pytest.mark.parametrize("make", [vecinos.AutoKNNRegressor, vecinos.AutoKNNClassifier])
def test_later_rows_move_no_later_query_that_has_none_of_them_as_a_neighbor(make):
    def stays(rows, seed, days):
        X, y = houses(rows, seed, days=days)
        X = X.select("area", "zone", "sold", listed=pl.col("sold") - pl.duration(days=30))
        return X, targets(make(), y + X["sold"].cast(int).to_numpy() % 1e4 / 5 - 1850)

    model, queries = make(n_neighbors=8).fit(*stays(300, 0, (0, 700))), stays(80, 1, (750, 760))[0]
    assert {"sold", "listed"} - set(model.ignored_columns_)
    before = estimates(model, queries)
    model.add_rows(*stays(4, 2, (700, 730)))
    is_used = (voters(model, queries) >= 300).any(axis=1)
    assert 5 < is_used.sum() < 75
    after = estimates(model, queries)
    np.testing.assert_allclose(after[~is_used], before[~is_used], rtol=1e-12)
    assert not np.allclose(after[is_used], before[is_used])
    pairs = model.explain_table(queries, top=1).drop_nulls("neighbor")[::2]
    for choice in ({"exclude": pairs}, {"only": pairs}):
        table = model.explain_table(queries, adjustments=True, **choice).drop_nulls("neighbor")
        parts = table.select(pl.sum_horizontal("^adjustment_.*$")).to_series()
        np.testing.assert_allclose(parts, table["adjustment"], atol=1e-9)


@pytest.mark.parametrize("name", ["tuned", pytest.param("auto", marks=pytest.mark.slow)])
def test_taking_away_a_level_moves_no_prediction_that_used_none_of_its_rows(name, tmp_path):
    model, (queries, _) = fitted(name), houses(300, 1, "bcd")
    before, old_voters = estimates(model, queries), voters(model, queries)
    gone = np.flatnonzero(houses(240, 0, blank=0.15)[0]["zone"] == "a")
    model = reloaded(model.remove_rows(gone, by_number=True), tmp_path)
    assert model.columns_[4].levels == tuple("bcd")
    is_same = ~np.isin(old_voters, gone).any(axis=1)
    assert is_same.sum() > 10
    np.testing.assert_allclose(estimates(model, queries)[is_same], before[is_same], rtol=1e-12)


@pytest.mark.parametrize("name", EACH)
def test_a_removed_row_leaves_the_file(name, tmp_path):
    X, y = houses(120, 0)
    y[17], secrets = 43_210.987, {"id": "Zoraida-77", "zone": "Xanadu", "notes": "pool qwertyuiop"}
    for column, cell in secrets.items():
        X[17, column] = cell
    X[17, "lot"] = 987_654.321
    model = MODELS[name](column_types={"notes": "text"})
    model.fit(X, targets(model, y))

    def content():
        vecinos.save(model, tmp_path / "model")
        with zipfile.ZipFile(tmp_path / "model") as archive:
            return b"".join(map(archive.read, archive.namelist()))

    assert b"Zoraida" in content()
    held_out = model.fitted_.cv_result and model.fitted_.cv_result.held_out
    model.remove_rows("Zoraida-77")
    for text in (*secrets.values(), "43210.9", "987654.3"):
        assert text.encode() not in content()
    assert np.float64(43_210.987).tobytes() not in content()
    # A number inside the column's range stays only in a scale of ranks.
    has_ranks = "auto" in name or name == "ranks"
    assert has_ranks or np.float64(X[17, "area"][:-3]).tobytes() not in content()
    if held_out and 17 in held_out.rows:
        assert len(vecinos.load(tmp_path / "model").evaluate_held_out().predictions) == (
            len(held_out) - 1
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "tuned classes", "constrained", "auto", "auto classes"])
def test_all_that_reads_a_model_still_works(name, tmp_path):
    model, (X, y) = fitted(name), houses(40, 2, "ae")
    model.remove_rows([3, 50, 51], by_number=True).add_rows(X, targets(model, y))
    model = reloaded(model, tmp_path)
    assert "277 (since training, 40 added and 3 removed)" in model.summary()
    table = model.explain_table(X[:1].with_columns(pl.col("sold").dt.offset_by("1d")))
    assert table["neighbor"][0] in (240, X["id"][0])
    assert table["notes"][0] == X["notes"][0]
    assert len(vecinos.column_importance(model).columns) > 2
    assert model.evaluate_held_out().n_rows > 100
    vecinos.report.write_report(model, tmp_path / "report.html")
