"""What a model derived from its rows when it was trained.

A model derives its scales and the like from its rows, each time that it is built. Before the first
row is added or removed they are recorded here, so that they stay as they were.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.statistics import SavedStatistics


@dataclass(frozen=True, eq=False)
class Scale:
    """What one distance was fitted from. The arrays describe its `columns`."""

    columns: tuple[int, ...]
    metric: str
    scale: str | None
    statistics: SavedStatistics
    # Only Auto has these two, which are those of its `Blend`.
    blank_columns: np.ndarray | None = None
    emptiness: np.ndarray | None = None


class Batch(NamedTuple):
    """The rows of the training table, or those that were added together."""

    end: int  # Their row numbers are under this, and start at the end of the batch before.
    n_rows: int  # This counts those that have since been removed too.


@dataclass(frozen=True, eq=False)
class AsTrained:
    """It belongs to the whole of a `Dataset`, so a fold or a sample is scaled by its own rows.

    Attributes
    ----------
    scales : one for each distance among the model's settings.
    class_sizes : the total weight of each class. It is empty in regression.
    mean_weight : that of a row.
    bounds : the least and the greatest number that Auto may predict.
    naming_columns : as in `Dataset`.
    n_levels : how many levels each column had.
    order_columns, last_period : the columns that order the rows in time, and the latest time.
    tie_order : for kriging, the place in content order of each trained row that is left. It is
        None until rows are removed, since those that are there still give it.
    batches : the training table, and then each addition.
    model_id : what `model.identity.model_id` gave before the first change.
    """

    scales: tuple[Scale, ...]
    class_sizes: np.ndarray
    mean_weight: float
    bounds: np.ndarray | None
    naming_columns: tuple[int, ...]
    n_levels: tuple[int, ...]
    order_columns: tuple[str, ...]
    last_period: float | None
    tie_order: np.ndarray | None
    batches: tuple[Batch, ...]
    model_id: str = ""

    def scale_of(self, columns: np.ndarray, metric: str, scale: str | None) -> Scale | None:
        """Return the record of a distance, or None for one that no setting has, as in a plot."""
        wanted = tuple(columns.tolist()), metric, scale
        found = (one for one in self.scales if (one.columns, one.metric, one.scale) == wanted)
        return next(found, None)
