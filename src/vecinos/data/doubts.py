"""What a table leaves in doubt about later rows, and which reading holds for each query.

A table cannot say whether new rows will be of known products or of new patients, nor whether they
will fall within its period or after it. A new row can.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.data.checks.copies import RARE, fingerprints, proportion_alike
from vecinos.data.checks.near_copies import Likeness
from vecinos.data.columns.base import Column
from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.dataset import Dataset, Groups, renumbered
from vecinos.data.order import Order, find_order
from vecinos.data.partitions import Partitions
from vecinos.data.queries import Queries
from vecinos.data.training.grouping import likeness_of


class Familiar(NamedTuple):
    """Two masks of some queries. Where there is no such doubt, no query is familiar."""

    rows: np.ndarray  # Training has its id, or a row that it is a copy of.
    time: np.ndarray  # Its time is filled, and before the last period of training.


def recurring_identifier(dataset: Dataset) -> int | None:
    """Return the position of an identifier that some rows share, by which a query can be known.

    It must be one that names the neighbours, since a saved model keeps the values of no other.
    """
    for at in dataset.naming_columns:
        column = dataset.schema.columns[at]
        if column.is_identifier and len(column.levels) < np.isfinite(dataset.column(at)).sum():
            return at
    return None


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
        is_open = groups is not None and groups.may_recur
        names = {dataset.schema.columns[at].name for at in used}
        order = find_order(
            dataset, dataset.as_trained.order_columns if dataset.as_trained else names
        )
        return cls(dataset, used, groups if is_open else None, order)

    def __bool__(self) -> bool:
        return self.groups is not None or self.order is not None

    def familiar(self, queries: Queries) -> Familiar:
        """Tell which queries are familiar. Their values must be those of the `used` columns."""
        rows, time = np.zeros((2, len(queries)), bool)
        if self._ids:
            # A new patient of a known doctor is new, so every id must be known.
            ids = ((column, queries.values[:, self._places[column.name]]) for column in self._ids)
            rows = np.logical_and.reduce([~column.decode(values).blank for column, values in ids])
        elif self._has_identifier:
            rows = rows if queries.is_named_in_training is None else queries.is_named_in_training
        elif self.groups:
            likeness, known = self._originals
            hashes = fingerprints(likeness.applied(self._defining(queries.values)))
            rows = np.searchsorted(known, hashes) < np.searchsorted(known, hashes, "right")
        if self.order:
            # Of dates with words among them, the first coordinate is the date.
            first = {name: np.r_[self._places[name]][0] for name in self.order.columns}
            times = self.order.times_of(lambda name: queries.values[:, first[name]])
            time = times < self._last_period
        return Familiar(rows, time)

    def familiar_codes(self) -> np.ndarray:
        """Return a code for each training row, shared by rows that make one another familiar.

        A query's target is unknown, so copies are here matched on their predictors alone. The
        `groups` of copies also share a target, and would score perfectly by construction.
        """
        assert self.groups is not None
        if self._ids or self._has_identifier:
            return self.groups.codes
        likeness, known = self._originals
        hashes = fingerprints(likeness.applied(self._defining(self.dataset.cells_of(self.used))))
        alone = -1 - np.arange(len(hashes))
        return renumbered(np.where(np.isin(hashes, known), renumbered(hashes), alone))

    def _defining(self, values: np.ndarray) -> np.ndarray:
        return Coordinates([self.dataset.schema.columns[at] for at in self.used]).defining(values)

    @cached_property
    def _ids(self) -> list[Column]:
        """The ids by which a query is known, if the groups are of subjects."""
        if not self.groups or self.groups.source != "subject":
            return []
        columns = (self.dataset.schema.columns[at] for at in self.used)
        return [c for c in columns if c.is_subject or (c.is_text and c.name == self.groups.column)]

    @cached_property
    def _has_identifier(self) -> bool:
        """Whether the groups are of rows that share an identifier, which queries may have too."""
        if not self.groups or (at := recurring_identifier(self.dataset)) is None:
            return False
        return self.groups.column == self.dataset.schema.names[at]

    @cached_property
    def _places(self) -> dict[str, int | slice]:
        """Where each used column lies in the values of queries, by its name."""
        columns = [self.dataset.schema.columns[at] for at in self.used]
        coordinates = Coordinates(columns)
        return {column.name: coordinates.place(at) for at, column in enumerate(columns)}

    @cached_property
    def _last_period(self) -> float:
        assert self.order is not None
        as_trained, last = self.dataset.as_trained, float(np.nanmax(self.order.times))
        # Later rows make the last period familiar. Removing rows makes no period unfamiliar.
        if as_trained and as_trained.last_period is not None:
            return max(last, as_trained.last_period)
        return last

    @cached_property
    def _originals(self) -> tuple[Likeness, np.ndarray]:
        """What a copy may differ in, and the fingerprints of the rows that a query can copy.

        A query that equals a row of common values may well do so by chance, and is no copy of it.
        """
        likeness = likeness_of(Partitions([self.dataset]), self.used, len(self.dataset))
        values = likeness.applied(self._defining(self.dataset.cells_of(self.used)))
        hashes = fingerprints(values)
        known, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        expected = np.full(len(known), float(len(values)))
        for cells in values.T:
            if expected.max() >= RARE:
                expected *= proportion_alike(cells, first, counts)
        return likeness, known[expected < RARE]
