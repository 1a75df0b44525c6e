"""Removing training rows, with all that the model holds of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.trend import Trend
from vecinos.auto.vote import LearnedVote
from vecinos.data.columns.bounds import without_bounds
from vecinos.data.dataset import Dataset, renumbered
from vecinos.data.folds import Folds
from vecinos.errors import (
    VecinosError,
    either,
    first_few,
    listing,
    on_command_line,
    spelled,
)
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN, Setting
from vecinos.notices import Notice
from vecinos.phrase import N_, Nn_
from vecinos.update.levels import find_ids, without_unheld
from vecinos.update.rebuilding import rebuilt, recorded


def find_rows(model: FittedKNN, rows: Any, by_number: bool = False, first: int = 0) -> np.ndarray:
    """Return the positions of the training rows that some identifiers name.

    They are the labels of a pandas index if the model has no identifier, and row numbers if it has
    neither, or with `by_number`. Those count from `first`.
    """
    model.data.require_local(N_("removing rows (remove_rows)"))
    dataset, names = model.dataset, _listed(rows)
    if by_number or not (dataset.naming_columns or dataset.row_names is not None):
        return np.unique(np.array([_numbered(dataset, name, first) for name in names], np.intp))
    found: list[set[int]] = [set() for _ in names]
    sources = [
        (dataset.schema.columns[at].levels, dataset.column(at)) for at in dataset.naming_columns
    ]
    columns = [repr(dataset.schema.names[at]) for at in dataset.naming_columns]
    called = either(columns) if columns else N_("index label")
    if not sources and dataset.row_names is not None:
        labels, codes = np.unique(dataset.row_names[dataset.row_numbers], return_inverse=True)
        sources = [(tuple(labels.tolist()), codes)]
    for levels, codes in sources:
        wanted = find_ids(levels, names)
        holders: dict[int | None, list[int]] = {}
        for row in np.flatnonzero(np.isin(codes, [one for one in wanted if one is not None])):
            holders.setdefault(int(codes[row]), []).append(int(row))
        for own, code in zip(found, wanted, strict=True):
            own.update(holders.get(code, ()))
    if unknown := [name for name, own in zip(names, found, strict=True) if not own]:
        raise VecinosError(
            "no training row has the {identifier} {values}; none was removed",
            identifier=called,
            values=listing(unknown),
        )
    for name, own in zip(names, found, strict=True):
        if len(own) > 1:
            numbers = (dataset.row_numbers[sorted(own)] + first).tolist()
            call = spelled(
                f"remove_rows({numbers[-1:]}, by_number=True)", f"--remove-rows {numbers[-1]}"
            )
            raise VecinosError(
                "{count:,} training rows have the {identifier} {name!r}: rows {values}; none was "
                "removed, so say which by number, as in {call}",
                count=len(own),
                identifier=called,
                name=name,
                values=first_few(list(map(str, numbers)), 50),
                call=call,
            )
    return np.array(sorted(set[int]().union(*found)), np.intp)


def _listed(rows: Any) -> list[Any]:
    if isinstance(rows, str) or not isinstance(rows, Iterable):
        rows = [rows]
    if isinstance(rows, Mapping) or len(getattr(rows, "shape", ())) > 1:
        raise VecinosError("give the rows to remove as one column of identifiers, not as a table")
    names = [one.item() if isinstance(one, np.generic) else one for one in rows]
    names = [one.as_py() if hasattr(one, "as_py") else one for one in names]
    for name in names:
        if isinstance(name, bool) or not isinstance(name, str | int | float) or name != name:
            raise VecinosError(
                "give the rows to remove by their identifiers or numbers, and not as {name!r}",
                name=name,
            )
    return names


def _numbered(dataset: Dataset, name: Any, first: int) -> int:
    if isinstance(name, str) and on_command_line.get() and name.isascii() and name.isdigit():
        name = int(name)
    if not (isinstance(name, Integral) or (isinstance(name, float) and name.is_integer())):
        if dataset.naming_columns:
            raise VecinosError("{name!r} is no row number; none was removed", name=name)
        raise VecinosError(
            "{name!r} is no row number, and the model has no identifier; none was removed",
            name=name,
        )
    if not 0 <= (number := int(name) - first) < dataset.n_rows_given:
        raise VecinosError(
            "there is no row {name}: the rows are numbered from {first} to {last:,}; none was "
            "removed",
            name=int(name),
            first=first,
            last=dataset.n_rows_given - 1 + first,
        )
    at = int(np.searchsorted(dataset.row_numbers, number))
    if dataset.row_numbers.take(at, mode="clip") != number:
        raise VecinosError(
            "row {name} was removed before, or was never used; none was removed now", name=int(name)
        )
    return at


def without_rows(model: FittedKNN, rows: np.ndarray) -> FittedKNN:
    """Return the model without the training rows at some positions."""
    if not len(rows):
        return model
    is_kept = np.ones(model.n_rows, bool)
    is_kept[rows] = False
    _check_enough_is_left(model, is_kept)
    whole, numbers = recorded(model), set(model.dataset.row_numbers[rows].tolist())
    dataset, recodings = _without_cells(whole, is_kept, numbers)
    # A trend counts the coordinates of the columns that the model reads.
    read = list(model.schema.coordinates.of(model.parameters.used))
    by_term = {read.index(at): codes for at, codes in recodings.items() if at in read}

    def change(setting: Setting) -> Setting:
        learned, result = setting.learned, setting.cv_result
        if isinstance(learned, LearnedKriging | LearnedVote) and learned.trend:
            learned = replace(learned, trend=_recoded(learned.trend, by_term))
        return setting._replace(learned=learned, cv_result=result and _held_out(result, is_kept))

    changed = rebuilt(model, dataset, change)
    notices = filter(None, (_unquoted(one, numbers, dataset) for one in model.notices))
    options = changed.options
    for name in ("cv", "outer_cv"):  # A loaded model has its saved folds as this option.
        if isinstance(getattr(options, name), Folds) and changed.cv_result:
            folds: dict[str, Any] = {name: changed.cv_result.folds}
            options = replace(options, **folds)
    return replace(changed, options=options, notices=tuple(notices))


def _check_enough_is_left(model: FittedKNN, is_kept: np.ndarray) -> None:
    target, n_left = model.schema.target, int(is_kept.sum())
    if not n_left:
        raise VecinosError("that would remove every training row, so none was removed")
    if target and target.has_classes:
        sizes = np.bincount(model.dataset.y[is_kept], minlength=target.n_outputs)
        if not sizes.all():
            gone = listing(target.classes[sizes == 0].tolist())
            raise VecinosError(
                "that would remove every row of class {gone}, so none was removed; to do without "
                "a class, train the model again",
                gone=gone,
            )
    k = max(one.parameters.n_neighbors for one in (model, *model.familiar.values()))
    if target and n_left < k:
        raise VecinosError(
            Nn_(
                "that would leave {n:,} row, and k is {k}, so none was removed; for a smaller k, "
                "train the model again",
                "that would leave {n:,} rows, and k is {k}, so none was removed; for a smaller k, "
                "train the model again",
                n_left,
                k=k,
            )
        )
    for at in model.parameters.input_columns:
        if model.schema.columns[at].levels and model.schema.columns[at].measured_as != "binary":
            values = model.dataset.first_coordinate(at)
            if np.isnan(values[is_kept]).all() and not np.isnan(values).all():
                raise VecinosError(
                    "that would leave column {name!r} blank in every row, so none was removed; to "
                    "do without the column, train the model again",
                    name=model.schema.names[at],
                )


def _without_cells(
    whole: Dataset, is_kept: np.ndarray, numbers: set[int]
) -> tuple[Dataset, dict[int, np.ndarray]]:
    """Return the rows that are kept, and by coordinate the new codes of levels that moved."""
    dataset, schema, as_trained = (
        whole.take(np.flatnonzero(is_kept)),
        whole.schema,
        whole.as_trained,
    )
    assert as_trained is not None
    changed, recodings = {}, {}
    for at, column in enumerate(schema.columns):
        if column.bounds:
            changed[at] = column = without_bounds(column, numbers)
        if not (column.levels or column.outside_the_scale):
            continue
        values = dataset.first_coordinate(at)
        changed[at], codes = without_unheld(column, values, as_trained.n_levels[at])
        if codes is not None:
            place, is_filled = schema.coordinates.start(at), values == values
            dataset.cells[is_filled, place] = codes[values[is_filled].astype(np.intp)]
            recodings[place] = codes
    schema = schema.with_columns(changed)
    if target := schema.target:
        capped = tuple(one for one in target.capped if one[0] not in numbers)
        is_held = target.low_value is not None and target.low_value in dataset.y
        low_value = target.low_value if is_held else None
        schema = replace(schema, target=replace(target, capped=capped, low_value=low_value))
    if (names := dataset.row_names) is not None:
        names = names.copy()
        names[sorted(numbers)] = "" if names.dtype == object else 0
    if (order := as_trained.tie_order) is not None:
        as_trained = replace(as_trained, tie_order=order[is_kept[: len(order)]])
    return replace(dataset, schema=schema, row_names=names, as_trained=as_trained), recodings


def _recoded(trend: Trend, recodings: dict[int, np.ndarray]) -> Trend:
    """Return the trend for the levels' new codes, without the terms of those that are gone."""
    terms = trend.terms
    codes, is_kept = terms.level_codes.copy(), np.ones(len(trend.slopes), bool)
    for column, new in recodings.items():
        is_own = (terms.level_columns == column) & (terms.level_codes >= 0)
        codes[is_own] = new[codes[is_own]]
    has_level = (codes >= 0) | (terms.level_codes < 0)
    is_kept[len(is_kept) - len(codes) :] = has_level
    terms = replace(
        terms, level_columns=terms.level_columns[has_level], level_codes=codes[has_level]
    )
    return replace(trend, terms=terms, slopes=trend.slopes[is_kept])


