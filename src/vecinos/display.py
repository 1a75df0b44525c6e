"""Tables and numbers as text, for the terminal and for notebooks, and results as plain data."""

import html
import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

from vecinos.language import _, number
from vecinos.phrase import Phrase

# These Unicode categories hold control codes, line separators and the marks that reorder text.
_HIDDEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_BAR_WIDTH = 30
_LEAST_P = 0.0001

Format = Callable[[float], str]


def as_text(value: object) -> str:
    """Return a user's value as text, with any character that a terminal would act on escaped.

    A `Phrase` is ours and not the user's, so it is translated.
    """
    text = _(value) if isinstance(value, Phrase) else str(value)
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _HIDDEN else c for c in text)


def plain_data(value: Any, strict: bool = False) -> Any:
    """Return a copy of `value` that `json.dumps` can write.

    Arrays and tuples become lists, and other objects such as dates become their text. If `strict`,
    as for `--json`, NaN and infinity also become None, and keys that are numbers become text.
    """
    if type(value) in (str, int) or (type(value) is float and math.isfinite(value)):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        as_key = str if strict else _plain_key
        return {
            key if type(key) is str else as_key(key): plain_data(item, strict)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [plain_data(item, strict) for item in value]
    if isinstance(value, float):
        return None if strict and not math.isfinite(value) else value
    return value if value is None or isinstance(value, str | int) else str(value)


def _plain_key(key: Any) -> Any:
    plain = plain_data(key)
    return plain if isinstance(plain, int | float) else str(key)


def figure(value: float, digits: int = 4) -> str:
    """Format a statistic with `digits` decimals, fewer from 100 up, or an exponent if tiny."""
    return figures([value], digits)[0]


def figures(values: Iterable[float], digits: int = 4) -> list[str]:
    """Format statistics that are read side by side, all in the same way."""
    values = list(values)
    return list(map(format_for(values, digits), values))


def format_for(values: Iterable[float], digits: int = 4, thousands: str = "") -> Format:
    """Return a function that formats any number as `figure` would format the largest value."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    spec = f".{digits - 1}e"
    if largest == 0 or 10.0**-digits <= largest < 1e12:
        spec = f"{thousands}.{max(digits - max(len(f'{largest:.0f}') - 2, 0), 0)}f"
    return lambda value: Undefined("NaN") if math.isnan(value) else number(value, spec)


class Undefined(str):
    """A statistic that has no value. A terminal prints NaN, as caret does, and a page a word."""


def p_value(p: float) -> str:
    """Format a p-value, which is never 0, though it may be too small for a float."""
    return f"< {number(_LEAST_P, '.4f')}" if p < _LEAST_P else figure(p)


def aligned(rows: Sequence[Sequence[object]], left: int = 0) -> str:
    """Lay out rows as a text table. The first `left` columns align left, and the others right."""
    cells = [[as_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


class Bar(str):
    """A cell that shows an amount by its length: signs in a terminal, and a real bar in HTML."""

    @classmethod
    def of(cls, proportion: float) -> "Bar":
        return cls("#" * max(round(proportion * _BAR_WIDTH), 1))

    def as_html(self) -> str:
        style = f"width:{len(self) / 5:g}em;height:0.7em;background:#0072b2"
        return f'<span style="display:inline-block;{style}"></span>'


@dataclass(frozen=True)
class Table:
    """A table to print. The first `left` columns hold words, and the others numbers."""

    header: Sequence[object] | None
    rows: Sequence[Sequence[object]]
    left: int = 1
    marked: int | None = None  # the position of a row to highlight

    def as_text(self) -> str:
        lines = aligned([*([self.header] if self.header else []), *self.rows], self.left).split(
            "\n"
        )
        if self.marked is not None:
            lines[self.marked + bool(self.header)] += "  <"
        return "\n".join(f"  {line}".rstrip() for line in lines)

    def as_html(self) -> str:
        def line(cells: Sequence[object], tag: str, marked: bool = False) -> str:
            sides = ["left"] * self.left + ["right"] * len(cells)
            inner = "".join(
                f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=False)
            )
            return f'<tr style="font-weight:bold">{inner}</tr>' if marked else f"<tr>{inner}</tr>"

        head = f"<thead>{line(self.header, 'th')}</thead>" if self.header else ""
        body = "".join(line(row, "td", at == self.marked) for at, row in enumerate(self.rows))
        return f"<table>{head}<tbody>{body}</tbody></table>"


Block = str | Table  # a string is one line of prose


def in_words(value: object) -> str:
    """Return `as_text`, but with a word in place of an undefined statistic's NaN."""
    return _("undefined") if isinstance(value, Undefined) else as_text(value)


def _escaped(value: object) -> str:
    if isinstance(value, Bar):
        return value.as_html()
    # A notebook would typeset the text between two dollar signs, unless an element splits them.
    return html.escape(in_words(value)).replace("$", "<span>$</span>")


class Text(str):
    """Sentences and tables. It is a string everywhere, and shows real tables in a notebook."""

    blocks: tuple[Block, ...]

    def __new__(cls, blocks: Iterable[Block]) -> "Text":
        blocks = tuple(blocks)
        lines = [as_text(b) if isinstance(b, str) else b.as_text() for b in blocks]
        text = super().__new__(cls, "\n".join(lines))
        text.blocks = blocks
        return text

    def __reduce__(self) -> tuple[type, tuple[tuple[Block, ...]]]:
        return Text, (self.blocks,)

    def __repr__(self) -> str:
        return str.__str__(self)

    def _repr_html_(self) -> str:
        shown = [
            f"<p>{_escaped(b)}</p>" if isinstance(b, str) else b.as_html() for b in self.blocks if b
        ]
        return "\n".join(shown)


# The package's __init__ sets this to import `vecinos.text`, which lies above the results.
load_words: Callable[[], object] = object


@singledispatch
def describe(result: object) -> Text:
    """Put a result in words. `vecinos.text` registers a function for each type of result."""
    load_words()
    words = describe.dispatch(type(result))
    if words is describe.dispatch(object):
        raise TypeError(f"there are no words for a {type(result).__name__}")
    return words(result)


class Shown:
    """A result that is plain data, and prints in the words that `describe` has for it."""

    def text(self) -> Text:
        return describe(self)

    def __repr__(self) -> str:
        return repr(self.text())

    def _repr_html_(self) -> str:
        return self.text()._repr_html_()
