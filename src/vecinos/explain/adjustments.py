"""Each column's part of the amount by which Auto adjusts a voter."""

import numpy as np

from vecinos.auto.adjusted import Adjusted
from vecinos.auto.attribution import gaps_by_coordinate
from vecinos.data.queries import Queries
from vecinos.engine.search.threads import batches
from vecinos.explain.places import place_names
from vecinos.model.fitted import FittedKNN, once
from vecinos.model.voting.voters import Voters
from vecinos.notices import Notice, record

_TERMS_PER_BATCH = 2**18
_YEARS = 1500, 2200


def column_adjustments(
    model: FittedKNN, queries: Queries, voters: Voters, outputs: np.ndarray
) -> np.ndarray:
    """Return a row for each voter that sums to its adjustment, with a column for each one `used`.

    `outputs` has each query's predicted class, whose probability is adjusted, or 0 for a number.
    """
    found = np.zeros((len(voters.rows), len(model.parameters.used)))
    coordinates = model.reader.encoder.coordinates
    is_measured = ~queries.gets_overall_vote[voters.queries]
    for setting, rows in model.routes(queries):
        aggregator, index = setting.aggregator, setting.local_index
        if not (isinstance(aggregator, Adjusted) and aggregator.trend and aggregator.strength):
            continue
        trend, values = aggregator.trend, queries.values.copy()
        values[rows] = index.clamped(queries.take(rows))
        entries = np.flatnonzero(np.isin(voters.queries, rows) & is_measured)
        width = max(*trend.slopes.shape, values.shape[1])
        for part in batches(len(entries), width, _TERMS_PER_BATCH):
            own, theirs = voters.queries[entries[part]], index.values_at(voters.rows[entries[part]])
            gaps = gaps_by_coordinate(trend, aggregator.blend, values[own], theirs, outputs[own])
            found[entries[part]] += aggregator.strength * coordinates.summed(gaps)
    return found


@once
def amount_columns(model: FittedKNN) -> frozenset[str]:
    """Name the numbers of which a row can have "more": not years, latitudes or longitudes."""
    moments, encoder = model.index.metric.statistics.moments, model.reader.encoder
    lows, highs = map(encoder.coordinates.first, (moments.low, moments.high))
    return frozenset(
        column.name
        for column, low, high in zip(encoder.columns, lows, highs, strict=True)
        if column.measured_as == "numeric"
        and not (column.name in place_names(model) or _YEARS[0] <= low <= high <= _YEARS[1])
    )


def report_if_unadjusted(model: FittedKNN) -> None:
    """Say why the adjustments that a user asked for are all 0."""
    if not model.is_adjusted:
        record(Notice("not_adjusted"))
