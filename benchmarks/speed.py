"""Time vecinos beside the fastest peer, each in its own process, and print Markdown tables.

    python benchmarks/speed.py [--shared FOLDER] [--plot PNG] [SECTION ...]

`--shared` names a folder with `chapter/`; without it those rows are left out.
Run it on a Linux machine that is doing nothing else. It takes about 40 minutes on two cores.
"""

import argparse
import compileall
import functools
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import real_data

HERE = Path(__file__).parent
INTELEX = ["intelex float32"] if platform.machine() == "x86_64" else []
FLAT = ["FAISS", "scikit-learn", "scikit-learn float32", *INTELEX]
TREES = [
    f"{tree} {leaf}"
    for tree in ("cKDTree, leaves of", "pykdtree float32, leaves of")
    for leaf in (16, 64)
]
Lines = Iterator[list[Any]]  # A section yields a table's header, and then its rows.


@functools.cache
def best_blas() -> dict[str, str]:
    """Return the environment in which FAISS is fastest.

    Its own OpenBLAS may not recognise this processor, so each likely kernel is tried.
    """
    flags, size = Path("/proc/cpuinfo").read_text(), {"rows": 50_000, "width": 64, "queries": 2000}
    kernels = [
        name for name, flag in (("Haswell", "avx2"), ("SkylakeX", "avx512f")) if flag in flags
    ]
    choices = [{}, *({"OPENBLAS_CORETYPE": name} for name in kernels)]
    return min(choices, key=lambda choice: run_job("search", "FAISS", size, choice)["seconds"])


def run_job(job: str, tool: str, arguments: Any, environment: dict[str, str]) -> dict[str, float]:
    command = [sys.executable, str(HERE / "speed_cases.py"), job, tool, json.dumps(arguments)]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
    return json.loads(subprocess.check_output(command, env=plain | environment))


def measure(job: str, tool: str, **arguments: Any) -> dict[str, float]:
    return run_job(job, tool, arguments, best_blas() if tool == "FAISS" else {})


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def race(work: str, job: str, peers: list[str], **arguments: Any) -> list[Any]:
    """Time a job in vecinos and in each peer, and return a table row with the fastest peer."""
    ours = measure(job, "vecinos", **arguments)["seconds"]
    theirs, peer = min((measure(job, peer, **arguments)["seconds"], peer) for peer in peers)
    return [work, duration(ours), peer, duration(theirs), f"{theirs / ours:.3g}x"]


RACE_HEADER = ["Work", "vecinos", "Fastest peer", "Its time", "Ratio"]


def _real_sets(names: list[str]) -> Lines:
    """Race each set, and end with the geometric mean and the worst of the ratios."""
    yield RACE_HEADER
    ratios = []
    for name in names:
        # A child inherits its parent's peak memory, so another process reads the set.
        rows, width, queries = measure("dimensions", "", shape=name).values()
        # A k-d tree takes many times as long as a scan on the widest sets.
        peers = [*TREES * (width <= 40), "FAISS", "scikit-learn float32", *INTELEX]
        work = f"`{name}`, {rows:,} x {width}, {queries:,} queries"
        yield (row := race(work, "search", peers, shape=name))
        ratios.append(float(row[-1].removesuffix("x")))
    yield ["Geometric mean; the worst", *[""] * 3, f"{geometric_mean(ratios):.3g}x; {min(ratios)}x"]


def _scaled_and_not(tables: Iterable[str]) -> list[str]:
    return [name + end for end in (" scaled", "") for name in tables]


def ten_sets(_: argparse.Namespace) -> Lines:
    yield from _real_sets(real_data.TEN_SETS)


def further_sets(_: argparse.Namespace) -> Lines:
    yield from _real_sets(real_data.FURTHER_SETS)


def set_aside(_: argparse.Namespace) -> Lines:
    yield from _real_sets(real_data.SET_ASIDE)


def small_tables(_: argparse.Namespace) -> Lines:
    yield from _real_sets(_scaled_and_not(real_data.TUNED_TABLES))


def tables_set_aside(_: argparse.Namespace) -> Lines:
    yield from _real_sets(_scaled_and_not(real_data.TABLES_SET_ASIDE))


def sentences(_: argparse.Namespace) -> Lines:
    yield RACE_HEADER
    peers = ["FAISS", "scikit-learn float32", *INTELEX]
    yield race("`sentences`, by cosine", "search", peers, shape="sentences", metric="cosine")
    yield race("`sentences`, 100 queries", "search", peers, shape="sentences", queries=100)


