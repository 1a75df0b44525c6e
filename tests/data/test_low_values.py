"""A lone low value is a blank only if it is all nines, or if several columns share it."""

import numpy as np
import polars as pl
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def readings(rows=300, seed=0, **lone):
    """Return a table in which each column of `lone` holds that value in a fifth of the rows."""
    random = np.random.default_rng(seed)
    columns = {name: random.uniform(2, 25, rows).round(1) for name in "abc"}
    columns["y"] = columns["a"] + columns["b"] + random.uniform(0, 3, rows)
    for name, value in lone.items():
        columns[name][random.random(rows) < 0.2] = value
    return pl.DataFrame(columns)


def fitted(table):
    return vecinos.KNNRegressor().fit(table.drop("y"), table["y"])


def found(model, kind):
    return [notice for notice in model.notices_ if notice.kind == kind]


@pytest.mark.parametrize(
    ("lone", "coded", "real"),
    [
        ({"a": -20}, "", "a"),
        ({"a": -200}, "", "a"),
        ({"a": -10}, "", ""),
        ({"a": -99}, "a", ""),
        ({"a": -200, "b": -200}, "ab", ""),
        ({"a": -10, "b": -10}, "", ""),
        ({"a": -200, "b": -300, "c": -999}, "c", "ab"),
        ({"y": -100}, "", "y"),
        ({"y": -999}, "y", ""),
        ({"a": -100, "y": -100}, "", "ay"),
        ({"a": -200, "b": -200, "y": -200}, "aby", ""),
    ],
)
def test_which_lone_values_are_blanks(lone, coded, real):
    table = readings(**lone)
    model = fitted(table)
    columns = [*model.columns_, model.fitted_.schema.y]
    assert "".join(column.name for column in columns if column.missing_code) == coded
    named = [notice.columns[0] for notice in found(model, "low_value")]
    assert "".join(named) + "y" * len(found(model, "low_target")) == real
    assert model.n_samples_fit_ == ((table["y"] > 0).sum() if "y" in coded else len(table))


@pytest.mark.parametrize("value", [-20, -273.15])
def test_a_real_low_value_is_learned_and_sets_no_scale(train, value, notices):
    table, new = (
        readings(seed=seed, a=value).with_columns(
            y=pl.when(pl.col("a") < 0).then(80).otherwise("y")
        )
        for seed in (0, 1)
    )
    trained, is_low = train(table, "y"), new["a"] < 0
    assert trained.said(f"{value} in column 'a'", "real value")
    assert trained.model.score(new.filter(~is_low), new["y"].filter(~is_low)) > 0.85
    assert trained.model.predict(new.filter(is_low)).mean() == pytest.approx(80, abs=2)
    assert notices(trained.model.predict, new.filter(is_low)[:3]) == []
    assert trained.model.is_far(new.filter(is_low)).mean() < 0.25


def test_a_real_low_value_fills_blanks():
    table = readings(a=-200).with_columns(c=(pl.col("a") < 0) * 5.0)
    query = table.filter(pl.col("a") < 0)[:1].with_columns(a=None)
    assert vecinos.KNNImputer().fit(table).transform(query)["a"][0] == -200


def test_real_losses_are_scored():
    model, new = fitted(readings(y=-100)), readings(seed=1, y=-100)
    evaluation = model.evaluate(new, new["y"])
    assert (evaluation.n_rows, evaluation.notices) == (len(new), ())


def test_rows_are_left_out_under_their_true_reasons():
    table = readings(y=-999)
    table = table.with_columns(table["y"].scatter([0, 1], None))
    model, n_coded = fitted(table), (table["y"] == -999).sum()
    for notices in (model.notices_, model.evaluate(table, table["y"]).notices):
        counts = {one.kind: one.count for one in notices if one.action == "left_out"}
        assert counts == {"unlabelled_rows": 2, "coded_rows": n_coded}


def test_the_advice_makes_it_a_blank_and_the_file_keeps_the_notices(cli):
    readings(a=-200, y=-100).write_csv("t.csv")
    said = cli("train", "t.csv", "-t", "y", "-k", "5", "-o", "m").err
    assert "pass --na -200" in said and "pass --na -100" in said
    kept = vecinos.load("m").notices_
    assert {notice.cells for notice in kept} == {(-200,), (-100,)}
    said = cli("train", "t.csv", "-t", "y", "-k", "5", "--na", "-200", "--na", "-100").err
    assert "real value" not in said and "left out" in said
