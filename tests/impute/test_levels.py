"""Ordered levels take the median, and a blank that may mean "none" is not filled."""

import numpy as np
import polars as pl
import pytest

from vecinos import KNNImputer

pytestmark = pytest.mark.usefixtures("quietly")
ORDER = ["never", "rarely", "sometimes", "often", "always"]


@pytest.mark.parametrize("k", [1, 4, 5])
@pytest.mark.parametrize("blank_proportion", [0.1, 0.7])
@pytest.mark.parametrize("decimals", [1, 9])  # With one decimal, many rows are identical.
def test_an_ordered_level_is_the_median_of_its_donors(k, blank_proportion, decimals):
    random = np.random.default_rng(k)
    x = (random.random(150) * 4).round(decimals)
    # Powers of two keep equal distances equal, so the ties are the same here and in the imputer.
    x = np.round(x * 8) / 8 if decimals == 1 else x
    codes, is_blank = random.integers(5, size=150), random.random(150) < blank_proportion
    cells = [None if blank else ORDER[code] for code, blank in zip(codes, is_blank, strict=True)]
    table = pl.DataFrame({"x": x, "often": cells})
    imputer = KNNImputer(k, column_types={"often": ORDER})
    filled = imputer.fit_transform(table)["often"]
    for row in np.flatnonzero(is_blank).tolist():
        distances = abs(x[~is_blank] - x[row])
        donors = codes[~is_blank][distances <= np.sort(distances)[k - 1]]
        assert filled[row] == ORDER[int(np.median(donors))]
    empty = imputer.transform(table.clear(1))["often"][0]
    assert empty == ORDER[int(np.median(codes[~is_blank]))]


def garages(counts):
    cells = [level for level, count in counts.items() for _ in range(count)]
    return pl.DataFrame({"area": np.random.default_rng(0).normal(size=len(cells)), "garage": cells})


@pytest.mark.parametrize(
    ("counts", "stays_blank"),
    [
        ({"Si": 32, "Opcional": 2, None: 86}, True),
        ({"Yes": 90, "Shared": 25, None: 5}, True),
        ({"Attached": 30, "Detached": 19, None: 51}, True),
        ({"Attached": 30, "Detached": 21, None: 49}, False),
        ({"Included": 75, "Optional": 4, None: 21}, True),
        ({"Included": 77, "Optional": 4, None: 19}, False),
        ({"Si": 30, "No": 2, "Opcional": 2, None: 86}, False),
        ({"S": 70, "M": 20, "L": 10, None: 5}, False),
    ],
)
def test_a_blank_that_may_mean_none_stays(counts, stays_blank, notices):
    table, imputer = garages(counts), KNNImputer()
    said = notices(imputer.fit, table)
    assert any("may mean none" in line and "'garage'" in line for line in said) == stays_blank
    assert imputer.transform(table)["garage"].null_count() == counts[None] * stays_blank
    assert imputer.transform(table[-1:])["garage"].null_count() == stays_blank
    declared = KNNImputer(column_types={"garage": "nominal"})
    assert declared.fit_transform(table)["garage"].null_count() == 0


def test_the_command_leaves_it_blank_and_its_advice_fills_it(cli):
    garages({"Si": 32, "Opcional": 2, None: 86}).write_csv("t.csv")
    assert "--nominal garage" in cli("impute", "t.csv", "-o", "a.csv").err
    assert cli("impute", "t.csv", "-o", "b.csv", "--nominal", "garage").status == 0
    assert [pl.read_csv(name)["garage"].null_count() for name in ("a.csv", "b.csv")] == [86, 0]
