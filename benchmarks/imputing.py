"""Measure the imputer and the check of a table, and print Markdown tables.

    python benchmarks/imputing.py [--shared FOLDER] [SECTION ...]

Run it on a Linux machine that is doing nothing else. It takes about two minutes on two cores.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from speed import Lines, duration, main
from speed_cases import best_time

import vecinos

MAX_ROWS = 3000  # Real tables are sampled down, since scikit-learn's imputer takes quadratic time.
# This makes a child print its own peak memory. Its `ru_maxrss` would start at its parent's peak.
PEAK = """
import atexit, pathlib, re, sys
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search("VmHWM.*", status.read_text())[0], file=sys.stderr))
"""
COMMAND = "from vecinos.cli.app import main; main()"
LIBRARY = """
import time, polars, vecinos
table, job = polars.read_parquet(sys.argv[1]), sys.argv[2]
y = table.drop_in_place(sys.argv[3]) if job == "check" else None
run = vecinos.check_table if job == "check" else vecinos.KNNImputer().fit_transform
run(table[:300], None if y is None else y[:300])
start = time.perf_counter()
run(table, y)
print(time.perf_counter() - start)
"""


def with_blanks(table: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Return the table with a random tenth of its cells made blank."""
    random = np.random.default_rng(seed)
    blanks = {name: pl.Series(random.random(len(table)) < 0.1) for name in table.columns}
    return table.with_columns(pl.when(~blanks[name]).then(name) for name in table.columns)


def real_tables(options: argparse.Namespace) -> Iterator[tuple[dict[str, str], pl.DataFrame]]:
    """Yield each table in the shared folder, with its entry in that folder's index.csv."""
    for index in sorted(options.shared.glob("*tables/index.csv")):
        for entry in csv.DictReader(index.read_text().splitlines()):
            yield entry, vecinos.read_table(index.with_name(f"{entry['name']}.csv"))


def speed(options: argparse.Namespace) -> Lines:
    from sklearn.impute import KNNImputer

    random = np.random.default_rng(0)
    X = np.where(random.random((20_000, 20)) < 0.1, np.nan, random.normal(size=(20_000, 20)))
    ours, theirs = (
        best_time(partial(imputer.fit_transform, X))["seconds"]
        for imputer in (vecinos.KNNImputer(), KNNImputer())
    )
    yield ["Table", "vecinos", "scikit-learn", "Ratio"]
    yield ["20,000 x 20, 10% blank", duration(ours), duration(theirs), f"{theirs / ours:.1f}x"]


