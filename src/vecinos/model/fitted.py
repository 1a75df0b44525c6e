"""The fitted model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

import vecinos.model
from vecinos.data.choices import Choices
from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.doubts import Doubts, recurring_identifier
from vecinos.data.partitions import Partitions
from vecinos.data.places import Location, location_in
from vecinos.data.queries import Queries, QueryReader
from vecinos.data.schema import Schema
from vecinos.data.training.grouping import find_groups
from vecinos.display import Shown
from vecinos.engine.distances.statistics import Moments, extent_of
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices, thread_count
from vecinos.errors import VecinosError
from vecinos.metrics.predictions import Predictions
from vecinos.model.assessment import FinalTest, Peer
from vecinos.model.cv_result import Candidate, CVResult
from vecinos.model.decision import Decision
from vecinos.model.index import LocalIndex, NeighborIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, check_k
from vecinos.model.routing import Answer, Situation, deal, in_order, most_familiar_first
from vecinos.model.voting.aggregators import Aggregator, make_aggregator
from vecinos.model.voting.voters import Voters, find_voters
from vecinos.model.voting.weights import WEIGHTINGS
from vecinos.notices import Notice
from vecinos.phrase import N_

Derived = TypeVar("Derived")
# `predicted` holds this many probabilities at a time. Each batch is a search, so it must be large.
_PROBA_PER_BATCH = 2**22


class Learned(Protocol):
    """What `vecinos.auto` learns beyond the `Parameters`."""

    @property
    def adjustment(self) -> float:
        """How far each voter moves along the trend, from 0 to 1."""

    def build(
        self, dataset: Dataset, parameters: Parameters, before: Aggregator | None = None
    ) -> tuple[LocalIndex, Aggregator]:
        """Make the index and the aggregator that predict from these rows.

        `before` is the aggregator of the first of them, whose work need not be done again.
        """


class Setting(NamedTuple):
    """What may differ between the situations of one model."""

    parameters: Parameters
    learned: Learned | None
    decision: Decision
    cv_result: CVResult | None


def once(derive: Callable[["FittedKNN"], Derived]) -> Callable[["FittedKNN"], Derived]:
    """Cache a function of a model in the model's `derived`, which its copies share."""

    @wraps(derive)
    def kept(model: "FittedKNN") -> Derived:
        if derive.__name__ not in model.derived:
            model.derived[derive.__name__] = derive(model)
        return model.derived[derive.__name__]

    return kept


