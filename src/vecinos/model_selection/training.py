"""From options and a table to a fitted model. Estimators and commands both come this way."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vecinos.auto.learning import check_asked_k, learn
from vecinos.data.constraints import none_is_eligible, types_under
from vecinos.data.partitions import Partitions
from vecinos.data.schema import FileFormat
from vecinos.data.tables.frames import aligned
from vecinos.data.training.notices import report_groups
from vecinos.data.training.raw import RawPartition
from vecinos.data.training.reading import read_dataset
from vecinos.engine.search.threads import thread_count
from vecinos.errors import VecinosError
from vecinos.model.decision import check_threshold, report_decision
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, report_scaling, resolve
from vecinos.model.voting.weights import KRIGING
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import Plan
from vecinos.model_selection.schemes import make_folds
from vecinos.model_selection.time_check import (
    check_time,
    forward_by,
    may_be_headline,
    with_time_check,
)
from vecinos.model_selection.tuning import Tuned, choose_scoring, grid, listed, report_choice, tune
from vecinos.model_selection.validation import (
    at_given_parameters,
    count_outer_folds,
    outer_validation,
    report_unscored,
)
from vecinos.notices import collecting


def in_memory(
    options: Options,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    file_format: FileFormat | None = None,
) -> Backend:
    """Read and check a table. The result keeps no reference to `X`, which can then be freed."""
    check_target_is_given(options, y)
    with collecting() as notices:
        given = aligned(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
        raw = RawPartition(*given, has_classes=options.has_classes)
        types = types_under(options.constraints(raw.frame.names), options.column_types, raw)
        threads = thread_count(options.n_jobs)
        schema, data = read_dataset(
            Partitions([raw]), types, options.positive, file_format, threads=threads
        )
    if (names := raw.frame.row_names) is not None:
        data = Partitions([replace(data.dataset, row_names=names)])
    backend = Backend(options, schema, data)
    backend.notices = tuple(notices)
    return backend


def check_target_is_given(options: Options, y: Any) -> None:
    if y is None and options.has_target:
        raise VecinosError(f"{options.estimator} requires y to be passed, but the target y is None")


def train(backend: Backend, has_groups: bool = False) -> FittedKNN:
    """Fit the model that the options ask for.

    `has_groups` says that the user gave groups, so the folds may not go forward in time instead.
    """
    options = backend.options
    fit = _tuned if options.is_tuned else _auto if options.is_auto else _plain
    with collecting() as notices:
        model = fit(backend, has_groups)
    return replace(model, notices=(*backend.notices, *notices))


def _plain(backend: Backend, has_groups: bool) -> FittedKNN:
    options = backend.options
    parameters = resolve(options, backend.schema, backend.data)
    report_scaling(options.scale, parameters, backend.schema, backend.data)
    return backend.fit(parameters)


def _tuned(backend: Backend, has_groups: bool) -> FittedKNN:
    options, schema, settings = backend.options, backend.schema, grid(backend)
    backend.group_rows(np.unique(settings[0].input_columns))
    seed, cv = options.seed(), list(options.cv) if isinstance(options.cv, Iterator) else options.cv
    validator = backend.cross_validator(
        partial(make_folds, cv=cv, n_repeats=options.n_repeats, seed=seed), seed
    )
    if validator is None:
        raise none_is_eligible(settings[0].constraints, schema)
    parameters, decision, result = tune(options, schema.y, settings, validator)
    del validator  # This frees its search, which is large.

    validate = partial(at_given_parameters, backend, parameters, result.scoring)
    if check := check_time(schema, parameters, result, validate):
        forward = None
        if options.cv is None and not has_groups and may_be_headline(check, schema):
            forward = _tuned_forward(backend, settings, check.column, seed)
        if forward:
            parameters, decision, result = forward
        result = with_time_check(result, check)
    report_scaling(options.scale, parameters, schema, backend.data)
    report_choice(result)
    report_unscored(backend.keys, parameters, schema)
    report_decision(options.asked_threshold, decision, result.voted, schema.y)
    return replace(backend.fit(parameters), decision=decision, cv_result=result)


def _tuned_forward(
    backend: Backend, settings: list[Parameters], date: str, seed: int
) -> Tuned | None:
    """Tune again on forward folds, or return None if the first is too small for the given k."""
    options, validator = backend.options, backend.cross_validator(forward_by(date), seed)
    ks = listed("n_neighbors", 1 if options.n_neighbors is None else options.n_neighbors)
    if validator is None or validator.plan.smallest_training < max(ks):
        return None
    return tune(options, backend.schema.y, settings, validator)


def _auto(backend: Backend, has_groups: bool) -> FittedKNN:
    options, schema = backend.options, backend.schema
    if not isinstance(options.adjust, bool | np.bool_):
        raise VecinosError(f"adjust must be True or False; got {options.adjust!r}")
    check_threshold(options.asked_threshold, schema.y)
    check_asked_k(options.n_neighbors, len(backend.dataset))
    fixed = replace(options, n_neighbors=1, metric="manhattan", scale="blend")
    start = resolve(fixed, schema, backend.data)
    if options.adjust and not options.has_classes:
        start = replace(start, weights=KRIGING)
    backend.group_rows(np.unique(start.input_columns))
    dataset, cv, seed = backend.dataset, options.outer_cv, options.seed()
    is_default, folds = isinstance(cv, str) and cv == "auto", None
    if cv is not None or dataset.time is not None:
        cv = count_outer_folds(start, len(dataset)) if is_default else cv
        folds = make_folds(dataset, cv=cv, n_repeats=options.n_repeats, seed=seed)
        plan = Plan.of(dataset, folds, seed=seed, scored=None)
        scoring = choose_scoring(options.scoring, schema.y, plan)
    elif options.n_repeats is not None or options.scoring is not None:
        name = "scoring" if options.n_repeats is None else "n_repeats"
        raise VecinosError(f"{name} only applies to the outer folds; pass outer_cv='auto' too")
    elif dataset.groups:
        report_groups(dataset.groups, kept_together=True)

    model, held_out = learn(options, start, dataset, backend.threads)
    if held_out is not None:
        report_decision(options.asked_threshold, model.decision, held_out, schema.y)
    report_scaling(start.scale, start, schema, backend.data)
    report_unscored(backend.keys, start, schema)
    if folds is None:
        return model
    result = outer_validation(model, scoring, lambda _: folds, is_default and not has_groups)
    return replace(model, cv_result=result)
