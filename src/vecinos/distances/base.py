"""What the engine asks of a distance."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from vecinos.distances.sample import Sample
from vecinos.distances.scaling import SCALINGS
from vecinos.distances.sketch import Sketch
from vecinos.errors import VecinosError, spelled
from vecinos.schema.columns import Column, Kind


@dataclass(frozen=True, eq=False)
class Space:
    """The user's choices for a distance, before any row has been seen."""

    columns: tuple[Column, ...]
    weights: np.ndarray
    metric: str
    scale: str | None
    p: float = 2.0

    def of_kind(self, *kinds: Kind) -> np.ndarray:
        return np.array([column.kind in kinds for column in self.columns])

    @property
    def dates(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.is_time]

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """The values that a distance learns from, in which a wild cell is a blank."""
        wild = {at: column.wild for at, column in enumerate(self.columns) if column.wild}
        if not wild or not SCALINGS[self.scale].skips_wild_cells:
            return values
        tame = values.copy()
        for at, cells in wild.items():
            tame[np.isin(tame[:, at], cells), at] = np.nan
        return tame

    def require(self, *kinds: Kind) -> None:
        for column in self.columns:
            if column.kind not in kinds:
                gower = spelled("metric='gower'", "--metric gower")
                raise VecinosError(
                    f"the {self.metric} distance takes {', '.join(kinds)} columns only, and column "
                    f"{column.name!r} is {column.kind}; leave it out, or use {gower}"
                )


class Bound(NamedTuple):
    """For any two rows, one distance is at least ratio * the other - slack."""

    ratio: np.ndarray | float = 1.0
    slack: np.ndarray | float = 0.0


class Distance(ABC):
    """A distance, with all that it has learned from some training rows.

    `embed` turns rows of values into points. The inner step that `recipe` names gives a raw
    score for two points, and `finish` turns raw scores into distances, keeping their order.
    """

    # Whether moving a point away along any one column never brings it nearer; a tree needs it.
    grows_by_column: ClassVar[bool] = False
    cell_cost: float = 0.15  # about how many nanoseconds the step takes for a column of a row
    learned_nothing = False  # so that every fold has this same distance
    recipe: np.ndarray
    date_ranges: tuple[tuple[int, float, float], ...] = ()  # a column, and its first and last day

    @abstractmethod
    def __init__(self, space: Space, sample: Sample) -> None: ...

    @abstractmethod
    def embed(self, values: np.ndarray) -> np.ndarray: ...

    def clamped(self, queries: np.ndarray) -> np.ndarray:
        """A date beyond the training range as that range's end, or it would drown the rest."""
        if self.date_ranges:
            queries = queries.copy()
        for at, first, last in self.date_ranges:
            queries[:, at] = np.clip(queries[:, at], first, last)
        return queries

    def embed_for_folds(self, values: np.ndarray) -> np.ndarray:
        """Points that the recipe of any fold with a `bound_from` this distance can measure."""
        return self.embed(values)

    def finish(self, raw: np.ndarray) -> np.ndarray:
        return raw

    def sketch(self, typical: float) -> Sketch | None:
        """A cheap lower bound, suited to neighbours about `typical` away, if there is one."""
        return None

    def bound_from(self, other: "Distance") -> Bound | None:
        """How this distance compares with one of the same space that learned from more rows."""
        return Bound() if other.learned_nothing else None

    @classmethod
    def can_leave_out(cls, space: Space) -> bool:
        """Whether it can learn from a `LeftOutSample`, and so have a recipe for each row."""
        return False

    @abstractmethod
    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """How much each column sets each row of `values` apart from the query."""

    @classmethod
    @abstractmethod
    def preparation(cls, space: Space) -> str:
        """In words, what is done to the columns."""


def row_batches(table: np.ndarray, width: int) -> list[np.ndarray]:
    """Small enough that working copies take little memory, and Ctrl-C is heard between them."""
    return np.array_split(table, len(table) * width // 2**18 + 1)


def by_batches(embed: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    return np.concatenate([embed(batch) for batch in row_batches(values, values.shape[1])])
