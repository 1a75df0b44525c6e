"""From training rows to a distance, a trend, a vote and a cut-off."""

from dataclasses import dataclass, replace

import numpy as np

from vecinos.auto.order import content_order
from vecinos.auto.outcomes import Outcomes
from vecinos.auto.pool import draw_tilts
from vecinos.auto.relevance import relevance
from vecinos.auto.ridge import Ridge, fit_ridge
from vecinos.auto.selection import choose
from vecinos.auto.terms import Terms, points_of
from vecinos.errors import VecinosError, counted, spelled
from vecinos.estimators.core import Core
from vecinos.estimators.sampling import evenly
from vecinos.estimators.setting import Setting
from vecinos.features.training import Training
from vecinos.resampling.folds import splits_by_label
from vecinos.stats.decision import Decision
from vecinos.tuning.threshold import decide, report_decision

MOST_ROWS_LEARNED = 20_000
MOST_CLASSES_ADJUSTED = 100
_LEAST_ROWS = 3
_LEAST_ROWS_OF_A_CLASS = 100


@dataclass(frozen=True)
class Wishes:
    """What the user asked for, beyond a `Setting`."""

    adjust: bool
    threshold: float | str | None = None
    positive: int = 0


@dataclass(frozen=True, eq=False)
class Learned:
    """What was learned, beyond a `Setting`."""

    wishes: Wishes
    tilts: np.ndarray  # (pooled distances, used columns), multiplying the weights
    strength: float  # of the adjustment; 0 turns it off
    slopes: np.ndarray | None  # (terms, outcomes), if it is on
    decision: Decision


def learn(
    training: Training,
    start: Setting,
    wishes: Wishes,
    threads: int,
    least_weight: float = 0.0,
    tell: bool = False,
) -> tuple[Setting, Learned]:
    """Of `start`, only the metric, the scale, the class weights and which columns count stay."""
    if len(training) < _LEAST_ROWS:
        raise VecinosError(
            f"learning a distance takes {_LEAST_ROWS} rows or more, in every fold too, and there "
            f"{'is' if len(training) == 1 else 'are'} only {counted(len(training), 'row')}"
            + spelled(f" (n_samples={len(training)})", "")
        )
    order, columns = content_order(training, start.used)
    rows, sample = _sample(training, order)
    sample = _with_usable_groups(sample)

    weights = np.zeros(len(training.columns))
    weights[columns] = np.maximum(
        relevance(replace(sample, sample_weight=training.weights_of(rows)), columns), least_weight
    )
    tilts = draw_tilts(weights[columns])[:, np.argsort(columns)][:, weights[start.used] > 0]
    setting = replace(start, n_neighbors=1, column_weights=tuple(weights.tolist()))

    core, ridge, trends = Core(sample, setting, by_group=True), None, np.zeros((len(rows), 1))
    if wishes.adjust and len(training.y.labels or ()) <= MOST_CLASSES_ADJUSTED:
        ridge, trends = _trend(core, training, rows)
    choice, held_out = choose(core, trends, ridge, threads)

    decision = decide(wishes.threshold, sample, held_out, wishes.positive)
    if tell:
        report_decision(wishes.threshold, decision, sample, held_out, wishes.positive)
    slopes = ridge.slopes if ridge and choice.strength else None
    setting = replace(setting, n_neighbors=choice.k, weights=choice.kernel)
    return setting, Learned(wishes, tilts, choice.strength, slopes, decision)


def _with_usable_groups(sample: Training) -> Training:
    """Without them if each row is alone, or if one group leaves too few rows to learn from."""
    largest = np.bincount(sample.groups.codes).max() if sample.groups else 1
    return sample if 1 < largest <= len(sample) - 2 else replace(sample, groups=None)


def _sample(training: Training, order: np.ndarray) -> tuple[np.ndarray, Training]:
    """Stratified. A rare class gives more than its share of rows, which then weigh less."""
    share = MOST_ROWS_LEARNED / len(order)
    if training.y.labels is None or share >= 1:
        rows = order[evenly(len(order), MOST_ROWS_LEARNED)]
        return rows, training.take(rows)
    classes = [order[split.test] for split in splits_by_label(training.y.values[order])]
    least = min(_LEAST_ROWS_OF_A_CLASS, MOST_ROWS_LEARNED // len(classes))
    taken = [all_[evenly(len(all_), max(round(share * len(all_)), least))] for all_ in classes]
    rows, counts = np.concatenate(taken), list(map(len, taken))
    sample, sizes = training.take(rows), np.array(list(map(len, classes)))
    if share * sizes.min() >= least:
        return rows, sample
    return rows, replace(
        sample, sample_weight=sample.masses * np.repeat(share * sizes / counts, counts)
    )


def _trend(core: Core, training: Training, rows: np.ndarray) -> tuple[Ridge, np.ndarray]:
    """Fitted to the sample that `core` holds, in the terms that the whole table will have."""
    if len(rows) == len(training):
        terms, points = Terms(core), points_of(core)
    else:
        whole = Core(training, core.setting)
        terms, points = Terms(whole), points_of(whole)[rows]
    table, outcomes = terms.of(core.values, points), Outcomes(core)
    groups = core.training.groups.codes if core.training.groups else None
    ridge = fit_ridge(
        table, outcomes.table(np.arange(len(rows))), outcomes.masses, outcomes.unit, groups
    )
    return ridge, table @ ridge.slopes
