"""The benchmark's tables, and scoring a model on one of them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold


@dataclass(frozen=True)
class Problem:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    classes: bool  # whether the task is classification

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        kind = StratifiedKFold if self.classes else KFold
        return list(kind(3, shuffle=True, random_state=0).split(self.X, self.y))

    def with_noise(self, columns: int) -> "Problem":
        noise = np.random.default_rng(0).normal(size=(len(self.X), columns))
        return replace(self, X=self.X.join(pd.DataFrame(noise).add_prefix("noise_")))


def read_problems(folder: Path) -> list[Problem]:
    """Read the tables that the folder's index.csv lists. Only an empty cell counts as missing."""
    problems = []
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        table = pd.read_csv(folder / f"{entry.name}.csv", keep_default_na=False, na_values=[""])
        y = table.pop(entry.target).to_numpy()
        problems.append(Problem(entry.name, table, y, entry.task == "classification"))
    return problems


class Result(NamedTuple):
    score: float  # ROC AUC, macro one-against-rest, or R²
    log_loss: float
    seconds: float


def cross_validate(make: Callable[[bool], Any], problem: Problem) -> Result:
    """Return a model's mean result over the problem's folds."""
    results = []
    for train, test in problem.folds():
        rows, queries, truth = problem.X.iloc[train], problem.X.iloc[test], problem.y[test]
        start = time.process_time()
        model = make(problem.classes).fit(rows, problem.y[train])
        predicted = model.predict_proba(queries) if problem.classes else model.predict(queries)
        seconds = time.process_time() - start
        if problem.classes:
            auc = roc_auc_score(truth[:, None] == model.classes_, predicted)
            results.append((auc, log_loss(truth, predicted, labels=model.classes_), seconds))
        else:
            results.append((r2_score(truth, predicted), np.nan, seconds))
    return Result(*np.mean(results, axis=0).tolist())
