"""How the settings were chosen: a tuning run as caret prints one, or what Auto learned."""

from itertools import chain

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.learning import MOST_CLASSES_ADJUSTED, MOST_ROWS_LEARNED
from vecinos.data.schema import Target
from vecinos.display import Bar, Block, Format, Table, figure, figures, format_for
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.errors import listing
from vecinos.language import N_, _, ngettext, number, pgettext
from vecinos.metrics.scores import SCORES
from vecinos.model.cv_result import Candidate, CVResult
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.evaluation import Evaluation
from vecinos.model_selection.tuning import best_of_each_setting
from vecinos.text.model import decision_rule
from vecinos.text.situations import situation_blocks

_PARAMETERS = {"metric": N_("Distance"), "scale": N_("Scale"), "weights": N_("Weights")}
_MOST_BARS = 25


def choice_blocks(model: FittedKNN) -> list[Block]:
    if (result := model.cv_result) is None:
        not_scored = _("Not scored: for an honest score, fit with outer_cv='auto'.")
        return [*_learned(model), *situation_blocks(model), "", not_scored] if model.learned else []
    if model.learned:
        blocks = [*_learned(model), "", *_outer_scores(result, tabulated_scores(model))]
    else:
        blocks = _tuning(model, result)
        blocks += [] if model.decision.is_plain else ["", *_both_decisions(model, result)]
    if check := result.time_check:
        blocks += ["", f"{check.described(check.column)}."]
    return blocks + situation_blocks(model)


def varied_parameters(result: CVResult) -> list[str]:
    """Name the parameters, other than k, that differ among the candidates."""
    candidates = result.table.candidates
    return [name for name in _PARAMETERS if len({_setting(c, name) for c in candidates}) > 1]


def _setting(candidate: Candidate, parameter: str) -> tuple[str | None, float | None]:
    return getattr(candidate, parameter), candidate.p if parameter == "metric" else None


def shown_scores(result: CVResult, target: Target) -> list[str]:
    """Name the scores to show, starting with the one that chooses."""
    usual = ["rmse", "r2", "mae"]
    if target.has_classes:
        two = ["sensitivity", "specificity"] * (target.n_outputs == 2)
        usual = ["roc_auc", *two, "accuracy", "kappa"]
    return list(dict.fromkeys([result.scoring, *usual]))


def tabulated_scores(model: FittedKNN) -> list[str]:
    """Name every score that `choice_blocks` gives for the model."""
    result, target, others = model.cv_result, model.schema.y, []
    if result is None:
        return []
    if model.learned:
        others = ["log_loss"] * target.has_classes
    elif not model.decision.is_plain:
        others = _changed_by_a_decision(target)
    return list(dict.fromkeys([*shown_scores(result, target), *others]))


def _changed_by_a_decision(target: Target) -> list[str]:
    two = ["sensitivity", "specificity"] * (target.n_outputs == 2)
    return [*two, "balanced_accuracy", "accuracy", "kappa"]


def _tuning(model: FittedKNN, result: CVResult) -> list[Block]:
    resampling, described = result.resampling, result.resampling.scheme.described()
    blocks: list[Block] = [
        _("Resampling: {scheme}; scaling is learned within each fold.", scheme=described)
        if any(candidate.scale for candidate in result.table.candidates)
        else _("Resampling: {scheme}.", scheme=described)
    ]
    if (scored := resampling.n_rows_scored) < resampling.n_rows:
        blocks.append(_("Scores come from a seeded sample of {n:,} held-out rows.", n=scored))
    shown = list(range(len(result.table.candidates)))
    if _is_abridged(result):
        shown = best_of_each_setting(model.options, result)
        blocks.append(
            _(
                "The best k of each setting, out of {n:,} candidates:",
                n=len(result.table.candidates),
            )
        )
    return [*blocks, "", _candidates(result, model.schema.y, shown), "", _choice(result)]


def _is_abridged(result: CVResult) -> bool:
    return 1 < len(result.table.by_setting()) < len(result.table.candidates)


def whole_grid(model: FittedKNN) -> Table | None:
    """Tabulate every candidate, if `choice_blocks` shows only the best of each setting."""
    if not (result := model.cv_result) or not _is_abridged(result):
        return None
    return _candidates(result, model.schema.y, [*chain(*result.table.by_setting())])


def _digits(result: CVResult) -> int:
    """Folds are given row by row in order to match another program, and caret prints seven."""
    scheme = result.resampling.scheme
    return 7 if scheme.method == "given" and not scheme.splitter else 4


def setting_name(candidate: Candidate, parameter: str) -> str:
    name = getattr(candidate, parameter) or "none"
    is_linear = candidate.scale != "auto" and SCALINGS[candidate.scale].is_linear
    if parameter == "scale" and candidate.metric == "gower" and is_linear:
        name = "range"  # Gower's distance divides by the range, which undoes a linear scaling.
    name = pgettext(parameter, name)
    has_power = parameter == "metric" and candidate.metric == "minkowski"
    return f"{name} (p = {number(candidate.p, 'g')})" if has_power else name


def _candidates(result: CVResult, target: Target, shown: list[int]) -> Table:
    table, digits = result.table.take(shown), _digits(result)
    varied, names = varied_parameters(result), shown_scores(result, target)
    header = [*(_PARAMETERS[name] for name in varied), "k", *(SCORES[name].label for name in names)]
    columns = [figures(table.mean(name), digits) for name in names]
    if result.has_spread:
        header.insert(len(varied) + 2, _("SD"))
        with_spread = [*table.mean(result.scoring), *table.deviation(result.scoring)]
        columns.insert(1, figures(with_spread, digits)[len(table.candidates) :])
    rows = [
        [*(setting_name(candidate, name) for name in varied), candidate.n_neighbors, *scores]
        for candidate, *scores in zip(table.candidates, *columns, strict=True)
    ]
    return Table(header, rows, left=len(varied), marked=shown.index(result.chosen))


