"""Noticing test rows that were given apart, and are easier than those that validation holds out.

Validation keeps a group together, or goes forward in time. A test of the training rows' own groups
or period answers an easier question, and its score is then flattered.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from vecinos.data.columns.base import encode_levels
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.frames import Frame
from vecinos.data.tables.spelling import LabelMatcher
from vecinos.data.targets import as_times
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.evaluation import LabelledRows
from vecinos.notices import Notice, ignore, listening

OVERLAPS = ("test_of_known_groups", "test_of_copies", "test_within_the_period")
_Overlap = tuple[str, str | None, np.ndarray]  # a notice's kind, its column, and a mask of the rows


def find_overlaps(
    model: FittedKNN, backend: Backend, frame: Frame, test: LabelledRows
) -> list[Notice]:
    """Return a notice for each way in which the `test` rows of a frame overlap with training."""
    with listening(ignore):
        found = [*_as_declared(backend, frame, test), *_as_found(model, test)]
    return [
        Notice(kind, columns=(column,) if column else (), count=int(mask.sum()))
        for kind, column, mask in found
        if mask.any()
    ]


def _as_declared(backend: Backend, frame: Frame, test: LabelledRows) -> Iterator[_Overlap]:
    """Compare the `groups` and the `time` that the user gave, if the test has their columns."""

    def column(name: str | None) -> Cells | None:
        assert test.rows is not None
        return frame.cells(frame.names.index(name)).take(test.rows) if name in frame.names else None

    dataset, groups = backend.dataset, backend.given_groups
    if groups and (cells := column(groups.name)):
        codes, labels = groups.coded
        trained = [labels[code] for code in np.unique(codes[dataset.row_numbers]) if code >= 0]
        is_known = np.isfinite(encode_levels(cells, LabelMatcher(trained).find))
        yield "test_of_known_groups", groups.name, is_known
    if dataset.time is not None and (cells := column(backend.time_name)):
        with suppress(VecinosError):  # The model may not need this column, so it can be unreadable.
            yield "test_within_the_period", cells.name, as_times(cells) < np.nanmax(dataset.time)


def _as_found(model: FittedKNN, test: LabelledRows) -> Iterator[_Overlap]:
    """Compare the groups and the order that the model found, where they change its scores."""
    assert model.cv_result is not None
    has_groups = any(situation.rows for situation in model.familiar)
    has_order = model.cv_result.resampling.forward or model.cv_result.time_check
    if not (has_groups or has_order):
        return
    familiar, (group, order) = model.doubts.familiar(test.queries), model.doubts_named
    if has_groups and group:
        yield "test_of_known_groups", group, familiar.rows
    elif has_groups and not (model.test and model.test.n_training_rows):  # Exact ones are reported.
        yield "test_of_copies", None, familiar.rows
    if has_order:
        yield "test_within_the_period", order, familiar.time
