"""Counters, names, codes for a blank, ticks, wild cells, leaks and changed units."""

import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import normalize

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
CASES = Path(__file__).parent / "cases"


def linear(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(50, 5, (2, rows)).round(2)
    return pl.DataFrame({"a": a, "b": b, "y": (a + b / 3 + random.normal(size=rows)).round(2)})


def kind_of(name, cells, **options):
    X = pl.DataFrame({name: cells, "x": np.random.default_rng(0).normal(size=len(cells))})
    return vecinos.NearestNeighbors(**options).fit(X).column_types_[name]


@pytest.mark.parametrize(
    ("file", "column"),
    [("id_one_repeat.csv", "id"), ("gappy_number_sorted.csv", "Sample code number")],
)
def test_a_counter_of_sorted_rows_is_left_out(train, file, column):
    trained = train(file, "group")
    assert trained.model.column_types_[column] == "identifier"
    assert trained.score("roc_auc") < 0.75 and trained.said(column, "left out")


def test_a_counter_in_a_real_table(train, real):
    rows, new = real("PimaIndiansDiabetes2")
    trained = train(rows.sort("diabetes").with_row_index("expediente", 1001), "diabetes")
    new = new.with_row_index("expediente", 2001)
    assert trained.score("accuracy") == pytest.approx(
        trained.model.score(new, new["diabetes"]), abs=0.08
    )


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x7", RANDOM.permutation(30), "identifier"),
        ("x7", RANDOM.choice(900, 400, replace=False), "identifier"),
        ("x7", np.r_[10_001:10_101, 50_001:50_101].astype(float), "identifier"),
        ("x7", [None, *range(60), 5], "identifier"),
        *((name, RANDOM.choice(10**7, 50), "identifier") for name in ["nro_acta", "Ref", "DNI"]),
        *((name, RANDOM.choice(10**7, 50), "numeric") for name in ["income", "num_followers"]),
        *((name, RANDOM.choice(10**7, 50), "numeric") for name in ["lines_of_code", "ref_price"]),
        ("x7", np.arange(29), "numeric"),
        ("year_built", np.arange(1950, 2020), "numeric"),
        ("año", np.arange(1, 60), "numeric"),
        ("x7", np.arange(60) / 2, "numeric"),
        ("x7", [f"name {at % 1307}" for at in range(1309)], "identifier"),
        ("x7", [f"town {at % 200}" for at in range(400)], "nominal"),
    ],
)
def test_what_is_an_identifier(name, cells, kind):
    assert kind_of(name, cells) == kind_of(name, cells[::-1]) == kind


def test_measurements_in_whole_numbers_are_never_counters():
    random = np.random.default_rng(1)
    draws = [(random.integers(30, 200), 10 ** random.uniform(1, 4)) for _ in range(300)]
    assert {kind_of("x7", random.normal(0, spread, rows).round()) for rows, spread in draws} == {
        "numeric"
    }


def test_a_counter_that_was_copied_with_its_rows_is_left_out(train):
    table = linear(100).sort("y").with_row_index("x7")
    assert train(pl.concat([table, table[:70]]), "y").model.column_types_["x7"] == "identifier"


def test_what_is_never_dropped():
    y, counter = np.arange(40.0), np.arange(40)
    assert vecinos.KNNRegressor().fit(pl.DataFrame({"id": counter}), y).column_types_ == {
        "id": "numeric"
    }
    array = np.array([[at, f"name {at}"] for at in counter], object)
    assert vecinos.KNNRegressor().fit(array, y).column_types_ == {"x0": "numeric", "x1": "nominal"}
    assert kind_of("id", counter, column_types={"id": "numeric"}) == "numeric"


def test_a_code_is_a_blank_in_training_and_in_queries(train):
    table = pl.read_csv(CASES / "sentinel.csv")
    blanked = table.with_columns(pl.col("temp").replace(-999, None))
    clean, trained = train(blanked, "band"), train(table, "band")
    assert trained.score("roc_auc") == clean.score("roc_auc") > 0.9
    assert trained.model.predict_table(table).equals(clean.model.predict_table(blanked))
    assert trained.said("-999 in column 'temp'")


def test_a_code_in_the_target_is_a_blank(train):
    table = linear(200)
    table = table.with_columns(table["y"].scatter([3, 50, 70], -999.0))
    trained = train(table, "y")
    assert trained.model.n_samples_fit_ == trained.model.evaluate(table, table["y"]).n_rows == 197
    assert trained.score("r2") > 0.85


