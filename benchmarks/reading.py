"""Time `read_table` beside each format's own library, and print Markdown tables.

    python benchmarks/reading.py [--only csv|formats] [--rows 1000000] [--columns 20]

The target for a large CSV is at most three times polars' best time on the clean file, plus one
second. For the other formats, at 10,000 and 100,000 rows of 10 columns, it is three times their
library's time, plus half a second.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import arff
import numpy as np
import polars as pl
import pyreadstat
from polars.testing import assert_frame_equal
from speed_cases import best_of

from vecinos import read_table


def make_table(rows: int, columns: int) -> pl.DataFrame:
    """Return a table of mostly decimals, with some counts, a column with blanks, and a label."""
    rng = np.random.default_rng(0)
    table = {
        f"x{at}": pl.Series(
            rng.integers(0, 5000, rows) if at % 5 == 4 else rng.normal(50, 100, rows).round(4)
        )
        for at in range(columns - 1)
    }
    table["x0"] = table["x0"].scatter(np.arange(0, rows, 50), None)
    return pl.DataFrame({**table, "label": rng.choice(["bought", "left", "waiting"], rows)})


def written_formats(table: pl.DataFrame, folder: Path) -> dict[str, tuple[Path, Callable]]:
    """Write the table in each format. Return each file, and its own library's call to read it."""
    sav, dta, weka, spaced, bare = (
        folder / f"t.{e}" for e in ("sav", "dta", "arff", "dat", "data")
    )
    labels = dict(enumerate(table["label"].unique().sort()))
    coded = table.with_columns(table["label"].replace_strict({v: k for k, v in labels.items()}))
    pyreadstat.write_sav(coded, sav, variable_value_labels={"label": labels})
    pyreadstat.write_dta(coded, dta, variable_value_labels={"label": labels})
    attributes = [(name, "REAL") for name in table.columns[:-1]] + [("label", [*labels.values()])]
    weka.write_text(arff.dumps({"relation": "t", "attributes": attributes, "data": table.rows()}))
    table.write_csv(spaced, separator=" ", null_value="NA")
    table.write_csv(bare, include_header=False)
    return {
        "SPSS": (sav, lambda: pyreadstat.read_sav(sav, output_format="polars")),
        "Stata": (dta, lambda: pyreadstat.read_dta(dta, output_format="polars")),
        "ARFF": (weka, lambda: arff.loads(weka.read_text())),
        "spaces": (spaced, lambda: pl.read_csv(spaced, separator=" ", null_values="NA")),
        "no header": (bare, lambda: pl.read_csv(bare, has_header=False)),
    }


def time_formats(repeats: int) -> None:
    print("| Format | Rows | Its library | vecinos |")
    print("| --- | ---: | ---: | ---: |")
    for rows in (10_000, 100_000):
        table = make_table(rows, 10)
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            for name, (path, library) in written_formats(table, Path(folder)).items():
                assert read_table(path).rows() == table.rows()
                theirs, ours = (best_of(f, repeats) for f in (library, partial(read_table, path)))
                print(f"| {name} | {rows:,} | {theirs:.3f} | {ours:.3f} |")


def time_csv(table: pl.DataFrame, repeats: int) -> None:
    with TemporaryDirectory() as folder:
        clean, spanish = Path(folder, "clean.csv"), Path(folder, "spanish.csv")
        table.write_csv(clean)
        spanish.write_bytes(clean.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        readers = {
            ("clean", "polars.read_csv"): lambda: pl.read_csv(clean),
            ("clean", "vecinos.read_table"): lambda: read_table(clean),
            ("semicolons, decimal commas", "polars.read_csv, given the dialect"): lambda: (
                pl.read_csv(spanish, separator=";", decimal_comma=True)
            ),
            ("semicolons, decimal commas", "vecinos.read_table"): lambda: read_table(spanish),
        }
        for read in readers.values():
            assert_frame_equal(read(), table, check_exact=True)
        times = {case: best_of(read, repeats) for case, read in readers.items()}

    print(
        f"{table.height:,} x {table.width}, best of {repeats}, polars {pl.__version__} "
        f"with {pl.thread_pool_size()} threads\n"
    )
    print("| File | Reader | Seconds |\n| --- | --- | ---: |")
    for (file, reader), seconds in times.items():
        print(f"| {file} | {reader} | {seconds:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["csv", "formats"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.only != "formats":
        time_csv(make_table(arguments.rows, arguments.columns), arguments.repeats)
        print()
    if arguments.only != "csv":
        time_formats(arguments.repeats)


if __name__ == "__main__":
    main()
