"""Time adding rows to an Auto model beside training it again, and count the notices of drift.

    python benchmarks/updating.py [--rows N ...] [--shared FOLDER] [library | commands | drift ...]

It prints Markdown tables. Everything runs on one thread.
"""

import argparse
import copy
import csv
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import vecinos

Lines = Iterator[list[str]]
MOST_ADDED, BATCHES, BATCH, MOST_TRAINED = 1000, 20, 50, 2000


def sales(rows: int, seed: int) -> pl.DataFrame:
    """Return an identifier, eight numbers, two categories and a target."""
    random = np.random.default_rng(seed)
    x, zone = random.normal(size=(8, rows)), random.choice(list("abcdefgh"), rows)
    y = 2 * x[0] + np.sin(2 * x[1]) + x[2] * x[3] + (zone == "a") + random.normal(0, 0.3, rows)
    columns = {f"x{at}": numbers for at, numbers in enumerate(x)}
    kind, ids = random.choice(["house", "flat"], rows), [f"H{seed}-{at}" for at in range(rows)]
    return pl.DataFrame({"id": ids, **columns, "zone": zone, "kind": kind, "y": y})


def tables(rows: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return the rows to train on, to add and to predict."""
    added = min(MOST_ADDED, rows // 30)
    return sales(rows, 0), sales(added, 1), sales(added, 2).drop("y")


def seconds(job: Callable[[], Any], runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def line(rows: int, added: int, update: float, refit: float) -> list[str]:
    return [f"{rows:,}", f"{added:,}", f"{update:.2f} s", f"{refit:.1f} s", f"{update / refit:.3f}"]


def in_the_library(rows: int, outer_cv: str | None = None) -> list[str]:
    old, new, queries = tables(rows)
    model = vecinos.AutoKNNRegressor(outer_cv=outer_cv, n_jobs=1)
    # The first fit is the one that is timed, since a thousand rows more make no difference to it.
    refit = seconds(lambda: model.fit(old.drop("y"), old["y"]).predict(queries))
    update = seconds(lambda: copy.copy(model).add_rows(new, new["y"]).predict(queries), runs=3)
    return [repr(outer_cv), *line(rows, len(new), update, refit)]


def library(options: argparse.Namespace) -> Lines:
    yield [
        "`outer_cv`",
        "Rows",
        "Added",
        "`add_rows` and `predict`",
        "`fit` and `predict`",
        "Ratio",
    ]
    in_the_library(600)  # This loads the engine.
    yield from (in_the_library(rows, cv) for cv in (None, "auto") for rows in options.rows)


def by_commands(rows: int, folder: Path) -> list[str]:
    def run(*words: str) -> None:
        command = [sys.executable, "-m", "vecinos", *words, "--jobs", "1"]
        subprocess.run(command, check=True, capture_output=True, cwd=folder)

    def update() -> None:
        shutil.copy(folder / "trained", folder / "model")
        run("update", "model", "--add", "new.csv")

    old, new, queries = tables(rows)
    for name, table in {"old": old, "new": new, "queries": queries}.items():
        table.write_csv(folder / f"{name}.csv")
    refit = seconds(lambda: run("train", "old.csv", "-t", "y", "--auto", "-o", "trained"))
    updating = seconds(update, runs=2)
    predicting = seconds(lambda: run("predict", "model", "queries.csv"), runs=2)
    return line(rows, len(new), updating + predicting, refit + predicting)


def commands(options: argparse.Namespace) -> Lines:
    yield ["Rows", "Added", "`update` and `predict`", "`train --auto` and `predict`", "Ratio"]
    with TemporaryDirectory() as folder:
        yield from (by_commands(rows, Path(folder)) for rows in options.rows)


def drift(options: argparse.Namespace) -> Lines:
    """Add random batches of real tables, as they are and with half of their targets shuffled."""
    yield ["Table", "Model", "Batches", "Notices, as they are", "Notices, half shuffled"]
    index = options.shared / "more-tables" / "index.csv"
    for entry in csv.DictReader(index.read_text().splitlines()):
        table = vecinos.read_table(index.with_name(f"{entry['name']}.csv"))
        table = table.drop_nulls(entry["target"]).sample(fraction=1, shuffle=True, seed=0)
        X, y = table.drop(entry["target"]), table[entry["target"]].to_numpy()
        n_trained = min(MOST_TRAINED, len(X) // 2)
        starts = range(n_trained, len(X) - BATCH, BATCH)[:BATCHES]
        task = "Regressor" if entry["task"] == "regression" else "Classifier"
        for name in (f"KNN{task}", f"KNN{task}CV", f"AutoKNN{task}"):
            model, counts = getattr(vecinos, name)(n_jobs=1), np.zeros(3, int)
            model.fit(X[:n_trained], y[:n_trained])
            for start in starts:
                rows, shuffled = X[start : start + BATCH], y[start : start + BATCH].copy()
                shuffled[: BATCH // 2] = np.roll(shuffled[: BATCH // 2], 1)
                done = [
                    copy.copy(model).add_rows(rows, targets).update_
                    for targets in (y[start : start + BATCH], shuffled)
                ]
                counts += [done[0].comparison is not None, *(one.has_drifted for one in done)]
            yield [entry["name"], name, *map(str, counts)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {section.__name__: section for section in (library, commands, drift)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--rows", type=int, nargs="+", default=[3000, 300_000])
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    given = parser.parse_args()
    for section in given.sections:
        for at, cells in enumerate(sections[section](given)):
            print(
                "|", " | ".join(cells), "|" + ("\n|" + " --- |" * len(cells)) * (not at), flush=True
            )
        print()
