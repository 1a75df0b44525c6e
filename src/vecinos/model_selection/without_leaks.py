"""Scoring a model without a column that may leak, to show how much of its score rests on that."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from vecinos.data.columns.quantities import EmptyColumn
from vecinos.data.dataset import Dataset
from vecinos.data.partitions import Partitions
from vecinos.data.sampling import sample_rows
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.validation import validation
from vecinos.notices import Notice, ignore, listening, record

_MOST_ROWS = 2000  # A larger table is sampled, so that a leak costs little time.
_FOLDS_FOR_AUTO = 3  # If the user asked for no outer folds, a few must do, as each costs a fit.


def report_scores_without_leaks(backend: Backend, train: Callable[[Backend], FittedKNN]) -> None:
    """Train again without each suspect that the `backend`'s notices name, and report its score.

    Either column of a pair may be the one that leaks, so each is left out in turn.
    """
    suspects: list[tuple[str, ...]] = [
        (name,)
        for kind in ("leaking_pair", "quotes_target")
        for name in _named_in(backend.notices, kind)
    ]
    if filled := _named_in(backend.notices, "filled_for_one_class"):
        suspects.append(filled)
    if not suspects or not backend.data.is_local:
        return
    options, rows = backend.options, backend.dataset
    if is_sample := len(rows) > _MOST_ROWS:
        rows = rows.take(sample_rows(len(rows), _MOST_ROWS))
        # The user's own folds list the rows of the whole table.
        options = replace(options, cv=None, outer_cv=None, n_repeats=None, scoring=None)
    if options.is_auto and options.outer_cv is None:
        options = replace(options, outer_cv=_FOLDS_FOR_AUTO)
    kind = "sample_score_without" if is_sample else "score_without"
    scoring = "roc_auc" if rows.schema.y.has_classes else "r2"
    for names in suspects:
        # The rest may allow no model, as when the distance or a constraint needs that column.
        with suppress(VecinosError):
            with listening(ignore):
                others = _without(rows, names)
                model = train(Backend(options, others.schema, Partitions([others])))
                result = validation(model)
            if np.isfinite(score := float(result.table.mean(scoring)[result.chosen])):
                details = {"scoring": scoring, "score": score}
                record(Notice(kind, columns=names, count=len(rows), details=details))


def _named_in(notices: Sequence[Notice], kind: str) -> tuple[str, ...]:
    return tuple(name for notice in notices if notice.kind == kind for name in notice.columns)


def _without(rows: Dataset, names: Sequence[str]) -> Dataset:
    """Blank some columns. They keep their places, since the options may name or count them."""
    blanks = np.full(len(rows), np.nan)
    return rows.with_columns({rows.schema.names.index(n): (EmptyColumn(n), blanks) for n in names})
