"""Saving a sharded model as a folder, and loading it. Nothing in the folder is ever run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vecinos.atomic import located
from vecinos.dask.backend import ClusterBackend
from vecinos.dask.model import ShardedIndex, ShardedModel, compile_engine
from vecinos.dask.partitions import ClusterPartitions
from vecinos.dask.statistics import check_mergeable
from vecinos.dask.tasks import compute, later
from vecinos.data.dataset import Dataset
from vecinos.data.schema import Schema
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters
from vecinos.persistence import folder, migration
from vecinos.persistence.document import (
    Document,
    require,
    with_arrays_loaded,
    with_arrays_stored,
)
from vecinos.persistence.reading import read_model, read_rows, read_totals
from vecinos.persistence.writing import write_model, write_rows, write_totals
from vecinos.phrase import N_

FilePath = str | os.PathLike[str]


def save_folder(model: FittedKNN, path: FilePath) -> None:
    """Save the model whole or not at all. Each worker writes its shards, so all need the folder."""
    # A sharded model names no neighbour, so it keeps no identifier.
    erased = model.schema.unread_ids(model.parameters.used)
    nameless = {at: replace(model.schema.columns[at], levels=()) for at in erased}
    head = {
        "model": write_model(model, model.schema.with_columns(nameless)),
        "totals": write_totals(model.totals),
    }
    with folder.drafting(located(path)) as (draft, document):
        document |= with_arrays_stored(head, partial(folder.store, draft))
        document["shards"] = compute(*model.data.each(_write_shard, home=draft, erased=erased))


def _write_shard(dataset: Dataset, *, home: Path, erased: list[int]) -> Any:
    rows = replace(dataset.without_names(erased), groups=None)
    return with_arrays_stored(write_rows(rows), partial(folder.store, home))


def describe_folder(path: FilePath) -> FittedKNN:
    """Return a model that can be described but cannot predict, without reading any shard."""
    home = located(path)
    return _described(home, folder.read_document(home))


def _described(home: Path, document: Document) -> FittedKNN:
    def with_rows(
        options: Options, parameters: Parameters, schema: Schema, learned: Learned | None
    ) -> FittedKNN:
        require(options.has_target and learned is None, "estimator")
        check_mergeable(parameters)
        totals = read_totals(document["totals"], schema)
        read = partial(later, _read_shard, home=home.resolve(), schema=schema)
        data = ClusterPartitions([read(entry=entry) for entry in document["shards"]])
        index = ShardedIndex(data, schema, parameters, totals)
        return ShardedModel(options, parameters, schema, data, index)

    with _reading(home):
        # The arrays of the shards are left for the workers to load.
        head = with_arrays_loaded(document | {"shards": None}, partial(folder.fetch, home))
        document = migration.upgraded(head | {"shards": document["shards"]})
        return read_model(document["model"], with_rows)


def load_folder(path: FilePath) -> FittedKNN:
    """Load a model, whose shards the workers read and index again."""
    home = located(path)
    document = folder.read_document(home)
    saved = _described(home, document)
    with _reading(home):
        require(len(saved.data), "count of rows")
    backend = ClusterBackend(saved.options, saved.schema, saved.data.holding(saved.data.parts))
    n_rows = backend.totals.n_rows
    with _reading(home):
        require(n_rows == saved.totals.n_rows, "count of rows")
    compile_engine()
    model = replace(
        backend.fit(saved.parameters),
        decision=saved.decision,
        cv_result=saved.cv_result,
        notices=saved.notices,
    )
    return migration.with_derived_notices(model, document)


def _read_shard(*, entry: Any, home: Path, schema: Schema) -> Dataset:
    with _reading(home):
        return read_rows(with_arrays_loaded(entry, partial(folder.fetch, home)), schema)


@contextmanager
def _reading(home: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = error.message if isinstance(error, VecinosError) else N_("its model.json is wrong")
        raise VecinosError(
            "the model folder {home!r} is damaged, or not on a disk that all workers share: "
            "{cause}",
            home=str(home),
            cause=cause,
        ) from error
