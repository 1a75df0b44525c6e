"""Keeping out of a report every cell that only a few rows have, since it may name a person."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.tables.spelling import yes_or_no
from vecinos.data.tables.units import is_listed
from vecinos.language import _
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.evaluation import Evaluation
from vecinos.notices import Notice

FEW_ROWS = 5
_HIDDEN = "…"
_COMMON = 0.1  # In a small table, a class with this proportion of the rows is named, unless alone.
_LABEL_KEYS = ("label", "labels", "missed")


class RareCells:
    """Hides the rare levels and classes of a model, and of the rows that it is scored on."""

    def __init__(self, model: FittedKNN, evaluation: Evaluation) -> None:
        self._model, target = model, model.schema.y
        sizes: dict[Any, int] = {}
        if target.has_classes:
            counts = np.bincount(model.dataset.y, minlength=target.n_outputs)
            sizes = dict(zip(target.classes.tolist(), counts.tolist(), strict=True))
        # The scored rows, and those of a test, may have classes that training lacks.
        test = model.test
        for found in (evaluation, test) if test else (evaluation,):
            for at, label in enumerate(found.labels or () if found.predictions else ()):
                assert found.predictions is not None
                sizes.setdefault(label, int((found.predictions.y == at).sum()))
        least = min(FEW_ROWS, max(_COMMON * model.n_rows, 2))
        self._named = {label for label, size in sizes.items() if size >= least}
        rare = [label for label in sizes if label not in self._named and _may_tell(label)]
        self._aliases = {label: _("rare class {n}", n=n) for n, label in enumerate(rare, 1)}
        self._has_rare = bool(rare)
        if target.has_classes and target.style:  # A class such as True is named as it was typed.
            written = zip(target.classes.tolist(), target.written_labels, strict=True)
            self._aliases = dict(written) | self._aliases

    def model(self) -> FittedKNN:
        """Return the model to describe and to draw. It must not read any rows."""
        model, target = self._model, self._model.schema.y
        columns = {at: self._column(at, one) for at, one in enumerate(model.schema.columns)}
        if self._aliases:
            labels = tuple(self._labels(target.labels or ()))
            target = replace(target, labels=labels, dtype="object")
        schema = replace(model.schema.with_columns(columns), target=target)
        test = model.test
        if test and test.labels:
            test = replace(test, labels=self._labels(test.labels))
        return replace(model, schema=schema, test=test, derived=dict(model.derived))

    def evaluation(self, evaluation: Evaluation) -> Evaluation:
        return replace(evaluation, labels=evaluation.labels and self._labels(evaluation.labels))

    def notice(self, notice: Notice) -> Notice:
        details = dict(notice.details)
        for key in details.keys() & _LABEL_KEYS:
            is_list = isinstance(details[key], list | tuple)
            labels = self._labels(details[key] if is_list else [details[key]])
            details[key] = labels if is_list else labels[0]
        if "units" in details:  # Any words may follow a unit.
            counted = zip(details["units"], details["counts"], strict=True)
            details["units"] = [u if n >= FEW_ROWS or is_listed(u) else _HIDDEN for u, n in counted]
        return replace(notice.without_cells(), details=details)

    def sentences(self) -> list[str]:
        if not self._has_rare:
            return []
        return [_("Classes that very few rows have are not named, since a label may be private.")]

    def _labels(self, labels: Iterable[Any]) -> list[Any]:
        return [
            self._aliases.get(one, one if one in self._named or not _may_tell(one) else _HIDDEN)
            for one in labels
        ]

    def _column(self, position: int, column: Column) -> Column:
        if not column.levels or column.measured_as == "nominal" or column.is_vector:
            return column  # A report only counts these levels.
        values = self._model.dataset.values_of([position])
        shown = column.decode(values if column.width > 1 else values[:, 0])
        sizes = dict(zip(shown.coded[1], shown.level_counts, strict=True))
        is_rare = [sizes.get(level, 0) < FEW_ROWS and _may_tell(level) for level in column.levels]
        levels = (
            _HIDDEN if rare else one for one, rare in zip(column.levels, is_rare, strict=True)
        )
        return replace(column, levels=tuple(levels))


def _may_tell(level: Any) -> bool:
    """Return whether a level could tell something of a person, as a yes or a rating cannot."""
    return (
        yes_or_no(level) is None and (isinstance(level, str) or abs(level) >= 100) and level != ""
    )
