"""What a table leaves in doubt about later rows, and which reading holds for each query.

A table cannot say whether new rows will be of known products or of new patients, nor whether they
will fall within its period or after it. A new row can.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.data.checks.copies import fingerprints
from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.queries import Queries


class Order(NamedTuple):
    """The order of the rows in time."""

    name: str
    columns: tuple[str, ...]  # The columns that give the time.
    times: np.ndarray  # Each training row's time, or NaN.


class Familiar(NamedTuple):
    """Two masks of some queries. Where there is no such doubt, no query is familiar."""

    rows: np.ndarray  # Training has its id, or a row that it is a copy of.
    time: np.ndarray  # Its time is filled, and before the last period of training.


def find_order(dataset: Dataset, names: list[str]) -> Order | None:
    """Return the order that one of the named columns gives the rows, unless the user gave one."""
    found = [
        Order(column.name, (column.name,), dataset.column(at))
        for at, column in enumerate(dataset.schema.columns)
        if column.is_time and column.name in names and dataset.time is None
    ]
    return max(found, key=lambda order: np.nanmedian(order.times), default=None)


@dataclass(frozen=True, eq=False)
class Doubts:
    """The doubts that a table raises. Each is None if there is none, or if the user settled it.

    Where `groups` is None and the dataset has groups, every fold must keep those together.
    """

    dataset: Dataset
    used: np.ndarray
    groups: Groups | None
    order: Order | None

    @classmethod
    def of(cls, dataset: Dataset, used: np.ndarray) -> "Doubts":
        """Find the doubts of a dataset whose `groups` have been found, among its `used` columns.

        The same rows and columns give the same doubts, so a loaded model calls this again.
        """
        groups = dataset.groups
        is_open = groups is not None and groups.source in ("subject", "copies")
        order = find_order(dataset, [dataset.schema.names[at] for at in used])
        return cls(dataset, used, groups if is_open else None, order)

    def __bool__(self) -> bool:
        return self.groups is not None or self.order is not None

    def familiar(self, queries: Queries) -> Familiar:
        """Tell which queries are familiar. Their values must be those of the `used` columns."""
        rows, time = np.zeros((2, len(queries)), bool)
        if self.groups:
            rows = np.isin(fingerprints(queries.values), self._fingerprints)
        if self.order:
            time = self._column(queries, self.order.name) < np.nanmax(self.order.times)
        return Familiar(rows, time)

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        return fingerprints(self.dataset.values_of(self.used))

    def _column(self, queries: Queries, name: str) -> np.ndarray:
        columns = [self.dataset.schema.columns[at] for at in self.used]
        place = Coordinates(columns).place([column.name for column in columns].index(name))
        return queries.values[:, place]
