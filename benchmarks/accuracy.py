"""Score the Auto estimators beside their peers, on the same folds, and print Markdown tables.

    python benchmarks/accuracy.py TABLES_DIR [--only scores noise shuffled coverage timing]

TABLES_DIR holds CSV files, and an index.csv with each one's name, task and target.
`accuracy_further.py` writes two such folders. Everything runs on one thread but the large fit.
"""

import argparse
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

NOISY_TABLES = ("credit_data", "cells", "Vehicle", "concrete", "Sacramento")
NOISE_COLUMNS, SHUFFLES, COVERAGE = 50, 3, 0.9
LARGE_SHAPE = 200_000, 50


def print_table(title: str, header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for line in (header, ["---"] * len(header), *lines):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in line)
        print("|", " | ".join(cells), "|", flush=True)


def compare(title: str, problems: list[Problem]) -> None:
    results = [[cross_validate(make, p) for make in MODELS.values()] for p in problems]
    scores, losses = (
        pd.DataFrame([[getattr(r, field) for r in line] for line in results], columns=list(MODELS))
        for field in Result._fields[:2]
    )
    lines = [
        [p.name, "AUC" if p.classes else "R²", *line]
        for p, line in zip(problems, scores.to_numpy().tolist(), strict=True)
    ]
    beaten = [f"{(scores['Auto'] > scores[name]).sum()} of {len(scores)}" for name in scores]
    lines += [
        ["**Mean**", "", *(f"{mean:.4f}" for mean in scores.mean())],
        ["Mean log-loss", "", *losses.mean()],
        ["Auto is ahead on", "", "", *beaten[1:]],
    ]
    print_table(title, ["Table", "Score", *MODELS], lines)


def scores(problems: list[Problem]) -> None:
    compare("Scores", problems)


def noise(problems: list[Problem]) -> None:
    if noisy := [p.with_noise(NOISE_COLUMNS) for p in problems if p.name in NOISY_TABLES]:
        compare(f"With {NOISE_COLUMNS} noise columns", noisy)


def shuffled(problems: list[Problem]) -> None:
    """With nothing to learn, an honest AUC is 0.5."""
    random = np.random.default_rng(0)
    wide = [
        Problem(
            f"normal {n} x {p}", pd.DataFrame(random.normal(size=(n, p))), np.arange(n) % 2, True
        )
        for n, p in ((60, 1000), (100, 500), (200, 2000))
    ]

    def reported(problem: Problem) -> float:
        model = auto(True, outer_cv=3)
        targets = (random.permutation(problem.y) for _ in range(SHUFFLES))
        return float(np.mean([model.fit(problem.X, y).best_score_ for y in targets]))

    aucs = {p.name: reported(p) for p in problems + wide if p.classes}
    lines = [*aucs.items(), ("**Mean**", np.mean(list(aucs.values())))]
    print_table(f"Reported AUC, the mean of {SHUFFLES} shuffled targets", ["Table", "AUC"], lines)


def coverage(problems: list[Problem]) -> None:
    """On the first fold, of a model that was given no outer folds."""

    def covered(problem: Problem) -> float:
        train, test = problem.folds()[0]
        model = auto(problem.classes).fit(problem.X.iloc[train], problem.y[train])
        queries, truth = problem.X.iloc[test], problem.y[test]
        if problem.classes:
            sets = model.predict_set(queries, COVERAGE)
            return float(np.mean([y in found for y, found in zip(truth, sets, strict=True)]))
        lower, upper = model.predict_interval(queries, COVERAGE).T
        return float(np.mean((lower <= truth) & (truth <= upper)))

    shares = {problem.name: covered(problem) for problem in problems}
    lines = [*shares.items(), ("**Mean**", np.mean(list(shares.values())))]
    print_table(f"Coverage of {COVERAGE:.0%} sets and intervals", ["Table", "Covered"], lines)


def timing(problems: list[Problem]) -> None:
    for problem in problems:  # so that compiling and loading the engine is not timed
        cross_validate(auto, problem)
    ours, forest = (
        sum(cross_validate(MODELS[name], problem).seconds for problem in problems)
        for name in ("Auto", "Forest")
    )
    random = np.random.default_rng(0)
    X = random.normal(size=LARGE_SHAPE)
    y = X[:, :10].sum(axis=1) + 2 * X[:, 10] * X[:, 11] + random.normal(size=len(X)) > 0
    start = time.perf_counter()
    vecinos.AutoKNNClassifier().fit(X, y)
    lines = [
        ["Auto: CPU seconds to fit and predict a fold of every table", ours],
        ["Forest: the same", forest],
        ["Forest / Auto", forest / ours],
        ["Auto: seconds to fit {:,} x {}".format(*LARGE_SHAPE), time.perf_counter() - start],
    ]
    print_table("Time", ["Measure", "Value"], lines)


def main() -> None:
    parts = {part.__name__: part for part in (scores, noise, shuffled, coverage, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, metavar="TABLES_DIR")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    problems = read_problems(options.tables)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        for name in options.only:
            parts[name](problems)


if __name__ == "__main__":
    main()
