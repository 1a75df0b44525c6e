"""A table with an id and a date, whose queries can be in any of four situations."""

import numpy as np
import polars as pl
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
PATIENTS, DAYS = 60, 1000


def visits(rows, seed, is_known=True, is_within=True, world=4):
    """Return visits whose outcome follows the patient, and a random walk in time."""
    random = np.random.default_rng(world)
    effects, walk = random.normal(0, 1.5, 400), random.normal(0, 0.15, 1150).cumsum()
    random = np.random.default_rng(seed)
    who = random.integers(*((0, PATIENTS) if is_known else (PATIENTS, 400)), rows)
    day, x = (
        random.integers(*((0, DAYS) if is_within else (DAYS, 1150)), rows),
        random.normal(size=rows),
    )
    X = pl.DataFrame(
        {"patient_id": [f"P{at}" for at in who], "date": np.datetime64("2020-01-01") + day, "x": x}
    )
    return X, effects[who] + walk[day] + x + random.normal(0, 0.5, rows)


def in_each_situation(rows, world=4):
    return [
        visits(rows, 1, known, within, world) for known in (True, False) for within in (True, False)
    ]


@pytest.mark.parametrize(
    "model",
    [
        vecinos.KNNRegressorCV(),
        vecinos.KNNRegressor(),
        vecinos.AutoKNNRegressor(),
    ],
)
@pytest.mark.slow
def test_each_of_the_four_situations_is_covered(model):
    covered, widths = np.zeros((2, 6, 4))
    for world in range(6):  # All the later rows of one walk share one drift.
        model.fit(*visits(600, 0, world=world))
        for at, (X, y) in enumerate(in_each_situation(100, world)):
            low, high = model.predict_interval(X).T
            covered[world, at], widths[world, at] = (
                np.mean((low <= y) & (y <= high)),
                np.mean(high - low),
            )
    assert covered.mean(axis=0).min() > 0.8
    assert widths.mean(axis=0).argmin() == 0


def test_the_cautious_folds_are_both_grouped_and_forward():
    X, y = visits(900, 0)
    model = vecinos.KNNRegressorCV().fit(X, y)
    assert len(model.fitted_.familiar) == 3 and model.time_check_.is_headline
    for train, test in model.fitted_.cv_result.folds:
        assert X["date"][train].max() < X["date"][test].min()
        assert not set(X["patient_id"][train]) & set(X["patient_id"][test])


def test_a_new_id_is_predicted_as_if_the_table_had_none():
    (X, y), (new, _) = visits(900, 0), visits(100, 1, is_known=False)
    model = vecinos.KNNRegressorCV().fit(X, y)
    declared = vecinos.KNNRegressorCV().fit(X.drop("patient_id"), y, groups=X["patient_id"])
    new = new.filter(pl.col("date") < X["date"].max())
    for queries in (new, new.drop("patient_id")):
        np.testing.assert_allclose(model.predict(queries), declared.predict(new))
    assert "trust the prediction less" not in str(model.explain(new[:1].drop("patient_id")))
    assert model.kneighbors(new, 5)[1].tolist() == declared.kneighbors(new, 5)[1].tolist()


def test_an_id_that_tells_nothing_is_left_out():
    X = visits(600, 0)[0].drop("date")
    y = X["x"].to_numpy() + np.random.default_rng(2).normal(0, 0.3, 600)
    model = vecinos.KNNRegressorCV().fit(X, y)
    assert not model.fitted_.familiar and model.effective_metric_ == "euclidean"
    assert [notice.kind for notice in model.notices_] == ["held_out_together"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--auto"], ["--time", "date"]])
@pytest.mark.parametrize("has_classes", [False, True])
def test_every_command_serves_a_mixed_file(cli, tmp_path, options, has_classes):
    def write(name, X, y):
        X.with_columns(y=np.where(y > 1, "high", "low") if has_classes else y).write_csv(
            tmp_path / name
        )

    write("t.csv", *visits(500, 0))
    tables, targets = zip(*in_each_situation(10), strict=True)
    write("q.csv", pl.concat(tables), np.concatenate(targets))
    tables[0].drop("patient_id").write_csv(tmp_path / "no_id.csv")
    trained = cli(
        "train", "t.csv", "-t", "y", "-o", "m", "--report", "r.html", "--importance", *options
    )
    assert trained.status == 0, trained.err
    assert has_classes or "a known patient_id" in trained.out
    commands = [("evaluate", "m", "q.csv", "--importance"), ("info", "m", "--lang", "es")]
    for name in ("q.csv", "no_id.csv"):
        commands += [
            ("predict", "m", name, "--coverage", "0.9", "--flag-far", "--report", "p.html"),
            ("explain", "m", name, "--row", "1-10", "--json"),
            ("explain", "m", name, "-o", "e.csv"),
        ]
    for command in commands:
        run = cli(*command)
        assert run.status == 0, run.err
