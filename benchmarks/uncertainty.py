"""Measure how often 90% prediction sets hold the truth on real tables, and how large they are.

    python benchmarks/uncertainty.py TABLES_DIR

Each row is predicted once, by a default model tuned and calibrated on the other two of three folds.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold

import vecinos

COVERAGE, LARGE_CLASS = 0.9, 100


def held_out(X: pl.DataFrame, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each row's set holds its true class, and the size of that set."""
    covered, sizes = np.empty((2, len(y)))
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(y, y):
        sets = vecinos.KNNClassifierCV().fit(X[train], y[train]).predict_set(X[test], COVERAGE)
        covered[test] = [label in found for label, found in zip(y[test], sets, strict=True)]
        sizes[test] = list(map(len, sets))
    return covered, sizes


def main(folder: Path) -> None:
    print("| Table | Covered | Worst class of 100 rows | Mean size |\n| --- | ---: | ---: | ---: |")
    coverages = []
    for name, task, target in pl.read_csv(folder / "index.csv")["name", "task", "target"].rows():
        if task == "regression":
            continue
        table = vecinos.read_table(folder / f"{name}.csv")
        y = table[target].to_numpy()
        covered, sizes = held_out(table.drop(target), y)
        classes = [y == label for label in np.unique(y)]
        large = [covered[rows].mean() for rows in classes if rows.sum() >= LARGE_CLASS]
        size = f"{sizes.mean():.2f} of {len(classes)}"
        print(
            f"| {name} | {covered.mean():.1%} | {f'{min(large):.1%}' if large else ''} | {size} |",
            flush=True,
        )
        coverages.append(covered.mean())
    print(f"| Mean | {np.mean(coverages):.1%} | | |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    main(Path(sys.argv[1]))
