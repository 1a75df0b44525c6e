"""Where the training rows are, and so how a model is fitted and cross-validated on them."""

from dataclasses import replace

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.grouping import find_groups
from vecinos.data.partitions import Partitions
from vecinos.data.schema import Schema
from vecinos.engine.search.threads import thread_count
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters
from vecinos.model_selection.cross_validation import (
    CrossValidator,
    FoldMaker,
    LocalCrossValidator,
    Plan,
)


class Backend:
    """Rows in memory. `vecinos.dask` has a subclass for rows on a cluster."""

    def __init__(self, options: Options, schema: Schema, data: Partitions) -> None:
        self.options, self.schema, self.data = options, schema, data
        self.threads = thread_count(options.n_jobs)

    @property
    def dataset(self) -> Dataset:
        return self.data.in_memory("Auto")

    def group_rows(self, used: np.ndarray) -> None:
        """Find the rows that belong together, which all later folds then hold out together."""
        groups = find_groups(self.schema, self.data, used)
        self.data = Partitions([replace(self.dataset, groups=groups)])

    def fit(self, parameters: Parameters) -> FittedKNN:
        return FittedKNN.of(self.options, parameters, self.dataset)

    def cross_validator(
        self, draw: FoldMaker, seed: int = 0, scored: np.ndarray | None = None
    ) -> CrossValidator | None:
        """None if `draw` gives no folds. `seed` picks the rows to score, unless they are given."""
        if (folds := draw(self.dataset)) is None:
            return None
        plan = Plan.of(self.dataset, folds, seed=seed, scored=scored)
        return LocalCrossValidator(plan, folds, self.dataset, self.threads)
