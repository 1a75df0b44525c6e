"""Time vecinos beside the fastest peer, each in its own process, and print Markdown tables.

    python benchmarks/speed.py [--shared FOLDER] [--plot PNG] [SECTION ...]

`--shared` names a folder with `chapter/` and `tables/`; without it their rows are left out.
Run it on a Linux machine that is doing nothing else. It takes about 25 minutes on two cores.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

HERE = Path(__file__).parent
FLAT = ["FAISS", "scikit-learn", "scikit-learn float32"]
TREES = [
    f"{tree} {leaf}"
    for tree in ("cKDTree, leaves of", "pykdtree float32, leaves of")
    for leaf in (16, 64)
]
Lines = Iterator[list[Any]]


def blas_choices(tool: str) -> list[dict[str, str]]:
    """FAISS's own OpenBLAS may not know this processor, so it also runs with each likely kernel."""
    flags = Path("/proc/cpuinfo").read_text()
    kernels = [
        name for name, flag in (("Haswell", "avx2"), ("SkylakeX", "avx512f")) if flag in flags
    ]
    return [{}, *({"OPENBLAS_CORETYPE": name} for name in kernels if tool == "FAISS")]


def measure(job: str, tool: str, **arguments: Any) -> dict[str, float]:
    command = [sys.executable, str(HERE / "speed_cases.py"), job, tool, json.dumps(arguments)]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
    uses_blas = job == "search" and arguments.get("metric", "euclidean") == "euclidean"
    choices = blas_choices(tool if uses_blas else "")
    runs = [json.loads(subprocess.check_output(command, env=plain | choice)) for choice in choices]
    return min(runs, key=lambda run: run["seconds"])


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"


def race(work: str, floor: float, job: str, peers: list[str], **arguments: Any) -> list[Any]:
    ours = measure(job, "vecinos", **arguments)["seconds"]
    theirs, peer = min((measure(job, peer, **arguments)["seconds"], peer) for peer in peers)
    verdict = f"{floor:g}x" + ("" if theirs / ours >= floor else ", missed")
    return [work, duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}x", verdict]


RACE = ["Work", "vecinos", "Fastest peer", "Its time", "Ratio", "Floor"]


def searches(_: argparse.Namespace) -> Lines:
    yield RACE
    for metric, rows, width, queries, k, floor, peers in [
        ("euclidean", 100_000, 20, 10_000, 10, 3, FLAT),
        ("euclidean", 100_000, 20, 10_000, 100, 3, FLAT),
        ("euclidean", 100_000, 64, 10_000, 10, 2, FLAT),
        ("euclidean", 50_000, 256, 10_000, 10, 1.5, FLAT),
        ("manhattan", 100_000, 20, 10_000, 10, 8, FLAT[:2]),
        ("euclidean", 200_000, 8, 20_000, 10, 3, TREES),
        ("euclidean", 1_000_000, 3, 100_000, 10, 1.2, TREES),
    ]:
        work = f"{metric.title()}, {rows:,} x {width}, {queries:,} queries, k = {k}"
        yield race(
            work,
            floor,
            "search",
            peers,
            rows=rows,
            width=width,
            queries=queries,
            k=k,
            metric=metric,
        )
    work = "Gower, 50,000 x (10 numeric + 6 nominal), 5% blank, 5,000 queries"
    yield race(work, 20, "gower", ["FAISS"], rows=50_000, queries=5000)
    yield race(
        "One row of a mixed frame, 10,000 training rows", 3, "one_row", ["Pipeline"], rows=10_000
    )


def tunings(options: argparse.Namespace) -> Lines:
    yield RACE
    if (path := options.shared / "chapter" / "dp_entr_NUM.csv").exists():
        yield race("The chapter's table, 558 x 19", 25, "tuning", ["GridSearchCV"], path=str(path))
    yield race("20,000 x 20", 40, "tuning", ["GridSearchCV"], rows=20_000)


def hard_data(_: argparse.Namespace) -> Lines:
    yield RACE
    shapes = "offset of 1e9", "tight clusters far apart", "columns from 1e-8 to 1e8", "heavy tails"
    for shape in (*shapes, "beyond float32", "lattice", "sorted rows"):
        for rows, width in ((100_000, 20), (30_000, 128)):
            work = f"{shape.capitalize()}, {rows:,} x {width}"
            yield race(
                work,
                1,
                "search",
                ["scikit-learn"],
                rows=rows,
                width=width,
                queries=3000,
                shape=shape,
            )


