"""Fitting and cross-validating on rows that stay on the workers."""

from functools import cached_property
from typing import Any

import numpy as np

from vecinos.dask.cross_validation import DrawnFolds, ShardedCrossValidator
from vecinos.dask.model import ShardedIndex, ShardedModel, compile_engine
from vecinos.dask.neighbors import merged_aggregator
from vecinos.dask.partitions import raw_partitions
from vecinos.dask.statistics import check_mergeable
from vecinos.data.dataset import Totals
from vecinos.data.partitions import Lazy
from vecinos.data.schema import FileFormat
from vecinos.data.training.grouping import find_groups
from vecinos.data.training.reading import read_dataset
from vecinos.errors import VecinosError, option_name
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, check_k
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import CrossValidator, FoldMaker
from vecinos.model_selection.training import check_target_is_given
from vecinos.notices import record


class ClusterBackend(Backend):
    _groups: Lazy = None  # The task that finds which rows are held out together.

    @cached_property
    def totals(self) -> Totals:
        return self.data.reduce(Totals.of, Totals.merged)

    def group_rows(self, used: np.ndarray) -> None:
        self._groups = find_groups(self.schema, self.data, used)

    def fit(self, parameters: Parameters) -> FittedKNN:
        check_k(parameters.n_neighbors, self.totals.n_rows)
        check_mergeable(parameters)
        index = ShardedIndex(self.data, self.schema, parameters, self.totals)
        # Wait for the shards' indexes, so that any error is raised by fitting, not by predicting.
        index.shards.reduce(id, len)
        aggregator = index.data.result(merged_aggregator(index.data, parameters, self.schema.y))
        derived = {"totals": self.totals}
        return ShardedModel(
            self.options, parameters, self.schema, index.data, index, aggregator, derived=derived
        )

    def cross_validator(
        self, draw: FoldMaker, seed: int = 0, scored: np.ndarray | None = None
    ) -> CrossValidator | None:
        """Draw the folds on one worker, which gathers the whole target and the dates for that."""
        data, rows = self.data, self.data.gather(self.schema.dates)
        drawn = data.kept(
            data.call(DrawnFolds.of, rows, self._groups, draw=draw, seed=seed, scored=scored)
        )
        plan, notices = data.result(data.call(DrawnFolds.for_the_client, drawn))
        record(*notices)
        return plan and ShardedCrossValidator(
            plan, drawn, data, self.schema, self.totals, self.threads
        )


def on_the_cluster(
    options: Options,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    file_format: FileFormat | None = None,
) -> ClusterBackend:
    """Read and check a table on the workers, and return the backend that trains on it."""
    check_target_is_given(options, y)
    for name in ("same", "earlier"):
        if getattr(options, name) is not None:
            raise VecinosError(
                f"{option_name(name)} is not available for a model whose rows are in shards; "
                "train on a table in memory"
            )
    columns = {"y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    raw = raw_partitions(X, options.has_classes, **columns)
    compile_engine()
    try:
        schema, data = read_dataset(raw, options.column_types, options.positive, file_format)
    except VecinosError:
        raise
    except (KeyError, ValueError) as error:  # Dask may fail before our checks can run.
        raise VecinosError(
            "Dask cannot compute a partition of the table, as happens when the partitions' columns "
            f"disagree: {type(error).__name__}: {error}"
        ) from error
    return ClusterBackend(options, schema, data)
