"""From options and a table to a fitted model. Estimators and commands both come this way."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vecinos.auto.factors import report_idle_factors
from vecinos.auto.learning import MOST_CLASSES_ADJUSTED, check_asked_k, learn_embedded
from vecinos.auto.texts import with_useful_texts
from vecinos.auto.widening import widened
from vecinos.data.constraints import none_is_eligible, types_under
from vecinos.data.folds import Folds
from vecinos.data.partitions import Partitions
from vecinos.data.places import check_location, location_in
from vecinos.data.schema import FileFormat, Schema
from vecinos.data.tables.frames import aligned
from vecinos.data.training.notices import report_groups
from vecinos.data.training.raw import RawPartition
from vecinos.data.training.reading import read_dataset
from vecinos.engine.search.threads import thread_count
from vecinos.errors import VecinosError
from vecinos.model.cv_result import CVResult
from vecinos.model.decision import check_threshold, decide, report_decision, report_missed
from vecinos.model.fitted import FittedKNN, Setting, Situation
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, column_weights, report_scaling, resolve
from vecinos.model.voting.weights import KRIGING
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import FoldMaker, Plan
from vecinos.model_selection.far_targets import cap_mistyped_targets, report_score_as_typed
from vecinos.model_selection.schemes import make_folds
from vecinos.model_selection.situations import (
    KnownRows,
    Trainer,
    are_in_doubt,
    are_own_folds,
    has_known_rows,
    report_situations,
    validate_situations,
)
from vecinos.model_selection.tuning import choose_scoring, grid, report_choice, tune
from vecinos.model_selection.validation import (
    at_given_parameters,
    count_outer_folds,
    names_in_distance,
    outer_validation,
    report_unscored,
)
from vecinos.model_selection.without_leaks import report_scores_without_leaks
from vecinos.notices import Notice, collecting, record


def in_memory(
    options: Options,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    file_format: FileFormat | None = None,
    set_aside: np.ndarray | None = None,
) -> Backend:
    """Read and check a table, without the rows in the mask `set_aside`.

    The result keeps no reference to `X`, which can then be freed.
    """
    check_target_is_given(options, y)
    with collecting() as notices:
        given = aligned(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
        raw = RawPartition(*given, has_classes=options.has_classes, set_aside=set_aside)
        constraints = options.constraints(raw.frame.names)
        types = types_under(constraints, options.column_types, raw)
        threads = thread_count(options.n_jobs)
        schema, data = read_dataset(
            Partitions([raw]),
            types,
            options.positive,
            file_format,
            threads=threads,
            sketches=not options.is_auto,
        )
    if (names := raw.frame.row_names) is not None:
        data = Partitions([replace(data.dataset, row_names=names)])
    if constraints.location:
        check_location(constraints.location, data.dataset)
    elif options.location is not None:
        location_in(data.dataset, options.location)  # This raises an error for a bad one.
    backend = Backend(options, schema, data)
    backend.notices = tuple(notices)
    if raw.groups and _name_of(given[3]):
        backend.given_groups = raw.groups
    backend.time_name = _name_of(given[4])
    return backend


def _name_of(column: Any) -> str | None:
    """Return the name of a column that is given by its name, or as a series."""
    name = getattr(column, "name", column)
    return name if isinstance(name, str) else None


def check_target_is_given(options: Options, y: Any) -> None:
    if y is None and options.has_target:
        raise VecinosError(
            "{estimator} requires y to be passed, but the target y is None",
            estimator=options.estimator,
        )


def train(backend: Backend) -> FittedKNN:
    """Fit the model that the options ask for."""
    options = backend.options
    with collecting() as notices:
        cap_mistyped_targets(backend)
        report_scores_without_leaks(backend, train)
        if options.is_tuned:
            model = _tuned(backend)
        elif options.is_auto:
            model = _auto(backend)
        else:
            parameters = resolve(options, backend.schema, backend.data)
            report_scaling(options.scale, parameters, backend.schema, backend.data)
            model = backend.fit(parameters)
        report_score_as_typed(model)
    return replace(model, notices=(*backend.notices, *notices))


class _Tuned(Trainer):
    is_tuned = True

    def __init__(self, backend: Backend, candidates: list[Parameters], seed: int) -> None:
        self.backend, self.candidates, self.seed = backend, candidates, seed
        self.names = names_in_distance(candidates[0], backend.schema)

    def validate(
        self, draw: FoldMaker, scored: np.ndarray | None = None, like: CVResult | None = None
    ) -> CVResult | None:
        backend, options = self.backend, self.backend.options
        if like:
            parameters = like.candidate.applied_to(self.candidates[0])
            return at_given_parameters(backend, parameters, like.scoring, draw, scored)
        if (validator := backend.cross_validator(draw, self.seed, scored)) is None:
            return None
        try:
            return tune(options, backend.schema.y, self.candidates, validator)
        except VecinosError:
            # The options have worked on the user's folds. These may be too small for their k, or
            # hold out one class only, and the metric may not take an id.
            return None

    def setting(self, result: CVResult) -> Setting:
        decision = decide(self.backend.options.asked_threshold, result.voted)
        result = replace(result, held_out=decision.apply(result.voted))
        return Setting(result.candidate.applied_to(self.candidates[0]), None, decision, result)


def _tuned(backend: Backend) -> FittedKNN:
    options, schema, with_ids = backend.options, backend.schema, grid(backend)
    backend.group_rows(np.unique(with_ids[0].input_columns))
    seed, cv = options.seed(), list(options.cv) if isinstance(options.cv, Iterator) else options.cv
    draw = partial(make_folds, cv=cv, n_repeats=options.n_repeats, seed=seed)
    if (validator := backend.cross_validator(draw, seed)) is None:
        raise none_is_eligible(with_ids[0].constraints, schema)
    ids = _ids_left_out(backend, with_ids[0], cv, validator.folds)
    new = _Tuned(backend, grid(backend, ids) if ids else with_ids, seed)
    result = tune(options, schema.y, new.candidates, validator)
    del validator  # This frees its search, which is large.

    asked = None if cv is None and not result.resampling.forward else draw
    known, is_local = None, backend.data.is_local
    if is_local and has_known_rows(backend.dataset) and not are_own_folds(cv):
        known = KnownRows(_Tuned(backend.without_groups(), with_ids, seed), backend.dataset)
    setting, familiar = validate_situations(result, new, known, asked)
    if not is_local:
        _report_one_setting(backend, cv, goes_forward=bool(familiar))
        familiar = {}
    setting, familiar = _reading_alike(setting, familiar, ids, schema)
    cautious = setting.cv_result
    assert cautious is not None

    report_scaling(options.scale, setting.parameters, schema, backend.data)
    report_choice(cautious)
    report_unscored(backend.keys, setting.parameters, schema)
    report_decision(options.asked_threshold, setting.decision, cautious.voted, schema.y)
    report_missed(options.asked_threshold, setting.decision, cautious.voted, schema.y)
    model = backend.fit(setting.parameters)
    model = replace(model, decision=setting.decision, cv_result=cautious)
    model = model.with_familiar(familiar)
    report_situations(model)
    return model


def _ids_left_out(backend: Backend, start: Parameters, cv: Any, folds: Folds | None) -> list[int]:
    """Return the ids that the cautious setting does without.

    The user's own folds give one setting. If they part the rows of an id, it is one for known ids.
    """
    ids = backend.ids(start)
    if ids and folds and are_own_folds(cv) and folds.splits_any(backend.groups.codes):
        return []
    return ids


def _reading_alike(
    cautious: Setting, familiar: dict[Situation, Setting], ids: list[int], schema: Schema
) -> tuple[Setting, dict[Situation, Setting]]:
    """Make all settings read the same columns: those of any, and the ids that tell them apart."""
    if not any(situation.rows for situation in familiar):
        return cautious, familiar
    used = [setting.parameters.used for setting in (cautious, *familiar.values())]
    columns = np.union1d(np.concatenate(used), np.array(ids, int))
    familiar = {at: widened(one, columns, schema) for at, one in familiar.items()}
    return widened(cautious, columns, schema), familiar


def _report_one_setting(backend: Backend, cv: Any, goes_forward: bool) -> None:
    """Say that a model on a cluster has no familiar settings, where one in memory might."""
    data = backend.data
    has_rows = not are_own_folds(cv) and data.result(data.call(are_in_doubt, backend.groups))
    if has_rows or goes_forward:
        record(Notice("one_setting_on_a_cluster", "changed"))


def _grouped_with_texts(backend: Backend, start: Parameters) -> Backend:
    """Return the rows in their groups, with the texts embedded that Auto will use.

    Rows with different texts are no copies, unless those texts turn out not to count.
    """
    options, schema, ungrouped = backend.options, backend.schema, backend.data
    backend.group_rows(tried := np.union1d(start.input_columns, schema.texts))
    dataset = with_useful_texts(backend.dataset, start, has_known_rows(backend.dataset))
    if len(counted := np.intersect1d(tried, dataset.schema.usable)) < len(tried):
        backend.data = ungrouped
        backend.group_rows(counted)
        dataset = replace(dataset, groups=backend.groups)
    return Backend(options, dataset.schema, Partitions([dataset]))


def _auto(backend: Backend) -> FittedKNN:
    options, schema = backend.options, backend.schema
    if not isinstance(options.adjust, bool | np.bool_):
        raise VecinosError("adjust must be True or False; got {adjust!r}", adjust=options.adjust)
    check_threshold(options.asked_threshold, schema.y)
    check_asked_k(options.n_neighbors, len(backend.dataset))
    fixed = replace(options, n_neighbors=1, metric="manhattan", scale="blend")
    start = resolve(fixed, schema, backend.data)
    if options.adjust and schema.y.n_outputs <= MOST_CLASSES_ADJUSTED:
        start = replace(start, weights=KRIGING)
    if schema.texts:
        backend = _grouped_with_texts(backend, start)
        schema = backend.schema
        weights = column_weights(options.column_weights, schema, start.constraints)
        start = replace(start, column_weights=weights)
    else:
        backend.group_rows(np.unique(start.input_columns))
    dataset, cv, seed = backend.dataset, options.outer_cv, options.seed()
    is_default, folds, asked = isinstance(cv, str) and cv == "auto", None, None
    if cv is not None or dataset.time is not None:
        cv = count_outer_folds(start, dataset) if is_default else cv
        draw = partial(make_folds, cv=cv, n_repeats=options.n_repeats, seed=seed)
        folds = draw(dataset)
        asked = None if is_default and folds.scheme.method != "forward" else draw
        scoring = choose_scoring(options.scoring, schema.y, Plan.of(dataset, folds, seed=seed))
    elif options.n_repeats is not None or options.scoring is not None:
        name = "scoring" if options.n_repeats is None else "n_repeats"
        raise VecinosError(
            "{name} only applies to the outer folds; pass outer_cv='auto' too", name=name
        )
    elif dataset.groups:
        report_groups(dataset.groups, kept_together=True)

    ids = _ids_left_out(backend, start, cv, folds)
    weights = column_weights(options.column_weights, schema, start.constraints, ids)
    model, held_out = learn_embedded(
        options, replace(start, column_weights=weights), dataset, backend.threads
    )
    if has_known_rows(dataset) and not are_own_folds(cv):
        ungrouped = dataset.for_known_groups()
        known, _ = learn_embedded(options, start, ungrouped, backend.threads, are_known=True)
        setting, familiar = _reading_alike(
            model.setting, {Situation(True, None): known.setting}, ids, schema
        )
        if setting.parameters != model.parameters:
            model = FittedKNN.of(options, setting.parameters, dataset, setting.learned)
        model = replace(model, decision=setting.decision).with_familiar(familiar)
    if held_out is not None:
        report_decision(options.asked_threshold, model.decision, held_out, schema.y)
    report_idle_factors(model)
    report_scaling(start.scale, start, schema, backend.data)
    report_unscored(backend.keys, start, schema)
    if folds is not None:
        model = outer_validation(model, scoring, folds, ids, asked)
    if held_out is not None:  # The notice must agree with the confusion matrix, if there is one.
        voted = model.cv_result.voted if model.cv_result else held_out
        report_missed(options.asked_threshold, model.decision, voted, schema.y, held_out)
    return model