def _held_out(result: CVResult, is_kept: np.ndarray) -> CVResult:
    """Return the result without the removed rows' predictions, or their places in its folds."""
    folds, positions = result.folds, is_kept.cumsum() - 1
    assert folds is not None and result.voted.rows is not None
    # The folds are of the trained rows, which come before any that were added.
    n_rows, places = int(is_kept[: folds.rows].sum()), np.flatnonzero(is_kept[result.voted.rows])

    def left(rows: np.ndarray) -> np.ndarray:
        return positions[rows[is_kept[rows]]]

    splits = (
        replace(one, test=left(one.test), train=None if one.train is None else left(one.train))
        for one in folds.splits
    )
    folds = replace(
        folds,
        rows=n_rows,
        splits=tuple(one for one in splits if len(one.test) and len(one.training_rows(n_rows))),
    )
    if not (len(places) and folds.count):
        raise VecinosError(
            "that would remove all the rows that the model's scores and intervals rest on, so none "
            "was removed; train the model again, on the rows that you want"
        )
    voted, held_out = (
        replace(
            one.take(places),
            rows=positions[result.voted.rows[places]],
            groups=None if one.groups is None else renumbered(one.groups[places]),
        )
        for one in (result.voted, result.held_out)
    )
    resampling = result.resampling._replace(n_rows=n_rows)
    return replace(result, resampling=resampling, folds=folds, voted=voted, held_out=held_out)


def _unquoted(notice: Notice, numbers: set[int], dataset: Dataset) -> Notice | None:
    """Return a notice from training without the removed rows, or None if it was all about them."""
    target = dataset.schema.target
    if target and (
        (notice.kind == "score_as_typed" and not target.capped)
        or (notice.kind == "low_target" and target.low_value is None)
    ):
        return None
    stay = [at for at, row in enumerate(notice.rows) if row not in numbers]
    if len(stay) == len(notice.rows):
        return notice
    if not stay:
        return None
    count, cells = notice.count - len(notice.rows) + len(stay), notice.without_cells().cells
    if len(notice.cells) == len(notice.rows):
        cells = tuple(notice.cells[at] for at in stay)
    rows = tuple(notice.rows[at] for at in stay)
    return replace(notice.without_cells(), rows=rows, count=count, cells=cells)
