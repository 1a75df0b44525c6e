"""Measure `vecinos serve` on loopback, with a model of 100,000 of New York's flights.

    python benchmarks/serving.py FOLDER [PART ...]

The first run trains the model, and leaves it in FOLDER. Each part starts its own servers on free
ports and stops them; `--help` lists the parts. Reading a server's memory needs Linux.
"""

import argparse
import asyncio
import json
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

import vecinos
from vecinos.workflows import frames

ROWS, QUERIES, CLIENTS, TARGET = 100_000, 1000, 16, "arr_delay"
LABELS = ["carrier", "origin", "dest"]
Row = dict[str, Any]


def prepare(folder: Path) -> None:
    import real_data

    folder.mkdir(parents=True, exist_ok=True)
    training, others = real_data.mixed_flights()
    training[:ROWS].to_csv(folder / "training.csv", index=False)
    others[:QUERIES].to_csv(folder / "queries.csv", index=False)
    vecinos.workflows.train(folder / "training.csv", TARGET, folder / "model.vecinos")


def queries_in(folder: Path) -> list[Row]:
    return pl.read_csv(folder / "queries.csv")[:QUERIES].drop(TARGET).to_dicts()


class PipelineService:
    """Stands in for our model in our own server, with scikit-learn at its fastest.

    Rows go in as an array, which is quicker than a frame, and checks are turned off.
    """

    def __init__(self, folder: Path, algorithm: str, encoding: str) -> None:
        from sklearn.compose import make_column_transformer
        from sklearn.neighbors import KNeighborsRegressor
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        table = pl.read_csv(folder / "training.csv")
        self.names = [name for name in table.columns if name != TARGET]
        labels = [at for at, name in enumerate(self.names) if name in LABELS]
        numbers = [at for at, name in enumerate(self.names) if name not in LABELS]
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
        steps = [(StandardScaler(), numbers), *([(encoder, labels)] * (encoding == "one-hot"))]
        k = vecinos.workflows.describe(folder / "model.vecinos").parameters.n_neighbors
        self.pipeline = make_pipeline(
            make_column_transformer(*steps), KNeighborsRegressor(k, algorithm=algorithm)
        ).fit(np.array(table[self.names].rows(), object), table[TARGET].to_numpy())
        self.facts = SimpleNamespace(task="regression")

    def predict(self, rows: list[Row], *_: object) -> Any:
        import sklearn

        from vecinos.workflows.serving import Reply

        cells = np.array([[row[name] for name in self.names] for row in rows], object)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            predicted = self.pipeline.predict(cells).tolist()
        return Reply([r | {"prediction": p} for r, p in zip(rows, predicted, strict=True)], [])


def serve_pipeline(folder: Path, algorithm: str, encoding: str) -> None:
    from vecinos.server import api, running, settings, watching

    service: Any = PipelineService(folder, algorithm, encoding)
    model = watching.WatchedModel(folder / "model.vecinos", lambda: service)
    listener = running.listen()
    print(running.address_of(listener), flush=True)
    running.Server(api.service_app(model, settings.Settings()), listener).run()


@contextmanager
def server(*arguments: object) -> Iterator[tuple[int, int]]:
    """Start a server with Python's `arguments`, and yield its port and its process's id."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout is not None
            yield int(child.stdout.readline().rpartition(b":")[2]), child.pid
        finally:
            child.terminate()


def ours(model: Path) -> Any:
    return server("-m", "vecinos", "serve", model, "--port", 0)


@asynccontextmanager
async def connection(port: int) -> AsyncIterator[Callable[..., Any]]:
    """Yield a function that posts a body. A full HTTP client would cost as much as the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def post(body: Row, path: str = "/predict") -> tuple[float, str, list[Row]]:
        sent, start = json.dumps(body), time.perf_counter()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(sent)}\r\n\r\n"
        writer.write((head + sent).encode())
        async with asyncio.timeout(60):
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            reply = await reader.readexactly(int(headers["content-length"]))
        if " 200 " not in status:
            raise RuntimeError(f"{status}: {reply!r}")
        return time.perf_counter() - start, headers["vecinos-model"], json.loads(reply)["rows"]

    try:
        yield post
    finally:
        writer.close()


def milliseconds(port: int, bodies: list[Row], path: str = "/predict") -> np.ndarray:
    async def one_at_a_time() -> list[float]:
        async with connection(port) as post:
            return [(await post(body, path))[0] for body in bodies]

    return 1000 * np.array(asyncio.run(one_at_a_time()))


def crowd(
    port: int, rows: list[Row], goes_on: Callable[[], bool], clients: int = CLIENTS
) -> list[tuple[int, float, str, list[Row]]]:
    """Post one row at a time from each client. Return each row's position, with its reply."""
    positions, replies = cycle(range(len(rows))), []

    async def client() -> None:
        async with connection(port) as post:
            while goes_on():
                at = next(positions)
                replies.append((at, *await post({"rows": [rows[at]]})))

    async def together() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(together())
    return replies


