"""The jobs on frames give what the estimators give, and return their notices."""

import doctest
import shutil
import warnings

import polars as pl
import pytest

import vecinos
from vecinos.workflows import frames

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


@pytest.fixture(scope="module")
def model(penguins):
    return vecinos.KNNClassifierCV([3, 9], cv=2).fit(*penguins)


@pytest.fixture(scope="module")
def queries(penguins):
    return penguins[0][:6].with_columns(island=pl.lit("Atlantis"))


def test_the_example_runs(penguins_path, tmp_path, monkeypatch):
    shutil.copytree(penguins_path.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(frames)
    assert tried and not failed


@pytest.mark.parametrize(
    ("job", "method", "options"),
    [
        (frames.predict, "predict_table", {"coverage": 0.8, "flag_far": True}),
        (frames.comparables, "explain_table", {"top": 2}),
        (frames.neighbors, "neighbors_table", {"n_neighbors": 2}),
        (frames.explain, "explain", {}),
    ],
)
def test_a_job_returns_what_the_method_warns(model, queries, job, method, options):
    value, notices = job(model, queries, **options)
    with warnings.catch_warnings(record=True, action="always") as said:
        expected = getattr(model, method)(queries, **options)
    assert value.to_dicts() == expected.to_dicts()
    assert list(map(str, notices)) == [str(warning.message) for warning in said]
    assert (notices[0].kind, notices[0].columns) == ("unseen_levels", ("island",))


def test_training_and_evaluating(model, penguins):
    X, y = penguins
    trained, notices = frames.train(X, y, n_neighbors=[3, 9], cv=2)
    assert (trained.cv_result.best_score, notices) == (model.best_score_, ())
    evaluation, (notice,) = frames.evaluate(trained, X, y.clone().scatter([1, 2], None))
    assert (evaluation.n_rows, notice.kind, notice.count) == (342, "unlabelled_rows", 2)
    assert evaluation.notices == (notice,)


def test_checking_and_imputing(penguins):
    X = penguins[0].with_columns(nothing=None)
    assert "empty_column" in frames.check(X).value.to_frame()["kind"]
    filled, (notice,) = frames.impute(X, n_neighbors=3)
    assert filled.drop("nothing").equals(vecinos.KNNImputer(3).fit_transform(penguins[0]))
    assert (notice.action, notice.columns) == ("left_blank", ("nothing",))