@dataclass(frozen=True, eq=False, repr=False)
class FittedKNN(Shown):
    """A fitted model, which is all that estimators, commands, plots, reports and files read.

    Attributes
    ----------
    options : what the user asked for.
    parameters : what those came to, once they were resolved, tuned or learned.
    data : the training rows, as one `Dataset` in memory or as many on a cluster.
    aggregator : None for a model with no target, which only searches.
    learned : what Auto learned beyond the parameters.
    notices : those that were given while it was fitted.
    familiar : a model for each situation that needs another setting or calibration. This model
        has the most cautious one, and serves all other queries.
    test, peers : its scores on test rows, and those of other models, if they were asked for.
    derived : the cache of `once`.
    """

    options: Options
    parameters: Parameters
    schema: Schema
    data: Partitions
    index: NeighborIndex
    aggregator: Aggregator | None = None
    decision: Decision = field(default_factory=Decision)
    cv_result: CVResult | None = None
    learned: Learned | None = None
    notices: tuple[Notice, ...] = ()
    familiar: Mapping[Situation, "FittedKNN"] = field(default_factory=dict)
    derived: dict[str, Any] = field(default_factory=dict)
    test: FinalTest | None = None
    peers: tuple[Peer, ...] = ()

    @classmethod
    def of(
        cls,
        options: Options,
        parameters: Parameters,
        dataset: Dataset,
        learned: Learned | None = None,
        before: Aggregator | None = None,
    ) -> "FittedKNN":
        """Build a model on rows that are in memory. `before` is as in `Learned.build`."""
        schema = dataset.schema
        aggregator: Aggregator | None = None
        # Without a target nothing votes, and a search may yet be asked for a smaller k.
        check_k(parameters.n_neighbors, len(dataset) if schema.target else None)
        if learned:
            index, aggregator = learned.build(dataset, parameters, before)
        else:
            index = LocalIndex(dataset, parameters, threads=thread_count(options.n_jobs))
            if schema.target:
                aggregator = make_aggregator(parameters, schema.target, index.targets)
        data = Partitions([dataset])
        return cls(options, parameters, schema, data, index, aggregator, learned=learned)

    @property
    def setting(self) -> Setting:
        return Setting(self.parameters, self.learned, self.decision, self.cv_result)

    def with_familiar(self, settings: Mapping[Situation, Setting]) -> "FittedKNN":
        """Return the model with these familiar settings, which all read the columns that it does.

        Settings with the same distance share an index.
        """
        if not settings:
            return self

        def distance(is_known: bool | None, parameters: Parameters) -> Any:
            if self.learned:  # Auto learns once for new rows, and once for known ones.
                return bool(is_known)
            return replace(parameters, n_neighbors=1, weights="uniform")

        built = {distance(at.rows, one.parameters): one for at, one in self.familiar.items()}
        built[distance(False, self.parameters)] = self.alone
        ungrouped, familiar = self.dataset.for_known_groups(), {}
        for situation, (parameters, learned, decision, result) in settings.items():
            dataset = ungrouped if situation.rows else self.dataset
            if (key := distance(situation.rows, parameters)) not in built:
                built[key] = FittedKNN.of(self.options, parameters, dataset, learned)
            familiar[situation] = replace(
                built[key] if learned else built[key].with_vote(parameters),
                data=Partitions([dataset]),
                decision=decision,
                cv_result=result,
                derived={},
            )
        return replace(self, familiar=familiar, derived={})

    def with_vote(self, parameters: Parameters) -> "FittedKNN":
        """Return a model that shares this one's index, with another k or other weights."""
        assert self.aggregator is not None
        check_k(parameters.n_neighbors, self.n_rows)
        index = self.local_index.with_vote(parameters)
        aggregator = self.aggregator.with_vote(index)
        return replace(self, parameters=parameters, index=index, aggregator=aggregator)

    @property
    def alone(self) -> "FittedKNN":
        """The model with its most cautious setting for every query."""
        if not self.familiar:
            return self
        own = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "familiar"}
        return FittedKNN(**own)

    def situations(self) -> list[tuple[Situation, "FittedKNN"]]:
        """List each situation with its model, from the most familiar to the most cautious."""
        *familiar, cautious = most_familiar_first(self.familiar)
        return [*((at, self.familiar[at]) for at in familiar), (cautious, self.alone)]

    @property
    @once
    def doubts(self) -> Doubts:
        """The doubts that tell the familiar situations apart."""
        has_known_rows = any(situation.rows for situation in self.familiar)
        dataset = replace(self.dataset, groups=self.groups if has_known_rows else None)
        return Doubts.of(dataset, self.parameters.used)

    @property
    def doubts_named(self) -> tuple[str | None, str | None]:
        """The names of the id and of the order in time. Copies have no id."""
        groups, order = self.doubts.groups, self.doubts.order
        return groups.column if groups else None, order.name if order else None

    def routes(self, queries: Queries) -> list[tuple["FittedKNN", np.ndarray]]:
        """Return the models that serve some queries, each with the positions of its own.

        Each has a single setting. There is one model even if there is no query.
        """
        routes = self._by_situation(queries)
        if not (queries.choices and queries.choices.is_changed.any()):
            return routes
        # This is -1 for a query with no change, and otherwise how many neighbours it names.
        kinds = np.where(queries.choices.is_changed, queries.choices.counts("only"), -1)
        return [
            (model if kind < 0 else model.serving(queries.choices, kind), rows[kinds[rows] == kind])
            for model, rows in routes
            for kind in np.unique(kinds[rows]).tolist()
        ]

    def serving(self, choices: Choices, n_named: int = 0) -> "FittedKNN":
        """Return this setting as it serves queries that reject neighbours, or name this many.

        The rows in `choices` must stand apart from their copies. Named rows all vote, and have no
        neighbour k + 1 to give a kernel its width, so they are then weighed by rank.
        """
        parameters, engine, model = self.parameters, self.local_index.engine, self
        if engine.duplicates.merged:
            rows = np.fromiter(choices.labels, np.intp)
            rows = rows[engine.counts[engine.duplicates.group_of[rows]] > 1]
            parameters = replace(parameters, unmerged_rows=tuple(rows.tolist()))
        if parameters != self.parameters:
            if (key := (id(self.index), parameters)) not in choices.models:
                choices.models[key] = self.of(self.options, parameters, self.dataset, self.learned)
            built = choices.models[key]
            model = replace(self, index=built.index, aggregator=built.aggregator)
        if n_named:
            is_kernel = (
                parameters.weights in WEIGHTINGS and WEIGHTINGS[parameters.weights].depends_on_k
            )
            weights = (
                "rank" if is_kernel and parameters.weights != "optimal" else parameters.weights
            )
            k = max(parameters.n_neighbors, n_named)
            parameters = replace(parameters, n_neighbors=k, weights=weights)
        if parameters == self.parameters:
            return self
        return replace(model.with_vote(parameters), derived={})

    def _by_situation(self, queries: Queries) -> list[tuple["FittedKNN", np.ndarray]]:
        if not (self.familiar and len(queries)):
            return [(self.alone, np.arange(len(queries)))]
        return [
            (replace(self.familiar[at], options=self.options) if at else self.alone, rows)
            for at, rows in deal(self.familiar, self.doubts.familiar(queries))
        ]

    def routed(
        self, queries: Queries, answer: Callable[["FittedKNN", Queries, np.ndarray], Answer]
    ) -> Answer:
        """Call `answer` with each of the `routes` and its queries, and join what it returns."""
        routes = self.routes(queries)
        if len(routes) == 1:
            return answer(routes[0][0], queries, routes[0][1])
        parts = [answer(model, queries.take(rows), rows) for model, rows in routes]
        return in_order(parts, [rows for _, rows in routes])

    def build(self, *, coverage: bool = True) -> "FittedKNN":
        """Do now all the work that would make a later query pause, and return the model.

        With `coverage`, that includes calibrating intervals or sets for every pattern of blanks.
        """
        vecinos.model.load_builder().build(self, coverage)
        return self

    def with_n_jobs(self, n_jobs: int | None) -> "FittedKNN":
        thread_count(n_jobs)  # This raises an error for an invalid value.
        return replace(self, options=replace(self.options, n_jobs=n_jobs))

    @property
    def threads(self) -> int:
        return self.data.threads(self.options.n_jobs)

    @property
    def dataset(self) -> Dataset:
        """The training rows, for a feature that has called `data.require_local`."""
        return self.data.dataset

    @property
    def local_index(self) -> LocalIndex:
        """The index of `dataset`."""
        self.data.require_local(N_("searching all the training rows at once"))
        return cast(LocalIndex, self.index)

    @property
    def n_rows(self) -> int:
        return len(self.dataset)

    @property
    def n_left_out(self) -> int:
        """How many of the rows that were given had no target or no weight."""
        totals, n_set_aside = self.totals, self.test.n_set_aside if self.test else 0
        if not self.data.is_local:
            return totals.n_rows_given - totals.n_rows
        return self.dataset.n_left_out - n_set_aside

    @property
    def naming_columns(self) -> Sequence[int]:
        """The positions of the identifier columns by which results name a row."""
        return self.dataset.naming_columns

    @property
    @once
    def totals(self) -> Totals:
        return self.data.reduce(Totals.of, Totals.merged)

    @property
    @once
    def reader(self) -> QueryReader:
        statistics, used = self.index.metric.statistics, self.parameters.used
        moments, extent = statistics.moments, extent_of(statistics)
        # A column that never varied in training stays one that a query may lack.
        moments = Moments(*np.where(moments.low == moments.high, moments, extent))
        owner, key_encoder = self.options.estimator, self.index.key_encoder
        # A model without folds finds its situations later, so it must already read the identifier.
        may_need = (
            self.data.is_local and self.schema.target and (self.familiar or not self.cv_result)
        )
        identifier = recurring_identifier(self.dataset) if may_need else None
        return QueryReader(self.schema, used, self.data, moments, owner, key_encoder, identifier)

    @property
    @once
    def groups(self) -> Groups | None:
        """The rows that are held out together. An untuned model finds them on first use."""
        found = self.dataset.groups
        has_looked = self.options.is_tuned or self.options.is_auto
        if found or has_looked or not self.schema.target:
            return found
        return find_groups(self.schema, self.data, np.unique(self.parameters.input_columns))

    @property
    @once
    def location(self) -> Location | None:
        """The positions of the latitude and the longitude: those given, or else found by name."""
        return location_in(self.dataset, self.options.location) if self.data.is_local else None

    @property
    def column_weights(self) -> dict[str, float]:
        return dict(zip(self.schema.names, self.parameters.column_weights, strict=True))

    @property
    def ignored_columns(self) -> list[str]:
        """The usable columns that have a weight of 0 and are no constraint."""
        unread = np.setdiff1d(self.schema.usable, self.parameters.input_columns)
        return [self.schema.columns[at].name for at in unread]

    @property
    def adjustment(self) -> float:
        """How far Auto moves each voter along its trend, from 0 to 1."""
        return self.learned.adjustment if self.learned else 0.0

    @property
    def is_adjusted(self) -> bool:
        """Whether any of the settings moves its voters along a trend."""
        return any(model.adjustment for model in (self, *self.familiar.values()))

    @property
    def best_params(self) -> dict[str, Any]:
        """What tuning chose, or Auto learned."""
        chosen = Candidate.of(self.parameters).as_params()
        return chosen | ({"adjustment": self.adjustment} if self.learned else {})

    @property
    def validation_scores(self) -> dict[str, float]:
        """Every held-out score, with the model's cut-off. Auto's folds each applied their own."""
        assert self.cv_result is not None
        return self.cv_result.scores() if self.learned else self.cv_result.decided_scores()

    def vote(self, queries: Queries) -> Predictions:
        """Predict without the `decision`. A query with no eligible row gets a blank prediction."""
        if self.familiar or queries.choices:
            return self.routed(queries, lambda model, own, _: model.own_vote(own))
        return self.own_vote(queries)

    def own_vote(self, queries: Queries) -> Predictions:
        """Do the same by this setting, for queries that `routes` has already dealt to it."""
        assert self.aggregator is not None
        answered = self.has_neighbors(queries) if self.parameters.constraints else None
        if answered is not None:
            queries = queries.take(answered)
        index = self.local_index
        votes = vote_of(index, self.aggregator, queries, index.request(queries), self.threads)
        return votes if answered is None else votes.spread(answered)

    def has_neighbors(self, queries: Queries) -> np.ndarray:
        """Return a mask of the queries for which some training row is eligible."""
        if (key_encoder := self.index.key_encoder) is None:
            return np.ones(len(queries), bool)
        return key_encoder.has_neighbors(queries.constraint_values, queries.choices)

    def predict(self, queries: Queries) -> Predictions:
        if self.familiar or queries.choices:
            return self.routed(queries, lambda one, own, _: one.decision.apply(one.own_vote(own)))
        return self.decision.apply(self.vote(queries))

    def predicted(self, queries: Queries) -> np.ndarray:
        """Return each query's class or number, without holding all the probabilities at once."""
        size = _PROBA_PER_BATCH // self.schema.y.n_outputs
        parts = slices(len(queries), size) or [slice(None)]
        return np.concatenate([self.predict(queries.take(part)).predicted for part in parts])

    def voters(self, request: Request) -> Voters:
        """Return the rows that vote for the queries of a request from `LocalIndex.request`."""
        assert self.aggregator is not None
        index, aggregator = self.local_index, self.aggregator
        return find_voters(index, request, aggregator.weigh, aggregator.row_weights, self.threads)

    def nearest(self, queries: Queries, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and positions of each query's k nearest rows, by its own setting."""
        if not self.familiar:
            return self.local_index.nearest(queries, k, self.threads)
        both = self.routed(queries, lambda model, own, _: np.stack(model.nearest(own, k), axis=1))
        return both[:, 0], both[:, 1].astype(np.int64)

    def kneighbors(self, queries: Queries | None, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances of each query's k nearest rows, and their row numbers.

        With no queries, each row of the table that was given is searched for among the others.
        NaN and -1 fill in for a row that training dropped, and where too few rows are eligible.
        """
        self.data.require_local(N_("listing neighbours (kneighbors)"))
        index = self.local_index
        if queries is None:
            distances, rows = index.nearest_others(np.arange(self.n_rows), k, self.threads)
        else:
            distances, rows = self.nearest(queries, k)
        numbers, n_given = index.dataset.row_numbers, index.dataset.n_rows_given
        if len(numbers) == n_given:
            return distances, rows
        rows = np.append(numbers, -1)[rows]
        if queries is not None:
            return distances, rows
        aligned = np.full((n_given, k), np.nan), np.full((n_given, k), -1)
        aligned[0][numbers], aligned[1][numbers] = distances, rows
        return aligned


def vote_of(
    index: LocalIndex, aggregator: Aggregator, queries: Queries, request: Request, threads: int
) -> Predictions:
    """Have the index answer the queries' request, and the aggregator predict from that answer."""
    collector = aggregator.collector(queries, request)
    index.search(request, collector.add, threads)
    return collector.predictions()


def fitted_model(model: Any, needs_target: bool = True) -> FittedKNN:
    """Return the `FittedKNN` of a vecinos estimator, or `model` itself if it is one."""
    fitted = model.fitted_ if hasattr(type(model), "fitted_") else model
    if not isinstance(fitted, FittedKNN) or (needs_target and not fitted.schema.target):
        if needs_target:
            raise VecinosError(
                "this needs a fitted vecinos classifier or regressor; got a {type}",
                type=type(model).__name__,
            )
        raise VecinosError(
            "this needs a fitted vecinos model; got a {type}", type=type(model).__name__
        )
    return fitted
