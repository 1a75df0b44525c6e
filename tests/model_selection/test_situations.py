"""A setting and a calibration for each situation: known or new rows, within the period or later."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from doubtful_tables import hires, orders_of
from sklearn.model_selection import KFold

import vecinos
from vecinos.auto.widening import widened
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.schemes import forward_splits, with_new_groups_only
from vecinos.model_selection.situations import _folds_within_groups

pytestmark = pytest.mark.usefixtures("quietly")
orders = partial(orders_of, 80)


def kinds(model):
    return [notice.kind for notice in model.notices_]


def mixed_orders():
    """Return queries of which every other one is a copy of a training row."""
    both = pl.concat([orders(12, 1)[0], orders(12, 2, 80)[0]])
    return both[np.arange(24).reshape(2, 12).T.ravel()]


def test_the_attributes_are_the_cautious_ones_and_familiar_rows_get_their_own_choice():
    X, y = hires(400, 0)
    model, (within, _) = vecinos.KNNRegressorCV().fit(X, y), hires(50, 1, (0, 2900))
    forward = vecinos.KNNRegressorCV(cv="time").fit(X, y)
    random = vecinos.KNNRegressorCV(cv=10, n_repeats=5).fit(X, y)
    assert (model.best_score_, model.n_neighbors_) == (forward.best_score_, forward.n_neighbors_)
    assert model.time_check_.random_score == random.best_score_
    assert model.predict_table(within).equals(random.predict_table(within))
    (familiar,) = model.fitted_.familiar.values()
    assert familiar.local_index.engine is model.fitted_.local_index.engine
    assert "a row with a later hired" in model.summary()


@pytest.mark.parametrize("estimator", [vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor])
def test_a_query_gets_the_same_answers_in_any_batch(estimator):
    model, X = estimator().fit(*orders(400, 0)), mixed_orders()
    rows = [X[at : at + 1] for at in range(len(X))]
    table = model.predict_table(X, coverage=0.9).to_numpy()
    alone = pl.concat(model.predict_table(row, coverage=0.9) for row in rows).to_numpy()
    np.testing.assert_allclose(table, alone)
    assert model.kneighbors(X, 3)[1].tolist() == [
        model.kneighbors(r, 3)[1][0].tolist() for r in rows
    ]
    explained = model.explain(X)
    for row, found, prediction in zip(rows, explained, table[:, 0], strict=True):
        (expected,) = model.explain(row)
        assert [(v.row, v.set_apart_by) for v in found.neighbours] == [
            (v.row, v.set_apart_by) for v in expected.neighbours
        ]
        total = sum(v.weight * (v.target + (v.adjustment or 0)) for v in found.neighbours)
        assert total == pytest.approx(prediction)
    sums = model.explain_table(X, top=2).group_by("query").agg(pl.sum("contribution")).sort("query")
    np.testing.assert_allclose(sums["contribution"], table[:, 0], atol=1e-9)
    assert len(model.predict(X[:0])) == 0


@pytest.mark.parametrize(
    "model",
    [vecinos.KNNRegressorCV(), vecinos.AutoKNNRegressor(), vecinos.AutoKNNRegressor(outer_cv=3)],
)
@pytest.mark.slow
def test_the_settings_are_saved(model, tmp_path):
    model, X = model.fit(*orders(300, 0)), mixed_orders()
    vecinos.save(model, tmp_path / "m")
    loaded = vecinos.load(tmp_path / "m")
    assert loaded.predict_table(X, coverage=0.9).equals(model.predict_table(X, coverage=0.9))
    assert str(loaded.summary()) == str(model.summary())
    assert list(map(str, loaded.notices_)) == list(map(str, model.notices_))


@pytest.mark.slow
def test_the_scores_are_in_the_notice_the_summary_the_json_and_the_report(cli, tmp_path):
    X, y = orders(300, 0)
    X.with_columns(fee=y).write_csv(tmp_path / "t.csv")
    run = cli("train", "t.csv", "-t", "fee", "-o", "m", "--report", "r.html")
    for text in (run.out, run.err, (tmp_path / "r.html").read_text("utf-8")):
        assert "a copy of a training row" in text and "a new row" in text
    data = cli("train", "t.csv", "-t", "fee", "--json").json
    known, new = json.loads(json.dumps(data["situations"]))
    assert known["known_rows"] and known["best_score"] < new["best_score"] == data["best_score"]
    mixed_orders().write_csv(tmp_path / "q.csv")
    assert cli("explain", "m", "q.csv", "-o", "p.html").status == 0


def test_a_user_settles_a_doubt_by_groups_or_by_folds_of_their_own():
    X, y = orders(300, 0)
    assert "validated_both_ways" in kinds(vecinos.KNNRegressorCV(cv=5).fit(X, y))
    grouped = vecinos.KNNRegressorCV().fit(X, y, groups=X["a"])
    own = vecinos.KNNRegressorCV(cv=KFold(3)).fit(X, y)
    assert not grouped.fitted_.familiar and not own.fitted_.familiar


def test_the_score_for_copies_counts_the_twins_that_differ_in_their_target():
    X, y = orders(500, 0)
    items = np.unique(y, return_inverse=True)[1]
    is_flipped = (items % 4 == 0) & (np.random.default_rng(1).random(500) < 0.15)
    model = vecinos.KNNClassifierCV().fit(X, (y > 0) ^ is_flipped)
    (familiar,) = model.fitted_.familiar.values()
    has_twin = np.bincount(items)[items] > 1
    assert set(np.flatnonzero(is_flipped & has_twin)) <= set(familiar.cv_result.held_out.rows)


def test_a_few_copies_or_a_copied_class_keep_one_setting():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y = X[:, 0] + random.normal(size=300) > 1.5
    for copied in (np.arange(5), np.repeat(np.flatnonzero(y), 4)):
        rows = np.append(np.arange(300), copied)
        assert not vecinos.KNNClassifierCV().fit(X[rows], y[rows]).fitted_.familiar


@pytest.mark.parametrize(
    "model",
    [
        vecinos.KNNRegressor(metric="euclidean"),
        vecinos.KNNRegressor(metric="gower", weights="distance"),
        vecinos.KNNRegressor(metric="chebyshev"),
        vecinos.AutoKNNRegressor(),
        vecinos.AutoKNNRegressor(adjust=False),
    ],
)
def test_an_idle_column_changes_no_prediction(model):
    random = np.random.default_rng(0)

    def table(rows, n_levels):
        level, noise = random.integers(0, n_levels, rows), random.normal(size=rows)
        columns = {"kind": [f"k{at}" if at else None for at in level], "noise": noise}
        return pl.DataFrame(columns | {name: random.integers(0, 4, rows) for name in "ab"})

    X, queries = table(600, 30), table(100, 60)
    y = (X["a"] * X["b"]).to_numpy() + random.normal(size=600)
    narrow = model.fit(X.select("a", "b"), y).fitted_
    wide = model.__sklearn_clone__().fit(X, y).fitted_
    weights = (0.0, 0.0, *narrow.parameters.column_weights)
    setting = narrow.setting._replace(parameters=replace(narrow.parameters, column_weights=weights))
    parameters, learned, *_ = widened(setting, np.arange(4), wide.schema)
    idle = FittedKNN.of(wide.options, parameters, wide.dataset, learned)
    np.testing.assert_allclose(
        idle.predicted(idle.reader.read(queries)), narrow.predicted(narrow.reader.read(queries))
    )


@pytest.mark.parametrize("size", [2, 7, 40])
def test_folds_for_known_rows_always_train_on_a_held_out_rows_group(size):
    codes = np.random.default_rng(size).permutation(280) // size
    rows = vecinos.KNNRegressor().fit(codes[:, None], codes).fitted_.dataset
    folds = _folds_within_groups(rows, codes=codes, count=10)
    assert all(np.isin(codes[test], codes[train]).all() for train, test in folds)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(280))


@pytest.mark.parametrize("lasting", [False, True])
def test_folds_for_new_and_later_rows_are_grouped_and_forward(lasting):
    time = np.arange(600.0)
    codes = np.arange(600) % 20 if lasting else np.arange(600) // 7
    splits = with_new_groups_only(forward_splits(time), codes, 5)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(100, 600))
    for split in splits:
        assert time[split.train].max() < time[split.test].min()
        assert not np.isin(codes[split.test], codes[split.train]).any()
        assert len(split.train) >= 0.79 * (split.test.min() // 100 * 100)
