"""What a user has changed for single queries: neighbours that are rejected, or named."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vecinos.engine.search.constrained import Keys


@dataclass(frozen=True, eq=False)
class Choices:
    """For each of some queries, the training rows of `exclude` and those of `only`.

    Attributes
    ----------
    entries : each query's row of the two tables. Row 0 is empty, for a query with no change.
    tables : by the name of the result's column, "excluded" or "only", the positions of training
        rows in increasing order, padded with -1. It lacks the option that was not given.
    labels : what results call each of those training rows.
    models : the cache of `FittedKNN.serving`, which every batch of a job shares.
    """

    entries: np.ndarray
    tables: dict[str, np.ndarray]
    labels: dict[int, Any]
    models: dict[Any, Any] = field(default_factory=dict)

    def take(self, rows: np.ndarray | slice) -> "Choices":
        return replace(self, entries=self.entries[rows])

    @property
    def is_changed(self) -> np.ndarray:
        return self.entries > 0

    def counts(self, name: str) -> np.ndarray:
        """Return how many rows each query has in one of the `tables`."""
        if name not in self.tables:
            return np.zeros(len(self.entries), int)
        return np.count_nonzero(self.tables[name][self.entries] >= 0, axis=1)

    def rows(self, name: str) -> np.ndarray | None:
        """Return the queries' rows of one of the `tables`, or None if they are all empty."""
        most = self.counts(name).max(initial=0)
        return self.tables[name][self.entries, :most] if most else None

    def named(self, name: str) -> list[list[Any]]:
        """Return the labels of each query's rows in one of the `tables`."""
        lists = self.tables[name][self.entries].tolist()
        return [[self.labels[row] for row in rows if row >= 0] for rows in lists]

    def as_text(self) -> dict[str, list[str | None]]:
        """Return the columns by which a table of results records the changes."""
        return {
            name: [", ".join(map(str, labels)) if labels else None for labels in self.named(name)]
            for name in self.tables
        }


def eligible_counts(
    keys: Keys | None, query_keys: Keys | None, choices: Choices | None, n_rows: int, most: int
) -> np.ndarray:
    """Count each query's possible neighbours, up to `most`. There must be keys, choices or both."""
    excluded = choices.rows("excluded") if choices else None
    if keys and query_keys:
        counts = keys.count(query_keys, most + (0 if excluded is None else excluded.shape[1]))
    else:
        assert choices is not None
        counts = np.full(len(choices.entries), n_rows)
    if excluded is not None:
        queries, rows = np.nonzero(excluded >= 0)[0], excluded[excluded >= 0]
        if keys and query_keys:
            queries = queries[query_keys.take(queries).admits(keys.take(rows))]
        counts = counts - np.bincount(queries, minlength=len(counts))
    if choices:
        counts = np.where((n_named := choices.counts("only")) > 0, n_named, counts)
    return np.minimum(counts, most)
