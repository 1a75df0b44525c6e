"""Reading new rows as the training rows were read, and joining them to those."""

from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.data.as_trained import Batch
from vecinos.data.checks.copies import fingerprints
from vecinos.data.columns.base import Column, encode_levels
from vecinos.data.columns.bounds import with_bounds
from vecinos.data.dataset import Dataset, Groups, renumbered
from vecinos.data.encoding import Encoder, is_missing, positions_in
from vecinos.data.places import check_on_the_globe
from vecinos.data.query_notices import gathering_notices
from vecinos.data.schema import Target
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.frames import Frame
from vecinos.data.targets import as_numbers, check_length, class_codes, column_cells, read_weights
from vecinos.data.training.notices import report_coded, report_unlabelled
from vecinos.engine.points import storage_type
from vecinos.errors import VecinosError, listing, option_name, row_name
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.far_targets import far_targets
from vecinos.notices import Notice, record
from vecinos.phrase import N_, Nn_, join
from vecinos.update.levels import find_ids, is_erased, levels_like, with_new_levels
from vecinos.update.rebuilding import recorded

_NAMED = 5  # A notice names at most this many rows or cells.
_LEAST_INCLUDED = 10


def with_rows(model: FittedKNN, frame: Frame, y: Any, sample_weight: Any) -> Dataset:
    """Return the model's rows followed by those of a table, or refuse a table that it has."""
    if not len(frame):
        raise VecinosError("the table is empty: it has no rows to add")
    old, schema = recorded(model), model.schema
    assert old.as_trained is not None
    targets, is_kept = _targets(schema.target, y, len(frame))
    weights = _weights(old, sample_weight, len(frame))
    kept = np.flatnonzero(is_kept if weights is None else is_kept & (weights > 0))
    if not len(kept):
        raise VecinosError("there is nothing to add: no row has a target and a weight above zero")

    pairs, naming = zip(schema.columns, _cells(model, frame), strict=True), old.naming_columns
    encoded = []
    for at, (column, given) in enumerate(pairs):
        cells = given if len(kept) == len(frame) else given.take(kept)
        reading = column.read(cells) if cells.levels else None
        column = with_bounds(column, cells, reading, old.n_rows_given)
        encoded.append(_encoded(column, cells, kept, at in naming))
    schema = replace(schema, columns=tuple(column for column, _ in encoded))
    values = np.column_stack([values for _, values in encoded])
    n_given = old.n_rows_given + len(frame)
    new = Dataset(schema, values, old.n_rows_given + kept, n_given, targets[kept])
    if model.location:
        places = np.column_stack([new.column(at) for at in model.location])
        check_on_the_globe(places, [schema.names[at] for at in model.location], kept)
    known, added = _fingerprints(old), _fingerprints(new)
    _refuse_an_earlier_batch(old, known, added)
    _refuse_repeated_ids(old, new, np.append(known, added))
    _report_repeats(known, added)

    if weights is not None:
        weights = np.append(old.weights, weights[kept])
    batches = *old.as_trained.batches, Batch(n_given, len(kept))
    joined = Dataset(
        schema,
        np.concatenate([old.cells, _narrowed(values, old.cells.dtype)]),
        np.append(old.row_numbers, new.row_numbers),
        n_given,
        np.append(old.y, new.y),
        weights,
        time=None if old.time is None else np.append(old.time, np.full(len(new), np.nan)),
        row_names=_row_names(old, frame),
        as_trained=replace(old.as_trained, batches=batches),
    )
    _report_odd_rows(model, joined, kept)
    return replace(joined, groups=old.groups and _groups(old.groups, joined, model.parameters.used))


