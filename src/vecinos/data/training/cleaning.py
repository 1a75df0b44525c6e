"""Applying the checks that need a table's encoded rows: identifiers, codes, outliers and leaks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from vecinos.data.checks.copies import fingerprints
from vecinos.data.checks.counters import depends_on_order, is_sorted
from vecinos.data.checks.leaks import Leak, find_leaks
from vecinos.data.checks.numbers import OddNumbers, missing_codes, suspect_columns
from vecinos.data.columns.base import LEAST_ROWS, Column
from vecinos.data.columns.categories import NominalColumn
from vecinos.data.columns.identifier import IdentifierColumn
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.columns.sequence import SequenceColumn
from vecinos.data.dataset import Dataset
from vecinos.data.order import holds_times
from vecinos.data.partitions import Partitions
from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Schema
from vecinos.data.training import notices
from vecinos.engine.distances.statistics import Moments
from vecinos.engine.points import widened
from vecinos.engine.search.threads import run_all, slices

# A table with more rows than this for each distinct one has few possible rows, and was not copied.
_MOST_COPIES = 10
_ROWS_FOR_SCREENING = 256
_ROWS_FOR_LEAKS = 20_000  # A cluster gathers this many rows in all.
_COLUMNS_FOR_COUNTERS = 50
_CELLS_PER_BATCH = 2**19


def cleaned(
    schema: Schema, data: Partitions, n_rows: int, threads: int
) -> tuple[Schema, Partitions]:
    """Return the schema with what the checks found in each column, and the rows recoded for it."""
    moments = Moments(*map(schema.coordinates.first, data.moments(threads)))
    head = data.result(data.call(_first_rows, data.parts[0]))
    changed = _copied_identifiers(schema, data, n_rows, moments, head) if schema.named else {}
    suspects = [at for at in suspect_columns(schema.columns, moments, head) if at not in changed]
    batches = [suspects[part] for part in slices(len(suspects), _CELLS_PER_BATCH // n_rows + 1)]
    found = run_all(
        lambda some: data.result(data.call(_odd_numbers, data.gather(some))), batches, threads
    )
    odd = dict(zip(suspects, chain.from_iterable(found), strict=True))
    codes = missing_codes(numbers.lone for numbers in odd.values())
    changed |= {at: numbers.applied_to(schema.columns[at], codes) for at, numbers in odd.items()}
    if schema.named:
        changed |= _times_and_counters(schema.with_columns(changed), data, moments, head)
    if all(column == schema.columns[at] for at, column in changed.items()):
        return schema, data
    checked = schema.with_columns(changed)
    return checked, data.holding(data.each(_recoded, schema=checked))


def report_table(schema: Schema, data: Partitions, n_rows: int) -> None:
    """Give notice of what the checks found in a table that `cleaned` returned."""
    notices.report_columns(schema.columns)
    if schema.named and schema.file_format is None:  # A file's reader gives its own notice.
        notices.report_doubtful_categories(schema.columns, n_rows)
    if schema.target:
        notices.report_leaks(leaks_in(data), schema)


def leaks_in(data: Partitions) -> list[Leak]:
    most = data.gather_limit(_ROWS_FOR_LEAKS) // len(data) + 1
    return data.reduce(_some_rows, _leaks, most=most)


def _copied_identifiers(
    schema: Schema, data: Partitions, n_rows: int, moments: Moments, head: np.ndarray
) -> dict[int, Column]:
    """Find, by position, the identifiers that were missed because copied rows repeat them."""
    least_distinct = max(LEAST_ROWS, n_rows / _MOST_COPIES)
    # A suspect holds whole numbers whose range, with a blank, has room for enough distinct values.
    has_room = 2 * (moments.high - moments.low + 2) > min(least_distinct, _ROWS_FOR_SCREENING)
    suspects = [
        at
        for at in np.flatnonzero(has_room & ~(np.floor(head) < head).any(axis=0)).tolist()
        if isinstance(schema.columns[at], NumberColumn | NominalColumn)
        and not (schema.columns[at].declared or schema.columns[at].is_sequence)
        and schema.columns[at].symbol is None
    ]
    if not suspects:
        return {}
    distinct = data.kept(data.call(_distinct_rows, data.each(_fingerprints)))
    if not least_distinct <= data.result(data.call(len, distinct)) < n_rows:
        return {}
    found = {
        at: data.result(data.call(_as_identifier, data.gather([at]), distinct)) for at in suspects
    }
    identifiers = {at: column for at, column in found.items() if column}
    return identifiers if len(identifiers) < len(schema.usable) else {}


def _times_and_counters(
    schema: Schema, data: Partitions, moments: Moments, head: np.ndarray
) -> dict[int, Column]:
    """Find, by position, the numbers that are times, and the counters that only name the rows."""
    times, counters = {}, []
    for at in np.flatnonzero(~(np.floor(head) < head).any(axis=0)).tolist():
        column = schema.columns[at]
        if not isinstance(column, NumberColumn) or column.declared or column.missing_code:
            continue
        numbers = np.append(head[:, at], [moments.low[at], moments.high[at]])
        if column.symbol is None and holds_times(column.name, numbers[numbers == numbers]):
            times[at] = SequenceColumn(column.name, outliers=column.outliers, style=column.style)
        elif column.is_sequence:
            counters.append(at)
    # With no target, a counter must tell something about another column.
    others = [] if schema.target else [at for at in schema.usable.tolist() if at not in counters]
    identifiers = {}
    for at in counters:
        rows = data.gather(sorted([at, *others[:_COLUMNS_FOR_COUNTERS]]))
        options = {"name": schema.columns[at].name, "keeps_names": data.is_local}
        if identifier := data.result(data.call(_idle_counter, rows, **options)):
            identifiers[at] = identifier
    return times | (identifiers if len(identifiers) < len(schema.usable) else {})


def _idle_counter(rows: Dataset, *, name: str, keeps_names: bool) -> Column | None:
    """Return a counter as an identifier if the target is sorted by it, or is unrelated to it."""
    schema, position = rows.schema, rows.schema.names.index(name)
    cells = rows.column(position)
    filled = np.flatnonzero(cells == cells)
    distinct, first = np.unique(cells[filled], return_index=True)
    order = filled[first]
    if schema.target:
        columns = [(rows.y[order], schema.target.has_classes)]
    else:
        values = schema.coordinates.first(rows.values_at(order)).T
        columns = [(values[at], c.measured_as == "nominal") for at, c in enumerate(schema.columns)]
        del columns[position]
    if depends_on_order(columns) and not (schema.target and is_sorted(*columns[0])):
        return None
    return IdentifierColumn.of_numbers(name, distinct if keeps_names else distinct[:0])


def _fingerprints(dataset: Dataset) -> np.ndarray:
    return fingerprints(dataset.cells, dataset.y)


def _distinct_rows(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return the position of one row for each distinct fingerprint."""
    hashes = np.concatenate(parts)
    if np.diff(np.sort(hashes)).all():
        return np.arange(len(hashes))
    return np.unique(hashes, return_index=True)[1]


