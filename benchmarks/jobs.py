"""Time the jobs above the search, each beside its comparison, and print Markdown tables.

    python benchmarks/jobs.py [--shared FOLDER] [SECTION ...]

Run it on a Linux machine that is doing nothing else. It takes about six minutes on two cores.
"""

import argparse
import csv
import json
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from speed import Lines, duration, main
from speed_cases import KS, Timed, best_time, real_table

SCRIPT = """
import sys, pandas, sklearn.neighbors
X = pandas.read_csv(sys.argv[1])
y = X.pop(sys.argv[2])
print(sklearn.neighbors.KNeighborsClassifier().fit(X, y).predict(X))
"""


def table(rows: int, columns: int = 20, classes: int = 0, levels: int = 0) -> tuple[Any, Any]:
    """Return normal numbers, or categories of `levels` levels, and a target from two columns."""
    random = np.random.default_rng(0)
    X = (
        random.integers(levels, size=(rows, columns))
        if levels
        else random.normal(size=(rows, columns))
    )
    y = X[:, :2].sum(axis=1) + random.normal(size=rows)
    X = np.array(list("abcdefghij"), object)[X] if levels else X
    return X, y.argsort().argsort() * classes // rows if classes else y


def job(action: str, queries: int = 0, options: Any = None, **shape: int) -> Timed:
    """Prepare the data and the model for an action, and return the function to time."""
    import vecinos

    if action == "frame":
        return real_table(**options)
    (X, y), options = table(**shape), options or {}
    task = "Classifier" if shape.get("classes") else "Regressor"
    if action == "tune":
        return partial(getattr(vecinos, f"KNN{task}CV")(**options).fit, X, y)
    query_rows = table(**shape | {"rows": len(X) + queries})[0][len(X) :] if queries else X
    if action == "search":
        return lambda: vecinos.NearestNeighbors(**options).fit(X).kneighbors(query_rows)
    is_auto = "outer_cv" in options
    model = getattr(vecinos, "Auto" * is_auto + f"KNN{task}")(**options).fit(X, y)
    return {
        "predict": lambda: model.predict(query_rows),
        "explain": lambda: model.explain(query_rows).to_frame(),
        "importance": lambda: vecinos.column_importance(model),
    }[action]


def timed(**arguments: Any) -> dict[str, float]:
    """Run a `job` in a new process, and return its time and its peak memory."""
    command = [sys.executable, __file__, "--job", json.dumps(arguments)]
    return json.loads(subprocess.check_output(command))


TIES, LOO, AUTO = {"columns": 2, "levels": 3}, {"n_neighbors": KS, "cv": "loo"}, {"outer_cv": None}
MEDIAN = {"action": "tune", "rows": 4000, **TIES, "options": {"aggregate": "median"}}
TUNE = {"action": "tune", "rows": 20_000, "options": {"n_neighbors": KS}}
EXPLAIN = {"action": "explain", "rows": 20_000, "columns": 10, "queries": 10_000}
# Each entry has a job's name, its arguments, the argument that is cut to a tenth to measure growth,
# the name of the job that it is compared with, and the arguments that differ in that one.
JOBS: list[tuple[str, dict[str, Any], str, str, dict[str, Any]]] = [
    ("Tune a median, 4,000 rows of two categories", MEDIAN, "rows", "The mean", {"options": {}}),
    ("Tune, 20,000 x 20, 50 classes", TUNE | {"classes": 50}, "rows", "2 classes", {"classes": 2}),
    ("The same, 500 classes", TUNE | {"classes": 500}, "rows", "2 classes", {"classes": 2}),
    (
        "Predict 200,000 labels of 500 classes",
        {"action": "predict", "rows": 20_000, "classes": 500, "queries": 200_000},
        *("queries", "2 classes", {"classes": 2}),
    ),
    (
        'Tune by leave-one-out, 2,000 x 10, `scale="rank"`',
        TUNE | {"rows": 2000, "columns": 10, "options": LOO | {"scale": "rank"}},
        *("rows", "Standardised", {"options": LOO}),
    ),
    ("Explain 10,000 rows, as a frame", EXPLAIN, "queries", "", {}),
    ("The same under Auto", EXPLAIN | {"options": AUTO}, "queries", "", {}),
    (
        "Explain 100 rows with 12,500 ties each",
        EXPLAIN | TIES | {"rows": 112_500, "queries": 100},
        *("queries", "", {}),
    ),
    (
        "`column_importance`, 500 x 800",
        {"action": "importance", "rows": 500, "columns": 800},
        *("columns", "", {}),
    ),
]


def jobs(_: argparse.Namespace) -> Lines:
    yield ["Job", "Time", "Memory", "Comparison", "Ratio", "Growth", "A search's growth"]
    for name, arguments, size, comparison, change in JOBS:
        found, search = timed(**arguments), arguments | {"action": "search", "options": {}}
        tenth, seconds = {size: arguments[size] // 10}, found["seconds"]
        other = timed(**arguments | change)["seconds"] if comparison else None
        yield [
            *(name, duration(seconds), f"{found['peak_mb']:,.0f} MB"),
            *(
                (f"{comparison}: {duration(other)}", f"{seconds / other:.1f}")
                if other
                else ("", "")
            ),
            f"{seconds / timed(**arguments | tenth)['seconds']:.1f}",
            f"{timed(**search)['seconds'] / timed(**search | tenth)['seconds']:.1f}",
        ]


def frames(options: argparse.Namespace) -> Lines:
    """Compare fitting and predicting each real table with a scikit-learn pipeline."""
    yield ["Table", "vecinos", "Pipeline", "Ratio"]
    for index in sorted(options.shared.glob("*tables/index.csv")):
        for entry in csv.DictReader(index.read_text().splitlines()):
            about = {"target": entry["target"], "regression": entry["task"] == "regression"}
            about["path"] = str(index.with_name(f"{entry['name']}.csv"))
            ours, theirs = (
                timed(action="frame", options=about | {"tool": tool})["seconds"]
                for tool in ("vecinos", "Pipeline")
            )
            name = f"{entry['name']}, {int(entry['rows']):,} x {entry['columns']}"
            yield [name, duration(ours), duration(theirs), f"{theirs / ours:.1f}x"]


def start_up(options: argparse.Namespace) -> Lines:
    """Compare whole commands on a small table with a short scikit-learn script."""

    def seconds(*command: Any) -> float:
        run = partial(subprocess.run, command, check=True, capture_output=True)
        return best_time(run)["seconds"]

    yield ["Command", "Time", "The script", "Ratio"]
    data, target = options.shared / "chapter" / "dp_entr_NUM.csv", "CLS_PRO_pro13"
    if data.exists():
        script = seconds(sys.executable, "-c", SCRIPT, data, target)
        with TemporaryDirectory() as folder:
            model = Path(folder) / "model"
            for command in (("train", data, "-t", target, "-o", model), ("predict", model, data)):
                ours = seconds(Path(sys.executable).with_name("vecinos"), *command)
                yield [f"`{command[0]}`", duration(ours), duration(script), f"{script / ours:.1f}x"]


SECTIONS = {section.__name__: section for section in (jobs, frames, start_up)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        warnings.simplefilter("ignore")
        print(json.dumps(best_time(job(**json.loads(sys.argv[2])), seconds=1)))
    else:
        main(SECTIONS, __doc__)
