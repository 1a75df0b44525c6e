"""A model's columns as the fields of a form, and what is typed in them as values."""

import datetime as dt
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from babel.numbers import parse_decimal

from vecinos import language
from vecinos.data.columns.base import Column
from vecinos.data.tables.spelling import level_key
from vecinos.errors import VecinosError
from vecinos.language import _, with_marks
from vecinos.model.fitted import FittedKNN

_MOST_CHOICES = 200


@dataclass(frozen=True)
class Field:
    column: Column
    chooses_neighbors: bool = False  # A row that leaves it blank may have no neighbour at all.

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> str:
        """One of "number", "date", "choice" and "text"."""
        column = self.column
        if column.is_date:
            return "date"
        if column.is_number or column.is_sequence:
            return "number"
        is_category = column.kind in ("nominal", "ordinal", "binary") and not column.is_subject
        return "choice" if is_category and len(column.levels) <= _MOST_CHOICES else "text"

    @property
    def choices(self) -> dict[str, Any]:
        return {self.text(level): level for level in self.column.levels if level not in (None, "")}

    def text(self, value: Any) -> str:
        """Write a cell as it would be typed."""
        if value is None or value != value:
            return ""
        if isinstance(value, bool):
            return _("Yes") if value else _("No")
        if isinstance(value, dt.date):
            return value.isoformat()[:10]
        if isinstance(value, float):
            return with_marks(np.format_float_positional(value, 12, fractional=False, trim="-"))
        return " ".join(level_key(value).splitlines())

    def takes_a_picker(self, text: str) -> bool:
        """A browser's field for dates would show any other text as a blank, and send that back."""
        return self.kind == "date" and bool(re.fullmatch(r"(\d{4}-\d\d-\d\d)?", text))

    def value(self, text: str) -> Any:
        """Read what was typed. Any text that is no number or date is for the model to read."""
        if not (text := text.strip()):
            return None
        if self.kind == "choice":
            return self.choices.get(text, text)
        if self.kind == "date":
            with suppress(ValueError):
                return dt.date.fromisoformat(text)
            return text  # It may be a month, such as feb-23.
        bare = text.removesuffix(self.column.symbol or "").removeprefix(self.column.symbol or "")
        if self.kind == "number":
            if (number := _number(bare)) is None:
                raise VecinosError(
                    "{column!r} takes a number, not {text!r}", column=self.name, text=text
                )
            return number
        may_be_a_number = self.column.kind == "numeric" and not self.column.is_temporal
        return text if not may_be_a_number or (number := _number(bare)) is None else number


def _number(text: str) -> float | None:
    """Read a number with the language's marks or, if it cannot have those, with either decimal."""
    text, locale = "".join(text.split()), language.current().tag.replace("-", "_")
    try:
        number = float(parse_decimal(text, locale, strict=True))
    except ValueError:
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            return None
    return number if math.isfinite(number) else None


def fields_of(model: FittedKNN) -> list[Field]:
    """List the columns that a prediction, or its map, depends on."""
    schema, read = model.schema, {*model.parameters.input_columns, *(model.location or ())}
    return [
        Field(one, at in model.parameters.constraints.columns)
        for at, one in enumerate(schema.columns)
        if at in read or not schema.named
    ]


def values_in(fields: list[Field], texts: Mapping[str, str | None]) -> dict[str, Any]:
    return {one.name: one.value(texts[one.name] or "") for one in fields if one.name in texts}
