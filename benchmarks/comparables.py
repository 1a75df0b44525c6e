"""Time constrained searches, comparables and similar rows, on made-up sales.

python benchmarks/comparables.py [search] [flights] [library] [commands] [pages]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from speed_cases import best_of

import vecinos

SIZES = {"small": (1000, 200), "large": (200_000, 100_000)}  # training rows, and queries
GROUPS = {"region": 5, "city": 100, "district": 1000, "street": 20_000}
# The group columns are left out of the distance, so that it is the same under every constraint.
WITHOUT_GROUPS = {"column_weights": dict.fromkeys(GROUPS, 0)}


def sales(count: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    numbers = {f"x{at}": random.normal(size=count) for at in range(7)}
    places = {name: random.integers(levels, size=count) for name, levels in GROUPS.items()}
    price = numbers["x0"] + numbers["x1"] + random.normal(size=count)
    return pl.DataFrame(
        {**numbers, **places, "day": random.uniform(0, 1000, count), "price": price}
    )


def search() -> None:
    """Time fitting and predicting together, so that building each index is counted."""
    table, queries = (sales(count, seed) for seed, count in enumerate(SIZES["large"]))
    X, y = table.drop("price"), table["price"]
    cases = [{}, *({"same": name} for name in GROUPS), {"earlier": "day"}]
    cases += [{"same": name, "earlier": "day"} for name in ("region", "city", "district")]
    unconstrained = None
    for constraints in cases:
        model = vecinos.KNNRegressor(10, **WITHOUT_GROUPS, **constraints)
        taken = best_of(lambda model=model: model.fit(X, y).predict(queries), 2)
        unconstrained = unconstrained or taken
        print(f"{constraints or 'free'!s:45}{taken:6.2f} s{taken / unconstrained:6.2f} x")


def flights() -> None:
    """Time constrained searches on a real table, in which the date is also a predictor."""
    import real_data

    X, queries = (
        part.assign(day=31 * part["month"] + part["day"]) for part in real_data.mixed_flights()
    )
    y, unconstrained = X.pop("arr_delay"), None
    for constraints in (
        {},
        {"same": "origin"},
        {"same": "dest"},
        {"earlier": "day"},
        {"same": "origin", "earlier": "day"},
    ):
        model = vecinos.KNNRegressor(10, **constraints)
        taken = best_of(lambda model=model: model.fit(X, y).predict(queries), 3)
        unconstrained = unconstrained or taken
        print(f"{constraints or 'free'!s:45}{taken:6.2f} s{taken / unconstrained:6.2f} x")


def library() -> None:
    for size, counts in SIZES.items():
        table, queries = (sales(count, seed) for seed, count in enumerate(counts))
        X, y = table.drop("price"), table["price"]
        model = vecinos.KNNRegressor(10, same="region", **WITHOUT_GROUPS).fit(X, y)
        jobs = {
            "predict_table": partial(model.predict_table, queries),
            "explain_table": partial(model.explain_table, queries, top=5),
            "neighbors_table": partial(model.neighbors_table, queries, 5),
        }
        for name, job in jobs.items():
            print(f"{size:7}{name:24}{best_of(job, 2):8.3f} s")
    for constraints in ({}, {"same": "region"}, {"same": "city"}, {"earlier": "day"}):
        tuned = vecinos.KNNRegressorCV(**WITHOUT_GROUPS, **constraints)
        taken = best_of(partial(tuned.fit, X[:10_000], y[:10_000]))
        print(f"tuning 10,000 rows, {constraints or 'free'!s:22}{taken:6.2f} s")


def command(*arguments: str) -> None:
    """Run a command, and print its time and its peak memory.

    The child reads its own peak from /proc, since `wait4` reports at least this process's peak.
    """
    script = (
        "import atexit, sys; from vecinos.cli.app import main;"
        "atexit.register(lambda: print(open('/proc/self/status').read()));"
        "main(sys.argv[1:])"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, check=True
    )
    taken, peak = (
        time.perf_counter() - start,
        int(done.stdout.split(b"VmHWM:")[1].split()[0]) / 1024,
    )
    print(f"{' '.join(arguments):72}{taken:6.2f} s{peak:6.0f} MB")


def commands() -> None:
    for size, (n_rows, n_queries) in SIZES.items():
        table = sales(n_rows, 0)
        model = vecinos.KNNRegressor(10, same="region", **WITHOUT_GROUPS)
        vecinos.save(model.fit(table.drop("price"), table["price"]), f"{size}.vecinos")
        counts = [n_queries] if size == "small" else [n_queries, 3 * n_queries]
        for count in counts:
            sales(count, 1).write_csv(f"{count}.csv", float_precision=4)
            explain = "explain", f"{size}.vecinos", f"{count}.csv", "--row", "all", "--top", "5"
            command(*explain, "-o", "out.csv")
        files = f"{size}.vecinos", f"{n_queries}.csv"
        command("predict", *files, "-o", "out.csv")
        command("neighbors", *files, "-k", "5", "-o", "out.csv")
        if size == "small":
            command(*explain, "-o", "out.xlsx")
    sales(2000, 1).write_csv("2000.csv", float_precision=4)
    command("explain", files[0], "2000.csv", *explain[3:], "-o", "out.xlsx")


def pages() -> None:
    """Time writing the page of predictions, with 10 neighbours a row, and using it in Chromium."""
    from playwright.sync_api import sync_playwright

    table, path = sales(20_000, 0), Path("page.html").resolve()
    model = vecinos.KNNRegressorCV([10], weights="uniform")
    vecinos.save(model.fit(table.drop("price"), table["price"]), "model")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in (2000, 20_000):
            sales(count, 1).write_csv(f"{count}.csv", float_precision=4)
            command("explain", "model", f"{count}.csv", "-o", path.name)
            page = browser.new_page()
            steps = {
                "open": partial(page.goto, path.as_uri()),
                "sort": page.get_by_role("button", name="Prediction").click,
                "first search": partial(page.fill, "#search", "12"),
                "open a row": page.locator(".row").first.click,
            }
            times = ", ".join(f"{name} {best_of(step):.2f} s" for name, step in steps.items())
            print(f"{path.stat().st_size / 1e6:.1f} MB: {times}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in (search, flights, library, commands, pages):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