def _as_identifier(whole: Dataset, distinct_rows: np.ndarray) -> Column | None:
    (column,), some = whole.schema.columns, whole.values[distinct_rows[:_ROWS_FOR_SCREENING], 0]
    if 2 * len(np.unique(some)) <= len(some) or (some % 1 > 0).any():
        return None
    found = IdentifierColumn.in_place_of(column, whole.values[distinct_rows, 0])
    return found and replace(found, holds_phrases=column.holds_phrases)


def _first_rows(dataset: Dataset) -> np.ndarray:
    return dataset.schema.coordinates.first(dataset.values_at(slice(_ROWS_FOR_SCREENING)))


def _odd_numbers(whole: Dataset) -> list[OddNumbers]:
    found = []
    for at, column in enumerate(whole.schema.columns):
        cells = np.ascontiguousarray(whole.cells[:, at], np.result_type(whole.cells, np.float32))
        distinct, counts = np.unique(cells[cells == cells], return_counts=True)
        found.append(OddNumbers.of(column, widened(distinct), counts))
    return found


def _recoded(dataset: Dataset, *, schema: Schema) -> Dataset:
    """Return the rows as the checked `schema` encodes them."""
    values = dataset.cells
    for at, (old, new) in enumerate(zip(dataset.schema.columns, schema.columns, strict=True)):
        was_counter = old.is_number and new.is_identifier
        if was_counter or new.missing_code is not None:
            values = values.astype(np.float64) if values is dataset.cells else values
            cells = values[:, schema.coordinates.place(at)]
            if was_counter:  # Adding 0 times the cells keeps the blanks.
                cells[:] = np.searchsorted(np.array(new.levels, float), cells) + 0 * cells
            else:
                cells[:] = new.recoded(cells)
    return replace(dataset, schema=schema, cells=values)


def _some_rows(dataset: Dataset, *, most: int) -> Dataset:
    return dataset if len(dataset) <= most else dataset.take(sample_rows(len(dataset), most))


def _leaks(parts: Sequence[Dataset]) -> list[Leak]:
    rows = Dataset.concatenate(parts)
    schema, cells = rows.schema, rows.schema.coordinates.first(rows.cells)
    return find_leaks(schema.columns, cells, rows.y, schema.y.has_classes)
