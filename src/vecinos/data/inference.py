"""Deciding what kind of column each one is, from its cells or as the user says."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from vecinos.data.cells import Cells, days_of_text
from vecinos.data.checks import is_identifier_number, is_identifier_text, is_subject
from vecinos.data.names import may_name_rows
from vecinos.data.schema import Column, Level, Target, level_key
from vecinos.data.words import is_yes_no_pair, marked_value, yes_or_no
from vecinos.errors import VecinosError, check_choice, listing, spelled, suggestion

ColumnType = str | Sequence[Level]
_MOSTLY = 0.9
_FEW_DATES = 10  # so few are more likely the names of batches


def by_position(choices: Mapping[Any, Any] | None, names: list[str], option: str) -> dict[int, Any]:
    """A user's choices for some columns, which are given by name or by position."""
    if not isinstance(choices, Mapping | None):
        raise VecinosError(f"{option} must be a dict from column names to choices; got {choices!r}")
    place, found = {name: at for at, name in enumerate(names)}, {}
    for key, choice in (choices or {}).items():
        if str(key) in place:
            found[place[str(key)]] = choice
        elif isinstance(key, Integral) and 0 <= int(key) < len(names):
            found[int(key)] = choice
        else:
            raise VecinosError(
                f"{option} names {key!r}, which is not a predictor; {suggestion(key, names)}"
            )
    return found


def declared_types(
    column_types: Any, names: list[str], target: Target | None
) -> dict[int, ColumnType]:
    """Those of the predictors, by position."""
    if target and is_declared_numeric(column_types, names, target):
        column_types = {k: v for k, v in column_types.items() if k != (target.name or "y")}
    return by_position(column_types, names, spelled("column_types", "a type option"))


def is_declared_numeric(column_types: Any, names: list[str], target: Target | None) -> bool:
    """Whether the target is, so that none of its numbers is taken for a code."""
    name = target and (target.name or "y")
    if not isinstance(column_types, Mapping) or name is None or name in names:
        return False
    return isinstance(column_types.get(name), str) and column_types[name] == "numeric"


def describe(cells: Cells, declared: ColumnType | None, find_identifier: bool) -> Column:
    if declared is None:
        return _inferred(cells, find_identifier)
    return replace(_declared(cells, declared), declared=True)


def _declared(cells: Cells, declared: ColumnType) -> Column:
    name = cells.name
    if not isinstance(declared, str):
        return _ordinal(cells, declared)
    check_choice(
        f"type for column {name!r}:", declared, ["numeric", "nominal", "binary", "identifier"]
    )
    if declared == "numeric":
        return _numeric(cells)
    if declared == "binary":
        return _one_value_or_blank(cells) or _binary(cells)
    return Column(name, "nominal" if declared == "nominal" else "identifier", _sorted_levels(cells))


