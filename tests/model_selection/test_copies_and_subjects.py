"""Rows that belong together are held out together."""

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold, LeaveOneOut

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows)).round(3)
    return pl.DataFrame({"a": a, "b": b, "y": (a + random.normal(size=rows)).round(3)})


def patients(count, seed, name="patient_id"):
    """Eight near copies of each, whose target the predictors explain a third of."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(count, 4))
    outcomes = centres[:, 0] + 1.4 * random.normal(size=count)
    cells = np.repeat(np.column_stack([centres, outcomes]), 8, axis=0)
    table = pl.DataFrame(cells + 0.02 * random.normal(size=cells.shape), [*"abcd", "y"])
    return table.with_columns(pl.Series(name, np.repeat(np.arange(count) + 1000 * seed, 8)))


def covered(model, table, target="y"):
    low, high = model.predict_interval(table).T
    return ((low <= table[target].to_numpy()) & (table[target].to_numpy() <= high)).mean()


@pytest.mark.slow
def test_a_doubled_table_scores_as_the_clean_one(train):
    table, new = noisy(800), noisy(2000, 1)
    clean, doubled = train(table, "y"), train(pl.concat([table, table]), "y")
    assert doubled.score("r2") == pytest.approx(clean.score("r2"), abs=0.05)
    assert doubled.model.score(new, new["y"]) > clean.model.score(new, new["y"]) - 0.03
    assert covered(doubled.model, new) == pytest.approx(0.9, abs=0.05)
    assert doubled.said("800 rows are copies") and not clean.said("copies")


@pytest.mark.slow
def test_a_doubled_real_table(train, real):
    rows, new = real("credit_data")
    doubled = train(pl.concat([rows, rows]), "Status")
    on_new_rows = doubled.model.evaluate(new, new["Status"]).scores["roc_auc"]
    assert on_new_rows > 0.76
    assert doubled.score("roc_auc") == pytest.approx(on_new_rows, abs=0.04)


def test_noise_with_its_rare_class_copied_is_still_noise(train):
    assert train("oversampled.csv", "fraud").score("roc_auc") < 0.75


@pytest.mark.parametrize(
    "model",
    [
        vecinos.KNNRegressor(1),
        vecinos.AutoKNNRegressor(),
        *(vecinos.KNNRegressorCV(cv=cv) for cv in ("loo", "bootstrap", 0.3)),
    ],
)
def test_copies_stay_together_under_every_scheme(model):
    table = noisy(250)
    table = pl.concat([table, table, table[:50], noisy(60, 2)])
    model.fit(table.drop("y"), table["y"])
    assert model.evaluate_held_out().scores["r2"] < 0.6
    assert covered(model, noisy(2000, 1)) > 0.83


def test_leaving_one_out_beside_a_few_copies_is_the_naive_loop():
    table = pl.concat([noisy(40), noisy(40)[:3]])
    X, y, originals = table.drop("y").to_numpy(), table["y"].to_numpy(), np.arange(43) % 40
    errors = [
        vecinos.KNNRegressor(3).fit(X[others], y[others]).predict(X[[row]])[0] - y[row]
        for row in range(43)
        for others in [originals != originals[row]]
    ]
    tuned = vecinos.KNNRegressorCV(3, cv="loo").fit(X, y)
    assert (tuned.best_score_, tuned.n_splits_) == (
        pytest.approx(np.sqrt(np.mean(np.square(errors)))),
        40,
    )


@pytest.mark.parametrize("cv", [KFold(2), LeaveOneOut(), [(np.arange(50), np.arange(50, 100))]])
def test_given_folds_are_never_altered(cv, notices):
    table, model = pl.concat([noisy(50)] * 2), vecinos.KNNRegressorCV(1, cv=cv)
    assert "may flatter" in notices(model.fit, table.drop("y"), table["y"])[0]
    assert model.best_score_ == 0


@pytest.mark.parametrize("dummies", [False, True])
def test_repeats_of_a_coarse_table_are_no_copies(train, dummies):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.integers(0, 5 if dummies else 2, (600, 3)), [*"abc"])
    labels = np.where(random.random(600) < 0.2 + 0.6 * (table["a"] == 0).to_numpy(), "yes", "no")
    trained = train((table.to_dummies() if dummies else table).with_columns(y=labels), "y")
    assert not trained.said("copies")


def answers(rows, seed):
    """Five from 1 to 5, so that some rows repeat by nature."""
    random = np.random.default_rng(seed)
    table = pl.DataFrame(random.integers(1, 6, (rows, 5)), [*"abcde"])
    chances = 0.04 * table["a"].to_numpy()
    return table.with_columns(y=np.where(random.random(rows) < chances, "yes", "no"))


@pytest.mark.parametrize("form", ["doubled", "upsampled"])
@pytest.mark.slow
def test_copies_in_a_coarse_table(train, form):
    table = answers(1200, 0)
    rare = table.filter(pl.col("y") == "yes").sample(800, with_replacement=True, seed=0)
    clean = train(table, "y")
    copied = train(pl.concat([table, table if form == "doubled" else rare]), "y")
    assert copied.said("copies") and not clean.said("copies")
    assert copied.score("roc_auc") < clean.score("roc_auc") + 0.05


@pytest.mark.parametrize("one_doctor_each", [True, False])
@pytest.mark.slow
def test_a_second_id_never_parts_a_patient(train, one_doctor_each):
    table = patients(100, 1)
    doctors = np.arange(800) // 16 if one_doctor_each else np.arange(800) % 50
    trained = train(table.with_columns(doctor_id=doctors), "y")
    assert trained.score("r2") < 0.6
    assert bool(trained.said("'doctor_id' names 50 subjects")) == one_doctor_each
    assert bool(trained.said("'doctor_id' cannot be held out together")) != one_doctor_each


def test_groups_or_a_time_that_part_a_subject_get_a_notice(notices):
    table, model = patients(40, 1), vecinos.KNNRegressorCV(1, cv=4)
    X, y, visit = table.drop("y"), table["y"], np.arange(320) % 8
    assert "'patient_id' cannot be held out" in notices(model.fit, X, y, groups=visit)[-1]
    assert "for a new 'patient_id'" in notices(model.fit, X, y, time=visit)[-1]


def test_a_copy_with_a_later_time_has_no_original_to_learn_from():
    table = pl.concat([noisy(300), noisy(300)]).sample(fraction=1, shuffle=True, seed=0)
    model = vecinos.KNNRegressorCV(1).fit(table.drop("y"), table["y"], time=np.arange(600))
    assert model.cv_results_["mean_test_r2"][0] < 0.3


def test_the_repeats_of_spam7_cost_its_reported_score_little(real):
    table = pl.concat(real("spam7", "more-tables"))
    X, y, model = table.drop("yesno"), table["yesno"], vecinos.KNNClassifierCV(9, cv=5)
    apart = model.fit(X, y, groups=np.arange(len(y))).best_score_
    assert model.fit(X, y).best_score_ == pytest.approx(apart, abs=0.02)


@pytest.mark.parametrize(("name", "groups"), [("patient_id", None), ("ward", "ward")])
@pytest.mark.slow
def test_whole_patients_are_held_out(train, name, groups):
    trained, new = train(patients(150, 1, name), "y", groups), patients(600, 2, name)
    on_new_patients = trained.model.score(new, new["y"])
    assert on_new_patients > 0.2
    # Parted patients would score near 1. Folds of 120 patients may well score below the model.
    assert 0.1 < trained.model.evaluate_held_out().scores["r2"] < on_new_patients + 0.15
    assert covered(trained.model, new) > 0.84
    assert bool(trained.said("'patient_id' names 150 subjects")) == (groups is None)


@pytest.mark.parametrize(
    ("name", "is_subject"),
    [
        *((name, True) for name in ["cod_cliente", "CustomerID", "idpaciente", "Nº de póliza"]),
        *((name, True) for name in ["nro_historia_clinica", "USUBJID", "DNI_titular", "cliente"]),
        *((name, False) for name in ["precio_ref", "yearID", "cod_año", "codigo_cp", "pin_code"]),
        *((name, False) for name in ["zip_code", "codigo_postal", "num_visits", "week_number"]),
        *((name, False) for name in ["age", "paid", "number_of_orders", "num_clientes", "index"]),
    ],
)
@pytest.mark.parametrize(
    "dtype", [pl.Int64, pl.String, pl.Enum([str(n) for n in range(1000, 1040)])]
)
def test_a_subject_is_known_by_its_name(name, is_subject, dtype):
    X = patients(40, 1, name).cast({name: pl.String}).cast({name: dtype})
    model = vecinos.KNNRegressorCV(1, cv=4).fit(X.drop("y"), X["y"])
    assert model.fitted_.schema.columns[-1].is_subject == is_subject
    assert (model.best_score_ > 0.5) == is_subject


def test_a_declared_type_overrides_a_subject():
    X = patients(40, 1)
    model = vecinos.KNNRegressorCV(1, cv=4, column_types={"patient_id": "nominal"})
    assert model.fit(X.drop("y"), X["y"]).best_score_ < 0.1


@pytest.mark.parametrize(
    "model", [vecinos.AutoKNNRegressor(), vecinos.KNNRegressorCV(cv="loo")], ids=["auto", "loo"]
)
def test_importance_holds_groups_out(model):
    table = patients(60, 1, "ward").with_columns(y=pl.col("y") - pl.col("a"))
    model.fit(table.drop("y", "ward"), table["y"], groups=table["ward"])
    assert vecinos.column_importance(model, scoring="r2").mean.max() < 0.25


def test_counts_as_weights_score_as_the_expanded_table(cli, tmp_path):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.choice([*"pqr"], (5000, 3)), [*"abc"])
    chances = np.where(rows["a"] == "p", 0.9, 0.1)
    rows = rows.with_columns(y=np.where(random.random(5000) < chances, "yes", "no"))
    counted = rows.group_by(rows.columns).len().sort(rows.columns)
    counted.write_csv(tmp_path / "counts.csv")
    for model in (vecinos.KNNClassifierCV(), vecinos.AutoKNNClassifier(outer_cv="auto")):
        model.fit(counted["a", "b", "c"], counted["y"], counted["len"])
        assert model.score(rows, rows["y"]) == pytest.approx(0.9, abs=0.02)
        assert model.evaluate_held_out().scores["accuracy"] == pytest.approx(0.9, abs=0.03)
    for options in ([], ["--auto"]):
        run = cli("train", "counts.csv", "-t", "y", "--sample-weight", "len", "--json", *options)
        matrix = run.json["held_out"]["confusion_matrix"]
        assert (matrix["accuracy"], np.sum(matrix["counts"])) == (
            pytest.approx(0.9, abs=0.03),
            5000,
        )


def test_copies_that_keep_their_identifier_are_not_subjects():
    table = noisy(90).with_columns(parcel_id=pl.Series([f"P-{n}" for n in range(90)]))
    table = pl.concat([table, table[:40]])
    with pytest.warns(vecinos.VecinosWarning) as notices:
        vecinos.KNNRegressorCV(cv=3).fit(table.drop("y"), table["y"])
    said = " ".join(str(notice.message) for notice in notices)
    assert "40 rows are copies" in said and "subjects" not in said
