"""The choice of k and of the cut-off, and the width of intervals."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import vecinos
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import all_scores

pytestmark = pytest.mark.usefixtures("quietly")


def test_the_best_auc_does_not_win_with_a_bad_vote(train):
    assert train("tight_class.csv", "state").score("accuracy") > (0.92 if train.is_auto else 0.97)


def test_asking_for_the_auc_is_carets_rule():
    table = pl.read_csv(Path(__file__).parents[1] / "data" / "cases" / "tight_class.csv")
    model = vecinos.KNNClassifierCV(scoring="roc_auc").fit(table.drop("state"), table["state"])
    assert model.best_score_ == model.cv_results_["mean_test_roc_auc"].max()


def rare(rows, seed, signal, classes=2):
    random = np.random.default_rng(seed)
    y = random.choice(classes, rows, p=[0.85, 0.15] if classes == 2 else [0.6, 0.3, 0.1])
    X = random.normal(size=(rows, 3)) + signal * y[:, None] * [1, 1, 0]
    return pl.DataFrame(X.round(3)).with_columns(y=np.array([*"pqr"])[y])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_a_moved_rule_costs_little_accuracy(train, classes):
    table, new = rare(2500, 0, 0.9, classes), rare(5000, 1, 0.9, classes)
    trained = train(table, "y")
    likeliest = trained.model.classes_[trained.model.predict_proba(new).argmax(axis=1)]
    plain = vecinos.confusion_matrix(new["y"], likeliest)
    found = trained.model.evaluate(new, new["y"]).scores
    assert trained.said("misses most of")
    assert found["accuracy"] > max(
        plain.overall()["accuracy"] - 0.03, (new["y"] == "p").mean() - 0.015
    )
    assert found["balanced_accuracy"] > metrics.balanced_accuracy_score(new["y"], likeliest) + 0.01


@pytest.mark.parametrize(
    ("name", "target"),
    [("lending_club", "Class"), ("mlc_churn", "churn"), ("attrition", "Attrition")],
)
@pytest.mark.slow
def test_a_real_rare_class_is_not_predicted_under_the_baseline(train, real, name, target):
    trained = train(real(name)[0], target)
    overall = trained.model.evaluate_held_out().confusion.overall()
    # Auto's outer folds each choose their own cut-off, and are scored on rows that it never saw.
    assert overall["accuracy"] >= overall["no_information_rate"] - 0.005 * train.is_auto


@pytest.mark.parametrize("model", [vecinos.KNNClassifierCV(cv=5), vecinos.AutoKNNClassifier()])
def test_noise_never_moves_the_cutoff(model):
    for seed in range(30):
        table = rare(60 * (1 + seed % 6), seed, 0)
        assert model.fit(table.drop("y"), table["y"]).threshold_ is None


def test_a_class_that_is_never_predicted_is_named_with_advice_that_works(cli, tmp_path):
    rare(1500, 0, 0.25).write_csv(tmp_path / "t.csv")
    command = "train", "t.csv", "-t", "y", "-k", 150, "--json"
    assert (
        "never predicts 'q'" in (said := cli(*command).err)
        and "--threshold balanced_accuracy" in said
    )
    assert cli(*command, "--threshold", "balanced_accuracy").json["held_out"]["sensitivity"] > 0.3


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_weighted_scores_are_those_of_the_repeated_rows(classes):
    random = np.random.default_rng(classes)
    counts = random.integers(1, 6, (2, 1, 50))
    truth = random.integers(0, classes or 9, (2, 1, 50))
    shares = random.dirichlet(np.ones(classes or 1), (2, 3, 50)).round(1)
    estimates = shares if classes else random.normal(size=(2, 3, 50, 1))

    def scores(rows, fold, weights):
        some = estimates[fold][..., rows, :]
        predicted = some.argmax(-1) if classes else None
        return all_scores(Predictions(some, predicted, 1, truth[fold][..., rows], weights))

    weighted = scores(slice(None), slice(None), counts / 7)
    for fold in range(2):
        for name, expected in scores(np.repeat(np.arange(50), counts[fold, 0]), fold, None).items():
            np.testing.assert_allclose(weighted[name][fold], expected, err_msg=name)


def uneven(rows, seed):
    """The noise grows with `a`, which moves the target, and with `b`, which does not."""
    random = np.random.default_rng(seed)
    a, b = random.random((2, rows))
    y = 10 * a + (0.2 + 2 * a) * np.where(b > 0.5, 3, 1) * random.normal(size=rows)
    return pl.DataFrame({"a": a, "b": b, "y": y})


def test_intervals_are_as_wide_as_the_row_needs(train):
    model, new = train(uneven(2000, 0), "y").model, uneven(6000, 1)
    low, high = model.predict_interval(new).T
    inside = (low <= new["y"].to_numpy()) & (new["y"].to_numpy() <= high)
    assert inside.mean() == pytest.approx(0.9, abs=0.025)
    for column in "ab":
        assert min(map(np.mean, np.array_split(inside[new[column].arg_sort()], 5))) > 0.82


def test_an_interval_does_not_depend_on_the_order_of_rows():
    table, new = uneven(300, 0).with_columns(pl.col("a", "b").round(1)), uneven(50, 1)
    found = [
        vecinos.KNNRegressor().fit(rows.drop("y"), rows["y"]).predict_interval(new)
        for rows in (table, table.reverse())
    ]
    np.testing.assert_allclose(*found)


def test_diamonds(real):
    rows, new = real("diamonds", "more-tables")
    found = (
        vecinos.AutoKNNRegressor()
        .fit(rows.drop("price"), rows["price"])
        .predict_table(new, coverage=0.9)
    )
    inside = new["price"].is_between(found["lower"], found["upper"])[found["prediction"].arg_sort()]
    assert min(map(np.mean, np.array_split(inside.to_numpy(), 5))) > 0.85


@pytest.mark.slow
def test_many_columns_of_noise_never_move_autos_cut_off():
    for seed in range(8):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(200, 300)), random.random(200) < 0.15
        assert vecinos.AutoKNNClassifier().fit(X, y).threshold_ is None


def test_a_blank_that_training_never_had_widens_the_interval_as_much_as_its_column_matters(train):
    random = np.random.default_rng(0)
    cells = random.normal(size=(2500, 2))
    table = pl.DataFrame(cells, ["area", "noise"]).with_columns(
        y=5 * cells[:, 0] + random.normal(size=2500)
    )
    model, new, widths = train(table[:500], "y").model, table[500:], {}
    for name in ("area", "noise"):
        low, high = model.predict_interval(new.with_columns(pl.lit(None, float).alias(name))).T
        assert ((low <= new["y"].to_numpy()) & (new["y"].to_numpy() <= high)).mean() > 0.84
        widths[name] = (high - low).mean()
    assert widths["area"] > 3 * widths["noise"]
