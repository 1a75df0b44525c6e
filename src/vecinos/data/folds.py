"""Which rows are held out from which, as positions among the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np


@dataclass(frozen=True, eq=False)
class Split:
    test: np.ndarray
    train: np.ndarray | None = None  # None is every other row, which would be bulky to keep

    def training_rows(self, rows: int) -> np.ndarray:
        if self.train is not None:
            return self.train
        kept = np.ones(rows, bool)
        kept[self.test] = False
        return np.flatnonzero(kept)


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits of `rows` training rows.

    With `leaves_one_out`, each row that none of them holds out is left out on its own.
    """

    description: str
    rows: int
    splits: tuple[Split, ...] = ()
    pooled: bool = False
    leaves_one_out: bool = False
    forward: bool = False  # each fold trains on rows that are earlier than those it holds out

    @property
    def lone_rows(self) -> np.ndarray:
        """Those that are left out on their own."""
        lone = np.full(self.rows, self.leaves_one_out)
        for split in self.splits if self.leaves_one_out else ():
            lone[split.test] = False
        return np.flatnonzero(lone)

    @property
    def count(self) -> int:
        return len(self.splits) + (len(self.lone_rows) if self.leaves_one_out else 0)

    @property
    def is_pooled(self) -> bool:
        """A single row, or group, may well have no score of its own; all are scored together."""
        return self.pooled or all(len(split.test) == 1 for split in self.splits)

    @property
    def smallest_training(self) -> int:
        sizes = [self.rows - len(s.test) if s.train is None else len(s.train) for s in self.splits]
        return min(sizes, default=self.rows - 1)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(train, test) pairs, as scikit-learn's `cv` takes them."""
        for split in chain(self.splits, map(Split, self.lone_rows[:, None])):
            yield split.training_rows(self.rows), split.test

    def __repr__(self) -> str:
        return f"<{self.description}>"


def splits_by_label(labels: np.ndarray) -> list[Split]:
    """A split for each distinct label, holding out the rows that have it."""
    order = np.argsort(labels, kind="stable")
    return [Split(rows) for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)]
