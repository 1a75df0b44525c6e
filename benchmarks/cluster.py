"""Measure `vecinos.dask` on worker processes of this machine, and print Markdown tables.

    python benchmarks/cluster.py [--small]

1. Memory: training tables that grow past one worker's limit, beside the client's peak memory.
2. Speed: two one-thread workers beside two local threads, on a job of at least 30 seconds.
3. The figures of the cost model in docs/cluster.md, and its estimate for a billion rows.

`--small` only shows that the benchmark runs: its jobs are too short to measure.
"""

import argparse
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, wait

import vecinos
import vecinos.dask
from vecinos.dask.tasks import compute, later

COLUMNS, K, MIB = 32, 5, 2**20
QUERIES_PER_PARTITION = 20_000
MAX_SLOWDOWN = 1.3  # Two workers should take at most this many times as long as two threads.
ROUNDS = 2
BYTES_PER_NEIGHBOR = 28  # A shard sends this much for each neighbour that it lists.


class Sizes(NamedTuple):
    shard_rows: int
    memory_workers: int
    memory_limit: int
    memory_shards: tuple[int, ...]
    speed_shards: int
    min_seconds: float


FULL = Sizes(250_000, 5, 2048 * MIB, (4, 12, 40), 4, 30)
SMALL = Sizes(25_000, 2, 1024 * MIB, (2, 8), 4, 1)


class Costs(NamedTuple):
    fit: float  # one worker's seconds for a training row
    search: float  # one worker's seconds for a query and a training row
    task: float  # the scheduler's seconds for a task
    memory: float  # bytes for a training row


def table(rows: int, partition: int, seed: int) -> tuple[da.Array, da.Array]:
    X = da.random.default_rng(seed).standard_normal((rows, COLUMNS), chunks=(partition, COLUMNS))
    return X, (X[:, :4].sum(axis=1) > 0).astype(np.int8)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@contextmanager
