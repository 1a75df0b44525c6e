"""Compare the score that a default model reports with its score on new rows, on untidy tables too.

    python benchmarks/defaults.py TABLES_DIR... [--only scores|intervals]

Each model learns from two thirds of a table, in each of four forms. The other third is new rows.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_tables import Problem, read_problems

import vecinos

Table = tuple[pd.DataFrame, np.ndarray]
MODELS = {
    "Tuned": (vecinos.KNNRegressorCV, vecinos.KNNClassifierCV, {}),
    "Auto": (vecinos.AutoKNNRegressor, vecinos.AutoKNNClassifier, {"outer_cv": "auto"}),
}


def doubled(X: pd.DataFrame, y: np.ndarray) -> Table:
    return pd.concat([X, X], ignore_index=True), np.tile(y, 2)


def upsampled(X: pd.DataFrame, y: np.ndarray) -> Table:
    """Repeat random rows of the rarest class until it is as large as the commonest."""
    sizes = pd.Series(y).value_counts()
    rare = np.flatnonzero(y == sizes.index[-1])
    rows = np.append(range(len(y)), np.random.default_rng(0).choice(rare, np.ptp(sizes)))
    return X.iloc[rows].reset_index(drop=True), y[rows]


def with_a_counter(X: pd.DataFrame, y: np.ndarray) -> Table:
    """Sort by the target and add a row counter, which leaks it, under a meaningless name."""
    order = np.argsort(y, kind="stable")
    return X.iloc[order].copy().assign(z9=1001 + np.arange(len(y))), y[order]


FORMS: dict[str, Callable[[pd.DataFrame, np.ndarray], Table]] = {
    "As it is": lambda X, y: (X, y),
    "Doubled": doubled,
    "Rare class upsampled": upsampled,
    "Sorted, with a counter": with_a_counter,
}


def fitted(model: str, problem: Problem, X: pd.DataFrame, y: np.ndarray):
    *kinds, options = MODELS[model]
    return kinds[problem.classes](**options).fit(X, y)


def reported_and_new(model: str, problem: Problem, form: str) -> tuple[float, float]:
    train, test = problem.folds()[0]
    found = fitted(model, problem, *FORMS[form](problem.X.iloc[train], problem.y[train]))
    new = problem.X.iloc[test].copy().assign(z9=1001 + len(train) + np.arange(len(test)))
    name = "roc_auc" if problem.classes else "r2"
    reported = found.cv_results_[f"mean_test_{name}"][found.best_index_]
    return reported, found.evaluate(new, problem.y[test]).scores[name]


def scores(problems: list[Problem]) -> None:
    print("| Model | Form | Reported | On new rows | Mean gap | Most flattered |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    for model in MODELS:
        for form, change in FORMS.items():
            suited = [p for p in problems if p.classes or change is not upsampled]
            reported, new = np.transpose([reported_and_new(model, p, form) for p in suited])
            worst = (reported - new).argmax()
            print(
                f"| {model} | {form} | {reported.mean():.4f} | {new.mean():.4f} "
                f"| {abs(reported - new).mean():.3f} "
                f"| {suited[worst].name}, by {(reported - new)[worst]:.3f} |",
                flush=True,
            )


def coverage(model: str, problem: Problem) -> tuple[float, float, float]:
    """Return the intervals' coverage, their worst coverage in a fifth, and their mean width.

    The fifths are by predicted value, and the width is in standard deviations of the target.
    """
    X, y, table = problem.X, problem.y, np.empty((len(problem.y), 3))
    for train, test in problem.folds():
        found = fitted(model, problem, X.iloc[train], y[train])
        table[test] = found.predict_table(X.iloc[test], coverage=0.9).to_numpy()
    predicted, low, high = table.T
    covered = ((low <= y) & (y <= high))[np.argsort(predicted)]
    worst = min(map(np.mean, np.array_split(covered, 5)))
    return covered.mean(), worst, (high - low).mean() / y.std()


def intervals(problems: list[Problem]) -> None:
    print("| Model | Covered | Worst fifth | Width, in SDs |\n| --- | ---: | ---: | ---: |")
    for model in MODELS:
        found = np.mean([coverage(model, p) for p in problems if not p.classes], axis=0)
        print("| {} | {:.1%} | {:.1%} | {:.3f} |".format(model, *found), flush=True)


def main() -> None:
    parts = {"scores": scores, "intervals": intervals}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    problems = [problem for folder in arguments.folders for problem in read_problems(folder)]
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(problems)
            print()


if __name__ == "__main__":
    main()
