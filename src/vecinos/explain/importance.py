"""Column importance: how much worse held-out rows score when one column is shuffled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecinos import progress
from vecinos.auto.learning import learn, queries_for
from vecinos.data.dataset import Dataset
from vecinos.data.queries import Queries
from vecinos.data.sampling import sample_rows
from vecinos.display import Shown, plain_data
from vecinos.engine.search.changed_cells import Changes, search_changed, suits_changed_cells
from vecinos.engine.search.neighbors import Neighbors
from vecinos.engine.search.threads import batches
from vecinos.errors import VecinosError, check_choice
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES, score_name, scores_for
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.model.voting.aggregators import VoteCollector
from vecinos.model_selection.evaluation import LabelledRows
from vecinos.model_selection.schemes import own_folds
from vecinos.model_selection.tuning import choose_scoring

_MOST_ROWS = 2000
_FOLDS = 5
_CELLS_PER_SEARCH = 2**21  # Shuffled queries are built this many cells at a time, to limit memory.


@dataclass(frozen=True, repr=False, eq=False)
class Importance(Shown):
    """The mean and deviation of the loss in `scoring` from shuffling each column, largest first."""

    columns: list[str]
    mean: np.ndarray
    deviation: np.ndarray
    scoring: str
    n_rows: int

    def to_dict(self) -> dict[str, float]:
        return plain_data(dict(zip(self.columns, self.mean.tolist(), strict=True)))


def column_importance(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: str | None = None,
    n_repeats: int = 3,
    random_state: int = 0,
) -> Importance:
    """Measure permutation importance: the loss in score when a held-out column is shuffled.

    Parameters
    ----------
    model : fitted classifier or regressor
    X, y : table and target, optional
        Rows that the model has not seen. Without them, it is refitted on folds of its own
        training rows. At most 2,000 rows are scored.
    scoring : str, optional
        By default the model's own, or else "roc_auc" or "rmse".
    n_repeats : int, default=3
        How many times each column is shuffled.
    random_state : int, default=0
        Seeds the shuffles.

    Returns
    -------
    Importance
        It prints as a table, and `to_dict()` gives each column's loss, largest first.

    Examples
    --------
    >>> import numpy as np
    >>> import vecinos
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> model = vecinos.KNNRegressor().fit(X, 3 * X[:, 1] + X[:, 2])
    >>> vecinos.column_importance(model).columns
    ['x1', 'x2', 'x0']
    """
    model = fitted_model(model)
    target, used = model.schema.y, model.parameters.used
    scoring = score_name(scoring, len(target.labels or ())) or (
        model.cv_result.scoring if model.cv_result else choose_scoring(None, target, None)
    )
    check_choice("scoring", scoring, scores_for(target.has_classes))
    if (X is None) != (y is None) or n_repeats < 1:
        raise VecinosError("give both X and y, or neither, and at least one repeat")
    parts: Iterable[tuple[FittedKNN, LabelledRows]]
    if X is None:
        parts = _own_folds(model, random_state)
    else:
        rows = LabelledRows.read(model, X, y)
        kept = sample_rows(len(rows.truth), _MOST_ROWS, random_state)
        parts = [(model, replace(rows, queries=rows.queries.take(kept), truth=rows.truth[kept]))]

    random, by_fold = np.random.default_rng(random_state), []
    columns = np.repeat(np.arange(len(used)), n_repeats)
    with progress.task(N_("Shuffling columns"), None):
        for fitted, rows in parts:
            votes, positions = _shuffled_votes(fitted, rows.queries, columns, random)
            decided = votes if fitted.familiar else model.decision.apply(votes)
            by_fold.append(rows.beside(decided.take(positions)))
    score, joined = SCORES[scoring], Predictions.concatenate(by_fold)
    some = batches(len(columns) + 1, joined.estimates[0].size)
    signed = score.direction * np.concatenate([score.compute(joined.at(part)) for part in some])
    losses = (signed[0] - signed[1:]).reshape(len(used), n_repeats)
    order = np.argsort(-losses.mean(axis=1), kind="stable")
    names = [model.schema.names[at] for at in used[order]]
    deviation = losses.std(axis=1, ddof=min(1, n_repeats - 1))
    return Importance(names, losses.mean(axis=1)[order], deviation[order], scoring, len(joined))


def _shuffled_votes(
    model: FittedKNN, queries: Queries, columns: np.ndarray, random: np.random.Generator
) -> tuple[Predictions, np.ndarray]:
    """Vote for the queries as they are, and then with each of `columns` shuffled in turn.

    Return the votes, and a (1 + shuffles, queries) array of positions among them. A query whose
    cell a shuffle leaves as it was keeps its vote, and all changed ones are searched for together.
    """
    sources = np.array([random.permutation(len(queries)) for _ in columns]).T
    coordinates, values = model.reader.encoder.coordinates, queries.values
    # All the coordinates of a block come from the same source, and it changes if any of them does.
    shuffle, places = coordinates.spread(columns)
    before, after = values[:, places], values[sources[:, shuffle], places]
    differs = (after != before) & ~(np.isnan(after) & np.isnan(before))
    if coordinates.has_blocks:
        differs = np.logical_or.reduceat(differs, np.unique(shuffle, return_index=True)[1], axis=1)
    rows, shuffles = np.nonzero(differs)
    changes = rows, columns[shuffles], sources[rows, shuffles]
    vote = model.predict if model.familiar else model.vote  # Each setting has its own decision.
    updated, found = _updated_votes(model, queries, *changes)
    searched = np.flatnonzero(~updated)
    for part in batches(len(searched), values.shape[1], _CELLS_PER_SEARCH):
        row, column, source = (array[searched[part]] for array in changes)
        changed = queries.take(row)
        change, places = coordinates.spread(column)
        changed.values[change, places] = values[source[change], places]
        found.append(vote(changed))
    # The votes for the unchanged queries come first, and those for the changed ones in this order.
    order = np.append(np.flatnonzero(updated), searched)
    positions = np.tile(np.arange(len(queries)), (len(columns) + 1, 1))
    positions[shuffles[order] + 1, rows[order]] = len(queries) + np.arange(len(rows))
    return Predictions.concatenate([vote(queries), *found]), positions


def _updated_votes(
    model: FittedKNN, queries: Queries, rows: np.ndarray, columns: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, list[Predictions]]:
    """Vote for changed queries by updating their distances, where that can replace a search.

    Change i gives query `rows[i]` the cell of query `sources[i]` in `columns[i]`. Return a mask of
    the changes that were settled in this way, and their votes.
    """
    aggregator, updated = model.aggregator, np.zeros(len(rows), bool)
    is_plain = model.data.is_local and not (
        model.learned or model.familiar or model.parameters.constraints
    )
    changes_one_cell = not model.reader.encoder.coordinates.has_blocks
    if not (is_plain and changes_one_cell and suits_changed_cells(model.index.metric)):
        return updated, []
    assert aggregator is not None
    index = model.local_index
    collector = VoteCollector(aggregator, np.zeros(len(rows), bool), [model.parameters.n_neighbors])
    # A change to a query's only value may leave it blank, and a blank query is not searched for.
    asked = np.flatnonzero((~np.isnan(queries.values)).sum(axis=1)[rows] >= 2)

    def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
        updated[asked[positions]] = True
        collector.add(asked[positions], neighbors)

    request = index.request(queries)
    changes = Changes(rows[asked], columns[asked], request.queries[sources[asked], columns[asked]])
    search_changed(index.engine, request, changes, visit, model.threads)
    return updated, [collector.predictions().take(np.flatnonzero(updated))]


def _own_folds(model: FittedKNN, seed: int) -> Iterator[tuple[FittedKNN, LabelledRows]]:
    """Yield a refitted model and its held-out rows for each fold, reusing the model's folds."""
    model.data.require_local(N_("column importance on the training rows"))
    index = model.local_index
    dataset = replace(index.dataset, groups=model.groups)
    folds = model.cv_result.folds if model.cv_result else None
    if folds is None or folds.is_pooled:
        folds = own_folds(dataset, folds=_FOLDS, seed=seed)
    unseen, n_left = np.ones(folds.rows, bool), _MOST_ROWS
    for train, test in folds:
        test = test[unseen[test]]
        test = test[sample_rows(len(test), n_left, seed)]
        if len(test) > 1:
            unseen[test], n_left = False, n_left - len(test)
            refitted = _refitted(model, dataset.take(train))
            test = test[refitted.has_neighbors(index.queries_at(test))]
            queries = queries_for(refitted, dataset, test)
            yield refitted, LabelledRows(queries, dataset.y[test], dataset.weights[test], None)


def _refitted(model: FittedKNN, dataset: Dataset) -> FittedKNN:
    """Fit the model to other rows. Auto drops no further column, so the queries still suit it."""
    if model.learned:
        options = replace(model.options, threshold=None)
        return learn(options, model.parameters, dataset, model.threads, may_ignore=False)[0]
    k = min(model.parameters.n_neighbors, len(dataset))
    return FittedKNN.of(model.options, replace(model.parameters, n_neighbors=k), dataset)
