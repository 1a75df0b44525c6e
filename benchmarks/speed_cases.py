"""The timed jobs of `speed.py`. Each runs in a process of its own, and prints JSON.

    python benchmarks/speed_cases.py JOB TOOL ARGUMENTS_AS_JSON

A job prepares its data in the form that is fastest for the tool, and returns the function to time.
The other benchmarks share the two timers at the end of this file.
"""

import gc
import importlib
import json
import pickle
import resource
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

KS = [*range(1, 11), 15, 20, 30, 50, 75, 100]
Timed = Callable[[], Any]
Split = tuple[np.ndarray, np.ndarray]


def numbers(shape: str, rows: int, queries: int, width: int, seed: int = 0) -> Split:
    """Return random training rows and queries, from the distribution that `shape` names."""
    random, size = np.random.default_rng(seed), (rows + queries, width)
    shapes = {
        "normal": lambda: random.normal(size=size),
        "distant queries": lambda: random.normal(size=size),
        "offset of 1e9": lambda: random.normal(size=size) + 1e9,
        "tight clusters far apart": lambda: (
            random.normal(size=size) * 1e-3
            + (random.normal(size=(8, width)) * 1e6)[random.integers(8, size=size[0])]
        ),
        "columns from 1e-8 to 1e8": lambda: random.normal(size=size) * np.logspace(-8, 8, width),
        "heavy tails": lambda: random.standard_cauchy(size),
        "beyond float32": lambda: random.normal(size=size) * 1e60,
        "lattice": lambda: random.integers(3, size=size) * 2.0,
        "sorted rows": lambda: np.sort(
            random.normal(size=size).view(f"f8{',f8' * (width - 1)}"), axis=0
        ).view("f8"),
    }
    table = shapes[shape]()
    is_query = np.zeros(len(table), bool)
    is_query[random.choice(len(table), queries, replace=False)] = True
    return table[~is_query], table[is_query] + (30 if shape == "distant queries" else 0)


def table(shape: str, rows: int, queries: int, width: int, seed: int = 0) -> Split:
    """Return random rows and queries or, if `rows` is 0, the `real_data` that `shape` names."""
    if rows:
        return numbers(shape, rows, queries, width, seed)
    import real_data

    X, Q = real_data.load(shape)
    return X, Q[: queries or None]


def dimensions(tool: str, shape: str) -> dict[str, float]:
    X, Q = table(shape, 0, 0, 0)
    return {"rows": len(X), "width": X.shape[1], "queries": len(Q)}


def search(
    tool: str,
    rows: int = 0,
    width: int = 0,
    queries: int = 0,
    k: int = 10,
    metric: str = "euclidean",
    shape: str = "normal",
    seed: int = 0,
) -> Timed:
    X, Q = table(shape, rows, queries, width, seed)
    if tool == "vecinos":
        import vecinos

        model = vecinos.NearestNeighbors(k, metric=metric, scale=None)
        return lambda: model.fit(X).kneighbors(Q)
    if "float32" in tool or tool == "FAISS":
        X, Q = X.astype(np.float32), Q.astype(np.float32)
    # The rows for the cosine have length 1, so the peers use a faster measure that ranks the same.
    if tool == "FAISS":
        import faiss

        names = {"euclidean": "L2", "manhattan": "L1", "cosine": "INNER_PRODUCT"}
        return _faiss(X, Q, k, getattr(faiss, f"METRIC_{names[metric]}"))
    if tool.startswith(("scikit-learn", "intelex")):
        package = "sklearnex" if tool.startswith("intelex") else "sklearn"
        brute = importlib.import_module(f"{package}.neighbors").NearestNeighbors(
            n_neighbors=k,
            algorithm="brute",
            metric=metric.replace("cosine", "euclidean"),
            n_jobs=-1,
        )
        return lambda: brute.fit(X).kneighbors(Q)
    leaf = int(tool.rpartition(" ")[2])
    if tool.startswith("cKDTree"):
        from scipy.spatial import cKDTree

        return lambda: cKDTree(X, leaf, balanced_tree=False, compact_nodes=False).query(
            Q, k, workers=-1
        )
    from pykdtree.kdtree import KDTree

    return lambda: KDTree(X, leaf).query(Q, k)


def _faiss(X: np.ndarray, Q: np.ndarray, k: int, metric: int) -> Timed:
    import faiss

    def build_and_search() -> Any:
        index = faiss.IndexFlat(X.shape[1], metric)
        index.add(X)
        return index.search(Q, k)

    return build_and_search


