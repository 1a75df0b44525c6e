"""A split is just row numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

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
    """Splits of `rows` training rows. With none listed, each row is left out in turn."""

    description: str
    rows: int
    splits: tuple[Split, ...] = ()
    pooled: bool = False

    @property
    def leaves_one_out(self) -> bool:
        return not self.splits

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
        for split in self.splits or (Split(np.array([row])) for row in range(self.rows)):
            yield split.training_rows(self.rows), split.test

    def __repr__(self) -> str:
        return f"<{self.description}>"


def splits_by_label(labels: np.ndarray) -> list[Split]:
    """A split for each distinct label, holding out the rows that have it."""
    order = np.argsort(labels, kind="stable")
    return [Split(rows) for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)]
