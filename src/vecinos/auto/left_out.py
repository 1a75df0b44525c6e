"""Searching from training rows, each without itself and the rest of its group."""

import numpy as np

from vecinos.data.constraints import none_is_eligible
from vecinos.engine.search.constrained import ConstrainedSearch, count_outside_own_group
from vecinos.engine.search.neighbors import Visit
from vecinos.model.index import LocalIndex


def rows_with_neighbors(index: LocalIndex) -> np.ndarray:
    """Those for which some row is still eligible."""
    dataset, keys = index.dataset, index.keys
    if keys is None:
        return np.arange(len(dataset))
    groups = dataset.groups.codes if dataset.groups else None
    if not len(rows := np.flatnonzero(count_outside_own_group(keys, groups))):
        raise none_is_eligible(index.parameters.constraints, dataset.schema)
    return rows


def search_left_out(
    index: LocalIndex,
    search: ConstrainedSearch,
    rows: np.ndarray,
    points: np.ndarray,
    k: int,
    visit: Visit,
    threads: int,
) -> None:
    """From the `points` of some `rows` of an index that is `by_group`. The `search` is of that
    index's rows, under any distance."""
    engine = search.for_queries(index.keys and index.keys.take(rows))
    groups, tolerance = index.dataset.groups, index.parameters.tie_tolerance
    if groups is None:
        engine.search(points, k, tolerance, visit, threads, rows)
    else:
        engine.search_other_groups(points, rows, groups.codes, k, tolerance, visit, threads)