def peak_memory(pids: list[int]) -> Iterator[list[int]]:
    """Yield a list that tracks each process's largest resident size while the block runs."""
    processes, peaks, done = list(map(psutil.Process, pids)), [0] * len(pids), threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            peaks[:] = map(max, peaks, (process.memory_info().rss for process in processes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def warm_up(client: Client) -> None:
    """Load the engine here and on the workers. That happens only once, so it is not timed."""
    rows = np.random.default_rng(0).normal(size=(2000, COLUMNS))
    model = vecinos.KNNClassifier(n_jobs=1).fit(rows, rows[:, 0] > 0)
    model.predict(rows)
    client.run(lambda: (vecinos.dask.KNNClassifier, model.predict(rows))[0].__name__)


def measure_memory(sizes: Sizes) -> float:
    """Print the memory table, and return the bytes that the workers hold for a training row."""
    print(
        f"{sizes.memory_workers} workers, each limited to {sizes.memory_limit // MIB:,} MiB; "
        f"{COLUMNS} columns; fit, then 2,000 queries. The client's process holds the scheduler.\n"
    )
    print("| Rows | Table, MiB | Times the limit | Client's peak, MiB | Fullest worker, MiB | s |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: |")
    limits = {"threads_per_worker": 1, "memory_limit": sizes.memory_limit}
    with vecinos.dask.local_cluster(sizes.memory_workers, **limits) as client:
        warm_up(client)
        workers = client.run(os.getpid)
        for shards in sizes.memory_shards:
            X, y = table(shards * sizes.shard_rows, sizes.shard_rows, seed=0)
            with peak_memory([os.getpid(), *workers.values()]) as peaks:
                start = time.perf_counter()
                model = vecinos.dask.KNNClassifier(K).fit(X, y)
                accuracy = model.score(*dask.compute(*table(2000, 2000, seed=1)))
                seconds = time.perf_counter() - start
            assert accuracy > 0.6 and client.run(os.getpid) == workers, "a worker was lost"
            held = sum(
                compute(*(later(sys.getsizeof, s) for s in model.fitted_.index.shards.parts))
            )
            del model
            print(
                f"| {len(X):,} | {X.nbytes // MIB:,} | {X.nbytes / sizes.memory_limit:.2f} "
                f"| {peaks[0] // MIB:,} | {max(peaks[1:]) // MIB:,} | {seconds:.1f} |"
            )
    return held / len(X)


def enough_queries(X: np.ndarray, y: np.ndarray, seconds: float) -> int:
    """Return a number of queries that should keep two local threads busy for `seconds`."""
    model, trial = vecinos.KNNClassifier(K, n_jobs=2).fit(X, y), X[:8000] + 1 / 3
    model.predict(trial[:1000])
    each = timed(lambda: model.predict(trial))[0] / len(trial)
    return math.ceil(1.25 * seconds / each / QUERIES_PER_PARTITION) * QUERIES_PER_PARTITION


def measure_speed(sizes: Sizes) -> tuple[float, float, float]:
    """Print the speed table, and return the `Costs` of fitting, of searching and of a task."""
    rows = sizes.speed_shards * sizes.shard_rows
    X, y = table(rows, sizes.shard_rows, seed=0)
    local_X, local_y = dask.compute(X, y)
    count = enough_queries(local_X, local_y, sizes.min_seconds)
    queries, _ = table(count, QUERIES_PER_PARTITION, seed=1)
    local_queries = queries.compute()

    def one_round() -> tuple[tuple[float, float], tuple[float, float], float]:
        local_fit, local = timed(lambda: vecinos.KNNClassifier(K, n_jobs=2).fit(local_X, local_y))
        local_predict, expected = timed(lambda: local.predict_proba(local_queries))
        with vecinos.dask.local_cluster(2, threads_per_worker=1) as client:
            warm_up(client)
            wait(resident := dask.persist(X, y, queries))
            fit, model = timed(lambda: vecinos.dask.KNNClassifier(K).fit(*resident[:2]))
            predict, found = timed(lambda: model.predict_proba(resident[2]).compute())
            task = timed(lambda: compute(*(later(int) for _ in range(1000))))[0] / 1000
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
        return (local_fit, local_predict), (fit, predict), task

    locally, on_workers, tasks = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    local_fit, local_predict = min(locally, key=sum)
    (fit, predict), task = min(on_workers, key=sum), min(tasks)
    ratios = ", ".join(f"{sum(b) / sum(a):.2f}" for a, b in zip(locally, on_workers, strict=True))
    alone, together = local_fit + local_predict, fit + predict
    verdict = "within" if together <= MAX_SLOWDOWN * alone else "NOT within"
    print(f"\n{rows:,} x {COLUMNS} in {sizes.speed_shards} shards, {count:,} queries, k = {K}.\n")
    print("| Run | Fit, s | Predict, s | Both, s |\n| --- | ---: | ---: | ---: |")
    print(f"| Local, two threads | {local_fit:.1f} | {local_predict:.1f} | {alone:.1f} |")
    print(f"| Two workers of one thread | {fit:.1f} | {predict:.1f} | {together:.1f} |")
    print(f"\nThe workers take {together / alone:.2f} times as long: {verdict} {MAX_SLOWDOWN}.")
    print(f"Each time is the best of {ROUNDS} alternating rounds, whose own ratios were {ratios}.")
    if alone < FULL.min_seconds:
        print(f"The job took under {FULL.min_seconds:g} s, so that ratio does not count.")
    return 2 * fit / rows, 2 * predict / (rows * count), task


def print_estimate(costs: Costs, shard_rows: int) -> None:
    rows, workers, queries = 10**9, 100, 10**6
    shards, batches = rows / shard_rows, queries / QUERIES_PER_PARTITION
    fit = costs.fit * rows / workers + costs.task * 8 * shards
    predict = costs.search * queries * rows / workers + costs.task * shards * batches
    sent = queries * (8 * COLUMNS * workers + BYTES_PER_NEIGHBOR * K * shards)
    print("\n| Measured | Value |\n| --- | ---: |")
    print(f"| `f`, fitting a row | {costs.fit * 1e6:.2f} µs |")
    print(f"| `s`, searching a row for a query | {costs.search * 1e9:.3f} ns |")
    print(f"| `t`, scheduling a task | {costs.task * 1e3:.2f} ms |")
    print(f"| `m`, holding a row | {costs.memory:.0f} bytes |")
    print(
        f"\nAn estimate, not a measurement: {rows:,} x {COLUMNS} in {shards:,.0f} shards on "
        f"{workers} one-thread workers, with {queries:,} queries.\n"
    )
    print("| Estimated | Value |\n| --- | ---: |")
    print(f"| Memory for a worker's shards | {costs.memory * rows / workers / 2**30:.1f} GiB |")
    print(f"| Fit | {fit / 60:.1f} min |\n| Predict | {predict / 60:.0f} min |")
    print(f"| Sent between workers to predict | {sent / 2**30:,.0f} GiB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    sizes = SMALL if parser.parse_args().small else FULL
    memory = measure_memory(sizes)
    print_estimate(Costs(*measure_speed(sizes), memory), sizes.shard_rows)


if __name__ == "__main__":
    main()
