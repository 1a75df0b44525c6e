"""Units, stray cells and dates as text are read on a cluster as they are in memory."""

import numpy as np
import pandas as pd
import pytest

import vecinos
import vecinos.dask
from vecinos import VecinosError, workflows
from vecinos.notices import collecting

pytestmark = pytest.mark.usefixtures("cluster", "quietly")


@pytest.fixture
def flats():
    area = np.random.default_rng(0).integers(30, 2000, 60)
    months = pd.date_range("2020-01-01", periods=15, freq="MS").strftime("%b-%y")
    table = {
        "area": [f"{one:,} m²".replace(",", ".") for one in area[:57]] + ["5+", "#REF!", "9 sqft"],
        "month": np.repeat(months, 4),
        "price": [f"UF {50 * one:,}".replace(",", ".") for one in area],
    }
    return pd.DataFrame(table)


@pytest.mark.slow
def test_partitions_give_the_model_of_the_whole(flats, cut):
    parts = cut(flats, 1, 30)
    with collecting() as notices:
        sharded = vecinos.dask.KNNRegressor(3).fit(parts[["area", "month"]], parts["price"])
    local = vecinos.KNNRegressor(3).fit(flats[["area", "month"]], flats["price"])
    assert sharded.fitted_.schema == local.fitted_.schema
    assert (local.fitted_.schema.columns[0].symbol, local.fitted_.schema.y.symbol) == ("m²", "UF")
    assert set(map(str, notices)) >= set(map(str, local.notices_)) != set()
    np.testing.assert_allclose(sharded.predict(parts).compute(), local.predict(flats))


@pytest.mark.slow
def test_a_folder_of_parquet_files(flats, tmp_path):
    (tmp_path / "table").mkdir()
    for start in (0, 30):
        flats[start : start + 30].to_parquet(tmp_path / "table" / f"{start}.parquet", index=False)
    flats.to_parquet(tmp_path / "whole.parquet")
    sharded, local = (
        workflows.train(tmp_path / name, "price", cv=2).model for name in ("table", "whole.parquet")
    )
    assert sharded.schema == local.schema
    assert [one.unit for one in local.schema.columns] == ["number", "month"]


def test_repeated_words_and_targets_in_two_units_are_refused_by_name(flats, cut):
    parts = cut(flats.assign(area=["Studio"] * 2 + [*flats["area"][2:]]), 30)
    with pytest.raises(VecinosError, match=r"'area', which also holds words such as 'Studio'"):
        vecinos.dask.KNNRegressor(3).fit(parts[["area"]], parts["price"])
    declared = vecinos.dask.KNNRegressor(3, column_types={"area": "numeric"})
    assert declared.fit(parts[["area"]], parts["price"]).fitted_.totals.blanks.tolist() == [4]
    parts = cut(flats.assign(price=[*flats["price"][:30], *["$5"] * 30]), 30)
    with pytest.raises(VecinosError, match=r"'price' is text with the units 'UF', '\$'"):
        vecinos.dask.KNNRegressor(3).fit(parts[["area"]], parts["price"])


@pytest.mark.slow
def test_a_cluster_does_not_advise_declaring_text(flats, cut):
    parts = cut(flats.assign(notes=[f"bright flat near the stop {n}" for n in range(60)]), 1, 30)
    with collecting() as notices:
        vecinos.dask.KNNRegressor(3).fit(parts[["area", "notes"]], parts["price"])
    (notice,) = [one for one in notices if one.kind.startswith("phrases")]
    assert "a model on a cluster cannot" in str(notice) and not notice.remedy
