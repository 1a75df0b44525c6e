"""From options and a table to a fitted model. Estimators and commands both come this way."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vecinos.auto.learning import check_asked_k, learn
from vecinos.data.columns.coordinates import refuse_blocks
from vecinos.data.constraints import none_is_eligible, types_under
from vecinos.data.partitions import Partitions
from vecinos.data.schema import FileFormat
from vecinos.data.tables.frames import aligned
from vecinos.data.training.notices import report_groups
from vecinos.data.training.raw import RawPartition
from vecinos.data.training.reading import read_dataset
from vecinos.engine.search.threads import thread_count
from vecinos.errors import VecinosError
from vecinos.model.cv_result import CVResult
from vecinos.model.decision import check_threshold, decide, report_decision
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import report_scaling, resolve
from vecinos.model.voting.weights import KRIGING
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import FoldMaker, Plan
from vecinos.model_selection.schemes import make_folds
from vecinos.model_selection.time_check import checked_in_time
from vecinos.model_selection.tuning import choose_scoring, grid, listed, report_choice, tune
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
    with collecting() as notices:
        if options.is_tuned:
            model = _tuned(backend, has_groups)
        elif options.is_auto:
            model = _auto(backend, has_groups)
        else:
            parameters = resolve(options, backend.schema, backend.data)
            report_scaling(options.scale, parameters, backend.schema, backend.data)
            model = backend.fit(parameters)
    return replace(model, notices=(*backend.notices, *notices))


def _tuned(backend: Backend, has_groups: bool) -> FittedKNN:
    options, schema, settings = backend.options, backend.schema, grid(backend)
    backend.group_rows(np.unique(settings[0].input_columns))
    seed, cv = options.seed(), list(options.cv) if isinstance(options.cv, Iterator) else options.cv
    validator = backend.cross_validator(
        partial(make_folds, cv=cv, n_repeats=options.n_repeats, seed=seed), seed
    )
    if validator is None:
        raise none_is_eligible(settings[0].constraints, schema)
    result = tune(options, schema.y, settings, validator)
    del validator  # This frees its search, which is large.

    def tune_again(draw: FoldMaker) -> CVResult | None:
        """Tune on other folds, or return None if one is too small for a k that was asked for."""
        validator = backend.cross_validator(draw, seed)
        ks = listed("n_neighbors", 1 if options.n_neighbors is None else options.n_neighbors)
        if validator is None or validator.plan.smallest_training < max(ks):
            return None
        return tune(options, schema.y, settings, validator)

    parameters = result.candidate.applied_to(settings[0])
    validate = partial(at_given_parameters, backend, parameters, result.scoring)
    start_again = tune_again if options.cv is None and not has_groups else None
    result = checked_in_time(result, schema, parameters, validate, start_again)
    parameters = result.candidate.applied_to(settings[0])
    decision = decide(options.asked_threshold, result.voted)
    result = replace(result, held_out=decision.apply(result.voted))

    report_scaling(options.scale, parameters, schema, backend.data)
    report_choice(result)
    report_unscored(backend.keys, parameters, schema)
    report_decision(options.asked_threshold, decision, result.voted, schema.y)
    return replace(backend.fit(parameters), decision=decision, cv_result=result)


def _auto(backend: Backend, has_groups: bool) -> FittedKNN:
    options, schema = backend.options, backend.schema
    refuse_blocks(schema.columns, "Auto")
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
        scoring = choose_scoring(options.scoring, schema.y, Plan.of(dataset, folds, seed=seed))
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