@pytest.mark.parametrize(
    ("odd", "others", "is_blank"),
    [
        ([-99] * 2, np.linspace(0, 100, 50), True),
        ([-200] * 9, np.linspace(600, 2000, 50), False),
        ([-999], np.linspace(0, 10, 50), False),
        ([-1] * 9, np.linspace(600, 610, 50), False),
        ([-999, -999, -3], np.linspace(0, 10, 50), True),
        ([-200, -200, -3], np.linspace(0, 10, 50), False),
        ([-999, -999], np.linspace(-900, 900, 50), False),
        ([-5] * 4, np.linspace(0, 30, 50), False),
        ([-999] * 4, np.arange(50) % 10, False),
    ],
)
def test_what_is_a_code(odd, others, is_blank, notices):
    X = np.r_[odd, others][:, None]
    assert (
        any("taken for a blank" in line for line in notices(vecinos.NearestNeighbors().fit, X))
        == is_blank
    )
    assert notices(vecinos.NearestNeighbors(column_types={0: "numeric"}).fit, X) == []


def test_a_code_stays_a_class_or_a_declared_target():
    y = np.r_[[-99] * 5, np.arange(60) % 15]
    X = np.random.default_rng(0).normal(size=(65, 2))
    assert vecinos.KNNClassifier().fit(X, y).classes_[0] == -99
    assert vecinos.KNNRegressor(column_types={"y": "numeric"}).fit(X, y).n_samples_fit_ == 65


@pytest.mark.parametrize("tick", ["x", "Sí", 1, True])
def test_one_value_or_nothing_is_binary(train, tick, tmp_path):
    table, new = (
        pl.read_csv(CASES / name).with_columns(
            promo=pl.when(pl.col("promo") == "x").then(pl.lit(tick))
        )
        for name in ("tick_column.csv", "tick_new.csv")
    )
    model = train(table, "sales").model
    new.write_csv(tmp_path / "new.csv")
    for rows in (new, vecinos.read_table(tmp_path / "new.csv", like=model)):
        assert model.predict(rows) == pytest.approx([150, 100], abs=3)
        assert model.predict(rows[1:]) == pytest.approx([100], abs=3)


