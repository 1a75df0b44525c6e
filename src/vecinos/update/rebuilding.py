"""Recording what a model derived from its rows, and building it again on other rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vecinos.auto.adjusted import Adjusted
from vecinos.auto.bounds import prediction_bounds
from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.order import trained_order
from vecinos.data.as_trained import AsTrained, Batch, Scale
from vecinos.data.dataset import Dataset
from vecinos.data.order import find_order
from vecinos.data.partitions import Partitions
from vecinos.engine.distances.registry import saved_statistics
from vecinos.model.fitted import FittedKNN, Setting
from vecinos.model.identity import model_id


def recorded(model: FittedKNN) -> Dataset:
    """Return the model's rows with their `as_trained`, which is recorded at the first change."""
    dataset, target, used = model.dataset, model.schema.target, model.parameters.used
    if dataset.as_trained:
        return dataset
    settings = {
        (one.parameters.metric, one.parameters.scale): one
        for one in (model, *model.familiar.values())
    }
    order = find_order(dataset, {model.schema.names[at] for at in used})
    # The times of a few dates are the codes of their levels, which removing a row can change.
    has_times = order and not model.schema.columns[model.schema.names.index(order.name)].levels
    has_bounds = model.learned and not model.schema.y.has_classes
    as_trained = AsTrained(
        scales=tuple(map(_scale, settings.values())),
        class_sizes=dataset.class_sizes if target and target.has_classes else np.empty(0),
        mean_weight=dataset.mean_weight,
        bounds=np.array(prediction_bounds(dataset.y)) if has_bounds else None,
        naming_columns=tuple(dataset.naming_columns),
        n_levels=tuple(len(column.levels) for column in model.schema.columns),
        order_columns=order.columns if order else (),
        last_period=float(np.nanmax(order.times)) if order and has_times else None,
        tie_order=None,
        batches=(Batch(dataset.n_rows_given, len(dataset)),),
        model_id=model_id(model),
    )
    return replace(dataset, as_trained=as_trained)


def _scale(model: FittedKNN) -> Scale:
    parameters, vote = model.parameters, model.aggregator
    names = tuple(parameters.used.tolist()), parameters.metric, parameters.scale
    if not isinstance(vote, Adjusted):
        return Scale(*names, saved_statistics(model.index.metric))
    return Scale(*names, saved_statistics(vote.blend.metric), *vote.blend.blanks_that_match)


def with_tie_order(model: FittedKNN) -> FittedKNN:
    """Return a kriging model with its `tie_order`, which must be recorded before rows go."""
    if not isinstance(model.learned, LearnedKriging):
        return model
    dataset = recorded(model)
    assert dataset.as_trained is not None
    order = trained_order(dataset, model.parameters.used)
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    dataset = replace(dataset, as_trained=replace(dataset.as_trained, tie_order=places))
    return replace(model, data=Partitions([dataset]))


def rebuilt(
    model: FittedKNN, dataset: Dataset, change: Callable[[Setting], Setting] | None = None
) -> FittedKNN:
    """Return the model on other rows, with each of its settings passed through `change`.

    Without one, the rows must be the model's own followed by new ones.
    """
    before, change = None if change else model.aggregator, change or (lambda setting: setting)
    parameters, learned, decision, result = change(model.setting)
    fitted = FittedKNN.of(model.options, parameters, dataset, learned, before)
    fitted = replace(fitted, decision=decision, cv_result=result, notices=model.notices)
    fitted = replace(fitted, test=model.test, peers=model.peers)
    return fitted.with_familiar({at: change(one.setting) for at, one in model.familiar.items()})
