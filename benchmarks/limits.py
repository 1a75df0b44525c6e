"""Time searches with limits against free ones, on made-up sales.

python benchmarks/limits.py [library] [commands] [rejections] [small] [large]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
import polars as pl
from speed_cases import best_of

import vecinos

SIZES = {"small": (2000, 200), "large": (200_000, 100_000)}  # training rows, and queries
# The date and the place are left out of the distance, which is the hard case: the nearest rows are
# then no likelier to be within their limits than any others. `sqft` counts in it.
FILTERS = {"column_weights": {"sold": 0, "lat": 0, "lon": 0}}
CASES = [
    {},
    {"sqft": "20%"},
    *({"sold": f"{days}d"} for days in (365, 60, 7)),
    *({"location": f"{km}km"} for km in (10, 2)),
    {"sold": "365d", "location": "2km"},
    {"sold": "365d", "location": "10km", "sqft": "20%"},
]


def sales(count: int, seed: int) -> pl.DataFrame:
    """Return ten years of sales in a town that is 30 km across."""
    random = np.random.default_rng(seed)
    table = pl.DataFrame({f"x{at}": random.normal(size=count) for at in range(7)})
    return table.with_columns(
        sqft=random.lognormal(7.3, 0.3, count).round(),
        sold=np.datetime64("2015-01-01") + random.integers(3650, size=count),
        lat=random.uniform(42, 42.27, count),
        lon=random.uniform(-93.7, -93.34, count),
        price=pl.col("x0") + pl.col("x1") + random.normal(size=count),
    )


def compare(size: str, job) -> None:
    """Print what a job takes under each of the limits, and how many rows those leave."""
    table, queries = (sales(count, seed) for seed, count in enumerate(SIZES[size]))
    X, y, free = table.drop("price"), table["price"], None
    for within in CASES:
        model, eligible = vecinos.KNNRegressor(10, within=within, **FILTERS).fit(X, y), 1.0
        if within:
            encoder, some = (
                model.fitted_.index.key_encoder,
                model.fitted_.reader.read(queries[:200]),
            )
            counts = encoder.keys.count(encoder.encode(some.constraint_values), len(X))
            eligible = counts.mean() / len(X)
        taken = best_of(job(model, X, y, queries), 2 if size == "large" else 3)
        free = free or taken
        name = " ".join(f"{name}={limit}" for name, limit in within.items()) or "free"
        print(f"{size:6}{name:36}{eligible:7.1%}{taken:8.4f} s{taken / free:6.2f} x", flush=True)


def library(size: str) -> None:
    """Time fitting and predicting together, so that building each index is counted."""
    compare(size, lambda model, X, y, queries: lambda: model.fit(X, y).predict(queries))


def commands(size: str) -> None:
    """Time `vecinos predict`, from starting Python to the file of predictions."""

    def job(model, X, y, queries):
        vecinos.save(model, "model.vecinos")
        queries.write_csv("queries.csv", float_precision=5)
        words = ["-m", "vecinos", "predict", "model.vecinos", "queries.csv", "-o", "out.csv"]
        return partial(subprocess.run, [sys.executable, *words], capture_output=True, check=True)

    compare(size, job)


def rejections(size: str) -> None:
    """Time `predict_table` when every query rejects its nearest row, or names its own five."""
    table, queries = (sales(count, seed) for seed, count in enumerate(SIZES[size]))
    model = vecinos.KNNRegressor(10, **FILTERS).fit(table.drop("price"), table["price"])
    pairs = model.neighbors_table(queries, 5).select("query", "neighbor", "rank")
    for name, given in {"free": {}, "exclude": pairs.filter(rank=1), "only": pairs}.items():
        job = partial(model.predict_table, queries, **({name: given} if len(given) else {}))
        print(f"{size:6}{name:43}{best_of(job, 2):8.4f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    parts = library, commands, rejections
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in [one for one in parts if one.__name__ in sys.argv] or parts:
            for size in [one for one in SIZES if one in sys.argv] or SIZES:
                part(size)
