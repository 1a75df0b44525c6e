"""A sheet that is laid out cell by cell, as a form is, and may have formulas."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple


class Formula(NamedTuple):
    """A formula of ours and its result, which is saved for programs that calculate nothing.

    Only this type is written as a formula. A string is always text, whatever it starts with.
    """

    text: str
    value: float


class Cell(NamedTuple):
    value: Any = None
    kind: Literal["label", "value", "amount", "signed", "proportion", "kilometres"] = "value"


class Line(NamedTuple):
    cells: Sequence[Cell]
    role: Literal["plain", "heading", "total"] = "plain"


class Form(NamedTuple):
    """Some lines that are printed on a page of their own."""

    lines: Sequence[Line]
    widths: Sequence[float]  # of the columns, in characters
    typical_amount: float  # Amounts are shown with decimals that suit this size.
