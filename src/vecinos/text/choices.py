"""How the settings were chosen: a tuning run as caret prints one, or what Auto learned."""

import numpy as np

from vecinos.data.schema import Target
from vecinos.display import Block, Table, figure
from vecinos.errors import counted, listing
from vecinos.metrics.scores import SCORES
from vecinos.model.auto.learning import MOST_CLASSES_ADJUSTED, MOST_ROWS_LEARNED
from vecinos.model.cv_result import CVResult
from vecinos.model.evaluation import Evaluation
from vecinos.model.fitted import FittedKNN
from vecinos.text.phrases import decision_rule

_PARAMETERS = {"metric": "Distance", "scale": "Scale", "weights": "Weights"}
_BAR_WIDTH, _MOST_BARS = 30, 25


def choice_blocks(model: FittedKNN) -> list[Block]:
    result, target = model.cv_result, model.schema.y
    if model.learned:
        scores = (
            _outer_scores(result, target)
            if result
            else ["Not scored: for an honest score, fit with outer_cv='auto'."]
        )
        blocks = [*_learned(model), "", *scores]
    elif result:
        blocks = _tuning(result, target)
        blocks += [] if model.decision.is_plain else ["", *_both_decisions(model, result)]
    else:
        return []
    if result and (check := result.time_check):
        blocks += [
            "",
            f"{SCORES[check.scoring].label} is {figure(check.forward_score)} on later rows, in the "
            f"order of {check.column}, against {figure(check.random_score)} on random folds.",
        ]
    return blocks


def varied_parameters(result: CVResult) -> list[str]:
    candidates = result.table.candidates
    return [name for name in _PARAMETERS if len({getattr(c, name) for c in candidates}) > 1]


def _shown_scores(result: CVResult, target: Target) -> list[str]:
    """The score that chooses comes first."""
    usual = ["rmse", "r2", "mae"]
    if target.has_classes:
        two = ["sensitivity", "specificity"] * (target.n_outputs == 2)
        usual = ["roc_auc", *two, "accuracy", "kappa"]
    return list(dict.fromkeys([result.scoring, *usual]))


def _tuning(result: CVResult, target: Target) -> list[Block]:
    resampling = result.resampling
    blocks: list[Block] = [
        f"Resampling: {resampling.description}; scaling is learned within each fold."
    ]
    if resampling.n_rows_scored < resampling.n_rows:
        sample = counted(resampling.n_rows_scored, "held-out row")
        blocks.append(f"Scores come from a seeded sample of {sample}.")
    return [*blocks, "", _candidates(result, target), "", _choice(result)]


def _candidates(result: CVResult, target: Target) -> Table:
    table, varied, names = result.table, varied_parameters(result), _shown_scores(result, target)
    header = [*(_PARAMETERS[name] for name in varied), "k", *(SCORES[name].label for name in names)]
    columns = [[figure(v, 7 if n == "roc_auc" else 4) for v in table.mean(n)] for n in names]
    if result.has_spread:
        header.insert(len(varied) + 2, "SD")
        columns.insert(1, [figure(value) for value in table.deviation(result.scoring)])
    rows = [
        [*(getattr(candidate, name) or "none" for name in varied), candidate.n_neighbors, *figures]
        for candidate, *figures in zip(table.candidates, *columns, strict=True)
    ]
    return Table(header, rows, left=len(varied), marked=result.chosen)


def _choice(result: CVResult) -> str:
    score, chosen = SCORES[result.scoring], result.candidate
    settings = [f"k = {chosen.n_neighbors}"]
    settings += [
        f"{name} = {getattr(chosen, name) or 'none'}" for name in varied_parameters(result)
    ]
    best = f"the {'largest' if score.direction > 0 else 'smallest'} {score.label}"
    if result.select == "one_se":
        best = f"the largest k within one standard error of {best}"
    if result.limited_by_brier:
        best += " among those within 10% of the best Brier score"
    return f"Chosen: {', '.join(settings)}, for {best} ({figure(result.best_score, 7)})."


def _both_decisions(model: FittedKNN, result: CVResult) -> list[Block]:
    target = model.schema.y
    plain, decided = (Evaluation.of(found, target) for found in (result.voted, result.held_out))
    assert plain.confusion and decided.confusion
    two = target.n_outputs == 2
    names = [*["sensitivity", "specificity"] * two, "balanced_accuracy", "accuracy"]
    rows = [[SCORES[n].label, figure(plain.scores[n]), figure(decided.scores[n])] for n in names]
    if not two:
        after = decided.confusion.by_class()
        rows += [
            [
                f"Sensitivity for {label}",
                figure(found["sensitivity"]),
                figure(after[label]["sensitivity"]),
            ]
            for label, found in plain.confusion.by_class().items()
            if found["sensitivity"] < 0.5
        ]
    rule = decision_rule(model.decision, target)
    return [
        f"The table above is by majority vote. The model predicts {rule}.",
        "",
        Table(["Held-out rows", "Majority", "This model"], rows),
    ]


def _learned(model: FittedKNN) -> list[Block]:
    assert model.learned is not None
    weights = np.array(model.parameters.column_weights)
    used = model.parameters.used
    names = model.schema.names
    heaviest = used[np.argsort(-weights[used], kind="stable")][:_MOST_BARS]
    bars = [
        [names[at], f"{weights[at]:.2f}", "#" * max(round(weights[at] * _BAR_WIDTH), 1)]
        for at in heaviest
    ]
    if len(used) > _MOST_BARS:
        bars.append([f"and {len(used) - _MOST_BARS:,} more", "", ""])
    lines = [
        ["Ignored", listing(model.ignored_columns, 12) or "no column"],
        ["Adjustment", _adjustment(model)],
    ]
    if (pooled := len(model.learned.perturbations)) > 1:
        lines.append(["Pool", f"the votes of {pooled} distances around these weights"])
    sampled = model.totals.n_rows > MOST_ROWS_LEARNED
    source = f"a sample of {MOST_ROWS_LEARNED:,} rows; all rows vote" if sampled else "all rows"
    chart = Table(["Column", "Weight", ""], bars, left=3)
    return [f"Learned from {source}:", "", chart, "", Table(None, lines, left=2)]


def _adjustment(model: FittedKNN) -> str:
    if strength := model.adjustment:
        share = "all" if strength == 1 else f"{strength:.0%}"
        return f"on: each voter moves by {share} of its gap from the query along a linear trend"
    if not model.options.adjust:
        return "off, as asked"
    if model.schema.y.n_outputs > MOST_CLASSES_ADJUSTED:
        return f"off: there are more than {MOST_CLASSES_ADJUSTED} classes"
    return "off: it did not help"


def _outer_scores(result: CVResult, target: Target) -> list[Block]:
    names = dict.fromkeys(_shown_scores(result, target) + ["log_loss"] * target.has_classes)
    table, width = result.table, 3 if result.has_spread else 2
    lines = [
        [SCORES[name].label, figure(table.mean(name)[0]), figure(table.deviation(name)[0])][:width]
        for name in names
    ]
    return [
        f"Resampling: {result.resampling.description}; everything is learned again within each "
        f"fold. Scores on {counted(len(result.held_out), 'held-out row')}:",
        "",
        Table(["Score", "Mean", "SD"][:width], lines),
    ]
