"""What a search is asked: the queries, how many neighbours they need, and which rows may be."""

from dataclasses import dataclass

import numpy as np

from vecinos.engine.search.constrained import Keys


@dataclass(frozen=True, eq=False)
class Eligibility:
    """The rules that restrict which training rows may be neighbours, with an entry for each query.

    A rule that is None restricts nothing. To add a rule, give it a field here and a mask in
    `Index.ineligible`. The search then goes deeper until it has found enough eligible rows.

    Attributes
    ----------
    keys : a neighbour must have the query's label and an earlier time, and be within its limits.
    own_rows : a training row that is left out, usually the query itself.
    own_groups : the code of a group of training rows, all of which are left out.
    excluded : (queries, most) training rows that are left out, padded with -1.
    only : the same for the rows that are a query's only candidates, if it has any, whatever its
        keys. The index must have merged no row of these two with another.
    """

    keys: Keys | None = None
    own_rows: np.ndarray | None = None
    own_groups: np.ndarray | None = None
    excluded: np.ndarray | None = None
    only: np.ndarray | None = None


EVERY_ROW = Eligibility()


@dataclass(frozen=True, eq=False)
class Request:
    """A search for each query's `k` nearest eligible rows, or for all within its radius.

    Attributes
    ----------
    queries : (queries, coordinates), embedded by the metric of the index.
    tolerance : rows whose squared distance exceeds the k-th by at most this fraction tie with it,
        and are neighbours too.
    radii : a radius for each query, given in place of `k`.
    skipped : a mask of queries that need no answer. The others keep their positions.
    needs_every_tie : if False, then of the rows at one distance only the first k need be listed.
    """

    queries: np.ndarray
    k: int = 0
    tolerance: float = 0.0
    eligibility: Eligibility = EVERY_ROW
    radii: np.ndarray | None = None
    skipped: np.ndarray | None = None
    needs_every_tie: bool = True

    def __sizeof__(self) -> int:
        """Report the bytes of the queries, by which Dask decides whether to move them."""
        return self.queries.nbytes

    @property
    def depends_only_on_queries(self) -> bool:
        """Whether identical queries must have the same answer."""
        return all(rule is None for rule in (self.radii, *vars(self.eligibility).values()))

    @property
    def is_skipped(self) -> np.ndarray:
        return np.zeros(len(self.queries), bool) if self.skipped is None else self.skipped

    @property
    def positions(self) -> np.ndarray:
        """The positions of the queries that need an answer."""
        return (~self.is_skipped).nonzero()[0]
