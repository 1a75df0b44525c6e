"""After `build`, no query adds anything to a model, and every answer is what it would have been."""

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.uncertainty import blanks
from vecinos.workflows import frames

pytestmark = pytest.mark.filterwarnings("ignore::vecinos.VecinosWarning")


def table(n_rows, seed, width=4, gaps=0.0):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(width, n_rows))
    y = numbers[0] + numbers[1] ** 2 + random.normal(0, 0.2, n_rows)
    numbers[random.random(numbers.shape) < gaps] = np.nan
    zones = ["north", "south", "east", *["never seen", None] * bool(gaps)]
    columns = {f"x{at}": column for at, column in enumerate(numbers)} | {
        "zone": [zones[at] for at in random.integers(len(zones), size=n_rows)],
        "patient_id": [f"P{at}" for at in random.integers(80 if gaps else 40, size=n_rows)],
    }
    return pl.DataFrame(columns, nan_to_null=True), y


def parts_of(model):
    """Name every attribute and key that can be reached from a model."""
    seen, found, waiting = set(), set(), [model]
    while waiting:
        part = waiting.pop()
        is_ours = type(part).__module__.startswith("vecinos") and hasattr(part, "__dict__")
        if id(part) in seen or not (is_ours or isinstance(part, dict | list | tuple)):
            continue
        seen.add(id(part))
        members = vars(part) if is_ours else part
        if isinstance(members, dict):
            found |= {(id(part), type(part).__name__, key) for key in members}
        waiting += members.values() if isinstance(members, dict) else members
    return found


def answers(model, queries):
    return [
        model.predict_table(queries, coverage=0.8, flag_far=True).rows(),
        model.explain_table(queries, top=2, adjustments=True).rows(),
        model.explain(queries[:5]).to_dicts(),
        model.neighbors_table(queries).rows(),
    ]


@pytest.mark.parametrize(
    ("make", "has_classes"),
    [
        (lambda: vecinos.KNNRegressor(5), False),
        (lambda: vecinos.KNNClassifierCV([3, 9], cv=3), True),
        (lambda: vecinos.KNNRegressorCV([3], cv=3, same="zone", within={"x2": 2}), False),
        pytest.param(lambda: vecinos.AutoKNNRegressor(), False, marks=pytest.mark.slow),
        pytest.param(lambda: vecinos.AutoKNNClassifier(), True, marks=pytest.mark.slow),
    ],
)
def test_a_built_model_gains_nothing_and_answers_the_same(make, has_classes):
    (X, y), (queries, _) = table(200, 0), table(80, 1, gaps=0.3)
    y = y > 1 if has_classes else y
    built, lazy = make().fit(X, y), make().fit(X, y)
    assert built.build() is built
    before, lazy_before = parts_of(built.fitted_), parts_of(lazy.fitted_)
    for own, expected in zip(answers(built, queries), answers(lazy, queries), strict=True):
        for row, expected_row in zip(own, expected, strict=True):
            assert row == (pytest.approx(expected_row) if type(row) is tuple else expected_row)
    assert parts_of(built.fitted_) - before == set()
    assert parts_of(lazy.fitted_) - lazy_before != set()


def test_every_pattern_of_a_wide_table_is_calibrated(monkeypatch):
    monkeypatch.setattr(blanks, "_KEPT_ALONE", 5)
    X, y = table(100, 0, width=12)
    model = vecinos.KNNRegressor(3).fit(X.drop("patient_id"), y)
    assert frames.build(model).value is model.fitted_.build(coverage=False)
    before = parts_of(model.fitted_)
    for gaps in (0.03, 0.2, 0.7):
        model.predict_interval(table(300, 1, 12, gaps)[0])
    assert parts_of(model.fitted_) - before == set()


def test_a_model_that_cannot_be_calibrated_is_still_built():
    for model in (vecinos.KNNRegressor(2).fit([[1], [2]], [1, 2]), vecinos.NearestNeighbors(1)):
        model.fit([[1], [2]], [1, 2]).build()
        assert model.kneighbors([[1.2]], 1, return_distance=False).tolist() == [[0]]
