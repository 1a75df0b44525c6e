"""Each column's adjustment, against the model's own total and against one change at a time."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.auto.attribution import _mean_gradients
from vecinos.auto.logistic import proba_of

pytestmark = pytest.mark.usefixtures("quietly")


def houses(n, seed=0):
    random = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "sqft": random.integers(800, 3000, n),
            "built": random.integers(1950, 2020, n),
            "view": random.choice(["sea", "street", "park"], n),
            "sold": np.datetime64("2023-01-01") + random.integers(0, 700, n),
            "town": random.choice(["a", "b"], n),
        }
    )
    worth = 100 * pl.col("sqft") + 900 * pl.col("built") + 60 * pl.col("sold").cast(int)
    price = table.select(worth + 50_000 * (pl.col("view") == "sea") - 2.8e6).to_series()
    return table, price.to_numpy() + random.normal(0, 500, n)


@pytest.fixture(scope="module")
def model():
    return vecinos.AutoKNNRegressor(same="town", n_neighbors=8).fit(*houses(200))


def parts_of(table):
    return table.select(pl.col("^adjustment_.*$"))


def assert_sums(table):
    total = parts_of(table).select(pl.sum_horizontal(pl.all(), ignore_nulls=False)).to_series()
    size = table["adjustment"].abs().max()
    assert size > 0
    np.testing.assert_allclose(total, table["adjustment"], atol=1e-9 * size)


@pytest.mark.parametrize("top", [None, 3])
def test_the_columns_sum_to_the_adjustment(model, top):
    queries, _ = houses(150, seed=1)
    queries[0, "sqft"], queries[1, "view"], queries[2, "town"] = None, "lake", "nowhere"
    queries[3, "sqft"], queries[4, "sold"] = 10**6, dt.date(2040, 1, 1)
    for name in ("sqft", "built", "view", "sold"):
        queries[5, name] = None
    table = model.explain_table(queries, top=top, adjustments=True)
    assert parts_of(table).columns == [f"adjustment_{name}" for name in queries.columns]
    assert_sums(table)
    assert table.drop(parts_of(table).columns).equals(model.explain_table(queries, top=top))


def test_a_column_gets_what_changing_it_alone_would(model):
    known, _ = houses(200)
    query = houses(1, seed=2)[0]
    line = model.explain_table(query, top=1, adjustments=True).row(0, named=True)
    voter, fitted = known[line["neighbor"]], model.fitted_.alone

    def trend(row):
        return fitted.learned.trend.at(fitted.aggregator.blend, fitted.reader.read(row).values)

    for name in query.columns:
        alone = fitted.adjustment * (trend(voter.with_columns(query[name])) - trend(voter)).item()
        assert line[f"adjustment_{name}"] == pytest.approx(alone, abs=1e-6)
    gap = query["sqft"][0] - voter["sqft"][0]
    assert line["adjustment_sqft"] == pytest.approx(100 * gap, rel=0.1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_columns_sum_to_a_probabilitys_adjustment(n_classes):
    table, price = houses(300)
    classes = np.digitize(price, np.quantile(price, np.arange(1, n_classes) / n_classes))
    model = vecinos.AutoKNNClassifier().fit(table, classes)
    assert_sums(model.explain_table(houses(30, seed=1)[0], top=4, adjustments=True))


def test_the_mean_gradient_is_that_of_small_steps():
    random = np.random.default_rng(0)
    start, end = random.normal(0, 2, (2, 5, 3))
    outputs, nudges = random.integers(0, 3, 5), 1e-6 * np.eye(3)[:, None, None]
    path = start + (np.arange(2000)[:, None, None] + 0.5) / 2000 * (end - start)
    slopes = (proba_of(path + nudges) - proba_of(path - nudges)).mean(axis=1) / 2e-6
    expected = slopes[:, np.arange(5), outputs].T
    np.testing.assert_allclose(_mean_gradients(start, end, outputs), expected, atol=1e-6)


def test_a_text_and_a_vector_are_one_column_each():
    random = np.random.default_rng(0)
    vectors, is_fine = random.normal(size=(120, 4)), random.random(120) < 0.5
    words = [" ".join(random.choice(["roof", "door", "yard", "wall", "porch"], 4)) for _ in is_fine]
    notes = [f"{'splendid' if f else 'ruined'} {w}" for f, w in zip(is_fine, words, strict=True)]
    table = pl.DataFrame({"look": vectors, "notes": notes})
    model = vecinos.AutoKNNRegressor(column_types={"notes": "text"})
    model.fit(table[:110], (vectors.sum(axis=1) + 3 * is_fine)[:110])
    found = model.explain_table(table[110:], adjustments=True)
    assert parts_of(found).columns == ["adjustment_look", "adjustment_notes"]
    assert_sums(found)
    assert "for the difference in look" in str(model.explain(table[110:111]))


def test_each_query_is_adjusted_by_its_own_setting():
    random = np.random.default_rng(0)
    patient, x = np.repeat(np.arange(40), 5), random.normal(size=200)
    table = pl.DataFrame({"patient_id": [f"p{n}" for n in patient], "x": x})
    model = vecinos.AutoKNNRegressor().fit(table, 2 * x + 3 * random.normal(size=40)[patient])
    assert model.fitted_.familiar
    queries = pl.DataFrame({"patient_id": ["p1", "new", "p7", None], "x": [0.3, 1.0, -1.0, 0.0]})
    assert_sums(model.explain_table(queries, top=6, adjustments=True))


def test_an_explanation_has_the_tables_amounts(model):
    queries = houses(3, seed=1)[0]
    explanation = pickle.loads(pickle.dumps(model.explain(queries, adjustments=True)))
    table = model.explain_table(queries, adjustments=True).sort("query", "neighbor")
    frame = explanation.to_frame().sort("query", "row")
    np.testing.assert_allclose(frame["adjustments"].struct["sqft"], table["adjustment_sqft"])
    voter = explanation.to_dicts()[2]["neighbours"][5]
    assert sum(voter["adjustments"].values()) == pytest.approx(voter["adjustment"])
    assert "adjustments" not in model.explain(queries).to_dicts()[0]["neighbours"][0]


def test_the_words_say_how_the_query_differs(model):
    known = houses(200)[0]
    query = known[:1].with_columns(
        pl.col("sqft") + 110, pl.col("built") - 2, pl.col("sold") - dt.timedelta(days=9)
    )
    line = model.explain_table(query, adjustments=True).filter(neighbor=0).row(0, named=True)
    said, built = str(model.explain(query)), known["built"][0]
    assert f"{line['adjustment_sqft']:+,.0f} for 110 more sqft" in said
    assert f"{line['adjustment_built']:+,.0f} for built {built - 2} instead of {built}" in said
    assert f"{line['adjustment_sold']:+,.0f} for sold 9 days earlier" in said
    with vecinos.using_language("es"):
        assert "por 110 más de sqft" in str(model.explain(query))


def test_a_plain_model_says_that_it_adjusts_nothing():
    table, price = houses(40)
    model = vecinos.KNNRegressor().fit(table, price)
    found, notices = vecinos.workflows.frames.comparables(model, table[:2], adjustments=True)
    assert [notice.kind for notice in notices] == ["not_adjusted"]
    assert parts_of(found).shape == (10, 5) and not parts_of(found).to_numpy().any()
    assert "adjusted for" not in str(model.explain(table[:1], adjustments=True))