def _choice(result: CVResult) -> str:
    score, chosen = SCORES[result.scoring], result.candidate
    settings = [f"k = {chosen.n_neighbors}"]
    settings += [
        f"{pgettext('parameter', name)} = {setting_name(chosen, name)}"
        for name in varied_parameters(result)
    ]
    best = (
        _("the largest {score}", score=score.label)
        if score.direction > 0
        else _("the smallest {score}", score=score.label)
    )
    if result.select == "one_se":
        best = _("the largest k within one standard error of {best}", best=best)
    if result.limited_by_brier:
        best = _("{best} among those within 10% of the best Brier score", best=best)
    value = figure(result.best_score, _digits(result))
    values = {"settings": ", ".join(settings), "best": best, "value": value}
    if len(result.table.candidates) == 1:
        return _("There is nothing to choose: {settings} is the only candidate.", **values)
    if result.select == "one_se" or result.limited_by_brier:  # Here `best` ends with a number.
        return _(
            "Chosen: {settings}, for {best}. Its {score} is {value}.", score=score.label, **values
        )
    return _("Chosen: {settings}, for {best} ({value}).", **values)


def two_scores_note(
    result: CVResult, held_out: Evaluation, shown: Format | None = None
) -> list[str]:
    """Explain why the pooled held-out score differs from the mean over the folds, if it does."""
    name = "rmse" if held_out.labels is None else "roc_auc"
    both = [held_out.scores[name], result.table.mean(name)[result.chosen]]
    pooled, mean = map(shown or format_for(both), both)
    if pooled == mean or not result.has_spread:
        return []
    return [
        _(
            "{score} is {pooled} with all the rows scored together, each once. The resampling "
            "table has {mean} because it averages {n:,} resamples, each scored by itself.",
            score=SCORES[name].label,
            pooled=pooled,
            mean=mean,
            n=result.resampling.n_splits,
        )
    ]


def _both_decisions(model: FittedKNN, result: CVResult) -> list[Block]:
    """Compare the majority vote with the model's cut-off or boosts, on the held-out rows."""
    target = model.schema.y
    plain, decided = (Evaluation.of(found, target) for found in (result.voted, result.held_out))
    assert plain.confusion and decided.confusion
    rows = [
        [SCORES[name].label, *figures([result.score(name), decided.scores[name]])]
        for name in _changed_by_a_decision(target)
    ]
    if target.n_outputs != 2:
        after = decided.confusion.by_class()
        for label, before in plain.confusion.by_class().items():
            if before["sensitivity"] < 0.5:
                both = figure(before["sensitivity"]), figure(after[label]["sensitivity"])
                rows.append([_("Sensitivity for {label}", label=label), *both])
    rule = decision_rule(model.decision, target)
    return [
        _("The table above is by majority vote. The model predicts {rule}.", rule=rule),
        "",
        Table([_("Held-out rows"), _("Majority"), _("This model")], rows),
    ]


def _learned(model: FittedKNN) -> list[Block]:
    """Show the column weights that Auto learned, its adjustment and its smoothing."""
    weights = np.array(model.parameters.column_weights)
    used = np.flatnonzero(weights)
    names = model.schema.names
    heaviest = used[np.argsort(-weights[used], kind="stable")][:_MOST_BARS]
    bars = [[names[at], number(weights[at], ".2f"), Bar.of(weights[at])] for at in heaviest]
    if len(used) > _MOST_BARS:
        bars.append([_("and {n:,} more", n=len(used) - _MOST_BARS), "", ""])
    lines = [
        [_("Ignored"), listing(model.ignored_columns, 12) or _("no column")],
        [_("Adjustment"), _adjustment(model)],
    ]
    if isinstance(model.learned, LearnedKriging) and (found := model.learned.calibration):
        words = _("the trend counts {share:.0%}, and the voters the rest", share=found.trend_weight)
        lines.append([_("Smoothing"), words])
    source = _("Learned from all rows:")
    if model.totals.n_rows > MOST_ROWS_LEARNED:
        source = _("Learned from a sample of {n:,} rows; all rows vote:", n=MOST_ROWS_LEARNED)
    chart = Table([_("Column"), _("Weight"), ""], bars, left=3)
    return [source, "", chart, "", Table(None, lines, left=2)]


def _adjustment(model: FittedKNN) -> str:
    if model.adjustment == 1:
        return _("on: each voter moves by all of its gap from the query along the trend")
    if model.adjustment:
        return _(
            "on: each voter moves by {share:.0%} of its gap from the query along the trend",
            share=model.adjustment,
        )
    if not model.options.adjust:
        return _("off, as asked")
    if model.schema.y.n_outputs > MOST_CLASSES_ADJUSTED:
        return _("off: there are more than {n} classes", n=MOST_CLASSES_ADJUSTED)
    return _("off: it did not help")


def _outer_scores(result: CVResult, names: list[str]) -> list[Block]:
    table, width = result.table, 3 if result.has_spread else 2
    lines = [
        [SCORES[name].label, *figures([table.mean(name)[0], table.deviation(name)[0]])][:width]
        for name in names
    ]
    return [
        ngettext(
            "Resampling: {scheme}; everything is learned again within each fold. Scores on {n:,} "
            "held-out row:",
            "Resampling: {scheme}; everything is learned again within each fold. Scores on {n:,} "
            "held-out rows:",
            len(result.held_out),
            scheme=result.resampling.scheme.described(),
        ),
        "",
        Table([_("Score"), _("Mean"), _("SD")][:width], lines),
    ]
