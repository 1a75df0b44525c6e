"""Measure what mistyped targets cost, and that real far targets keep their predictions.

    python benchmarks/far_targets.py TABLES_DIR... [--seeds 3] [--models Tuned Auto]

Each model learns from two thirds of a table, and is scored on the other third.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accuracy_tables import Problem, read_problems
from sklearn.metrics import r2_score

import vecinos

MODELS = {"Tuned": vecinos.KNNRegressorCV, "Auto": vecinos.AutoKNNRegressor}
MOST_ROWS = 1500
# The targets of these tables are mistyped. That of ames is a logarithm, which nobody types.
ORDINARY = ["Sacramento", "concrete", "car_prices", "biomass", "Ozone", "airfoil", "diamonds"]
# These real columns have long tails, and are predicted from the rest of their tables.
LONG_TAILS = {
    "ames": "Lot_Area",
    "credit_data": "Assets",
    "hpc_data": "compounds",
    "lending_club": "annual_inc",
    "page_blocks": "Area",
    "spam7": "crl.tot",
}


def orders(n_wholesale: int, seed: int) -> Problem:
    """Return orders of which 5,000 are for training, with about `n_wholesale` far larger ones."""
    random, rows = np.random.default_rng(seed), 7500
    is_wholesale = np.arange(rows) < 1.5 * n_wholesale
    X = pd.DataFrame(random.normal(size=(rows, 3))).add_prefix("x")
    X["channel"] = np.where(is_wholesale, "wholesale", random.choice(["web", "shop"], rows))
    y = np.exp(4 + 0.4 * X["x0"] + random.normal(0, 0.3, rows)) * np.where(is_wholesale, 100, 1)
    return Problem(f"{n_wholesale} wholesale orders", X, y.to_numpy(), False)


def split(problem: Problem, seed: int, most: int | None = MOST_ROWS) -> list[tuple[Any, Any]]:
    rows = np.random.default_rng(seed).permutation(len(problem.y))[:most]
    parts = np.split(rows, [2 * len(rows) // 3])
    return [(problem.X.iloc[part], problem.y[part].astype(float)) for part in parts]


def n_capped(model: Any) -> int:
    return sum(notice.count for notice in model.notices_ if notice.kind == "capped_targets")


def with_slips(problem: Problem, name: str, seed: int) -> Iterator[dict[str, Any]]:
    (X, y), new = split(problem, seed)
    clean = MODELS[name]().fit(X, y).score(*new)
    for count in (1, 5):
        rows = np.random.default_rng([seed, count]).choice(len(y), count, replace=False)
        for times in (10, 100, 1000):
            model = MODELS[name]().fit(X, y * np.where(np.isin(range(len(y)), rows), times, 1))
            cost = clean - model.score(*new)
            yield {"model": name, "times": times, "slips": count, "cost": cost}


def with_real_targets(problem: Problem, name: str, seed: int) -> dict[str, Any]:
    """Compare the default with a model whose target is declared, and so is never capped."""
    (X, y), (queries, truth) = split(problem, seed, None if "orders" in problem.name else 3000)
    found = {"model": name, "table": problem.name, "capped": 0, "gain": 0.0, "mean moves": 0.0}
    if capped := n_capped(vecinos.KNNRegressor().fit(X, y)):
        ours, plain = (
            MODELS[name](column_types=types).fit(X, y).predict(queries)
            for types in (None, {"y": "numeric"})
        )
        gain = r2_score(truth, ours) - r2_score(truth, plain)
        found |= {"capped": capped, "gain": gain, "mean moves": abs(ours.mean() / plain.mean() - 1)}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    asked = parser.parse_args()
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    tables = {one.name: one for folder in asked.folders for one in read_problems(folder)}
    tails = [
        Problem(f"{name}: {column}", X.drop(columns=column), X[column].to_numpy(), False)
        for name, column in LONG_TAILS.items()
        for X in [tables[name].X.dropna(subset=column)]
    ]
    slips, real = [], []
    for name in asked.models:
        for seed in range(asked.seeds):
            slips += [row for table in ORDINARY for row in with_slips(tables[table], name, seed)]
            segments = [orders(count, seed) for count in (4, 39)]
            real += [with_real_targets(problem, name, seed) for problem in (*tails, *segments)]

    print("The R² that mistyped targets cost")
    costs = pd.DataFrame(slips).groupby(["model", "times", "slips"])["cost"]
    print(costs.agg(["mean", "median", "max"]).round(3).to_string())
    print("\nReal far targets, against a model that never caps")
    summary = {"capped": "sum", "gain": ["mean", "min"], "mean moves": "max"}
    print(pd.DataFrame(real).groupby(["model", "table"]).agg(summary).round(3).to_string())


if __name__ == "__main__":
    main()
