"""From training rows to column weights, a trend, a vote and a cut-off."""

from dataclasses import replace

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.folds import splits_by_label
from vecinos.data.sampling import evenly
from vecinos.errors import VecinosError, counted, spelled
from vecinos.metrics.predictions import Predictions
from vecinos.model.aggregators import make_aggregator
from vecinos.model.auto.adjusted import AdjustedVote, Learned
from vecinos.model.auto.order import content_order
from vecinos.model.auto.relevance import relevance
from vecinos.model.auto.ridge import fit_ridge
from vecinos.model.auto.selection import choose, error_unit, smoothing_at
from vecinos.model.auto.trend import Terms, Trend
from vecinos.model.cv_result import held_out_of
from vecinos.model.decision import Decision, decide, is_told_apart, neglected_classes
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters

MOST_ROWS_LEARNED = 20_000
MOST_CLASSES_ADJUSTED = 100
_LEAST_ROWS = 3
_LEAST_ROWS_OF_A_CLASS = 100
_PERTURBATION = 2.0
_ROWS_FOR_A_COLUMN, _CHECKING_FOLDS = 3, 4


def learn(
    options: Options, start: Parameters, dataset: Dataset, threads: int, least_weight: float = 0.0
) -> tuple[FittedKNN, Predictions]:
    """The model, and the leave-one-out predictions that chose its vote and cut-off.

    Of `start`, only the metric, the scale, the class weights and which columns count stay.
    """
    if len(dataset) < _LEAST_ROWS:
        raise VecinosError(
            f"learning a distance takes {_LEAST_ROWS} rows or more, in every fold too, and there "
            f"{'is' if len(dataset) == 1 else 'are'} only {counted(len(dataset), 'row')}"
            + spelled(f" (n_samples={len(dataset)})", "")
        )
    target, (order, columns) = dataset.schema.y, content_order(dataset, start.used)
    rows, sample = _sample(dataset, order)
    sample = _with_usable_groups(sample)

    # 1. The column weights, and the pool of distances around them.
    weights = np.zeros(len(dataset.schema.columns))
    is_weighted = dataset.sample_weight is not None and not start.plain_calibration
    as_given = replace(sample, sample_weight=dataset.weights[rows] if is_weighted else None)
    weights[columns] = np.maximum(relevance(as_given, columns), least_weight)
    perturbations = _perturbations(weights[columns])[:, np.argsort(columns)]
    parameters = replace(start, n_neighbors=1, column_weights=tuple(weights.tolist()))

    # 2. The trend, fitted to the sample in the terms that the whole table will have.
    index = LocalIndex(sample, parameters, by_group=True)
    vote = make_aggregator(parameters, target, index.targets)
    adjusted, ridge = AdjustedVote(vote, index, np.zeros((len(rows), 1))), None
    if options.adjust and target.n_outputs <= MOST_CLASSES_ADJUSTED:
        whole = index if len(rows) == len(dataset) else LocalIndex(dataset, parameters)
        terms = Terms.chosen(whole)
        table = terms.table(
            whole, index.values, index.points if whole is index else whole.points[rows]
        )
        outputs = adjusted.outputs(np.arange(len(rows)))
        groups = sample.groups.codes if sample.groups else None
        ridge = fit_ridge(table, outputs, vote.row_weights, error_unit(sample), groups)
        adjusted = AdjustedVote(vote, index, table @ ridge.slopes)

    # 3. The kernel, k, the trend's strength and the cut-off.
    (strength, kernel, k), held_out = choose(adjusted, ridge, threads)
    trend = Trend(terms, ridge.slopes, strength) if ridge and strength else None
    learned = Learned(perturbations[:, weights[start.used] > 0], trend, smoothing_at(k, target))
    model = FittedKNN.of(
        options, replace(parameters, n_neighbors=k, weights=kernel), dataset, learned
    )
    decision = decide(options.asked_threshold, held_out)
    if options.asked_threshold == "auto" and not decision.is_plain:
        rare = neglected_classes(held_out)
        if not _is_told_apart_afresh(options, start, sample, rare, threads):
            decision = Decision()
    return replace(model, decision=decision), held_out


def _is_told_apart_afresh(
    options: Options, start: Parameters, sample: Dataset, rare: np.ndarray, threads: int
) -> bool:
    """Among many columns, some fit a few rows by chance, and the column weights have seen the rows
    that are left out. So there the classes must also be told apart by weights that have not."""
    if np.bincount(sample.y)[rare].min() >= _ROWS_FOR_A_COLUMN * len(start.used):
        return True
    places = np.argsort(np.argsort(sample.y, kind="stable"))
    fold_of = (sample.groups.codes if sample.groups else places) % _CHECKING_FOLDS
    found = []
    for fold in splits_by_label(fold_of):
        rows = sample.take(fold.training_rows(len(sample)))
        if len(rows) < _LEAST_ROWS:
            return False
        model, _ = learn(replace(options, threshold=None), start, rows, threads)
        found.append(vote_on_held_out(model, sample, fold.test))
    return any(is_told_apart(Predictions.concatenate(found), at) for at in rare)


def vote_on_held_out(model: FittedKNN, dataset: Dataset, rows: np.ndarray) -> Predictions:
    """For those of the rows that have an eligible neighbour."""
    queries = dataset.values_in(rows, model.parameters.queried)
    asked = model.has_neighbors(queries)
    return held_out_of(dataset, rows[asked], model.vote(queries[asked]))


def _perturbations(weights: np.ndarray) -> np.ndarray:
    """(distances, columns). Each distance doubles the weights of half the columns and halves the
    others. Going down the weights, the halves alternate singly and then in pairs, so that each
    has strong columns and weak ones."""
    if np.count_nonzero(weights) == 1:
        return np.ones((1, len(weights)))
    places = np.argsort(np.argsort(-weights, kind="stable"))
    signs = 2.0 * np.array([places % 2, places // 2 % 2]) - 1
    return _PERTURBATION ** np.vstack([signs, -signs])


def _with_usable_groups(sample: Dataset) -> Dataset:
    """Without them if each row is alone, or if one group leaves too few rows to learn from."""
    largest = np.bincount(sample.groups.codes).max() if sample.groups else 1
    return sample if 1 < largest <= len(sample) - 2 else replace(sample, groups=None)


def _sample(dataset: Dataset, order: np.ndarray) -> tuple[np.ndarray, Dataset]:
    """Stratified. A rare class gives more than its share of rows, which then weigh less."""
    share = MOST_ROWS_LEARNED / len(order)
    if not dataset.schema.y.has_classes or share >= 1:
        rows = order[evenly(len(order), MOST_ROWS_LEARNED)]
        return rows, dataset.take(rows)
    classes = [order[split.test] for split in splits_by_label(dataset.y[order])]
    least = min(_LEAST_ROWS_OF_A_CLASS, MOST_ROWS_LEARNED // len(classes))
    taken = [all_[evenly(len(all_), max(round(share * len(all_)), least))] for all_ in classes]
    rows, counts = np.concatenate(taken), list(map(len, taken))
    sample, sizes = dataset.take(rows), np.array(list(map(len, classes)))
    if share * sizes.min() >= least:
        return rows, sample
    weights = sample.weights * np.repeat(share * sizes / counts, counts)
    return rows, replace(sample, sample_weight=weights)
