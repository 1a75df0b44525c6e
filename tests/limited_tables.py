"""Made-up sales, and a plain loop that says which of them are within a query's limits."""

import datetime

import numpy as np
import polars as pl
from sklearn.metrics.pairwise import haversine_distances

DAY = datetime.timedelta(days=1)
_FILTERS = "sqft", "beds", "sold", "lat", "lon", "city"


def sales(random, count, copies=False):
    """Return a table with some blanks, and prices. With `copies`, most rows have equal others."""
    numbers = {
        "a": random.normal(size=count),
        "b": random.normal(size=count),
        "sqft": random.integers(10, 40, count) * 50.0,
        "beds": random.integers(1, 6, count) * 1.0,
        "lat": random.uniform(42, 42.1, count),
        "lon": random.uniform(-93.7, -93.6, count),
    }
    for name in "sqft", "lat":
        numbers[name][random.random(count) < 0.03] = np.nan
    X = pl.DataFrame(numbers, nan_to_null=True).with_columns(
        sold=pl.Series(np.datetime64("2021-01-01") + random.integers(1400, size=count)),
        city=pl.Series(random.choice(["Ames", "Boone"], count)),
    )
    X = X[random.integers(count // 4, size=count)] if copies else X
    return X, 3 * X["a"].to_numpy() + X["b"].to_numpy() + random.normal(size=count)


def without_filters():
    """Return the options under which only `a` and `b` count in the distance."""
    return {"column_weights": dict.fromkeys(_FILTERS, 0)}


def any_limits(random):
    choices = {
        "sqft": ["10%", "40%", 300],
        "beds": [0, 1, 2.5],
        "sold": ["90d", "600d", "1y"],
        "location": ["1500m", "4km", "50km"],
    }
    names = random.choice(list(choices), random.integers(1, 4), replace=False).tolist()
    limits = {"within": {name: choices[name][random.integers(3)] for name in names}}
    others = {"same": "city", "earlier": "sold"}
    return limits | {name: column for name, column in others.items() if random.random() < 0.35}


def distances(X, queries, metric="euclidean"):
    gaps = queries["a", "b"].to_numpy()[:, None] - X["a", "b"].to_numpy()
    return np.linalg.norm(gaps, 2 if metric == "euclidean" else 1, axis=2)


def eligible(X, queries, within=None, same=None, earlier=None):
    """Return a mask of shape (queries, rows)."""
    cells, found = {name: X[name].to_numpy() for name in X.columns}, []
    for query in queries.with_columns(pl.col(pl.Float64).fill_null(np.nan)).iter_rows(named=True):
        allowed = np.ones(len(X), bool)
        if same:
            allowed &= cells[same] == query[same]
        if earlier:
            allowed &= cells[earlier] < np.datetime64(query[earlier])
        for name, limit in (within or {}).items():
            allowed &= _is_within(cells, query, name, str(limit))
        found.append(allowed)
    return np.array(found)


def _is_within(cells, query, name, limit):
    if name == "location":
        places = np.radians([np.append(query[at], cells[at]) for at in ("lat", "lon")]).T
        known = np.nan_to_num(places)
        metres = haversine_distances(known[:1], known[1:])[0] * 6371008.8
        most = float(limit[:-2]) * 1000 if limit.endswith("km") else float(limit[:-1])
        return (metres <= most) & ~np.isnan(places[1:] + places[0]).any(axis=1)
    if limit == "1y":
        ends = (pl.Series([query[name]]).dt.offset_by(by).to_numpy() for by in ("-1y", "1y"))
        return (cells[name] >= next(ends)) & (cells[name] <= next(ends))
    if limit.endswith("d"):
        return abs(cells[name] - np.datetime64(query[name])).astype(int) <= int(limit[:-1])
    gaps = abs(cells[name] - query[name])
    return gaps * 100 <= int(limit[:-1]) * query[name] if "%" in limit else gaps <= float(limit)
