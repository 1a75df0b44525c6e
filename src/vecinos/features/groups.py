"""Rows that must be held out together, or each would vote for its own like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from vecinos.features.checks import is_subject
from vecinos.schema.columns import Column

_LARGEST_SHARE = 0.1  # of the rows, that joining groups may put in one


@dataclass(frozen=True, eq=False)
class Groups:
    """`codes` has each row's group, counted from 0. `column` names the subjects."""

    codes: np.ndarray
    source: Literal["given", "subject", "copies", "counts"]
    column: str | None = None

    def take(self, rows: np.ndarray) -> "Groups":
        return replace(self, codes=renumbered(self.codes[rows]))

    @property
    def usual_size(self) -> float:
        """The mean, over the rows, of their group's size."""
        return float(np.square(np.bincount(self.codes)).sum() / len(self.codes))

    def joined(self, others: np.ndarray) -> "Groups":
        """Rows that are together here or in `others`, unless chains of them swallow the table."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        mine, theirs = self.codes, renumbered(others) + self.codes.max() + 1
        links = coo_array((np.ones(len(mine), bool), (mine, theirs)), (theirs.max() + 1,) * 2)
        codes = renumbered(connected_components(links, directed=False)[1][mine])
        most = max(_LARGEST_SHARE * len(mine), np.bincount(mine).max())
        return replace(self, codes=codes) if np.bincount(codes).max() <= most else self


def renumbered(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1].astype(np.int64)


def subject_groups(columns: Sequence[Column], values: np.ndarray) -> Groups | None:
    """Of several subjects, the one with the largest groups comes first. A blank is in none."""
    groups = None
    identifiers = [at for at, column in enumerate(columns) if column.kind == "identifier"]
    for at in sorted(identifiers, key=lambda at: (len(columns[at].levels), columns[at].name)):
        cells, column = values[:, at], columns[at]
        if is_subject(column.name, len(column.levels), int((cells == cells).sum())):
            codes = renumbered(np.where(cells == cells, cells, -1.0 - np.arange(len(cells))))
            groups = groups.joined(codes) if groups else Groups(codes, "subject", column.name)
    return groups