def sizes(_: argparse.Namespace) -> Lines:
    yield ["Model, after its queries", "Rows", "Memory, times the rows", "Pickle, times the rows"]
    for name, metric in (
        ("grey_digits", "euclidean"),
        ("sentences", "euclidean"),
        ("sentences", "cosine"),
    ):
        found = measure("size", "vecinos", shape=name, metric=metric)
        ratios = (f"{found[part] / found['rows']:.2f}" for part in ("model", "pickle"))
        yield [
            f"{name.replace('_', ' ').capitalize()}, {metric}",
            f"{found['rows'] / 1e6:.0f} MB",
            *ratios,
        ]


def mixed_flights(_: argparse.Namespace) -> Lines:
    yield ["Mixed flights", "Time"]
    yield ["Gower search", duration(measure("gower_flights", "vecinos")["seconds"])]
    with TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, HERE / "real_data.py", folder], check=True)
        train = "train", folder / "training.csv", "--target", "arr_delay", "-o", folder / "model"
        predict = "predict", folder / "model", folder / "queries.csv", "-o", folder / "out.csv"
        for work, arguments in [
            ("`train`", train),
            ("`train --auto`", (*train, "--auto")),
            ("An Auto model's `predict`", predict),
        ]:
            yield [work, duration(run_process(sys.executable, "-m", "vecinos", *arguments)[0])]


def searches(_: argparse.Namespace) -> Lines:
    yield RACE_HEADER
    for metric, rows, width, queries, k, peers in [
        ("euclidean", 10_000, 30, 2500, 10, FLAT),
        ("euclidean", 100_000, 20, 10_000, 10, FLAT),
        ("euclidean", 100_000, 20, 10_000, 100, FLAT),
        ("euclidean", 100_000, 64, 10_000, 10, FLAT),
        ("euclidean", 50_000, 256, 10_000, 10, FLAT),
        ("manhattan", 100_000, 20, 10_000, 10, FLAT[:2]),
        ("euclidean", 200_000, 8, 20_000, 10, TREES),
        ("euclidean", 1_000_000, 3, 100_000, 10, TREES),
    ]:
        work = f"{metric.title()}, {rows:,} x {width}, {queries:,} queries, k = {k}"
        yield race(
            work,
            "search",
            peers,
            rows=rows,
            width=width,
            queries=queries,
            k=k,
            metric=metric,
        )
    work = "Gower, 50,000 x (10 numeric + 6 nominal), 5% blank, 5,000 queries"
    yield race(work, "gower", ["FAISS"], rows=50_000, queries=5000)
    yield race(
        "One row of a mixed frame, 10,000 training rows", "one_row", ["Pipeline"], rows=10_000
    )


def seeds(_: argparse.Namespace) -> Lines:
    yield RACE_HEADER
    size = {"rows": 200_000, "width": 8, "queries": 20_000}
    for seed in range(5):
        yield race(f"Normal, 200,000 x 8, seed {seed}", "search", TREES, seed=seed, **size)


def tunings(options: argparse.Namespace) -> Lines:
    yield RACE_HEADER
    if (path := options.shared / "chapter" / "dp_entr_NUM.csv").exists():
        yield race("The chapter's table, 558 x 19", "tuning", ["GridSearchCV"], path=str(path))
    yield race("20,000 x 20", "tuning", ["GridSearchCV"], rows=20_000)


def hard_data(_: argparse.Namespace) -> Lines:
    yield RACE_HEADER
    shapes = "offset of 1e9", "tight clusters far apart", "columns from 1e-8 to 1e8", "heavy tails"
    for shape in (*shapes, "beyond float32", "lattice", "sorted rows"):
        for rows, width in ((100_000, 20), (30_000, 128)):
            work = f"{shape.capitalize()}, {rows:,} x {width}"
            yield race(
                work,
                "search",
                ["scikit-learn"],
                rows=rows,
                width=width,
                queries=3000,
                shape=shape,
            )
    for work, shape, width, metric in [
        ("Queries far from all rows, 30,000 x 100", "distant queries", 100, "euclidean"),
        ("The same, Manhattan", "distant queries", 100, "manhattan"),
        ("Chebyshev on three values, 30,000 x 30", "lattice", 30, "chebyshev"),
    ]:
        size = {"rows": 30_000, "width": width, "queries": 1000}
        yield race(work, "search", ["scikit-learn"], shape=shape, metric=metric, **size)


