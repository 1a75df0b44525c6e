"""Scoring a grid of candidates, and choosing one."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.data.schema import Schema, Target
from vecinos.engine.distances.minkowski import POWER_OF_NAME
from vecinos.engine.distances.registry import METRICS
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.errors import VecinosError, check_choice, spelled
from vecinos.metrics.scores import score_name, scores_for
from vecinos.model.cv_result import CVResult, ScoreTable
from vecinos.model.decision import check_threshold
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, check_k, resolve
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import CrossValidator, Plan
from vecinos.notices import Notice, record
from vecinos.phrase import N_

DEFAULT_KS = (*range(1, 11), 15, 20, 30, 50, 75, 100)
_LEAST_K_WITH_CLASS_WEIGHTS = 10
# The default grid stops growing when k times the number of held-out predictions reaches this.
_MOST_VOTES = 1.5e8


def grid(backend: Backend, left_out: Sequence[int] = ()) -> list[Parameters]:
    """Return parameters for each combination of metric, p, scale and weights, with k still open.

    Of combinations that must give the same predictions, only the first is kept.
    """
    options, names = backend.options, ("metric", "p", "scale", "weights")
    values = {name: listed(name, getattr(options, name)) for name in names}
    if len(values["p"]) > 1:  # Otherwise "auto" would be another distance at p = 2.
        values["metric"] = ["minkowski" if one == "auto" else one for one in values["metric"]]
    settings = []
    for combination in itertools.product(*values.values()):
        asked = replace(options, n_neighbors=1, **dict(zip(names, combination, strict=True)))
        found = resolve(asked, backend.schema, backend.data, left_out)
        settings.append(found if found.metric == "minkowski" else replace(found, p=2.0))
    if len(values["p"]) > 1 and all(one.metric != "minkowski" for one in settings):
        raise VecinosError("p is the power of the minkowski metric; add that to the metrics")
    distinct: dict[Hashable, Parameters] = {}
    for one in (settings := list(dict.fromkeys(settings))):
        distinct.setdefault(_what_decides(one, backend.schema) if settings[1:] else None, one)
    if not left_out and (n_skipped := len(settings) - len(distinct)):
        record(Notice("same_settings", "left_out", count=n_skipped))
    return list(distinct.values())


def _what_decides(parameters: Parameters, schema: Schema) -> Hashable:
    """Return a key that two settings share only if they give the same distances and votes.

    Gower's distance, for example, divides by the range after any linear scaling.
    """
    spec, kind = parameters.metric_spec(schema), METRICS[parameters.metric].kind
    power = parameters.p if spec.name == "minkowski" else POWER_OF_NAME.get(spec.name)
    skips_outliers = bool(spec.outliers) and SCALINGS[spec.scale].skips_outliers
    is_scaled = not (spec.of_kind("nominal").all() and (power or spec.name == "gower"))
    scaling = (kind.preparation(spec), skips_outliers, *spec.weights) if is_scaled else None
    return power or spec.name, scaling, parameters.weights


def limits_brier(options: Options, scoring: str) -> bool:
    """Return whether the choice is only among the candidates with a good Brier score."""
    return options.scoring is None and scoring == "roc_auc"


def best_of_each_setting(options: Options, result: CVResult) -> list[int]:
    """Return the candidate whose k would be chosen for each setting, or else the one that was."""
    table, rule = result.table, (result.select, limits_brier(options, result.scoring))
    return [
        result.chosen
        if result.chosen in own
        else own[table.take(own).choose(result.scoring, *rule)]
        for own in table.by_setting()
    ]


def tune(
    options: Options, target: Target, settings: list[Parameters], validator: CrossValidator
) -> CVResult:
    """Score each of the `settings` at each k, and choose. No `Decision` is applied yet."""
    plan, one_se = validator.plan, options.select == "one_se"
    if one_se and plan.resampling.scheme.grouping and plan.resampling.scheme.method == "k_fold":
        # The rule needs a score for each fold, however few groups a fold has.
        plan = validator.plan = replace(plan, resampling=plan.resampling._replace(is_pooled=False))
    check_choice("select", options.select, ["best", "one_se"])
    check_threshold(options.asked_threshold, target)
    scoring = choose_scoring(options.scoring, target, plan)
    is_limited = limits_brier(options, scoring)

    ks = _ks(options, plan.smallest_training)
    table = validator.score(settings[0], ks)
    for parameters in settings[1:]:
        table += validator.score(parameters, ks)
    if np.isinf(table.signed_mean(scoring)).all():
        raise VecinosError(
            "{scoring} is undefined in every fold; choose another score with {option}",
            scoring=scoring,
            option=spelled("scoring", "--scoring"),
        )
    if options.n_neighbors is None:
        best = table.choose(scoring, "best", is_limited)
        table = _extend_grid(validator, table, best, settings[0], scoring)
    if one_se and table.scores[scoring].shape[1] < 2:
        raise VecinosError(
            "the one-standard-error rule needs several folds, and {scheme} gives one score",
            scheme=plan.resampling.scheme.described(),
        )
    chosen, unlimited = (table.choose(scoring, options.select, one) for one in (is_limited, False))

    voted = validator.held_out(table.candidates[chosen].applied_to(settings[0]))
    result = CVResult(table, chosen, scoring, plan.resampling, validator.folds, voted, voted)
    return replace(result, select=options.select, limited_by_brier=chosen != unlimited)


def choose_scoring(given: Any, target: Target, plan: Plan | None) -> str:
    if given is None and not target.has_classes:
        given = "rmse"
    elif given is None:
        # Leaving a row out makes its own class rarer, which biases an AUC that pools the folds.
        can_rank = plan is None or (
            not plan.resampling.is_pooled
            and any(len(test) and np.ptp(plan.known.y[test]) for test in plan.test_rows)
        )
        given = "roc_auc" if can_rank else "brier"
    given = score_name(given, len(target.labels or ()))
    name = (
        N_("scoring for classification:") if target.has_classes else N_("scoring for regression:")
    )
    check_choice(name, given, scores_for(target.has_classes))
    return str(given)


def report_choice(result: CVResult) -> None:
    resampling, table = result.resampling, result.table
    if resampling.n_rows_scored < resampling.n_rows:
        details = {"sample": resampling.n_rows_scored}
        record(Notice("scored_a_sample", "changed", count=resampling.n_rows, details=details))
    best = table.best(result.scoring)
    # The summary always mentions the limit. A notice is given only if it changed the scores.
    if result.limited_by_brier and any(
        abs(table.mean(name)[best] - table.mean(name)[result.chosen]) > gap
        for name, gap in (("roc_auc", 0.002), ("accuracy", 0.01))
    ):
        ks = {"best": table.candidates[best].n_neighbors, "chosen": result.candidate.n_neighbors}
        record(Notice("limited_by_brier", "changed", details=ks, remedy={"scoring": "roc_auc"}))


def listed(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if not values:
        raise VecinosError("the grid of {name} is empty", name=name)
    return values


def _ks(options: Options, rows: int) -> list[int]:
    if options.n_neighbors is not None:
        ks = sorted({check_k(k) for k in listed("n_neighbors", options.n_neighbors)})
    else:
        ks = [k for k in DEFAULT_KS if k <= max(rows, 1)]
        if options.class_weight is not None:
            # At a small k most votes are unanimous, so class weights would have no effect. The AUC
            # would not show that, and might choose such a k.
            ks = [k for k in ks if k >= _LEAST_K_WITH_CLASS_WEIGHTS] or ks[-1:]
    check_k(ks[-1], rows, N_("the smallest training fold"))
    return ks


def _extend_grid(
    validator: CrossValidator, table: ScoreTable, best: int, base: Parameters, scoring: str
) -> ScoreTable:
    """If the largest k won, try larger ones while the score and the tie-breaker both improve."""
    if table.candidates[best].n_neighbors != DEFAULT_KS[-1]:
        return table
    plan, parameters = validator.plan, table.candidates[best].applied_to(base)
    most = _MOST_VOTES * plan.resampling.n_rows / (plan.n_held_out * len(plan.scored))
    for ks in _larger_ks(min(plan.smallest_training, most)):
        further = validator.score(parameters, ks)
        for at in range(len(ks)):
            table += further.take([at])
            means = table.signed_mean(scoring), table.signed_mean(table.tie_breaker)
            if not all(mean[-1] > mean[best] for mean in means):
                return table
            best = len(table.candidates) - 1
    return table


def _larger_ks(most: float) -> Iterator[list[int]]:
    for power in itertools.count(1):
        for steps in ((15, 20), (30, 50), (75, 100)):
            ks = [step * 10**power for step in steps if step * 10**power <= most]
            if not ks:
                return
            yield ks
