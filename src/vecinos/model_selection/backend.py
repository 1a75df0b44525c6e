"""Where the training rows are, and so how a model is fitted and cross-validated on them."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from vecinos.data.constraints import KeyEncoder
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.partitions import Lazy, Partitions
from vecinos.data.schema import Schema
from vecinos.data.tables.cells import Cells
from vecinos.data.training.grouping import find_groups
from vecinos.engine.search.constrained import Keys
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, column_weights
from vecinos.model_selection.cross_validation import (
    CrossValidator,
    FoldMaker,
    LocalCrossValidator,
    Plan,
)
from vecinos.notices import Notice


class Backend:
    """Fits and cross-validates on rows in memory. `vecinos.dask` has a subclass for clusters."""

    notices: tuple[Notice, ...] = ()  # from reading the table
    # A test of other rows is checked against the user's `groups` and `time`, if they have a name.
    given_groups: Cells | None = None
    time_name: str | None = None

    def __init__(self, options: Options, schema: Schema, data: Partitions) -> None:
        self.options, self.schema, self.data = options, schema, data
        self.threads = data.threads(options.n_jobs)

    @property
    def dataset(self) -> Dataset:
        return self.data.dataset

    @cached_property
    def keys(self) -> Keys | None:
        constraints = self.options.constraints(self.schema.names)
        return KeyEncoder(constraints, self.dataset).keys if constraints else None

    @property
    def asked_columns(self) -> np.ndarray:
        """The positions of the columns that the user offers, to be measured or to constrain."""
        options, schema = self.options, self.schema
        constraints = options.constraints(schema.names)
        offered = np.flatnonzero(column_weights(options.column_weights, schema, constraints))
        texts = schema.texts if options.is_auto else []  # Auto tries phrases unasked.
        return np.unique([*offered, *constraints.columns, *texts]).astype(int)

    def group_rows(self, used: np.ndarray) -> None:
        """Find the rows that belong together, which all later folds then hold out together."""
        groups = find_groups(self.schema, self.data, used)
        self.data = Partitions([replace(self.dataset, groups=groups)])

    @property
    def groups(self) -> Lazy:
        return self.dataset.groups

    def ids(self, parameters: Parameters) -> list[int]:
        """Return the id columns of which grouped folds never train on a held-out row's value.

        They cannot help to predict a new row, so the cautious setting does without them, unless
        that would leave it no column.
        """
        counted = np.flatnonzero(parameters.column_weights).tolist()
        found = [at for at in self.schema.subjects if at in counted]
        if found:
            data = self.data
            are_nested = data.result(data.call(_lie_within, data.gather(found), self.groups))
            found = list(compress(found, are_nested))
        return found if len(found) < len(counted) else []

    def without_groups(self) -> "Backend":
        """Return a backend for rows of known groups, whose folds may part those groups."""
        return Backend(self.options, self.schema, Partitions([self.dataset.for_known_groups()]))

    def fit(self, parameters: Parameters) -> FittedKNN:
        return FittedKNN.of(self.options, parameters, self.dataset)

    def cross_validator(
        self, draw: FoldMaker, seed: int = 0, scored: np.ndarray | None = None
    ) -> CrossValidator | None:
        """Return a validator for the folds that `draw` makes.

        Return None if it makes none, or if no held-out row has an eligible neighbour. `seed`
        samples the rows to score, unless they are given as `scored`.
        """
        if (folds := draw(self.dataset)) is None:
            return None
        plan = Plan.of(self.dataset, folds, seed=seed, scored=scored, keys=self.keys)
        if self.keys and not any(map(len, plan.test_rows)):
            return None
        return LocalCrossValidator(plan, folds, self.dataset, self.threads, self.keys)


def _lie_within(columns: Dataset, groups: Groups | None) -> list[bool]:
    """Return, for each column, whether the rows of each of its values are all in one group."""
    if groups is None:
        return [False] * len(columns.schema.columns)
    found = []
    for cells in columns.values.T:
        is_filled = ~np.isnan(cells)
        pairs = cells[is_filled] * len(cells) + groups.codes[is_filled]
        found.append(len(np.unique(pairs)) == len(np.unique(cells[is_filled])))
    return found
