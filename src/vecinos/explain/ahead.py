"""Doing ahead all the work that a model would otherwise do when a query first needs it."""

from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from vecinos.data.encoding import as_dicts
from vecinos.engine.simd.compiler import compile_ahead
from vecinos.errors import VecinosError
from vecinos.explain.comparables import explanation_table, neighbors_table
from vecinos.explain.explanation import explain
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.validation import validated
from vecinos.notices import ignore, listening
from vecinos.phrase import N_
from vecinos.uncertainty.blanks import every_calibration
from vecinos.uncertainty.conformal import errors_by_class
from vecinos.uncertainty.intervals import build_intervals
from vecinos.uncertainty.prediction_table import prediction_table

_NEW_LABEL = "a label that no row has"
_LOW_COVERAGE = 0.5  # One held-out row is enough for this.


def build(model: FittedKNN, coverage: bool = True) -> None:
    """Build every index and cache of a model and, with `coverage`, calibrate it for any query."""
    model.data.require_local(N_("building ahead"))
    compile_ahead()
    settings = [setting for _, setting in model.situations()]
    for setting in settings:
        setting.local_index.engine.build(model.threads)
    plain = [model, *settings] if model.familiar else [model]
    trials: list[tuple[FittedKNN, float | None]] = [(one, None) for one in plain]
    if coverage and model.schema.target:
        # A model with too few rows to hold out still predicts, and refuses only a coverage.
        with suppress(VecinosError):
            for _, setting in validated(model).situations():
                _calibrate(setting.with_n_jobs(model.options.n_jobs))
                trials.append((setting, _LOW_COVERAGE))
            trials.append((model, _LOW_COVERAGE))
    # The many small caches, and the imports, are filled by using them.
    for rows, (one, asked) in product(_trial_rows(model), trials):
        with listening(ignore), suppress(VecinosError):  # A constraint may refuse a blank.
            _answer(one, rows, asked)


def _calibrate(setting: FittedKNN) -> None:
    setting.local_index.engine.build(setting.threads)
    if setting.schema.y.has_classes:
        for calibration in every_calibration(setting):
            errors_by_class(setting, calibration)
    else:
        build_intervals(setting)


def _trial_rows(model: FittedKNN) -> list[list[dict[str, Any]]]:
    """Return a training row, one with a new label wherever there are labels, and a blank one."""
    (known,) = as_dicts(model.dataset.decoded(np.arange(1)))
    known = dict.fromkeys(model.schema.names) | known
    labels = [column.name for column in model.schema.columns if column.levels]
    return [[known], [known | dict.fromkeys(labels, _NEW_LABEL)], [dict.fromkeys(known)]]


def _answer(model: FittedKNN, rows: list[dict[str, Any]], coverage: float | None) -> None:
    if coverage:
        prediction_table(model, rows, coverage)
        return
    neighbors_table(model, rows, 1)
    if model.schema.target:
        explanation_table(model, rows, 1, None)
        explain(model, rows, top=1).to_dicts()
