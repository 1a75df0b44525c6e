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
from vecinos.dask.index import ShardedIndex, compile_engine
from vecinos.dask.partitions import ClusterPartitions
from vecinos.dask.statistics import check_mergeable
from vecinos.dask.tasks import compute, later
from vecinos.data.dataset import Dataset
from vecinos.data.schema import Schema
from vecinos.errors import VecinosError
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters
from vecinos.persistence import folder, format_1, format_2
from vecinos.persistence.document import Malformed, require, with_arrays_loaded, with_arrays_stored

FilePath = str | os.PathLike[str]


def save_folder(model: FittedKNN, path: FilePath) -> None:
    """Whole or not at all. Each worker writes its shards, so all must see the folder."""
    # A sharded model names no neighbour, so it keeps no identifier.
    nameless = {at: replace(model.schema.columns[at], levels=()) for at in model.schema.identifiers}
    head = {
        "model": format_2.write_model(model, model.schema.with_columns(nameless)),
        "totals": format_2.write_totals(model.totals),
    }
    with folder.drafting(located(path)) as (draft, document):
        document |= with_arrays_stored(head, partial(folder.store, draft))
        document["shards"] = compute(*model.data.each(_write_shard, home=draft))


def _write_shard(dataset: Dataset, *, home: Path) -> Any:
    rows = replace(dataset.without_names(dataset.schema.identifiers), groups=None)
    return with_arrays_stored(format_2.write_rows(rows), partial(folder.store, home))


def describe_folder(path: FilePath) -> FittedKNN:
    """A model that can be described, and does not predict. No shard is read."""
    home = located(path)
    document = folder.read_document(home)
    with _reading(home):
        head = {key: part for key, part in document.items() if key != "shards"}
        head, is_old = (
            with_arrays_loaded(head, partial(folder.fetch, home)),
            head["format_version"] == 1,
        )
        if is_old:
            head = {
                "model": format_1.model(head["model"]),
                "totals": format_1.totals(head["census"], head["model"]),
            }

        def with_rows(
            options: Options, parameters: Parameters, schema: Schema, learned: Learned | None
        ) -> FittedKNN:
            require(options.has_target and learned is None, "estimator")
            check_mergeable(parameters)
            totals = format_2.read_totals(head["totals"], schema)
            where = {
                "home": home.resolve(),
                "schema": schema,
                "old_rows": totals.n_rows_given if is_old else None,
            }
            data = ClusterPartitions(
                [later(_read_shard, entry=entry, **where) for entry in document["shards"]]
            )
            index = ShardedIndex(data, schema, parameters, totals)
            return FittedKNN(options, parameters, schema, data, index, derived={"totals": totals})

        return format_2.read_model(head["model"], with_rows)


def load_folder(path: FilePath) -> FittedKNN:
    """The workers read the shards, and index them again."""
    saved = describe_folder(path)
    with _reading(located(path)):
        require(len(saved.data), "count of rows")
    backend = ClusterBackend(saved.options, saved.schema, saved.data.holding(saved.data.parts))
    n_rows = backend.totals.n_rows
    with _reading(located(path)):
        require(n_rows == saved.totals.n_rows, "count of rows")
    compile_engine()
    return replace(
        backend.fit(saved.parameters), decision=saved.decision, cv_result=saved.cv_result
    )


def _read_shard(*, entry: Any, home: Path, schema: Schema, old_rows: int | None) -> Dataset:
    """`old_rows` is the number of rows given, if the shard is of format 1."""
    with _reading(home):
        rows = with_arrays_loaded(entry, partial(folder.fetch, home))
        return format_2.read_rows(
            rows if old_rows is None else format_1.shard(rows, old_rows), schema
        )


@contextmanager
def _reading(home: Path) -> Iterator[None]:
    try:
        yield
    except (Malformed, LookupError, TypeError, ValueError, AttributeError) as error:
        cause = error if isinstance(error, Malformed | VecinosError) else "its model.json is wrong"
        raise VecinosError(
            f"the model folder {str(home)!r} is damaged, or not on a disk that all workers "
            f"share: {cause}"
        ) from error