def growth(options: argparse.Namespace) -> Lines:
    counts, tools = (
        [10_000, 30_000, 100_000, 300_000, 1_000_000],
        ["vecinos", "FAISS", "scikit-learn"],
    )
    yield ["Rows x 20, 2,000 queries", *tools, "Peak memory of vecinos"]
    times = []
    for rows in counts:
        runs = [measure("search", tool, rows=rows, width=20, queries=2000) for tool in tools]
        times.append([run["seconds"] for run in runs])
        yield [f"{rows:,}", *map(duration, times[-1]), f"{runs[0]['peak_mb']:,.0f} MB"]
    if options.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 3.8), layout="constrained")
        ax = figure.subplots()
        ax.loglog(counts, times, "o-", label=tools)
        ax.set(
            xlabel="Training rows, of 20 columns",
            ylabel="Seconds to build and answer 2,000 queries",
        )
        ax.legend()
        figure.savefig(options.plot, dpi=100)


def run_command(*command: Any, **environment: str) -> list[str]:
    seconds, megabytes = run_process(*command, **environment)
    return [duration(seconds), f"{megabytes:,.0f} MB"]


def run_process(*command: Any, **environment: str) -> tuple[float, float]:
    """Run a command, and return its wall time in seconds and its peak memory in MB."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, command)), stdout=quiet, stderr=quiet, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def _has_caret() -> bool:
    probe = ["Rscript", "-e", "library(caret)"]
    return bool(shutil.which(probe[0])) and not subprocess.call(probe, stderr=subprocess.DEVNULL)


def commands(options: argparse.Namespace) -> Lines:
    yield ["Whole command", "Time", "Peak memory"]
    vecinos, penguins = (
        Path(sys.executable).with_name("vecinos"),
        HERE.parent / "examples" / "penguins.csv",
    )
    with TemporaryDirectory() as name:
        folder = Path(name)
        for which in ("The first", "A later"):
            train = vecinos, "train", penguins, "--target", "species"
            yield [f"{which} `train`, on the penguins", *run_command(*train, NUMBA_CACHE_DIR=name)]
        if (chapter := options.shared / "chapter" / "dp_entr_NUM.csv").exists():
            yield [
                "The chapter's job: `train`",
                *run_command(vecinos, "train", chapter, "--target", "CLS_PRO_pro13"),
            ]
            if _has_caret():
                yield [
                    "The chapter's job in caret",
                    *run_command("Rscript", HERE / "chapter.R", chapter),
                ]
        for rows in (100_000, 1_000_000):
            # A child inherits its parent's peak memory, so another process makes the table.
            subprocess.run([sys.executable, HERE / "speed_table.py", str(rows), folder], check=True)
            data, model = folder / "table.csv", folder / f"{rows}"
            train = vecinos, "train", data, "--target", "label", "-o", model
            yield [f"`train` with no options, {rows:,} x 20", *run_command(*train)]
            for kind in ("csv", "parquet"):
                data, out = folder / f"table.{kind}", folder / f"out.{kind}"
                predict = vecinos, "predict", folder / "100000", data, "-o", out
                yield [
                    f"`predict` {rows:,} rows of {kind} with the smaller model",
                    *run_command(*predict),
                ]


def others(_: argparse.Namespace) -> Lines:
    yield ["Work", "Result"]
    ties = measure("heavy_ties", "vecinos", rows=1_000_000)
    yield [
        "Tune on, and predict, 1,000,000 rows of three categories",
        f"{duration(ties['seconds'])}, {ties['peak_mb']:,.0f} MB",
    ]
    one = measure("search", "vecinos", rows=20_000, width=20, queries=20_000, k=100)["seconds"]
    each = measure("tuning", "vecinos, leave-one-out", rows=20_000)["seconds"]
    yield [
        "Leave-one-out over 16 k, 20,000 x 20",
        f"{duration(each)}, or {each / one:.1f} searches at k = 100",
    ]


SECTIONS = {
    f.__name__: f
    for f in (
        ten_sets,
        further_sets,
        set_aside,
        small_tables,
        tables_set_aside,
        sentences,
        sizes,
        mixed_flights,
        searches,
        seeds,
        tunings,
        hard_data,
        growth,
        commands,
        others,
    )
}


def main(sections: dict[str, Any], description: str) -> None:
    """Run the sections that the command line names, or all, and print each as a Markdown table."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--plot", type=Path, help="where to draw time against rows")
    options = parser.parse_args()
    # Under PYTHONDONTWRITEBYTECODE, every timed command would compile the checkout's source again.
    compileall.compile_dir(HERE.parent / "src", quiet=1)
    for name in options.sections or sections:
        print(f"\n## {name}\n")
        for number, cells in enumerate(sections[name](options)):
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if not number:
                print("| --- " * len(cells) + "|")


if __name__ == "__main__":
    main(SECTIONS, __doc__)