def mixed(rows: int, blank: float) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return ten numbers in [0, 1] and six codes of five levels, as arrays and as a frame."""
    import pandas as pd

    random = np.random.default_rng(0)
    amounts, codes = random.random((rows, 10)), random.integers(5, size=(rows, 6)).astype(float)
    for part in (amounts, codes):
        part[random.random(part.shape) < blank] = np.nan
    frame = pd.DataFrame(amounts).add_prefix("amount")
    for j, column in enumerate(codes.T):
        frame[f"kind{j}"] = pd.Series(column).map(dict(enumerate("abcde")))
    return amounts, codes, frame


def gower(tool: str, rows: int, queries: int) -> Timed:
    amounts, codes, frame = mixed(rows + queries, 0.05)
    if tool == "vecinos":
        import vecinos

        return lambda: vecinos.NearestNeighbors(10).fit(frame[:rows]).kneighbors(frame[rows:])
    import faiss

    table = np.hstack([amounts, -1 - codes]).astype(np.float32)  # FAISS reads < 0 as a category.
    return _faiss(table[:rows], table[rows:], 10, faiss.METRIC_GOWER)


def gower_flights(tool: str) -> Timed:
    import real_data

    import vecinos

    X, Q = (part.drop(columns="arr_delay") for part in real_data.mixed_flights())
    return lambda: vecinos.NearestNeighbors(10).fit(X).kneighbors(Q)


def size(tool: str, shape: str, metric: str) -> dict[str, float]:
    """Return the bytes of the rows, of all that the model holds, and of its pickle."""
    import vecinos

    X, Q = table(shape, 0, 0, 0)
    model = vecinos.NearestNeighbors(10, metric=metric, scale=None)
    model.fit(X[:100]).kneighbors(Q[:5])  # This loads the engine before memory is counted.
    tracemalloc.start()
    model.fit(X).kneighbors(Q)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    return {"rows": X.nbytes, "model": held, "pickle": len(pickle.dumps(model))}


def _pipeline(frame: Any, regression: bool = False, k: int = 10) -> Any:
    """Return the scikit-learn pipeline that a user would write for a mixed frame."""
    from sklearn import neighbors
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numeric = list(frame.select_dtypes("number"))
    blanks = [SimpleImputer(strategy="median")] if frame[numeric].isna().any(axis=None) else []
    columns = make_column_transformer(
        (make_pipeline(*blanks, StandardScaler()), numeric),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            frame.columns.difference(numeric),
        ),
    )
    model = neighbors.KNeighborsRegressor if regression else neighbors.KNeighborsClassifier
    return make_pipeline(columns, model(k, metric="euclidean", algorithm="brute"))


def one_row(tool: str, rows: int) -> Timed:
    import vecinos

    *_, frame = mixed(rows + 1, 0)
    model = vecinos.KNNClassifier(10) if tool == "vecinos" else _pipeline(frame)
    model.fit(frame[:rows], frame["amount0"][:rows] > 0.5)
    query = frame[rows:]
    return lambda: model.predict(query)


def real_table(tool: str, path: str, target: str, regression: bool) -> Timed:
    """Fit on all rows and predict them, from a frame with its text and blanks."""
    import pandas as pd

    import vecinos

    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y = X.pop(target)
    ours = vecinos.KNNRegressor(10) if regression else vecinos.KNNClassifier(10)
    model = ours if tool == "vecinos" else _pipeline(X, regression)
    return lambda: model.fit(X, y).predict(X)


def tuning(tool: str, rows: int = 0, path: str = "") -> Timed:
    if path:
        table = np.loadtxt(path, delimiter=",", skiprows=1, dtype=str)
        X, y = table[:, :-1].astype(float), table[:, -1] == "S"
    else:
        X, _ = numbers("normal", rows, 0, 20)
        y = X[:, :5].sum(axis=1) + np.random.default_rng(1).normal(size=rows) > 0
    if tool.startswith("vecinos"):
        import vecinos

        return lambda: vecinos.KNNClassifierCV(KS, cv="loo" if "one-out" in tool else None).fit(
            X, y
        )
    from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    steps = [
        ("scale", StandardScaler()),
        ("knn", KNeighborsClassifier(metric="euclidean", algorithm="brute")),
    ]
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)
    grid = GridSearchCV(
        Pipeline(steps), {"knn__n_neighbors": KS}, scoring="roc_auc", cv=folds, n_jobs=-1
    )
    return lambda: grid.fit(X, y)


def heavy_ties(tool: str, rows: int) -> Timed:
    import polars as pl

    import vecinos

    random = np.random.default_rng(0)
    codes = random.integers(5, size=(3, rows))
    X = pl.DataFrame(
        {f"kind{j}": np.array(list("abcde"))[column] for j, column in enumerate(codes)}
    )
    y = codes.sum(axis=0) + random.normal(size=rows) > 6
    return lambda: vecinos.KNNClassifierCV().fit(X, y).predict(X)


def best_of(run: Timed, repeats: int = 1) -> float:
    """Return the least time of so many runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def best_time(run: Timed, seconds: float = 1) -> dict[str, float]:
    """Return the least time of the runs that fit in `seconds`, and the process's peak memory.

    There are at least three runs, unless they have already taken 5 s.
    """
    times: list[float] = []
    while (
        not times
        or (sum(times) < seconds and len(times) < 300)
        or (len(times) < 3 and sum(times) < 5)
    ):
        times.append(best_of(run))
    return {
        "seconds": min(times),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, tool, arguments = sys.argv[1:]
    prepared = globals()[job](tool, **json.loads(arguments))
    print(json.dumps(best_time(prepared) if callable(prepared) else prepared))
