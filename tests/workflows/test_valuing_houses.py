"""The guide to comparables, followed from the command line: only the affected prices move."""

import datetime as dt
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.metrics.pairwise import haversine_distances

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "how-to" / "comparables.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^vecinos (.+)", GUIDE.replace("\\\n", " "), re.M)
USUAL_K = 32


def follow(cli, output):
    """Run the guide's first command that mentions a file."""
    run = cli(*shlex.split(next(command for command in COMMANDS if output in command)))
    assert run.status == 0, run.err
    return run


def sheet(path, name):
    header, *rows = openpyxl.load_workbook(path, data_only=True)[name].values
    return [dict(zip(header, row, strict=True)) for row in rows]


def prices(path):
    return {row["parcel_id"]: row["prediction"] for row in sheet(path, "predictions")}


def moved(before, after):
    before, after = prices(before), prices(after)
    same = {house: price and pytest.approx(price, 1e-12) for house, price in before.items()}
    return {house for house, price in after.items() if price != same[house]}


def voters(cli, *options):
    """Every pair of a house and a sale that counts in its price."""
    arguments = "sales.vecinos", "examples/houses.csv", *options, "-o", "all.parquet"
    assert cli("explain", *arguments).status == 0
    table = pl.read_parquet("all.parquet").drop_nulls("weight").drop_nulls("neighbor")
    return set(table.select("query_parcel_id", "neighbor_parcel_id").rows())


def eligible(houses, sales):
    """The pairs that are in one city, within 2 km, and at most a year apart."""
    places = (np.radians(table.select("lat", "lon").to_numpy()) for table in (houses, sales))
    pairs = houses.join(sales, how="cross", maintain_order="left_right")
    age = pl.col("date") - pl.col("date_right")
    pairs = pairs.filter(
        6371 * haversine_distances(*places).ravel() <= 2,
        pl.col("city") == pl.col("city_right"),
        age.is_between(dt.timedelta(1), dt.timedelta(365)),
    )
    return set(pairs.select("parcel_id", "parcel_id_right").rows())


def assert_are_the_nearest_of(found, allowed, houses):
    assert found <= allowed
    for house in houses["parcel_id"]:
        n_found, n_allowed = (sum(pair[0] == house for pair in one) for one in (found, allowed))
        assert n_found >= min(n_allowed, USUAL_K)


def reject(path, lines):
    """Type a mark on some lines of comparables, as a reader would, and return their pairs."""
    listed, book = sheet(path, "comparables"), openpyxl.load_workbook(path)
    for line in lines:
        book["comparables"].cell(line + 2, list(listed[0]).index("reject") + 1, "x")
    book.save(path)
    return {(listed[at]["query_parcel_id"], listed[at]["neighbor_parcel_id"]) for at in lines}


@pytest.mark.slow
def test_only_the_affected_prices_move(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    sales, houses, new_sales = (
        pl.read_csv(f"examples/{name}.csv", try_parse_dates=True)
        for name in ("sales", "houses", "new_sales")
    )
    follow(cli, "-o sales.vecinos")
    follow(cli, "-o valued.xlsx")
    first = voters(cli)
    assert_are_the_nearest_of(first, eligible(houses, sales), houses)
    assert {house for house, _ in first} == {h for h, p in prices("valued.xlsx").items() if p}

    rejected = reject("valued.xlsx", [0, 7])
    owners = {house for house, _ in rejected}
    # Other houses use the same two sales, and must go on using them.
    assert len(owners) == 2 and {h for h, sale in first if sale in dict(rejected).values()} > owners
    follow(cli, "-o revised.xlsx")
    assert moved("valued.xlsx", "revised.xlsx") == owners
    second = voters(cli, "--exclude", "revised.xlsx")
    assert first - second == rejected
    assert_are_the_nearest_of(second, eligible(houses, sales) - rejected, houses)

    assert "Scores on 12 new rows" in follow(cli, "new_sales.csv").out
    follow(cli, "-o updated.xlsx")
    third = voters(cli, "--exclude", "updated.xlsx")
    every_sale = pl.concat([sales, new_sales])
    assert_are_the_nearest_of(third, eligible(houses, every_sale) - rejected, houses)
    affected = {house for house, sale in third if sale in new_sales["parcel_id"]}
    assert moved("revised.xlsx", "updated.xlsx") == affected and 0 < len(affected) < len(houses)

    follow(cli, "--report prices.html")
    final = prices("updated.xlsx")
    assert pl.read_csv("prices.csv")["prediction"].to_list() == pytest.approx([*final.values()])
    grid = openpyxl.load_workbook("updated.xlsx", data_only=True)["grid"]
    totals = [price for label, price, *_ in grid.values if label == "Prediction"]
    assert totals == pytest.approx([price for price in final.values() if price])
