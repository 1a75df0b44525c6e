"""Columns as the script of the page of predictions reads them: values, and how to write them."""

import math
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.schema import Target
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import level_key
from vecinos.data.tables.units import with_unit
from vecinos.display import as_text

Json = dict[str, Any]
_DIGITS_OF_AN_ESTIMATE, _DIGITS_OF_A_CELL = 3, 5
_SPREAD = 4  # This many median deviations span about the middle 80% of normal values.
_GROUPED_FROM = 10_000  # Smaller numbers get no thousands mark, since they may be years.


def script_column(cells: Cells, style: Json | None = None) -> Json:
    """Return a column as numbers with their style, or as `values` that index text `levels`.

    Only the levels in use are included, so the page discloses no others.
    """
    name = as_text(cells.name)
    if is_quantity(cells):
        style = style or number_style(cells.data)
        return {"name": name, "type": cells.type, "values": listed(cells.data), **style}
    codes, levels = cells.coded
    used, codes = np.unique(np.append(codes, -1), return_inverse=True)
    return {
        "name": name,
        "type": "text",
        "values": np.where(codes > 0, codes - 1, None)[:-1].tolist(),  # type: ignore[call-overload]
        "levels": [as_text(level_key(levels[code])) for code in used[1:].tolist()],
        "ordered": cells.type == "ordered" or cells.levels is None,
    }


def is_quantity(cells: Cells) -> bool:
    """Return whether JSON's numbers can hold the cells. They have no infinity, and round codes."""
    has_numbers = cells.levels is None and cells.type != "boolean"
    return has_numbers and cells.exact is None and not np.isinf(cells.data).any()


def listed(numbers: np.ndarray, digits: int | None = None) -> list[Any]:
    """List numbers for JSON. NaN becomes None, and whole numbers lose their point to save space."""
    series = pl.Series(numbers, dtype=pl.Float64, nan_to_null=True).fill_nan(None)
    if ((series == series.round()) & (series.abs() < 2**53)).all():
        return series.cast(pl.Int64).to_list()
    return (series if digits is None else series.round_sig_figs(digits)).to_list()


def number_style(*parts: np.ndarray, unit: str | None = None) -> Json:
    """Return a style with the decimals that the numbers were written with, if those are few."""
    numbers = np.concatenate([[], *parts])
    numbers = numbers[np.isfinite(numbers)]
    sizes = abs(numbers)
    fractions, slack = sizes % 1, 1e-7 * sizes.clip(max=1000)  # A float32 loses this much.
    for decimals in range(_DIGITS_OF_A_CELL + 2):
        if (abs(fractions - fractions.round(decimals)) <= slack).all():
            return _style(sizes, decimals, unit)
    return _style(sizes, _decimals_for(numbers, _DIGITS_OF_A_CELL), unit)


def estimate_style(targets: np.ndarray, unit: str | None) -> Json:
    """Return the style of the predictions, and of the amounts that add up to them."""
    return _style(abs(targets), _decimals_for(targets, _DIGITS_OF_AN_ESTIMATE), unit)


def _style(sizes: np.ndarray, decimals: int, unit: str | None) -> Json:
    """`unit` is "percent", or else the symbol of any other unit."""
    style: Json = {"decimals": decimals, "grouped": bool((sizes >= _GROUPED_FROM).any())}
    if unit in (None, "percent"):
        return style | {"unit": unit}
    before, after = with_unit("\0", as_text(unit)).replace(" ", "\u00a0").split("\0")
    return style | {"unit": None, "before": before, "after": after}


def _decimals_for(numbers: np.ndarray, digits: int) -> int:
    """Return enough decimals for `digits` of the spread, so that latitudes in one town differ.

    It goes by medians, or one mistyped number would round all the others away.
    """
    distinct = np.unique(numbers)
    deviations = abs(distinct - distinct[(len(distinct) - 1) // 2])
    parts = [part[part > 0] for part in (deviations, abs(distinct))]
    usual = min((np.quantile(part, 0.5, method="lower") for part in parts if len(part)), default=1)
    return max(digits - 1 - math.floor(math.log10(usual) + math.log10(_SPREAD)), 0)


def decoded_target(name: str, target: Target, y: np.ndarray) -> Cells:
    """Return targets as cells. `y` holds numbers, or positions of classes with -1 for none."""
    if not target.has_classes:
        return Cells(name, "number", y)
    labels, shown = target.classes.tolist(), target.shown
    is_ordered = target.order is not None or not isinstance(labels[0], str)
    codes = np.append(np.argsort(shown), -1)[y]
    return Cells(name, "ordered" if is_ordered else "text", codes, [labels[at] for at in shown])
