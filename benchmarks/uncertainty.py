"""How often 90% prediction sets and intervals hold the truth on real tables, and their size.

    python benchmarks/uncertainty.py TABLES_DIR

Each row is predicted once, by a default model tuned and calibrated on the other two of three folds.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, StratifiedKFold

import vecinos

COVERAGE, LARGE_CLASS = 0.9, 100


def held_out(X: pl.DataFrame, y: np.ndarray, regression: bool) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is covered, and its set's size or its interval's width in SDs of y."""
    covered, sizes = np.empty((2, len(y)))
    folds = (KFold if regression else StratifiedKFold)(3, shuffle=True, random_state=0)
    for train, test in folds.split(y, y):
        if regression:
            model = vecinos.KNNRegressorCV().fit(X[train], y[train])
            low, high = model.predict_interval(X[test], COVERAGE).T
            covered[test], sizes[test] = (
                (low <= y[test]) & (y[test] <= high),
                (high - low) / y.std(),
            )
        else:
            sets = vecinos.KNNClassifierCV().fit(X[train], y[train]).predict_set(X[test], COVERAGE)
            covered[test] = [label in found for label, found in zip(y[test], sets, strict=True)]
            sizes[test] = list(map(len, sets))
    return covered, sizes


def main(folder: Path) -> None:
    print("| Table | Covered | Worst class of 100 rows | Mean size |\n| --- | ---: | ---: | ---: |")
    coverages = []
    for name, task, target in pl.read_csv(folder / "index.csv")["name", "task", "target"].rows():
        table, regression = vecinos.read_table(folder / f"{name}.csv"), task == "regression"
        y = table[target].to_numpy()
        covered, sizes = held_out(table.drop(target), y, regression)
        classes = [] if regression else [y == label for label in np.unique(y)]
        large = [covered[rows].mean() for rows in classes if rows.sum() >= LARGE_CLASS]
        size = f"{sizes.mean():.2f} " + ("SD" if regression else f"of {len(classes)}")
        print(
            f"| {name} | {covered.mean():.1%} | {f'{min(large):.1%}' if large else ''} | {size} |",
            flush=True,
        )
        coverages.append(covered.mean())
    print(f"| Mean | {np.mean(coverages):.1%} | | |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    main(Path(sys.argv[1]))
