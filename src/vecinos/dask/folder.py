"""Saving a sharded model as a folder, and loading it. Nothing in the folder is ever run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vecinos.atomic import located
from vecinos.dask import estimators, storage
from vecinos.dask.core import Outline, ShardedCore, compile_engine
from vecinos.dask.estimators import ShardedEstimator
from vecinos.dask.shards import Shard, Shards
from vecinos.dask.tasks import compute, later, persist
from vecinos.dask.tuning import FoldOutline
from vecinos.errors import VecinosError
from vecinos.features.census import Census
from vecinos.features.training import Training
from vecinos.modelfile import checks
from vecinos.modelfile.codec import Malformed, decode, encode
from vecinos.modelfile.contents import Contents, restored_parameter
from vecinos.modelfile.format_1 import migrated
from vecinos.resampling.folds import Folds

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class _Rows:
    """What a shard has of its own."""

    values: np.ndarray
    row_numbers: np.ndarray
    targets: np.ndarray
    sample_weight: np.ndarray | None


def save(model: ShardedEstimator, path: FilePath) -> None:
    """Write a folder, whole or not at all. Each worker writes its shards, so all must see it."""
    if not isinstance(model, ShardedEstimator):
        raise VecinosError(
            f"only the estimators of vecinos.dask are saved as shards, and this is a "
            f"{type(model).__module__}.{type(model).__name__}; use vecinos.save"
        )
    model._fitted  # noqa: B018
    contents = Contents.of(model._without_shards().set_params(**model.get_params(deep=False)))
    if tuning := getattr(model, "tuning_", None):
        folds = Folds(tuning.folds.description, tuning.folds.rows, tuning.folds.splits)
        contents = replace(contents, tuning=replace(tuning, folds=folds))
    with storage.drafting(located(path)) as (draft, document):
        document["model"] = encode(contents, partial(storage.store, draft))
        document["census"] = encode(model._core.census, partial(storage.store, draft))
        document["shards"] = compute(*model._core.shards.each(_write_shard, folder=draft))


def _write_shard(training: Training, *, folder: Path) -> Any:
    rows = _Rows(training.values, training.row_numbers, training.y.values, training.sample_weight)
    return encode(rows, partial(storage.store, folder))


def load(path: FilePath) -> Any:
    """The model that `save` wrote. The workers read the shards, and index them again."""
    folder = located(path)
    document = storage.read_document(folder)
    with _reading(folder):
        contents, census = _read_head(folder, document)
        columns = contents.training.take(np.arange(0))
        reads = [
            later(_read_shard, folder=folder.resolve(), entry=entry, like=columns)
            for entry in document["shards"]
        ]
    shards = Shards(persist(*reads))
    sizes = compute(*shards.each(len))
    with _reading(folder):
        checks.require(sum(sizes) == census.rows, "count of rows")
    compile_engine()
    return _model(contents, ShardedCore(contents.training, contents.setting, census, shards))


def load_outline(path: FilePath) -> Any:
    """A model that describes itself and does not predict. No shard is read."""
    folder = located(path)
    document = storage.read_document(folder)
    with _reading(folder):
        contents, census = _read_head(folder, document)
        return _model(contents, Outline(contents.training, contents.setting, census))


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (Malformed, LookupError, TypeError, ValueError) as error:
        cause = error if isinstance(error, Malformed | VecinosError) else "its model.json is wrong"
        raise VecinosError(
            f"the model folder {str(folder)!r} is damaged, or not on a disk that all workers "
            f"share: {cause}"
        ) from error


def _read_head(folder: Path, document: dict[str, Any]) -> tuple[Contents, Census]:
    contents = decode(
        Contents,
        migrated(document["model"]) if document["format_version"] == 1 else document["model"],
        partial(storage.fetch, folder),
    )
    census = decode(Census, document["census"], partial(storage.fetch, folder))
    checks.require(hasattr(estimators, contents.estimator), "estimator")
    training, tuning = contents.training, contents.tuning
    checks.require(
        census.blanks.shape == census.largest.shape == (len(training.columns),), "census"
    )
    checks.require(len(census.class_sizes) == len(training.y.labels or ()), "class sizes")
    # The checks of a model file apply to the outline, once it has blanks for values.
    blanks = np.broadcast_to(np.nan, (len(training), len(training.columns)))
    rows = replace(training, values=blanks, rows_given=len(training))
    tuning = tuning and replace(tuning, folds=Folds("", len(training), leaves_one_out=True))
    checks.check(replace(contents, training=rows, tuning=tuning))
    return contents, census


def _read_shard(*, folder: Path, entry: Any, like: Training) -> Shard:
    with _reading(folder):
        rows = decode(_Rows, entry, partial(storage.fetch, folder))
        training = replace(
            like,
            values=rows.values,
            row_numbers=rows.row_numbers,
            target=replace(like.y, values=rows.targets),
            sample_weight=rows.sample_weight,
        )
        checks.check_rows(training)
        checks.require(rows.targets.dtype == like.y.values.dtype, "target")
        if like.y.labels is None:
            checks.require_numbers(rows.targets, (len(training),), "target")
        else:
            checks.require_positions(rows.targets, len(like.y.labels), "target", len(training))
    return Shard(training)


def _model(contents: Contents, core: Outline) -> Any:
    parameters = {name: restored_parameter(value) for name, value in contents.parameters.items()}
    model = getattr(estimators, contents.estimator)(**parameters)._install(core, contents.positive)
    if tuning := contents.tuning:
        model._install_tuning(replace(tuning, folds=FoldOutline(**vars(tuning.folds))))
    return model
