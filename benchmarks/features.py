"""Time every feature on a small and a large real table, through the library and the commands.

    python benchmarks/features.py [SECTION ...]

Run it on a Linux machine that is doing nothing else. It takes about five minutes on two cores.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polars as pl
import real_data
from speed import Lines, duration, main, run_process
from speed_cases import Timed, best_time

import vecinos

N_QUERIES = 1000


class Roles(NamedTuple):
    target: str
    group: str  # It has many levels, so it also serves as a target of many noisy classes.
    same: str
    time: str


TABLES = {
    "bookings": Roles("avg_price_per_room", "country", "meal", "arrival_date"),
    "wages": Roles("realrinc", "occ10", "gender", "year"),
}


class Work:
    """One table, as frames and as files in `folder`, and the models that its jobs need."""

    def __init__(self, name: str, folder: Path) -> None:
        self.roles, self.folder = TABLES[name], folder
        rows = real_data.mixed_table(name)
        rows[N_QUERIES:].to_csv(folder / "table.csv", index=False)
        rows[:N_QUERIES].to_csv(folder / "new.csv", index=False)
        table, new = (vecinos.read_table(folder / file) for file in ("table.csv", "new.csv"))
        self.X, self.y = table.drop(self.roles.target), table[self.roles.target]
        self.Q, self.truth = new.drop(self.roles.target), new[self.roles.target]

    @cached_property
    def tuned(self) -> Any:
        return vecinos.KNNRegressorCV().fit(self.X, self.y)

    @cached_property
    def auto(self) -> Any:
        return vecinos.AutoKNNRegressor().fit(self.X, self.y)

    def calls(self) -> Iterator[tuple[str, Timed]]:
        X, y, Q, (_, group, same, time) = self.X, self.y, self.Q, self.roles
        others, groups, path = X.drop(group), X[group].cast(pl.String), self.folder / "saved"

        def plain(**options: Any) -> Any:
            return vecinos.KNNRegressor(10, **options).fit(X, y).predict(Q)

        yield "Read the table", lambda: vecinos.read_table(self.folder / "table.csv")
        yield "Check it", lambda: vecinos.check_table(X, y)
        yield "Fill its blanks", lambda: vecinos.KNNImputer().fit_transform(X)
        yield "Find every row's neighbours", lambda: vecinos.NearestNeighbors().fit(X).kneighbors()
        yield "Fit at k = 10, and predict", plain
        yield "The same, with `same` and `earlier`", lambda: plain(same=same, earlier=time)
        yield "Tune", lambda: vecinos.KNNRegressorCV().fit(X, y)
        yield "Tune with groups", lambda: vecinos.KNNRegressorCV().fit(others, y, groups=groups)
        yield "Tune many noisy classes", lambda: vecinos.KNNClassifierCV().fit(others, groups)
        yield "Auto", lambda: vecinos.AutoKNNRegressor().fit(X, y)
        yield "Auto with groups", lambda: vecinos.AutoKNNRegressor().fit(others, y, groups=groups)
        for name in ("tuned", "auto"):
            for job, call in self._uses_of(getattr(self, name), path):
                yield f"{job}, {name.replace('auto', 'Auto')}", call

    def _uses_of(self, model: Any, path: Path) -> Iterator[tuple[str, Timed]]:
        Q, truth = self.Q, self.truth
        yield "Predict with intervals", lambda: model.predict_table(Q, coverage=0.9, flag_far=True)
        yield "Explain", lambda: model.explain_table(Q)
        yield "`column_importance`", lambda: vecinos.column_importance(model)
        yield "Add 1,000 rows", lambda: deepcopy(model).add_rows(Q, truth)
        yield "Save and load", lambda: (vecinos.save(model, path), vecinos.load(path))

    def commands(self) -> Iterator[tuple[str, list[Any]]]:
        table, new, model = (self.folder / name for name in ("table.csv", "new.csv", "model"))
        train, out = ["train", table, "-t", self.roles.target], ["-o", self.folder / "out.csv"]
        yield "check", ["check", table]
        yield "impute", ["impute", table, *out]
        yield "neighbors", ["neighbors", table, *out]
        yield "train --auto", [*train, "--auto"]
        yield "train --report", [*train, "--report", self.folder / "report.html"]
        yield "train", [*train, "-o", model]
        yield "evaluate", ["evaluate", model, new]
        for kind in ("csv", "xlsx"):
            yield f"predict -o .{kind}", ["predict", model, new, "-o", self.folder / f"out.{kind}"]
        yield "predict --report", ["predict", model, new, "--report", self.folder / "page.html"]
        yield "explain -o .xlsx", ["explain", model, new, "-o", self.folder / "out.xlsx"]
        yield "update --add", ["update", model, "--add", new, "-o", self.folder / "updated"]


def _side_by_side(heading: str, times_of: Any) -> Lines:
    columns = {}
    for name in TABLES:
        with TemporaryDirectory() as folder:
            work = Work(name, Path(folder))
            columns[f"{name}, {len(work.X):,} x {work.X.width}"] = times_of(work)
    yield [heading, *columns]
    for job in next(iter(columns.values())):
        yield [job, *(duration(times[job]) for times in columns.values())]


def library(_: argparse.Namespace) -> Lines:
    def times_of(work: Work) -> dict[str, float]:
        return {job: best_time(call, seconds=0.5)["seconds"] for job, call in work.calls()}

    yield from _side_by_side("Call", times_of)


def commands(_: argparse.Namespace) -> Lines:
    def times_of(work: Work) -> dict[str, float]:
        program = sys.executable, "-m", "vecinos"
        return {f"`{job}`": run_process(*program, *words)[0] for job, words in work.commands()}

    yield from _side_by_side("Command", times_of)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main({section.__name__: section for section in (library, commands)}, __doc__)