def real_tables(options: argparse.Namespace) -> Lines:
    yield RACE[:-1]
    if (index := options.shared / "tables" / "index.csv").exists():
        with index.open() as lines:
            tables = sorted(csv.DictReader(lines), key=lambda table: -int(table["rows"]))
        for table in tables[:8]:
            work = f"{table['name']}, {int(table['rows']):,} x {table['columns']}"
            about = {"target": table["target"], "regression": table["task"] == "regression"}
            yield race(
                work,
                1,
                "real_table",
                ["Pipeline"],
                path=str(index.with_name(f"{table['name']}.csv")),
                **about,
            )[:-1]


def growth(options: argparse.Namespace) -> Lines:
    sizes, tools = (
        [10_000, 30_000, 100_000, 300_000, 1_000_000],
        ["vecinos", "FAISS", "scikit-learn"],
    )
    yield ["Rows x 20, 2,000 queries", *tools, "Peak memory of vecinos", "Allowed"]
    times = []
    for rows in sizes:
        runs = [measure("search", tool, rows=rows, width=20, queries=2000) for tool in tools]
        times.append([run["seconds"] for run in runs])
        memory = [f"{mb:,.0f} MB" for mb in (runs[0]["peak_mb"], 3 * rows * 20 * 8 / 1e6 + 500)]
        yield [f"{rows:,}", *map(duration, times[-1]), *memory]
    if options.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6, 3.8), layout="constrained")
        ax = figure.subplots()
        ax.loglog(sizes, times, "o-", label=tools)
        ax.set(
            xlabel="Training rows, of 20 columns",
            ylabel="Seconds to build and answer 2,000 queries",
        )
        ax.legend()
        figure.savefig(options.plot, dpi=100)


def run_command(*command: Any, **environment: str) -> list[str]:
    """Wall time and peak memory of a whole process."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, command)), stdout=quiet, stderr=quiet, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return [duration(time.perf_counter() - start), f"{usage.ru_maxrss * 1024 / 1e6:,.0f} MB"]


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
            if shutil.which("Rscript"):
                yield [
                    "The chapter's job in caret",
                    *run_command("Rscript", HERE / "chapter.R", chapter),
                ]
        for rows in (100_000, 1_000_000):
            # A child starts with its parent's peak memory, so the table is made elsewhere.
            subprocess.run([sys.executable, HERE / "speed_table.py", str(rows), folder], check=True)
            train = (
                vecinos,
                "train",
                folder / "table.csv",
                "--target",
                "label",
                "-o",
                folder / f"{rows}",
            )
            yield [f"`train` with no options, {rows:,} x 20", *run_command(*train)]
            for kind in ("csv", "parquet"):
                predict = (
                    vecinos,
                    "predict",
                    folder / "100000",
                    folder / f"table.{kind}",
                    "-o",
                    folder / f"out.{kind}",
                )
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
    most = 2**33 * len(os.sched_getaffinity(0)) / measure("peak", "vecinos")["seconds"]
    yield [
        "The processor's peak for the quantised scan's instructions",
        f"{most / 1e9:.0f} G multiply-adds a second",
    ]
    for rows, width in ((100_000, 20), (100_000, 64), (50_000, 256)):
        rate = (
            rows
            * width
            * 10_000
            / measure("search", "vecinos", rows=rows, width=width, queries=10_000)["seconds"]
        )
        yield [
            f"Build and search, {rows:,} x {width}",
            f"{rate / 1e9:.0f} G, or {rate / most:.0%} of the peak",
        ]


SECTIONS = {
    f.__name__: f for f in (searches, tunings, hard_data, real_tables, growth, commands, others)
}


def main(sections: dict[str, Any], description: str) -> None:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--plot", type=Path, help="where to draw time against rows")
    options = parser.parse_args()
    for name in options.sections or sections:
        print(f"\n## {name}\n")
        for number, cells in enumerate(sections[name](options)):
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if not number:
                print("| --- " * len(cells) + "|")


if __name__ == "__main__":
    main(SECTIONS, __doc__)
