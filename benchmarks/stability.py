"""Measure how many of Auto's predictions move when one training row is dropped.

    python benchmarks/stability.py TABLES_DIR... [--most-rows 1100] [--drops 8] [--no-floor]

Auto is trained on two thirds of each table, then again without each of a few rows, and predicts the
other third. A number moves if it changes by over 1%, and a class if a probability changes by over
0.01. The floor is what moves when the row goes and nothing is learned again. It needs today's
internals, so pass --no-floor to measure another version.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from accuracy_tables import Problem, read_problems

import vecinos


def estimates(model: Any, X: Any) -> np.ndarray:
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


def held_fixed(model: Any, row: int) -> Any:
    """Return the model without a training row, and with all that it had learned."""
    old = model.fitted_
    rows = old.dataset.take(np.flatnonzero(old.dataset.row_numbers != row))
    new = type(old).of(old.options, old.parameters, rows, old.learned)
    settings = {situation: one.setting for situation, one in old.familiar.items()}
    return type(model).from_fitted(new.with_familiar(settings))


def moved(problem: Problem, drops: int, has_floor: bool) -> np.ndarray:
    """Return the mean proportion of the predictions that move, and the floor's."""
    train, test = problem.folds()[0]
    kind = vecinos.AutoKNNClassifier if problem.classes else vecinos.AutoKNNRegressor

    def fitted(rows: np.ndarray) -> Any:
        return kind(n_jobs=1).fit(problem.X.iloc[rows], problem.y[rows])

    whole, queries = fitted(train), problem.X.iloc[test]
    before = estimates(whole, queries)
    limit, found = 0.01 if problem.classes else 0.01 * abs(before), []
    for row in np.random.default_rng(0).choice(len(train), drops, replace=False):
        models = [fitted(np.delete(train, row))] + ([held_fixed(whole, row)] if has_floor else [])
        found.append([(abs(estimates(m, queries) - before) > limit).any(axis=1) for m in models])
    return np.mean(found, axis=(0, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", metavar="TABLES_DIR")
    parser.add_argument("--most-rows", type=int, default=1100, help="skip larger tables")
    parser.add_argument("--drops", type=int, default=8)
    parser.add_argument("--no-floor", action="store_true")
    options, lines = parser.parse_args(), []
    warnings.simplefilter("ignore", UserWarning)

    def show(name: str, proportions: np.ndarray) -> None:
        print(f"| {name} |", " | ".join(f"{one:.1%}" for one in proportions), "|", flush=True)

    header = ["Table", "Moved"] + ["Floor"] * (not options.no_floor)
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for problem in (one for folder in options.tables for one in read_problems(folder)):
        if len(problem.y) <= options.most_rows:
            lines.append(moved(problem, options.drops, not options.no_floor))
            show(problem.name, lines[-1])
    show("**Mean**", np.mean(lines, axis=0))


if __name__ == "__main__":
    main()
