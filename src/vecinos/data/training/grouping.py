"""Finding the rows that validation must hold out together: copies, and the rows of one subject.

If one of them stayed among the training rows, it would give away the target of the others.
"""

from dataclasses import replace

import numpy as np

from vecinos.data.checks.copies import (
    RARE,
    Repeats,
    find_counted_combinations,
    find_repeats,
    fingerprints,
)
from vecinos.data.checks.near_copies import Likeness, coarser_precisions, find_likeness
from vecinos.data.dataset import Dataset, Groups, renumbered
from vecinos.data.partitions import Lazy, Partitions
from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Schema
from vecinos.data.tables.names import is_row_number_name

_LARGEST_GROUP = 0.1  # Joining groups may put at most this proportion of the rows in one.
_ROWS_FOR_PRECISIONS = 500
_ROWS_FOR_LIKENESS, _CELLS_FOR_LIKENESS = 4000, 2**19


def find_groups(schema: Schema, data: Partitions, used: np.ndarray) -> Lazy:
    """Return the `Groups` of all rows, or None. Copies are judged on the `used` columns."""
    rows = data.kept(data.gather(sorted(schema.identifiers + schema.subjects)))
    if data.result(data.call(_has_given_groups, rows)):
        return data.call(_groups_of, rows)
    return data.kept(data.call(_all_groups, rows, *_find_repeats(data, rows, used)))


def find_copies(dataset: Dataset, used: np.ndarray) -> np.ndarray | None:
    """Return, for each row, the row that it copies or else itself. None means no copies."""
    repeats = _find_repeats(Partitions([dataset]), dataset, used)[1]
    return None if repeats is None else repeats.originals()