def for_seconds(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() < end


def spread(times: np.ndarray) -> str:
    middle, high = np.quantile(times, [0.5, 0.99])
    return f"median {middle:.2f} ms, 99% {high:.2f} ms, slowest {times.max():.1f} ms"


def latency(folder: Path) -> None:
    rows, model = queries_in(folder)[:500], vecinos.load(folder / "model.vecinos")
    model.build(coverage=False)
    with ours(folder / "model.vecinos") as (port, _):
        for options in ({}, {"coverage": 0.9}):
            times = []
            for row in rows:
                start = time.perf_counter()
                model.predict_table([row], **options) if options else model.predict([row])
                times.append(1000 * (time.perf_counter() - start))
            served = milliseconds(port, [{"rows": [row]} | options for row in rows])
            more = np.median(served) - np.median(times)
            print(f"{options}: library {np.median(times):.2f} ms; {spread(served)}; +{more:.2f} ms")
        spelled = [{"rows": [row | {"distance": f"{row['distance']:,.1f}"}]} for row in rows[:100]]
        print(f"a number as text: {spread(milliseconds(port, spelled))}")


def rates(name: str, port: int, rows: list[Row]) -> None:
    crowd(port, rows, for_seconds(0.2))
    for clients in (1, CLIENTS):
        start = time.perf_counter()
        count = len(crowd(port, rows, for_seconds(2), clients))
        print(f"{name}, {clients} at once: {count / (time.perf_counter() - start):,.0f} a second")


def rate(folder: Path) -> None:
    with ours(folder / "model.vecinos") as (port, _):
        rates("vecinos", port, queries_in(folder))


def pipeline_rate(folder: Path, algorithm: str, encoding: str) -> None:
    with server(__file__, folder, "--serve-pipeline", algorithm, encoding) as (port, _):
        rates(f"Pipeline, {algorithm}, {encoding}", port, queries_in(folder))


def pauses(folder: Path) -> None:
    """Compare a new server's first answer to each kind of request with its second."""
    rows, random = queries_in(folder)[:150], np.random.default_rng(0)
    gaps = [{n: None if random.random() < 0.25 else cell for n, cell in r.items()} for r in rows]
    kinds = {
        "plain": ("/predict", rows, {}),
        "interval and far": ("/predict", rows, {"coverage": 0.9, "flag_far": True}),
        "blanks, with an interval": ("/predict", gaps, {"coverage": 0.9}),
        "new labels": ("/predict", [r | {"dest": "new"} for r in rows[:30]], {"coverage": 0.8}),
        "text": ("/predict", [r | {"distance": "1,400.5"} for r in rows[:10]], {}),
        "explain": ("/explain", rows[:30], {"top": 5, "adjustments": True}),
        "neighbors": ("/neighbors", rows[:30], {"top": 5}),
    }
    start = time.perf_counter()
    with ours(folder / "model.vecinos") as (port, _):
        print(f"ready after {time.perf_counter() - start:.1f} s")
        for name, (path, some, options) in kinds.items():
            bodies = [{"rows": [row]} | options for row in some]
            first, again = (milliseconds(port, bodies, path) for _ in range(2))
            print(f"{name}: {spread(first)}; at most {(first - again).max():.1f} ms over a repeat")


def replacement(folder: Path) -> None:
    live, updated, rows = folder / "live.vecinos", folder / "updated.vecinos", queries_in(folder)
    shutil.copy(folder / "model.vecinos", live)
    # The queries themselves are added, so that nearly every answer changes.
    vecinos.workflows.update(live, updated, add=folder / "queries.csv")
    expected = [
        frames.predict(vecinos.workflows.describe(path), rows).value["prediction"].to_list()
        for path in (live, updated)
    ]
    with ours(live) as (port, _):
        replies = crowd(port, rows, for_seconds(1))
        old, before, start = replies[0][2], len(replies), time.perf_counter()
        updated.replace(live)
        while replies[-1][2] == old and time.perf_counter() - start < 120:
            replies += crowd(port, rows, for_seconds(0.5))
        seconds = time.perf_counter() - start
        replies += crowd(port, rows, for_seconds(1))
    n_wrong = sum(
        abs(found[0]["prediction"] - expected[version != old][at]) > 1e-9
        for at, _, version, found in replies
    )
    n_new, n_changed = sum(reply[2] != old for reply in replies), np.not_equal(*expected).sum()
    print(f"{len(replies):,} replies, {n_new:,} from the new model, {n_wrong} unlike the library's")
    print(f"the models differ on {n_changed:,} of {len(rows):,} rows; replaced in {seconds:.1f} s")
    times = 1000 * np.array([reply[1] for reply in replies])
    print(f"before: {spread(times[:before])}\nfrom then on: {spread(times[before:])}")


def memory(folder: Path) -> None:
    """Send 100,000 requests. Every tenth has a label, a blank and a coverage all of its own."""
    rows, random = cycle(queries_in(folder)), np.random.default_rng(0)
    with ours(folder / "model.vecinos") as (port, pid):
        for done in range(0, 100_001, 10_000):
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            print(f"after {done:,} requests: {pages * 4096 / 1e6:.1f} MB", flush=True)
            bodies: list[Row] = [{"rows": [row]} for row in islice(rows, 10_000 * (done < 100_000))]
            for at, body in enumerate(bodies[::10]):
                blank = str(random.choice(list(row := body["rows"][0])))
                body["rows"] = [row | {"dest": f"new {done + at}", blank: None}]
                body["coverage"] = random.uniform(0.5, 0.99)
            milliseconds(port, bodies)


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {
        part.__name__: part for part in (latency, rate, pauses, replacement, memory)
    }
    # Without the categories the Pipeline answers another question, and is at its very fastest.
    for name, choice in {
        "brute": ("brute", "one-hot"),
        "kd_tree": ("kd_tree", "one-hot"),
        "ball_tree": ("ball_tree", "one-hot"),
        "numbers_only": ("kd_tree", "no categories"),
    }.items():
        parts[name] = lambda folder, choice=choice: pipeline_rate(folder, *choice)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--serve-pipeline", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore", vecinos.VecinosWarning)
    if options.serve_pipeline:
        return serve_pipeline(options.folder, *options.serve_pipeline)
    if not (options.folder / "model.vecinos").exists():
        prepare(options.folder)
    for name in options.parts or parts:
        parts[name](options.folder)


if __name__ == "__main__":
    main()
