"""From training rows to column weights, and then to kriging or to a vote and its cut-off."""

from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.auto.blocks import by_column, by_coordinate, with_scalar_columns
from vecinos.auto.factors import factors_of, scaled_kriging, scaled_parameters
from vecinos.auto.fitting import learn_classes, learn_numbers
from vecinos.auto.flags import BLANK_COST, vote_metric
from vecinos.auto.kriged import MOST_K, default_k
from vecinos.auto.order import content_order
from vecinos.auto.relevance import relevance
from vecinos.auto.selection import choose, smoothing_at
from vecinos.auto.texts import starting_proportions, with_texts_learned_again
from vecinos.auto.trend import Blend
from vecinos.auto.vote import AdjustedVote, LearnedVote
from vecinos.auto.widening import with_coordinates
from vecinos.data.dataset import Dataset
from vecinos.data.folds import splits_by_label
from vecinos.data.queries import Queries
from vecinos.data.sampling import evenly
from vecinos.errors import VecinosError, spelled
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import held_out_of
from vecinos.model.decision import Decision, decide, is_better_than_chance, neglected_classes
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, check_k
from vecinos.model.voting.weights import KRIGING
from vecinos.phrase import Nn_

MOST_ROWS_LEARNED = 20_000
MOST_CLASSES_ADJUSTED = 100
_LEAST_ROWS = 3
_LEAST_ROWS_OF_A_CLASS = 100
_NEGLIGIBLE_WEIGHT = 1e-12  # This keeps a column among those that count, and adds nothing.
_ROWS_FOR_A_COLUMN, _CHECKING_FOLDS, _WIDE_MARGIN = 3, 4, 1.5


def check_asked_k(k: Any, n_rows: int) -> None:
    name = spelled("k (n_neighbors)", "k")
    if isinstance(k, list | tuple | range):
        raise VecinosError("Auto takes one value of {name}, or none", name=name)
    if k is not None and check_k(k, n_rows) > MOST_K:
        raise VecinosError(
            "Auto takes a {name} of at most {most_k}; got {k}", name=name, most_k=MOST_K, k=k
        )


def learn(
    options: Options,
    start: Parameters,
    dataset: Dataset,
    threads: int,
    may_ignore: bool = True,
    factors: np.ndarray | None = None,
) -> tuple[FittedKNN, Predictions | None]:
    """Learn a model. For classes or a vote, also return its leave-one-out predictions.

    `start` fixes the metric, the scale, the class weights, which columns may count, and whether
    to krige. A fitted model's parameters can therefore be the start for each of its folds.
    Without `may_ignore`, no column is given a weight of 0. The learned weights are multiplied by
    the `factors`, which by default are the column weights of the `options`.
    """
    if len(dataset) < _LEAST_ROWS:
        n, samples = len(dataset), spelled(f" (n_samples={len(dataset)})", "")
        raise VecinosError(
            Nn_(
                "learning a distance takes {least_rows} rows or more, in every fold too, and "
                "there is only {n:,} row{samples}",
                "learning a distance takes {least_rows} rows or more, in every fold too, and "
                "there are only {n:,} rows{samples}",
                n,
                least_rows=_LEAST_ROWS,
                samples=samples,
            )
        )
    if dataset.schema.coordinates.has_blocks:
        dataset = with_texts_learned_again(dataset, start.used)
        return learn_embedded(options, start, dataset, threads, may_ignore)
    factors = factors_of(options, dataset.schema) if factors is None else factors
    order, columns = content_order(dataset, start.used)
    rows, sample = _sample(dataset, order)
    sample, weights = _with_usable_groups(sample), np.zeros(len(dataset.schema.columns))
    is_weighted = dataset.sample_weight is not None
    as_given = replace(sample, sample_weight=dataset.weights[rows] if is_weighted else None)
    is_kriged, has_classes = start.weights == KRIGING, dataset.schema.y.has_classes
    least = 0 if may_ignore and (has_classes or not is_kriged) else _NEGLIGIBLE_WEIGHT
    weights[columns] = np.maximum(relevance(as_given, columns), least)
    k = min(int(options.n_neighbors or default_k(dataset)), len(dataset))
    parameters = replace(start, n_neighbors=k, column_weights=tuple(weights.tolist()))

    if is_kriged and not has_classes:
        parameters, learned = learn_numbers(dataset, sample, parameters, may_ignore, threads)
        learned = scaled_kriging(learned, factors, parameters.used)
        return FittedKNN.of(options, scaled_parameters(parameters, factors), dataset, learned), None
    method = learn_classes if is_kriged else _learn_vote
    model, held_out = method(options, parameters, dataset, sample, factors, threads)
    decision = decide(options.asked_threshold, held_out)
    is_unasked = options.asked_threshold == "auto" and not decision.is_plain
    if is_unasked and not _is_separable_when_held_out(
        options, start, sample, held_out, factors, threads
    ):
        decision = Decision()
    return replace(model, decision=decision), held_out