def likeness_of(data: Partitions, used: np.ndarray, n_rows: int) -> Likeness:
    """Return what the table's near copies differ in, if it has any.

    A large table is judged on the rows that have certain values in its most varied column, since a
    near copy of such a row is then among them. That column may be the idle one, so two are tried.
    """
    most = _ROWS_FOR_PRECISIONS // len(data) + 1
    some = data.reduce(_some_rows, np.concatenate, used=used, most=most)
    rounding = Likeness(coarser_precisions(some))
    most = min(_ROWS_FOR_LIKENESS, _CELLS_FOR_LIKENESS // some.shape[1] + 100)
    keys, one_in = [0], n_rows // most + 1
    if one_in > 1:
        variety = (np.diff(np.sort(rounding.applied(some)[:, :-1], axis=0), axis=0) > 0).sum(axis=0)
        keys = np.argsort(-variety, kind="stable")[:2].tolist()
    options = {"used": used, "rounding": rounding, "one_in": one_in, "most": 2 * most // len(data)}
    samples = (data.reduce(_rows_by_value, np.concatenate, key=key, **options) for key in keys)
    found = [find_likeness(rows, rounding.decimals) for rows in samples if len(rows)]
    return max(found, key=lambda one: one[0])[1] if found else Likeness()


def _with_target(dataset: Dataset, rows: np.ndarray, used: np.ndarray) -> np.ndarray:
    return np.column_stack([dataset.values_in(rows, used.tolist()), dataset.y[rows]])


def _some_rows(dataset: Dataset, *, used: np.ndarray, most: int) -> np.ndarray:
    return _with_target(dataset, sample_rows(len(dataset), most), used)


def _rows_by_value(
    dataset: Dataset, *, used: np.ndarray, rounding: Likeness, key: int, one_in: int, most: int
) -> np.ndarray:
    """Return the rows that have one in so many of the values of the `key` column."""
    if one_in == 1:
        return _with_target(dataset, np.arange(len(dataset)), used)
    cells = rounding.rounded(key, dataset.cells[:, dataset.schema.coordinates.of(used)[key]])
    hashes = fingerprints(cells[:, None]) >> np.uint64(32)
    rows = np.flatnonzero(hashes % one_in == 0)
    return _with_target(dataset, rows[np.argsort(hashes[rows], kind="stable")[:most]], used)


def _find_repeats(data: Partitions, rows: Lazy, used: np.ndarray) -> tuple[Lazy, Lazy]:
    """Return the fingerprints of the predictors, and the `Repeats` among the rows."""
    likeness = likeness_of(data, used, data.result(data.call(len, rows)))
    hashes = data.each(_fingerprints, used=used, likeness=likeness)
    predictors = data.kept(data.call(np.concatenate, hashes))
    repeats = data.kept(data.call(_repeats, rows, predictors, likeness=likeness))
    for at in used.tolist():
        if data.result(data.call(_most_expected, repeats)) < RARE:
            break
        repeats = data.kept(data.call(_allowing_for, repeats, data.gather([at])))
    return predictors, repeats


def _has_given_groups(rows: Dataset) -> bool:
    return rows.groups is not None and rows.groups.are_given


def _groups_of(rows: Dataset) -> Groups:
    assert rows.groups is not None
    return _with_crossing(rows.groups, _subjects(rows))


def _fingerprints(dataset: Dataset, *, used: np.ndarray, likeness: Likeness) -> np.ndarray:
    return fingerprints(likeness.applied(dataset.cells_of(used)))


def _repeats(rows: Dataset, predictors: np.ndarray, *, likeness: Likeness) -> Repeats | None:
    repeats = find_repeats(predictors, likeness.rounded(-1, rows.y))
    if repeats is None or likeness.is_exact:
        return repeats
    # A likeness is accepted only where chance cannot explain it.
    return repeats._replace(expected=0 * repeats.expected)


def _most_expected(repeats: Repeats | None) -> float:
    return 0.0 if repeats is None else float(repeats.expected.max())


def _allowing_for(repeats: Repeats, column: Dataset) -> Repeats:
    return repeats.allowing_for(column.first_coordinate(0))


def _all_groups(rows: Dataset, predictors: np.ndarray, repeats: Repeats | None) -> Groups | None:
    columns, ids = {column.name: column for column in rows.schema.columns}, _subjects(rows)
    subjects = [one for one in ids if columns[str(one.column)].is_subject]
    declared = [one for one in ids if columns[str(one.column)].declared]
    groups = rows.groups or _by_subject([one for one in ids if one in subjects + declared] or ids)
    # A query is not looked up by an identifier, so rows that share one stay together as copies do.
    inner = _by_subject([one for one in ids if one not in subjects]) if subjects else None
    if repeats is not None and (originals := repeats.originals()) is not None:
        copies = Groups(renumbered(originals), "copies")
        # An identifier that repeats only because its rows were copied names no subjects.
        if not groups or (
            groups.source == "subject" and _contains(copies, groups) and not groups.crossing
        ):
            return copies
        inner = _joined(inner, originals) if inner else copies
    if groups and inner:
        return replace(_joined(groups, inner.codes), copies=inner.codes)
    if repeats is None and groups is None and rows.sample_weight is not None:
        combinations = find_counted_combinations(predictors)
        return None if combinations is None else Groups(combinations, "counts")
    return groups


def _subjects(identifiers: Dataset) -> list[Groups]:
    """Group the rows by each id that repeats, smallest groups first. A blank stays alone."""
    found = []
    for column, cells in zip(identifiers.schema.columns, identifiers.values.T, strict=True):
        blank = np.isnan(cells)
        # Tables that were stacked repeat their row numbers, in rows that have nothing in common.
        repeats = 1 < len(np.unique(cells[~blank])) < np.count_nonzero(~blank)
        if column.levels and repeats and not is_row_number_name(column.name):
            codes = renumbered(np.where(blank, -1.0 - np.arange(len(cells)), cells))
            found.append(Groups(codes, "subject", column.name))
    return sorted(found, key=lambda groups: (-groups.codes.max(), groups.column))


def _by_subject(subjects: list[Groups]) -> Groups | None:
    """Combine the groupings by several columns of subjects into one.

    Patients who each keep one doctor are grouped by doctor. If they change doctors, so that the
    groups would chain into a huge one, they are grouped by patient.
    """
    if not subjects:
        return None
    groups = subjects[0]
    for other in subjects[1:]:
        groups = _joined(groups, other.codes)
        groups = other if _contains(other, groups) else groups
    return _with_crossing(groups, subjects)


def _contains(outer: Groups, inner: Groups) -> bool:
    """Return whether each inner group lies in one outer group."""
    outer_of = np.empty(inner.codes.max() + 1, np.int64)
    outer_of[inner.codes] = outer.codes
    return bool((outer_of[inner.codes] == outer.codes).all())


def _with_crossing(groups: Groups, subjects: list[Groups]) -> Groups:
    """Note the columns of subjects whose rows these groups do not keep together."""
    crossing = tuple(str(one.column) for one in subjects if not _contains(groups, one))
    return replace(groups, crossing=crossing)


def _joined(groups: Groups, others: np.ndarray) -> Groups:
    """Join the rows that either grouping puts together, unless that makes a group too large."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    mine, theirs = groups.codes, renumbered(others) + groups.codes.max() + 1
    links = coo_array((np.ones(len(mine), bool), (mine, theirs)), (theirs.max() + 1,) * 2)
    codes = renumbered(connected_components(links, directed=False)[1][mine])
    most = max(_LARGEST_GROUP * len(mine), np.bincount(mine).max())
    return replace(groups, codes=codes) if np.bincount(codes).max() <= most else groups
