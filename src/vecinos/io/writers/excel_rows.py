"""The rows of a large sheet, written a column at a time.

XlsxWriter takes several microseconds for each cell, so here it only writes what is around the rows.
This is the one use of its private parts. tests/io/writers/test_excel_rows.py checks the result
against its own.
"""

# ruff: noqa: SLF001

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape
from typing import Any

from xlsxwriter.utility import xl_col_to_name

Stored = bool | float | str
# A function gives what a cell stores for a value, and the cell's format.
Styled = Callable[[Any], tuple[Stored, Any]]

# A workbook writes these characters as `_x0001_`, and so must mark text that already looks so.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def append_rows(
    sheet: Any, first_row: int, columns: Sequence[Sequence[Any]], styled: Sequence[Styled]
) -> None:
    """Add rows to a sheet of a `constant_memory` workbook. None and "" are blanks."""
    if not (n_rows := len(columns[0])):
        return
    numbers = [str(first_row + at + 1) for at in range(n_rows)]
    cells = [[f'<row r="{number}">' for number in numbers]]
    for at, (values, stored) in enumerate(zip(columns, styled, strict=True)):
        start = f'<c r="{xl_col_to_name(at)}'
        cells.append(
            [
                "" if value is None or value == "" else start + number + _rest(*stored(value))
                for number, value in zip(numbers, values, strict=True)
            ]
        )
    sheet.row_data_fh.write("</row>".join(map("".join, zip(*cells, strict=True))) + "</row>")
    sheet.dim_rowmin, sheet.dim_rowmax = 0, first_row + n_rows - 1
    sheet.dim_colmin, sheet.dim_colmax = 0, len(columns) - 1


@lru_cache(maxsize=256)
def _index_of(style: Any) -> int:
    return style._get_xf_index()


def _rest(value: Stored, style: Any) -> str:
    """Return the XML of a cell that follows its address."""
    index = _index_of(style)
    if isinstance(value, str):
        text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(value, quote=False))
        return f'" s="{index}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    if isinstance(value, bool):
        return f'" s="{index}" t="b"><v>{value:d}</v></c>'
    return f'" s="{index}"><v>{value:.16G}</v></c>'
