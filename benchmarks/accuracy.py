"""Score the Auto estimators beside their peers, on the same folds, and print Markdown tables.

    python benchmarks/accuracy.py TABLES_DIR... [--task regression] [--models Auto CatBoost]
                                  [--only scores noise honesty coverage large]

TABLES_DIR holds CSV files, and an index.csv with each one's name, task and target.
`accuracy_further.py` writes two such folders. Everything runs on one thread but the large fit.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_models import MODELS, auto
from accuracy_tables import Problem, Result, cross_validate, read_problems
from threadpoolctl import threadpool_limits

import vecinos

PARTS = ("scores", "noise", "honesty", "coverage", "large")
TASKS = {"classification": True, "regression": False}
NOISY_TABLES = ("credit_data", "cells", "Vehicle", "concrete", "Sacramento", "Ozone", "airfoil")
NOISE_COLUMNS, COVERAGE = 50, 0.9
LARGE_ROWS, LARGE_COLUMNS, LARGE_QUERIES = 200_000, 50, 20_000


def print_table(title: str, header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for line in (header, ["---"] * len(header), *lines):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in line)
        print("|", " | ".join(cells), "|", flush=True)


def print_with_means(title: str, header: Sequence[str], lines: dict[str, list[float]]) -> None:
    lines = lines | {"**Mean**": np.mean(list(lines.values()), axis=0).tolist()}
    print_table(title, ["Table", *header], ([name, *line] for name, line in lines.items()))


def compare(title: str, problems: list[Problem], models: list[str]) -> None:
    results = [[cross_validate(MODELS[name], p) for name in models] for p in problems]
    scores, losses, seconds = (
        pd.DataFrame([[getattr(r, field) for r in line] for line in results], columns=models)
        for field in Result._fields
    )
    lines = [[p.name, *line] for p, line in zip(problems, scores.to_numpy().tolist(), strict=True)]
    beaten = [f"{(scores[models[0]] > scores[name]).sum()} of {len(scores)}" for name in models]
    lines += [
        ["**Mean**", *(f"{mean:.4f}" for mean in scores.mean())],
        *[["Mean log-loss", *losses.mean()]] * problems[0].classes,
        [f"{models[0]} is ahead on", "", *beaten[1:]],
        ["CPU seconds to fit and predict a fold of each", *seconds.sum()],
    ]
    print_table(title, ["Table", *models], lines)


def honesty(title: str, problems: list[Problem]) -> None:
    """Compare the score that Auto reports with its score on new rows, and on a shuffled target.

    A shuffled target has nothing to learn, so its AUC should be 0.5, and its R² 0 or below.
    """
    random, lines = np.random.default_rng(0), {}
    for problem in problems:
        model = auto(
            problem.classes, outer_cv="auto", scoring="roc_auc" if problem.classes else "r2"
        )
        splits = [(problem.X.iloc[train], problem.y[train]) for train, _ in problem.folds()]
        reported = np.mean([model.fit(X, y).best_score_ for X, y in splits])
        shuffled = np.mean([model.fit(X, random.permutation(y)).best_score_ for X, y in splits])
        lines[problem.name] = [reported, cross_validate(auto, problem).score, shuffled]
    print_with_means(title, ["Reported", "On new rows", "Reported for a shuffled target"], lines)


def coverage(title: str, problems: list[Problem]) -> None:
    """Measure the coverage on the first fold, for a model that was given no outer folds."""

    def covered(problem: Problem) -> float:
        train, test = problem.folds()[0]
        model = auto(problem.classes).fit(problem.X.iloc[train], problem.y[train])
        queries, truth = problem.X.iloc[test], problem.y[test]
        if problem.classes:
            sets = model.predict_set(queries, COVERAGE)
            return float(np.mean([y in found for y, found in zip(truth, sets, strict=True)]))
        lower, upper = model.predict_interval(queries, COVERAGE).T
        return float(np.mean((lower <= truth) & (truth <= upper)))

    print_with_means(
        title, [f"Covered at {COVERAGE:.0%}"], {p.name: [covered(p)] for p in problems}
    )


def large(title: str, classes: bool) -> None:
    """Time a large table in which twelve columns matter, two of them only by their product."""
    random = np.random.default_rng(0)
    X = random.normal(size=(LARGE_ROWS + LARGE_QUERIES, LARGE_COLUMNS))
    y = X[:, :10].sum(axis=1) + 2 * X[:, 10] * X[:, 11] + random.normal(size=len(X))
    model = vecinos.AutoKNNClassifier() if classes else vecinos.AutoKNNRegressor()
    steps = {
        "Fit": lambda: model.fit(X[:LARGE_ROWS], (y > 0 if classes else y)[:LARGE_ROWS]),
        f"Predict {LARGE_QUERIES:,} rows": lambda: model.predict(X[LARGE_ROWS:]),
        "Only search for them, with the index built": lambda: model.kneighbors(X[LARGE_ROWS:]),
    }
    lines = []
    for name, step in steps.items():
        start = time.perf_counter()
        step()
        lines.append([name, time.perf_counter() - start])
    print_table(title, [f"{LARGE_ROWS:,} x {LARGE_COLUMNS}", "Seconds"], lines)


def run(part: str, task: str, folder: Path, models: list[str]) -> None:
    title = f"{folder.name}, {task}: {part}"
    problems = [p for p in read_problems(folder) if p.classes == TASKS[task]]
    if part == "noise":
        problems = [p.with_noise(NOISE_COLUMNS) for p in problems if p.name in NOISY_TABLES]
    if not problems:
        return
    cross_validate(auto, problems[0])  # This loads the engine before anything is timed.
    if part in ("scores", "noise"):
        compare(title, problems, models)
    else:
        {"honesty": honesty, "coverage": coverage}[part](title, problems)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+", metavar="TABLES_DIR")
    parser.add_argument("--task", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for task, part in itertools.product(options.task, options.only):
        if part == "large":
            large(f"{task}: large", TASKS[task])
            continue
        with threadpool_limits(1):
            for folder in options.tables:
                run(part, task, folder, options.models)


if __name__ == "__main__":
    main()
