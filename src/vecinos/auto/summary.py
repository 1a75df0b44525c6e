"""What an Auto model learned, and how it scored, in words and tables."""

import numpy as np

from vecinos.auto.core import AutoCore
from vecinos.auto.learning import MOST_CLASSES_ADJUSTED, MOST_ROWS_LEARNED
from vecinos.auto.order import usable_columns
from vecinos.auto.validation import Validation
from vecinos.display import Block, Table, figure
from vecinos.errors import counted, listing
from vecinos.stats.scores import SCORES
from vecinos.tuning.results import Candidate, ScoreTable

_BAR_WIDTH, _MOST_BARS = 30, 25


def ignored_columns(core: AutoCore) -> list[str]:
    """Those that could have counted, and tell nothing."""
    usable = usable_columns(core.training).tolist()
    return [core.training.columns[at].name for at in usable if not core.setting.column_weights[at]]


def _adjustment(core: AutoCore) -> str:
    if core.learned.strength:
        share = "all" if core.learned.strength == 1 else f"{core.learned.strength:.0%}"
        return f"on: each voter moves by {share} of its gap from the query along a linear trend"
    if not core.learned.wishes.adjust:
        return "off, as asked"
    if core.outcomes.width > MOST_CLASSES_ADJUSTED:
        return f"off: there are more than {MOST_CLASSES_ADJUSTED} classes"
    return "off: it did not help"


def describe_learning(core: AutoCore) -> list[Block]:
    weights, used = np.array(core.setting.column_weights), core.setting.used
    heaviest = used[np.argsort(-weights[used], kind="stable")]
    bars = [
        [core.training.columns[at].name, f"{w:.2f}", "#" * max(round(w * _BAR_WIDTH), 1)]
        for at, w in zip(heaviest[:_MOST_BARS], weights[heaviest].tolist(), strict=False)
    ]
    if len(used) > _MOST_BARS:
        bars.append([f"and {len(used) - _MOST_BARS:,} more", "", ""])
    lines = [
        ["Ignored", listing(ignored_columns(core), 12) or "no column"],
        ["Adjustment", _adjustment(core)],
    ]
    if len(core.pool) > 1:
        lines.append(["Pool", f"the votes of {len(core.pool)} distances around these weights"])
    sampled = len(core.training) > MOST_ROWS_LEARNED
    source = f"a sample of {MOST_ROWS_LEARNED:,} rows; all rows vote" if sampled else "all rows"
    chart = Table(["Column", "Weight", ""], bars, left=3)
    return [f"Learned from {source}:", "", chart, "", Table(None, lines, left=2)]


def score_table(core: AutoCore, validation: Validation) -> ScoreTable:
    """With the model as its one candidate."""
    setting = core.setting
    candidate = Candidate(setting.n_neighbors, setting.metric, setting.scale, setting.weights)
    return ScoreTable((candidate,), {n: folds[None] for n, folds in validation.scores.items()})


def describe_validation(core: AutoCore, validation: Validation | None) -> list[Block]:
    if validation is None:
        return ["Not scored: for an honest score, fit with outer_cv='auto'."]
    table, rows = score_table(core, validation), len(validation.held_out.rows)
    usual = ["rmse", "r2", "mae"]
    if core.outcomes.are_classes:
        two = ["sensitivity", "specificity"] * (core.outcomes.width == 2)
        usual = ["roc_auc", *two, "accuracy", "kappa", "log_loss"]
    width = 3 if len(validation.scores[validation.scoring]) > 1 else 2
    lines = [
        [SCORES[name].label, figure(table.mean(name)[0]), figure(table.deviation(name)[0])][:width]
        for name in dict.fromkeys([validation.scoring, *usual])
    ]
    return [
        f"Resampling: {validation.folds.description}; everything is learned again within each "
        f"fold. Scores on {counted(rows, 'held-out row')}:",
        "",
        Table(["Score", "Mean", "SD"][:width], lines),
        *(["", f"{validation.time_check}."] if validation.time_check else []),
    ]