def run(script: str, *arguments: str) -> tuple[bytes, float, str]:
    """Run a script in a new process, and return its output, its time and its peak memory."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", PEAK + script, *arguments], capture_output=True, check=True
    )
    peak = int(done.stderr.split()[-2]) * 1024 / 1e6
    return done.stdout, time.perf_counter() - start, f"{peak:.0f} MB"


def interfaces(job: str, options: argparse.Namespace) -> Lines:
    """Measure the time and memory of "impute" or "check", in the library and as a command."""
    from real_data import mixed_flights

    flights = pl.concat(map(pl.from_pandas, mixed_flights()))[:300_000]
    penguins = vecinos.read_table(Path(__file__).parent.parent / "examples" / "penguins.csv")
    yield ["Job", "Table", "As float64", "Library", "Its peak", "Command", "Its peak"]
    for name, table, target in ("Penguins", penguins, "species"), ("Flights", flights, "arr_delay"):
        table = with_blanks(table) if job == "impute" else table
        with TemporaryDirectory() as folder:
            table.write_csv(text := f"{folder}/table.csv")
            table.write_parquet(packed := f"{folder}/table.parquet")
            seconds, _, peak = run(LIBRARY, packed, job, target)
            given = [text, "-o", f"{folder}/out.csv", *(["-t", target] if job == "check" else [])]
            _, whole, its_peak = run(COMMAND, job, *given)
        size = (
            f"{name}, {len(table):,} x {table.width}",
            f"{len(table) * table.width / 125e3:.2g} MB",
        )
        yield [f"`{job}`", *size, duration(json.loads(seconds)), peak, duration(whole), its_peak]


def accuracy(options: argparse.Namespace) -> Lines:
    """Compare imputed cells with the true ones that were hidden.

    The error on numbers is the root mean square in standard deviations, averaged over the columns.
    """
    from sklearn.impute import KNNImputer

    yield ["Table", "Numbers", "scikit-learn", "Median", "Categories wrong", "Mode"]
    lines = []
    for entry, table in real_tables(options):
        table = table.drop(entry["target"]).sample(min(len(table), MAX_ROWS), seed=1)
        given, imputer = with_blanks(table, seed=1), vecinos.KNNImputer()
        ours, kinds = imputer.fit_transform(given), imputer.column_types_
        numeric = [name for name in kinds if table[name].dtype.is_numeric() and given[name].std()]
        numbers, errors = [name for name in numeric if kinds[name] == "numeric"], [np.nan] * 5
        if numbers:
            z = given[numeric].to_numpy().astype(float)
            centre, unit = np.nanmean(z, axis=0), np.nanstd(z, axis=0)
            theirs = KNNImputer().fit_transform((z - centre) / unit) * unit + centre
            truth = np.where(np.isnan(z), table[numeric].to_numpy(), np.nan)
            for at, found in enumerate((ours[numeric].to_numpy(), theirs, np.nanmedian(z, axis=0))):
                squares = np.nanmean(((found - truth) / unit) ** 2, axis=0)
                errors[at] = np.nanmean(np.sqrt(squares)[np.isin(numeric, numbers)])
        if names := [name for name in kinds if kinds[name] not in ("numeric", "identifier")]:
            wrong = [
                [
                    table[name].ne(found).filter(given[name].is_null()).mean()
                    for found in (ours[name], given[name].drop_nulls().mode().sort()[0])
                ]
                for name in names
            ]
            errors[3:] = np.nanmean(np.array(wrong, float), axis=0)
        lines.append(errors)
        yield [entry["name"], *(f"{error:.3f}" for error in errors)]
    yield ["Mean", *(f"{error:.3f}" for error in np.nanmean(lines, axis=0))]
    ours, theirs, median, wrong, mode = np.transpose(lines)
    pairs = [(ours, theirs), (ours, median), (wrong, mode)]
    won = [f"{(a <= b).sum()} of {np.isfinite(a).sum()}" for a, b in pairs]
    yield ["No worse on", "", *won[:2], "", won[2]]


def findings(options: argparse.Namespace) -> Lines:
    """Plant errors in each table, and count how often `check_table` ranks them at the top.

    In each of five trials, one random nonzero cell is multiplied by 100. Then, if the target has
    classes, 2% of the labels are flipped.
    """
    yield ["Table", "Findings", "Copies besides", "Cell first", "Accuracy", "Flipped among the top"]
    totals = {False: np.zeros(2, int), True: np.zeros(2, int)}
    for entry, table in real_tables(options):
        random, y = np.random.default_rng(1), table.drop_in_place(entry["target"])
        check = partial(vecinos.check_table, task=entry["task"])
        kinds = [finding.kind for finding in check(table, y)]
        names = [c.name for c in table if c.dtype.is_numeric() and c.n_unique() > 2]
        ranked_first, flips = [], ["", ""]
        for name in random.choice(names, 5).tolist() if names else ():
            row, corrupted = int(random.choice((table[name] != 0).arg_true())), table.clone()
            corrupted[row, name] *= 100
            is_first = [(f.row, f.column) for f in check(corrupted, y)[:1]] == [(row, name)]
            is_inside = table[name].min() <= corrupted[row, name] <= table[name].max()
            ranked_first.append(is_first)
            totals[is_inside] += [is_first, 1]
        if entry["task"] == "classification":
            score = vecinos.KNNClassifier(10).fit(table, y).evaluate_held_out().scores["accuracy"]
            labels, flipped = y.unique().sort(), random.choice(len(y), len(y) // 50, replace=False)
            for row in flipped.tolist():
                y[row] = labels.filter(labels != y[row]).sample(seed=row)[0]
            top = [f.row in flipped for f in check(table, y)[: min(len(flipped), 20)]]
            flips = [f"{score:.2f}", f"{sum(top)} of {len(top)}"]
        copies = kinds.count("copy")
        first_of_all = f"{sum(ranked_first)} of {len(ranked_first)}"
        yield [entry["name"], len(kinds) - copies, copies, first_of_all, *flips]
    for is_inside, (first, count) in totals.items():
        place = "inside" if is_inside else "outside"
        yield [
            f"Cells that land {place} their column's range",
            "",
            "",
            f"{first} of {count}",
            "",
            "",
        ]


SECTIONS = {section.__name__: section for section in (speed, accuracy, findings)}
SECTIONS |= {job: partial(interfaces, job) for job in ("impute", "check")}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(SECTIONS, __doc__)