def _targets(target: Target | None, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the encoded targets, and a mask of the rows that have one."""
    if target is None:
        return np.zeros(n_rows), np.ones(n_rows, bool)
    if y is None:
        raise VecinosError("the rows to add need {target}; pass it as y", target=target.called)
    name, cells = column_cells(y, "y")
    check_length(Target(name).called, len(cells.data), n_rows)
    if target.labels is None:
        values = as_numbers(cells, target.column)
        is_blank, is_left_out = np.isnan(values), is_missing(values, target.missing_code)
    else:
        values, is_blank = class_codes(cells, target.labels), cells.blank
        if (is_new := (values < 0) & ~is_blank).any():
            codes, labels = cells.coded
            new = listing(labels[code] for code in np.unique(codes[is_new]))
            raise VecinosError(
                "{target} holds {new}, first in {row}, and the model's classes are {values}; no "
                "row was added, since a new class takes training the model again",
                target=target.called,
                new=new,
                row=row_name(int(is_new.argmax())),
                values=listing(target.labels),
            )
        is_left_out = is_blank
    if is_blank.any() and not is_left_out.all():
        report_unlabelled(int(is_blank.sum()), name)
    if target.missing_code is not None and (n_coded := int((is_left_out & ~is_blank).sum())):
        report_coded(n_coded, name, target.missing_code)
    return values, ~is_left_out


def _weights(old: Dataset, sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is not None:
        return read_weights(sample_weight, n_rows)
    if (old.weights != 1).any():
        raise VecinosError(
            "the model's rows have weights, so the rows to add need them too; pass {sample_weight}",
            sample_weight=option_name("sample_weight"),
        )
    return None if old.sample_weight is None else np.ones(n_rows)


def needed_columns(model: FittedKNN) -> list[int]:
    """Return the columns that a table of new rows must have. Any other may be left blank."""
    return sorted({*model.parameters.input_columns, *model.naming_columns})


def _cells(model: FittedKNN, frame: Frame) -> list[Cells]:
    """Return the table's cells for each of the model's columns."""
    columns = model.schema.columns
    if not (model.schema.named and frame.named):
        positions = model.reader.positions(frame, list(range(len(columns))))
        return [frame.cells(at, column.name) for at, column in zip(positions, columns, strict=True)]
    positions_in(frame, [columns[at] for at in needed_columns(model)])
    frame = frame.with_blank_columns([one.name for one in columns if one.name not in frame.names])
    return [frame.cells(at) for at in positions_in(frame, columns)]


def _encoded(
    column: Column, cells: Cells, rows: np.ndarray, is_naming: bool
) -> tuple[Column, np.ndarray]:
    """Return the column with any new levels, and the values of the cells, which are of `rows`."""
    if is_erased(column) and not is_naming:
        values = np.outer(np.where(cells.blank, np.nan, 0), np.ones(column.width))
        return column, values
    if column.is_identifier:
        return _encoded_ids(column, cells)
    column = with_new_levels(column, cells)
    with gathering_notices() as gathered:
        # Levels that were never seen get a notice of their own below.
        is_category = column.measured_as in ("ordinal", "binary")
        table = Frame(np.empty((len(rows), 1), object), [column.name], named=True)
        values = Encoder([column]).table(table, [0], None if is_category else gathered, [cells])
    if is_category:
        allowed = getattr(column, "values", [0, 1])
        if (is_odd := ~np.isin(values[:, 0], allowed) & ~np.isnan(values[:, 0])).any():
            codes, labels = cells.coded
            quoted = tuple(labels[code] for code in np.unique(codes[is_odd])[:_NAMED])
            kind = "level_without_place" if column.measured_as == "ordinal" else "third_value"
            named = tuple(rows[is_odd][:_NAMED].tolist())
            record(Notice(kind, "left_blank", (column.name,), named, int(is_odd.sum()), quoted))
            values[is_odd] = np.nan
    return column, values


def _encoded_ids(column: Column, cells: Cells) -> tuple[Column, np.ndarray]:
    labels = cells.coded[1]
    places = dict(zip(labels, find_ids(column.levels, labels), strict=True))
    unknown = [label for label, at in places.items() if at is None]
    new = levels_like(column.levels, unknown)
    for label, at in zip(unknown, find_ids(new, unknown), strict=True):
        places[label] = len(column.levels) + (at or 0)
    return replace(column, levels=(*column.levels, *new)), encode_levels(cells, places.get)


def _narrowed(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return values in the type of the training rows, or else the narrowest that holds both."""
    for kind in (dtype, storage_type(np.result_type(dtype, np.float32))):
        with np.errstate(invalid="ignore", over="ignore"):
            narrow = values.astype(kind)
        if np.array_equal(narrow, values, equal_nan=True):
            return narrow
    return values


def _fingerprints(dataset: Dataset) -> np.ndarray:
    return fingerprints(dataset.schema.coordinates.defining(dataset.cells), dataset.typed_y * 1.0)


def _refuse_an_earlier_batch(old: Dataset, known: np.ndarray, added: np.ndarray) -> None:
    """Refuse a table that includes all that is left of an earlier batch.

    The model keeps nothing of a removed row, so a batch that was wholly removed may come again.
    """
    assert old.as_trained is not None
    start, (distinct, counts) = 0, np.unique(added, return_counts=True)
    for at, batch in enumerate(old.as_trained.batches):
        end = int(np.searchsorted(old.row_numbers, batch.end))
        # With most of a batch gone, the few rows that are left could match by chance.
        if batch.n_rows <= len(added) and 2 * (end - start) > batch.n_rows:
            held, n_held = np.unique(known[start:end], return_counts=True)
            places = np.searchsorted(distinct, held).clip(max=len(distinct) - 1)
            is_included = ((distinct[places] == held) & (counts[places] >= n_held)).all()
            is_whole = batch.n_rows == len(added)
            # A larger table of few possible rows would include a batch by chance.
            if is_included and (
                is_whole or (len(held) >= _LEAST_INCLUDED and _chance(known) < 0.1)
            ):
                first = row_name(int(old.row_numbers[start]))
                n = batch.n_rows
                rows = (
                    Nn_(
                        "the {n:,} row that was added before, from {first} on",
                        "the {n:,} rows that were added before, from {first} on",
                        n,
                        first=first,
                    )
                    if at
                    else Nn_(
                        "the {n:,} row that was used in training",
                        "the {n:,} rows that were used in training",
                        n,
                    )
                )
                if is_whole:
                    raise VecinosError(
                        "the table is {rows}; none was added, so give only the rows that are new",
                        rows=rows,
                    )
                raise VecinosError(
                    "the table includes {rows}; none was added, so give only the rows that are new",
                    rows=rows,
                )
        start = end


def _chance(known: np.ndarray) -> float:
    """Return the proportion of the model's rows that equal another."""
    counts = np.unique(known, return_counts=True)[1]
    return float(counts[counts > 1].sum() / len(known))


def _report_repeats(known: np.ndarray, added: np.ndarray) -> None:
    """Give notice if far more of the new rows equal the model's than those equal one another."""
    count = len(np.unique(known[np.isin(known, added)]))
    if count > 1 and count / len(added) > 2 * _chance(known) + 0.02:
        record(Notice("rows_repeated", count=int(np.isin(added, known).sum())))


def _refuse_repeated_ids(old: Dataset, new: Dataset, hashes: np.ndarray) -> None:
    """Refuse a row that equals an earlier one, identifier and all. A resale differs somewhere."""
    for at in old.naming_columns:
        if not (column := new.schema.columns[at]).is_identifier:
            continue
        ids = np.append(old.column(at), new.column(at))
        rows = np.flatnonzero(np.isin(ids, new.column(at)))
        keys = fingerprints(ids[rows, None]) + hashes[rows]
        is_repeat = np.ones(len(rows), bool)
        is_repeat[np.unique(keys, return_index=True)[1]] = False
        if len(repeats := rows[is_repeat & (rows >= len(old))]):
            row = row_name(int(new.row_numbers[repeats[0] - len(old)]) - old.n_rows_given)
            is_known = keys[rows == repeats[0]] in keys[rows < len(old)]
            name, cell, n = column.name, column.cell(ids[repeats[0]]), len(repeats) - 1
            same = (
                N_(
                    "{row}, whose {name!r} is {cell!r}, is the same as a row that the model has",
                    row=row,
                    name=name,
                    cell=cell,
                )
                if is_known
                else N_(
                    "{row}, whose {name!r} is {cell!r}, is the same as a row above it",
                    row=row,
                    name=name,
                    cell=cell,
                )
            )
            more = Nn_("and so is {n:,} more", "and so are {n:,} more", n) if n else ""
            raise VecinosError(
                "{repeats}; no row was added, so leave out those that repeat",
                repeats=join(", ", [same, more]),
            )


def _report_odd_rows(model: FittedKNN, joined: Dataset, rows: np.ndarray) -> None:
    """Give notice of the new `rows` that would spoil many predictions, which training guards."""
    target, n_old = joined.schema.target, model.n_rows
    if target and not target.has_classes:
        far = np.sort(far_targets(joined.y, target.low_value))
        if len(far := far[far >= n_old]):
            named, cells = rows[far[:_NAMED] - n_old].tolist(), joined.y[far[:_NAMED]].tolist()
            details = {"target": target.name}
            record(Notice("far_targets", "none", (), tuple(named), len(far), tuple(cells), details))
    if not model.learned and model.index.metric.blank_rule == "median":
        firsts = joined.schema.coordinates.first(joined.cells[n_old:])[:, model.parameters.used]
        if len(empty := rows[np.isnan(firsts).mean(axis=1) > 0.5]):
            record(
                Notice("nearly_empty_rows", rows=tuple(empty[:_NAMED].tolist()), count=len(empty))
            )


def _row_names(old: Dataset, frame: Frame) -> np.ndarray | None:
    """Return the labels of all rows. New rows keep those of a pandas index that are free."""
    names, given = old.row_names, frame.row_names
    if names is None and given is None:
        return None
    names = np.arange(old.n_rows_given) if names is None else names
    if given is not None:
        both = [names, given]
        if names.dtype != given.dtype:
            both = [part.astype(str).astype(object) for part in both]
        if set(both[1].tolist()).isdisjoint(both[0][old.row_numbers].tolist()):
            joined = np.concatenate(both)
            return None if np.array_equal(joined, np.arange(len(joined))) else joined
    start = old.n_rows_given if names.dtype == object else max(names.max() + 1, old.n_rows_given)
    numbers = start + np.arange(len(frame))
    if given is not None and not old.naming_columns:
        record(Notice("labels_in_use", "renamed", details={"first": int(start)}))
    if old.row_names is None:
        return None
    return np.append(
        names, numbers.astype(str).astype(object) if names.dtype == object else numbers
    )


def _groups(groups: Groups, joined: Dataset, used: np.ndarray) -> Groups:
    """Put each new row in the group of its subject, or of the row that it copies, or else alone."""
    rows = joined.select(used.tolist())
    target = None if groups.source == "counts" else rows.y
    hashes = keys = fingerprints(rows.schema.coordinates.defining(rows.cells), target)
    if groups.source == "subject":
        at = joined.schema.names.index(groups.column or "")
        ids = joined.first_coordinate(at)
        is_named = (ids == ids) & bool(joined.schema.columns[at].levels)
        keys = np.where(is_named, fingerprints(ids[:, None]), hashes)
    copies = None if groups.copies is None else _extended(groups.copies, hashes)
    return replace(groups, codes=_extended(groups.codes, keys), copies=copies)


def _extended(codes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Extend some codes to all `keys`, giving each new row that of the first with its key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    own = np.append(codes, len(keys) + np.arange(len(keys) - len(codes)))
    return renumbered(np.append(codes, own[first[inverse[len(codes) :]]]))
