"""Writing, reading and checking what a model keeps of its training once its rows have changed."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import asdict

from vecinos.data.as_trained import AsTrained, Batch, Scale
from vecinos.data.dataset import Dataset
from vecinos.engine.distances.statistics import Moments, SavedStatistics
from vecinos.persistence import format_3 as saved
from vecinos.persistence.document import require

_PART = "record of training"


def write_as_trained(as_trained: AsTrained | None) -> saved.AsTrained | None:
    if as_trained is None:
        return None
    keys: dict[str, Any] = {"scales": tuple(map(_saved, as_trained.scales))}
    return saved.AsTrained(**vars(as_trained) | keys)


def _saved(scale: Scale) -> saved.Scale:
    statistics = scale.statistics
    return saved.Scale(
        columns=scale.columns,
        metric=scale.metric,
        scale=scale.scale,
        moments=np.array(statistics.moments),
        quartiles=statistics.quartiles,
        with_blanks=statistics.with_blanks.astype(np.uint8),
        mean_gaps=statistics.mean_gaps,
        ranks=tuple(
            saved.Ranks(at, knots, statistics.counts[at]) for at, knots in statistics.knots.items()
        ),
        whitening=statistics.whitening,
        blank_columns=scale.blank_columns,
        emptiness=scale.emptiness,
    )


def with_as_trained(dataset: Dataset, part: saved.AsTrained | None) -> Dataset:
    """Return the rows with their `as_trained`, having checked that it suits them."""
    if part is None:
        return dataset
    batches, schema = tuple(Batch(*one) for one in part.batches), dataset.schema
    keys: dict[str, Any] = {"scales": tuple(map(_scale, part.scales)), "batches": batches}
    as_trained = AsTrained(**asdict(part) | keys)
    ends = [0, *(batch.end for batch in batches)]
    require(ends[-1] == dataset.n_rows_given and (np.diff(dataset.row_numbers) > 0).all(), _PART)
    sizes = np.diff(np.searchsorted(dataset.row_numbers, ends))
    require(all(0 <= n <= one.n_rows > 0 for n, one in zip(sizes, batches, strict=True)), _PART)
    n_classes = len(schema.target.labels or ()) if schema.target else 0
    require(part.class_sizes.shape == (n_classes,) and (part.class_sizes > 0).all(), _PART)
    require(0 < part.mean_weight < np.inf and len(part.n_levels) == len(schema.columns), _PART)
    require(all(0 <= at < len(schema.columns) for at in part.naming_columns), _PART)
    require(part.tie_order is None or part.tie_order.shape == (sizes[0],), _PART)
    require(part.bounds is None or part.bounds.shape == (2,), _PART)
    return replace(dataset, as_trained=as_trained)


def _scale(part: saved.Scale) -> Scale:
    width = len(part.with_blanks)
    require(part.moments.shape == (5, width) and part.quartiles.shape == (3, width), _PART)
    require(part.mean_gaps.shape in ((0,), (width,)), _PART)
    numbers = [part.moments, part.quartiles, part.mean_gaps, *(one.knots for one in part.ranks)]
    require(all(np.isfinite(one).all() for one in numbers), _PART)
    for one in part.ranks:
        require(one.counts.shape == one.knots.shape and (one.counts > 0).all(), _PART)
        require(0 <= one.column < width and one.counts.sum() == part.moments[0, one.column], _PART)
    statistics = SavedStatistics(
        Moments(*part.moments),
        part.quartiles,
        part.with_blanks.astype(bool),
        part.mean_gaps,
        {one.column: one.knots for one in part.ranks},
        {one.column: one.counts for one in part.ranks},
        part.whitening,
    )
    return Scale(
        part.columns, part.metric, part.scale, statistics, part.blank_columns, part.emptiness
    )
