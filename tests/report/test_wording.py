"""Sentences and tables that must agree with the model, and with one another."""

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.report.verdict import about_the_model
from vecinos.text.model import column_table, settings_table

pytestmark = pytest.mark.usefixtures("quietly")


def test_a_constraint_with_no_weight_is_a_filter_everywhere():
    X = pl.DataFrame({"city": ["a", "b"] * 10, "day": range(20), "size": np.arange(20.0) % 7})
    model = vecinos.KNNRegressor(2, same="city", earlier="day", column_weights={"day": 0})
    fitted = model.fit(X, X["size"] * 1.5).fitted_
    assert ["  filter only", "city, day"] in settings_table(fitted).rows
    assert [row[-1] for row in column_table(fitted).rows] == ["filter only", "filter only", "1"]
    assert "Only rows with the same 'city' and an earlier 'day'" in about_the_model(fitted, 3)


def test_the_chosen_score_is_named_where_the_rule_ends_on_another(penguins):
    model = vecinos.KNNClassifierCV(cv=3, select="one_se").fit(*penguins)
    assert f"Its ROC AUC is {model.best_score_:.4f}." in model.summary()


def test_a_column_of_an_explanation_has_one_format():
    model = vecinos.KNNRegressor(2, scale=None).fit([[1.5], [200], [900]], [950.5, 1_054_300, 3])
    lines = [line.split()[-4:] for line in str(model.explain([[1.25]])).splitlines()[-2:]]
    assert lines == [["0.250", "0.5000", "950", "1.50"], ["198.750", "0.5000", "1054300", "200.00"]]