def _inferred(cells: Cells, find_identifier: bool) -> Column:
    name, data = cells.name, cells.data
    if cells.levels is None:
        if cells.type in ("date", "duration") or _all_blank(data):
            return _numeric(cells)
        may_be_binary = True
        for cell in data[:: len(data) // 16 + 1].tolist():
            if cell % 1 > 0:  # so neither binary nor an identifier
                return Column(name, "numeric")
            may_be_binary &= not (cell < 0 or cell > 1)
        if may_be_binary and (binary := _zeros_and_ones(cells)):
            return binary
    elif not cells.n_filled:
        return Column(name, "numeric", unit="empty")
    elif _are_dates(cells):
        return Column(name, "numeric", unit="date")
    elif cells.type == "ordered" and not is_subject(name, len(cells.levels), cells.n_filled):
        return Column(name, "ordinal", tuple(cells.levels))
    elif is_yes_no_pair(cells.levels):
        return _binary(cells)
    elif ticked := _one_value_or_blank(cells):
        return ticked
    else:
        _refuse_stray_words(cells)
    if find_identifier and is_identifier(cells):
        return Column(name, "identifier", _sorted_levels(cells))
    return (
        _numeric(cells) if cells.levels is None else Column(name, "nominal", _sorted_levels(cells))
    )


def _zeros_and_ones(cells: Cells) -> Column | None:
    """Reading all of an array's column is slow, so more and more of it is tried."""
    data = cells.data
    for step in (*(step for step in (256, 16) if len(data) > 256 * step), 1):
        some = np.ascontiguousarray(data[::step])
        if not _zero_or_one(some):
            return None
    is_ticked = some.dtype.kind == "f" and not (some == 0).any() and np.isnan(some).any()
    levels = (False, True) if cells.type == "boolean" else (0, 1)
    return Column(cells.name, "binary", levels, blank_is_absent=bool(is_ticked))


def _are_dates(cells: Cells) -> bool:
    """Text such as 2024-03-01, which is what pandas makes of a file's dates."""
    levels = cells.levels or []
    if cells.type == "ordered" or len(levels) <= _FEW_DATES:
        return False
    return all(days_of_text(level) is not None for level in levels)


def is_identifier(cells: Cells) -> bool:
    rows = cells.n_rows
    if cells.levels is not None:
        filled = cells.n_filled
        return is_identifier_text(cells.name, len(cells.levels), filled, rows)
    if not may_be_identifier(cells):
        return False
    ordered = np.sort(cells.numbers)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    if (
        distinct.dtype.kind == "f"
        and not (np.isfinite(distinct) & (distinct == np.rint(distinct))).all()
    ):
        return False
    return is_identifier_number(cells.name, distinct, cells.n_filled, rows)


def may_be_identifier(cells: Cells) -> bool:
    """A few cells of a column of numbers rule out nearly every one that is not."""
    some = cells.data[:: len(cells.data) // 256 + 1]
    if some.dtype.kind == "f":
        some = some[some == some]
    distinct = set(some.tolist())
    if cells.type != "number" or (some.dtype.kind == "f" and (some != np.rint(some)).any()):
        return False
    return 2 * len(distinct) >= len(some) or may_name_rows(cells.name)


def _one_value_or_blank(cells: Cells) -> Column | None:
    """A column of ticks, such as "x", 1 or TRUE, with nothing in the other rows."""
    if cells.levels is None:
        blank = cells.data != cells.data
        if not blank.any() or blank.all() or not (blank | (cells.data == 1)).all():
            return None
        return replace(_binary(cells), blank_is_absent=True)
    if len(cells.levels) != 1 or cells.data.min() >= 0:
        return None
    absent = "no" if yes_or_no(cells.levels[0]) else ""
    return Column(cells.name, "binary", (absent, cells.levels[0]), blank_is_absent=True)


def _all_blank(numbers: np.ndarray) -> bool:
    return bool(numbers[0] != numbers[0] and np.isnan(numbers).all())


def _zero_or_one(numbers: np.ndarray) -> bool:
    return bool(((numbers == 0) | (numbers == 1) | (numbers != numbers)).all())


def _refuse_stray_words(cells: Cells) -> None:
    """Python objects that are mostly numbers, among which a word would turn them all to text."""
    codes, levels = cells.coded
    is_word = np.array([isinstance(level, str) for level in levels])
    if cells.type != "text" or is_word.all() or not is_word.any():
        return
    filled = codes >= 0
    if cells.count(filled & is_word[codes]) / cells.count(filled) <= 1 - _MOSTLY + 1e-9:
        raise stray_word(cells, int(is_word.argmax()))


def stray_word(cells: Cells, code: int) -> VecinosError:
    option = spelled(f"column_types={{{cells.name!r}: 'nominal'}}", f"--nominal {cells.name}")
    return VecinosError(
        f"column {cells.name!r} is numeric, but holds {listing([cells.coded[1][code]])} in "
        f"{cells.first_row_of(code)}; fix it, or train with {option}"
    )


def _numeric(cells: Cells) -> Column:
    if cells.levels is None and _all_blank(cells.data):
        return Column(cells.name, "numeric", unit="empty")
    if cells.type in ("date", "duration"):
        return Column(cells.name, "numeric", unit=cells.type)
    return Column(cells.name, "numeric")


def _sorted_levels(cells: Cells) -> tuple[Level, ...]:
    distinct = {level_key(level): level for level in cells.coded[1]}
    with suppress(TypeError):
        return tuple(sorted(distinct.values()))
    return tuple(distinct[key] for key in sorted(distinct))


def _binary(cells: Cells) -> Column:
    if cells.type == "boolean":
        return Column(cells.name, "binary", (False, True))
    if cells.levels is None and _zero_or_one(cells.data):
        return Column(cells.name, "binary", (0, 1))
    codes, levels = cells.coded
    sizes = np.bincount(codes + 1, cells.counts, minlength=len(levels) + 1)[1:]
    counts = dict(zip(map(level_key, levels), sizes, strict=True))
    seen = [level for level in _sorted_levels(cells) if counts[level_key(level)]]
    if seen and all(yes_or_no(level) is not None for level in seen):
        commonest_last = sorted(seen, key=lambda level: counts[level_key(level)])
        words = {yes_or_no(level): level for level in commonest_last}
        return Column(cells.name, "binary", (words.get(False, "no"), words.get(True, "yes")))
    if len(seen) != 2:
        raise VecinosError(
            f"column {cells.name!r} cannot be binary: it has {len(seen):,} values "
            f"({listing(seen)}), not 2"
        )
    present = marked_value(seen, [counts[level_key(level)] for level in seen])
    return Column(cells.name, "binary", (seen[1 - present], seen[present]))


def _ordinal(cells: Cells, declared: Any) -> Column:
    order = np.array(declared, dtype=object)
    levels = tuple(v.item() if isinstance(v, np.generic) else v for v in order.ravel())
    keys = set(map(level_key, levels))
    if order.ndim != 1 or len(keys) != len(levels) or not all(isinstance(v, Level) for v in levels):
        raise VecinosError(
            f"the levels of column {cells.name!r} must be a list without repeats; got {declared!r}"
        )
    codes, found = cells.coded
    for code in np.unique(codes[codes >= 0]):
        if level_key(found[code]) not in keys:
            raise VecinosError(
                f"column {cells.name!r} holds {listing([found[code]])} in "
                f"{cells.first_row_of(code)}, "
                f"which is not among its ordered levels: {listing(levels, 20)}"
            )
    return Column(cells.name, "ordinal", levels)