def learn_embedded(
    options: Options,
    start: Parameters,
    dataset: Dataset,
    threads: int,
    may_ignore: bool = True,
    are_known: bool = False,
) -> tuple[FittedKNN, Predictions | None]:
    """Do what `learn` does, with the regressions on text that the dataset has already.

    `are_known` says that the model is for rows of known groups.
    """
    if not dataset.schema.coordinates.has_blocks:
        return learn(options, start, dataset, threads, may_ignore)
    schema, scalars = dataset.schema, with_scalar_columns(dataset)
    first = by_coordinate(
        replace(start, proportions=starting_proportions(schema, are_known)), schema
    )
    found, held_out = learn(
        options, first, scalars, threads, may_ignore, factors_of(options, schema)
    )
    assert found.learned is not None
    parameters = by_column(found.parameters, start.constraints, schema)
    read = np.array(schema.coordinates.of(parameters.used))
    learned, decision = with_coordinates(found.learned, found.parameters.used, read), found.decision
    del found  # This frees its index, which is as large as the next.
    return replace(FittedKNN.of(options, parameters, dataset, learned), decision=decision), held_out


def _learn_vote(
    options: Options,
    parameters: Parameters,
    dataset: Dataset,
    sample: Dataset,
    factors: np.ndarray,
    threads: int,
) -> tuple[FittedKNN, Predictions]:
    """Learn the kernel and k of a pure vote."""
    parameters = scaled_parameters(parameters, factors)
    blend = Blend(dataset, parameters)
    index = LocalIndex(sample, parameters, vote_metric(blend, BLANK_COST), by_group=True)
    asked_k = parameters.n_neighbors if options.n_neighbors else None
    (kernel, k), held_out = choose(AdjustedVote(index, blend), asked_k, threads)
    parameters = replace(parameters, n_neighbors=asked_k or k, weights=kernel)
    learned = LearnedVote(None, smoothing_at(parameters.n_neighbors, dataset.schema.y), BLANK_COST)
    return FittedKNN.of(options, parameters, dataset, learned), held_out


def _is_separable_when_held_out(
    options: Options,
    start: Parameters,
    sample: Dataset,
    left_out: Predictions,
    factors: np.ndarray,
    threads: int,
) -> bool:
    """Return whether held-out rows confirm that some rare class can be predicted.

    The column weights were learned on all rows, and among many columns some fit a few rows by
    chance. Where a class has few rows for each column, or the `left_out` rows passed narrowly, the
    test is therefore repeated with weights that were learned without the rows being tested.
    """
    rare = neglected_classes(left_out)
    has_rows = np.bincount(sample.y)[rare].min() >= _ROWS_FOR_A_COLUMN * len(start.used)
    if has_rows and any(is_better_than_chance(left_out, at, _WIDE_MARGIN) for at in rare):
        return True
    places = np.argsort(np.argsort(sample.y, kind="stable"))
    fold_of = (sample.groups.codes if sample.groups else places) % _CHECKING_FOLDS
    found = []
    for fold in splits_by_label(fold_of):
        rows = sample.take(fold.training_rows(len(sample)))
        if len(rows) < _LEAST_ROWS:
            return False
        model, _ = learn(replace(options, threshold=None), start, rows, threads, factors=factors)
        found.append(vote_on_held_out(model, sample, fold.test))
    return any(is_better_than_chance(Predictions.concatenate(found), at) for at in rare)


def queries_for(model: FittedKNN, dataset: Dataset, rows: np.ndarray) -> Queries:
    """Return some rows as queries for a model that was fitted without them."""
    if dataset.schema is not model.schema:
        dataset, rows = dataset.take(rows).encoded_as(model.schema), np.arange(len(rows))
    return Queries.of_rows(dataset, rows, model.parameters.used, model.parameters.constraints)


def vote_on_held_out(model: FittedKNN, dataset: Dataset, rows: np.ndarray) -> Predictions:
    """Predict those of the held-out `rows` that have an eligible neighbour."""
    queries = queries_for(model, dataset, rows)
    asked = model.has_neighbors(queries)
    return held_out_of(dataset, rows[asked], model.vote(queries.take(asked)))


def _with_usable_groups(sample: Dataset) -> Dataset:
    """Drop the groups if each has one row, or if one of them leaves too few to learn from."""
    largest = np.bincount(sample.groups.codes).max() if sample.groups else 1
    return sample if 1 < largest <= len(sample) - 2 else replace(sample, groups=None)


def _sample(dataset: Dataset, order: np.ndarray) -> tuple[np.ndarray, Dataset]:
    """Return a stratified sample and its rows. A rare class is oversampled and weighted down."""
    fraction = MOST_ROWS_LEARNED / len(order)
    if not dataset.schema.y.has_classes or fraction >= 1:
        rows = order[evenly(len(order), MOST_ROWS_LEARNED)]
        return rows, dataset.take(rows)
    classes = [order[split.test] for split in splits_by_label(dataset.y[order])]
    least = min(_LEAST_ROWS_OF_A_CLASS, MOST_ROWS_LEARNED // len(classes))
    taken = [rows[evenly(len(rows), max(round(fraction * len(rows)), least))] for rows in classes]
    rows, counts = np.concatenate(taken), list(map(len, taken))
    sample, sizes = dataset.take(rows), np.array(list(map(len, classes)))
    if fraction * sizes.min() >= least:
        return rows, sample
    weights = sample.weights * np.repeat(fraction * sizes / counts, counts)
    return rows, replace(sample, sample_weight=weights)
