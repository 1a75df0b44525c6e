"""One update of a model: rows go, and new rows are scored and then added."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecinos.data.tables.frames import aligned, as_frame
from vecinos.display import Shown, plain_data
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.evaluation import Evaluation, LabelledRows
from vecinos.notices import Notice, collecting, ignore, listening, record
from vecinos.phrase import N_
from vecinos.update.adding import with_rows
from vecinos.update.drift import Comparison, compared
from vecinos.update.rebuilding import rebuilt, with_tie_order
from vecinos.update.removing import without_rows

MOST_CHANGED = 0.25  # Past this proportion of the trained rows, it is time to train again.
# Reading rows as queries gives other notices too, which are not true of rows that are being added.
_NOTICES_OF_QUERIES = ("changed_unit", "mostly_blank", "missing_keys")


@dataclass(frozen=True, repr=False, eq=False)
class Update(Shown):
    """What `add_rows`, `remove_rows` or `vecinos update` did.

    Attributes
    ----------
    added, removed : array of int
        The rows' numbers, counted from 0.
    n_rows : int
        How many the model has now.
    changed : float
        The rows added and removed since training, as a proportion of those trained on.
    evaluation : Evaluation or None
        The scores of the added rows, as they were predicted before the model had them.
    comparison : Comparison or None
        Their error beside the held-out one, and whether it `has_drifted`.
    notices : tuple of Notice
    """

    added: np.ndarray
    removed: np.ndarray
    n_rows: int
    changed: float
    evaluation: Evaluation | None = None
    comparison: Comparison | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def has_drifted(self) -> bool:
        return bool(self.comparison and self.comparison.has_drifted)

    @property
    def needs_training(self) -> bool:
        return self.has_drifted or self.changed > MOST_CHANGED

    def to_dict(self) -> dict[str, Any]:
        return plain_data(
            {
                "n_added": len(self.added),
                "n_removed": len(self.removed),
                "n_rows": self.n_rows,
                "changed": self.changed,
                "needs_training": self.needs_training,
                "comparison": self.comparison and self.comparison._asdict(),
                "evaluation": self.evaluation and self.evaluation.to_dict(),
            }
        )


def update(
    model: FittedKNN,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    remove: np.ndarray | None = None,
    command: str | None = None,
) -> tuple[FittedKNN, Update]:
    """Remove the rows at some positions, and then add those of a table.

    `command` trains the model again, and a notice gives it if that is due.
    """
    model.data.require_local(N_("adding rows (add_rows)"))
    remove = np.empty(0, np.intp) if remove is None else remove
    removed, evaluation, comparison = model.dataset.row_numbers[remove], None, None
    with collecting() as notices:
        model = without_rows(with_tie_order(model), remove) if len(remove) else model
        n_before = model.n_rows
        if X is not None:
            X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
            frame = as_frame(X)
            if model.schema.named and frame.named and frame.dict_rows:
                frame = model.reader.frame(frame)
            dataset = with_rows(model, frame, y, sample_weight)
            if model.schema.target:
                evaluation, comparison = _scored(model, frame, y, sample_weight)
            model = rebuilt(model, dataset)
        rows = model.dataset
        n_changed = rows.n_added + rows.n_removed
        changed = n_changed / (len(rows) - rows.n_added + rows.n_removed)
        if comparison and comparison.has_drifted:
            record(Notice("drifted", details=comparison._asdict() | {"command": command}))
        elif changed > MOST_CHANGED:
            details = {"proportion": changed, "command": command}
            record(Notice("much_changed", count=n_changed, details=details))
    added = rows.row_numbers[n_before:]
    return model, Update(added, removed, len(rows), changed, evaluation, comparison, tuple(notices))


def _scored(
    model: FittedKNN, X: Any, y: Any, sample_weight: Any
) -> tuple[Evaluation | None, Comparison | None]:
    found: list[Notice] = []
    try:
        with listening(found.append):
            rows = LabelledRows.read(model, X, y, sample_weight)
    except VecinosError:
        # The table has been read once already, so this says that no row has an eligible neighbour.
        return None, None
    record(*(notice for notice in found if notice.kind in _NOTICES_OF_QUERIES))
    with listening(ignore):
        predictions = rows.beside(model.predict(rows.queries))
        evaluation = replace(Evaluation.of(predictions, model.schema.y), labels=rows.labels)
        return evaluation, compared(model, rows.queries, predictions)
