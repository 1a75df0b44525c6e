"""The fitted model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import wraps
from typing import Any, Protocol, TypeVar

import numpy as np

from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.grouping import find_groups
from vecinos.data.partitions import Partitions
from vecinos.data.queries import QueryReader
from vecinos.data.schema import Schema
from vecinos.engine.search.threads import slices, thread_count
from vecinos.errors import VecinosError
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import Candidate, CVResult
from vecinos.model.decision import Decision
from vecinos.model.index import LocalIndex, NeighborIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, check_k
from vecinos.model.voting.aggregators import Aggregator, make_aggregator
from vecinos.model.voting.voters import Voters, find_voters
from vecinos.notices import Notice

Derived = TypeVar("Derived")
_CELLS_AT_ONCE = 2**22


class Learned(Protocol):
    """What `vecinos.auto` learns beyond the `Parameters`."""

    @property
    def adjustment(self) -> float:
        """How far each voter moves along the trend, from 0 to 1."""

    def build(self, dataset: Dataset, parameters: Parameters) -> tuple[LocalIndex, Aggregator]:
        """Make the index and the aggregator that predict from these rows."""


def once(derive: Callable[["FittedKNN"], Derived]) -> Callable[["FittedKNN"], Derived]:
    """For what follows from a model and takes work: it is kept with the model once it is known."""

    @wraps(derive)
    def kept(model: "FittedKNN") -> Derived:
        if derive.__name__ not in model.derived:
            model.derived[derive.__name__] = derive(model)
        return model.derived[derive.__name__]

    return kept


@dataclass(frozen=True, eq=False, repr=False)
class FittedKNN:
    """Estimators, commands, plots, reports and model files all read this, and nothing else."""

    options: Options  # as they were asked for
    parameters: Parameters  # as they were resolved, tuned or learned
    schema: Schema
    data: Partitions  # of `Dataset`
    index: NeighborIndex
    aggregator: Aggregator | None = None  # a model with no target only searches
    decision: Decision = field(default_factory=Decision)
    cv_result: CVResult | None = None
    learned: Learned | None = None  # by Auto
    notices: tuple[Notice, ...] = ()  # from fitting it
    derived: dict[str, Any] = field(default_factory=dict)  # see `once`

    @classmethod
    def of(
        cls,
        options: Options,
        parameters: Parameters,
        dataset: Dataset,
        learned: Learned | None = None,
    ) -> "FittedKNN":
        """On rows in memory."""
        schema = dataset.schema
        aggregator: Aggregator | None = None
        # Without a target nothing votes, and a search may yet be asked for a smaller k.
        check_k(parameters.n_neighbors, len(dataset) if schema.target else None)
        if learned:
            index, aggregator = learned.build(dataset, parameters)
        else:
            index = LocalIndex(dataset, parameters)
            if schema.target:
                aggregator = make_aggregator(parameters, schema.target, index.targets)
        data = Partitions([dataset])
        return cls(options, parameters, schema, data, index, aggregator, learned=learned)

    def with_n_jobs(self, n_jobs: int | None) -> "FittedKNN":
        thread_count(n_jobs)  # which refuses a wrong one
        return replace(self, options=replace(self.options, n_jobs=n_jobs))

    @property
    def threads(self) -> int:
        """Dask runs a task on each of a worker's threads, so there a task takes one by default."""
        n_jobs = self.options.n_jobs
        return thread_count(1 if n_jobs is None and not self.data.is_local else n_jobs)

    def local_index(self, needed_for: str) -> LocalIndex:
        """A model whose rows are on a cluster refuses, and names what they were needed for."""
        self.data.in_memory(needed_for)
        assert isinstance(self.index, LocalIndex)
        return self.index

    @property
    def n_rows(self) -> int:
        return len(self.data.parts[0]) if self.data.is_local else self.totals.n_rows

    @property
    @once
    def totals(self) -> Totals:
        return self.data.reduce(Totals.of, Totals.merged)

    @property
    @once
    def reader(self) -> QueryReader:
        moments, used = self.index.metric.statistics.moments, self.parameters.used
        eligibility = self.index.eligibility if isinstance(self.index, LocalIndex) else None
        owner = self.options.estimator
        return QueryReader(self.schema, used, self.data, moments, owner, eligibility)

    @property
    @once
    def groups(self) -> Groups | None:
        """Of rows in memory. A model at a given k looks for them only when they are needed."""
        found = self.data.in_memory("grouping").groups
        has_looked = self.options.is_tuned or self.options.is_auto
        if found or has_looked or not self.schema.target:
            return found
        return find_groups(self.schema, self.data, np.unique(self.parameters.queried))

    @property
    def column_weights(self) -> dict[str, float]:
        return dict(zip(self.schema.names, self.parameters.column_weights, strict=True))

    @property
    def ignored_columns(self) -> list[str]:
        """Those that could have counted, and have a weight of 0."""
        unread = np.setdiff1d(self.schema.usable, self.parameters.queried)
        return [self.schema.columns[at].name for at in unread]

    @property
    def adjustment(self) -> float:
        """How far Auto moves each voter along its trend, from 0 to 1."""
        return self.learned.adjustment if self.learned else 0.0

    @property
    def best_params(self) -> dict[str, Any]:
        """What tuning chose, or Auto learned."""
        chosen = asdict(Candidate.of(self.parameters))
        return chosen | ({"adjustment": self.adjustment} if self.learned else {})

    def vote(self, queries: np.ndarray) -> Predictions:
        """For queries from `reader`, before the `decision`. Blank where no row is eligible."""
        assert self.aggregator is not None
        if not self.parameters.constraints:
            return self.aggregator.predict(self.index, queries, self.threads)
        asked = self.has_neighbors(queries)
        return self.aggregator.predict(self.index, queries[asked], self.threads).spread(asked)

    def has_neighbors(self, queries: np.ndarray) -> np.ndarray:
        """Whether any training row is eligible for each query."""
        if not self.parameters.constraints:
            return np.ones(len(queries), bool)
        return self.local_index("same and earlier").has_neighbors(queries)

    def predict(self, queries: np.ndarray) -> Predictions:
        return self.decision.apply(self.vote(queries))

    def predicted(self, queries: np.ndarray) -> np.ndarray:
        """Just each query's class or number, without holding all the probabilities at once."""
        size = _CELLS_AT_ONCE // self.schema.y.n_outputs
        parts = slices(len(queries), size) or [slice(None)]
        return np.concatenate([self.predict(queries[part]).predicted for part in parts])

    def voters(self, queries: np.ndarray) -> Voters:
        assert self.aggregator is not None
        index, aggregator = self.local_index("explain"), self.aggregator
        return find_voters(index, queries, aggregator.weigh, aggregator.row_weights, self.threads)

    def kneighbors(self, queries: np.ndarray | None, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances, and rows of the table that was given. With no queries, those of each of its
        rows among the others: NaN and -1 for one that was left out, or past the eligible rows."""
        index = self.local_index("listing neighbours (kneighbors)")
        if queries is None:
            distances, rows = index.nearest_others(np.arange(self.n_rows), k, self.threads)
        else:
            distances, rows = index.nearest_eligible(queries, k, self.threads)
        numbers, n_given = index.dataset.row_numbers, index.dataset.n_rows_given
        if len(numbers) == n_given:
            return distances, rows
        rows = np.append(numbers, -1)[rows]
        if queries is not None:
            return distances, rows
        aligned = np.full((n_given, k), np.nan), np.full((n_given, k), -1)
        aligned[0][numbers], aligned[1][numbers] = distances, rows
        return aligned


def fitted_model(model: Any, needs_target: bool = True) -> FittedKNN:
    """From an estimator of ours, or as it is."""
    fitted = model.fitted_ if hasattr(type(model), "fitted_") else model
    if not isinstance(fitted, FittedKNN) or (needs_target and not fitted.schema.target):
        kind = "classifier or regressor" if needs_target else "model"
        raise VecinosError(f"this needs a fitted vecinos {kind}; got a {type(model).__name__}")
    return fitted
