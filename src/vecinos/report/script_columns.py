"""Columns as the script of the page of predictions reads them: values, and how to write them."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.columns.base import as_texts
from vecinos.data.columns.quantities import plain_style
from vecinos.data.schema import Target
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import level_key
from vecinos.data.tables.styles import NUMBER, DateStyle, DurationStyle, NumberStyle, Style
from vecinos.display import as_text
from vecinos.language import _
from vecinos.phrase import Phrase

Json = dict[str, Any]
Texts = Sequence[str | None]
_DIGITS_OF_AN_ESTIMATE, _DIGITS_OF_A_CELL = 3, 5
_SPREAD = 4  # This many median deviations span about the middle 80% of normal values.
_GROUPED_FROM = 10_000  # Smaller amounts get no thousands mark, since they may be years.
# A page can show these as they are: breaks, tabs, and what joins letters or emoji.
_HARMLESS = re.compile("([\n\t\xad\u200b-\u200d\ufeff])")


def script_column(cells: Cells, style: Json | None = None, texts: Texts | None = None) -> Json:
    """Return a column as numbers, or as `values` that index text `levels`.

    The script shows the `texts` if there are any, and otherwise writes the numbers in the `style`.
    Only the levels in use are included, so the page discloses no others.
    """
    column: Json = {"name": page_text(cells.name)}
    written = None if texts is None else [text and page_text(text) for text in texts]
    if is_quantity(cells):
        column |= {"type": cells.type, "values": listed(cells.data), **(style or {})}
        return column if written is None else column | {"texts": written}
    codes, levels = cells.coded
    used, codes = np.unique(np.append(codes, -1), return_inverse=True)
    labels = [page_text(level_key(levels[code])) for code in used[1:].tolist()]
    column |= {
        "type": "text",
        "values": np.where(codes > 0, codes - 1, None)[:-1].tolist(),  # type: ignore[call-overload]
        "levels": labels,
        "ordered": cells.type == "ordered" or cells.levels is None,
    }
    are_levels = written is None or written == np.array([None, *labels])[codes[:-1]].tolist()
    return column if are_levels else column | {"texts": written}


def page_text(text: str) -> str:
    """Return a user's text, with any character that could reorder or hide it escaped.

    A `Phrase` is ours, so it is translated.
    """
    text = _(text) if isinstance(text, Phrase) else text
    if text.isprintable():
        return text
    parts = _HARMLESS.split(re.sub("\r\n?", "\n", text))
    return "".join(part if at % 2 else as_text(part) for at, part in enumerate(parts))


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


def frame_style(symbol: str | None, *parts: Cells) -> Style | None:
    """Return a style for values whose text is not known, which is the same for all the `parts`.

    Numbers get no thousands mark, since nothing tells an amount from a year or a phone number.
    """
    if parts[0].zone:
        return DateStyle(zone=parts[0].zone)
    if parts[0].type != "number" or not is_quantity(parts[0]):
        return None if parts[0].levels else plain_style(parts[0].type, symbol)
    return NumberStyle.of_unit(symbol, _decimals_in(_numbers(parts)))


def given_texts(cells: Cells, style: Style | None) -> Texts:
    """Write a frame's cells: its text as it is, and its values in the `style` if it suits."""
    suits = {"number": (NumberStyle, DurationStyle), "date": DateStyle, "duration": DurationStyle}
    is_suited = isinstance(style, suits.get(cells.type, object))  # type: ignore[arg-type]
    return as_texts(cells, style if is_suited and not cells.zone else frame_style(None, cells))


def difference_style(written: Style | None, *parts: Cells) -> Json:
    """Return the style of the differences between a column's numbers."""
    style, numbers = written if isinstance(written, NumberStyle) else NumberStyle(), _numbers(parts)
    if isinstance(written, DurationStyle):
        style = NumberStyle.of_unit("min")
    decimals = _decimals_in(numbers)
    return _script_style(
        style,
        numbers,
        decimals if style.most_decimals is None else min(decimals, style.most_decimals),
    )


def estimate_style(targets: np.ndarray, target: Target, is_percent: bool) -> Json:
    """Return the style of the predictions, and of the amounts that add up to them."""
    style = NumberStyle.of_unit("%") if is_percent and not target.style else target.amount_style
    return _script_style(style, targets, _decimals_for(targets, _DIGITS_OF_AN_ESTIMATE))


def _script_style(style: NumberStyle, numbers: np.ndarray, decimals: int) -> Json:
    before, _, after = page_text(style.positive).replace(" ", "\xa0").partition(NUMBER)
    return {
        "decimals": decimals,
        "grouped": style.thousands != "" or bool((abs(numbers) >= _GROUPED_FROM).any()),
        "before": before.removeprefix("+"),
        "after": after,
        "marks": style.marks,
    }


def _numbers(parts: Sequence[Cells]) -> np.ndarray:
    numbers = np.concatenate([[], *(part.data for part in parts if is_quantity(part))])
    return numbers[np.isfinite(numbers)]


def _decimals_in(numbers: np.ndarray) -> int:
    """Return the decimals that some numbers were written with, if those are few."""
    sizes = abs(numbers)
    fractions, slack = sizes % 1, 1e-7 * sizes.clip(max=1000)  # A float32 loses this much.
    for decimals in range(_DIGITS_OF_A_CELL + 2):
        if (abs(fractions - fractions.round(decimals)) <= slack).all():
            return decimals
    return _decimals_for(numbers, _DIGITS_OF_A_CELL)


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
    labels, shown = target.written_labels, target.shown
    is_ordered = target.order is not None or not isinstance(target.classes.tolist()[0], str)
    codes = np.append(np.argsort(shown), -1)[y]
    return Cells(name, "ordered" if is_ordered else "text", codes, [labels[at] for at in shown])