@pytest.mark.parametrize("rows", [[7], [7, 90]])
@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.slow
def test_a_wild_cell_does_not_set_the_scale(train, rows, mixed):
    table, new = (
        t.with_columns(town=pl.Series([*"pq"] * (len(t) // 2))) if mixed else t
        for t in (linear(300), linear(500, 1))
    )
    clean = train(table, "y")
    wild = train(table.with_columns(table["a"].scatter(rows, table["a"][rows] * 1000)), "y")
    assert wild.model.score(new, new["y"]) > clean.model.score(new, new["y"]) - 0.03
    assert wild.said("'a' holds", "in row 7") or wild.said("'a' holds", "in row 8")


def test_an_explicit_scale_lets_a_wild_cell_count():
    X = np.random.default_rng(0).normal(size=(60, 2))
    X[0, 0] = 1e4
    spreads = {
        "standard": X.std(axis=0, ddof=1),
        "auto": [X[1:, 0].std(ddof=1), X[:, 1].std(ddof=1)],
    }
    for scale, spread in spreads.items():
        found = vecinos.pairwise_distances(X, scale=scale)
        np.testing.assert_allclose(found, pairwise_distances(X / spread, metric="minkowski"))


def test_no_real_table_has_a_wild_cell_a_code_or_a_lost_predictor(shared):
    for path in set(shared.glob("tables/*.csv")) - {shared / "tables" / "index.csv"}:
        columns = vecinos.NearestNeighbors().fit(vecinos.read_table(path)).columns_
        assert not [c for c in columns if c.outliers or c.missing_code or c.kind == "identifier"]


def test_angles_are_not_scaled(cli, tmp_path):
    X, y = load_digits(return_X_y=True)
    distances, _ = (
        vecinos.KNNClassifier(metric="cosine").fit(X[:500], y[:500]).kneighbors(X[500:600])
    )
    expected = np.sort(pairwise_distances(X[500:600], X[:500], metric="cosine"))[:, :5]
    np.testing.assert_allclose(distances, expected, atol=1e-12)
    pl.DataFrame(X[:300]).with_columns(y=y[:300] > 4).write_csv(tmp_path / "digits.csv")
    assert (
        cli("train", "digits.csv", "-t", "y", "--metric", "cosine", "--json").json["best_params"][
            "scale"
        ]
        is None
    )


def documents(rows, seed):
    """TF-IDF rows: each of four topics favours its own common words, among many rare ones."""
    random = np.random.default_rng(seed)
    topics = random.integers(0, 4, rows)
    rates = np.r_[np.full(20, 0.3), np.full(280, 0.02)] + 0.9 * (
        np.arange(300) // 5 == topics[:, None]
    )
    return pl.DataFrame(normalize(random.poisson(rates)).round(4)).with_columns(
        y=np.array([*"pqrs"])[topics]
    )


def test_rows_of_unit_length_are_not_scaled(train):
    new, trained = documents(300, 1), train(documents(240, 0), "y")
    assert trained.model.score(new, new["y"]) > 0.8
    assert train.is_auto or trained.said("every row has length 1")


def test_a_leak_is_named(train):
    assert train("leak_copy.csv", "sold").said("leak", "'status'")
    table = linear(200).with_columns(left=pl.col("y") > 68)
    table = table.with_columns(refund=pl.when("left", pl.col("b") > 47).then("a")).drop("y")
    assert train(table, "left").said("leak", "'refund' is filled only")
    assert train(linear(200).with_columns(cents=pl.col("y") * 100), "y").said("leak", "'cents'")
    assert not train(linear(200), "y").said("leak")


@pytest.mark.parametrize("factor", [10, 0.1, None])
def test_a_changed_unit_gets_one_notice(train, factor, notices, cli, tmp_path):
    model, new = train(linear(200), "y").model, linear(100, 1)
    assert notices(model.predict, new) == []
    new = new.with_columns(pl.col("a") * pl.lit(factor, pl.Float64))
    (said,) = notices(model.predict, new)
    assert "'a'" in said and "'b'" not in said
    vecinos.save(model, tmp_path / "m.vecinos")
    new.write_csv(tmp_path / "new.csv")
    assert cli("predict", "m.vecinos", "new.csv").err.splitlines() == [f"note: {said}"]


@pytest.mark.parametrize(
    ("name", "asks"), [("Class", True), ("tipo_suelo", True), ("class_size", False)]
)
def test_class_codes_ask_for_the_task(name, asks, cli, tmp_path):
    linear(190).with_columns(pl.Series(name, np.arange(190) % 19 + 1)).write_csv(tmp_path / "t.csv")
    for options in ([], ["--auto"]):
        run = cli("train", "t.csv", "-t", name, *options)
        assert (run.status, "--task" in run.err) == (2 * asks, asks)


def people():
    numbers = np.random.default_rng(0).choice(10**8, 40, replace=False)
    return linear(40).with_columns(
        dni=pl.Series([f"{n}Z" for n in numbers]),
        email=pl.Series([f"user{n}@example.org" for n in range(40)]),
        name=pl.Series([f"Person {n}" for n in range(40)]),
    )


def kept_in(path):
    text = zipfile.ZipFile(path).read("model.json").decode()
    return [name for name in ("dni", "email", "name") if people()[name][0] in text]


def test_the_model_file_keeps_one_identifier(train, tmp_path, notices):
    model = train(people(), "y").model
    (said,) = notices(vecinos.save, model, tmp_path / "saved")
    assert kept_in(tmp_path / "saved") == ["name"] and "keeps 'name'" in said
    voter = vecinos.load(tmp_path / "saved").explain(people()[:1])[0].neighbours[0]
    assert (voter.identifier, voter.values["dni"]) == ("Person 0", None)


def test_declared_identifiers_are_kept(cli, tmp_path):
    people().write_csv(tmp_path / "t.csv")
    run = cli("train", "t.csv", "-t", "y", "--identifier", "dni,name", "-o", "m")
    assert kept_in(tmp_path / "m") == ["dni", "name"] and "keeps 'dni', 'name'" in run.err


@pytest.mark.parametrize(("code", "is_blank"), [(-999, True), (-999.9, True), (-400, False)])
@pytest.mark.parametrize("dtypes", [(np.float32, float), (float, np.float32)])
def test_nines_among_other_negative_numbers(code, is_blank, dtypes):
    X = np.random.default_rng(0).normal(5, 8, (300, 2))
    y, X[::10, 0] = X.sum(axis=1), code
    model = vecinos.KNNRegressor().fit(X.astype(dtypes[0]), y)
    coded, blank = model.predict(np.array([[code, 3], [np.nan, 3]], dtypes[1]))
    assert (coded == blank) == is_blank
