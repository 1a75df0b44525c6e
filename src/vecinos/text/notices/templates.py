"""Filling a sentence with the values of a notice."""

from collections.abc import Callable
from typing import Any

from vecinos.data.schema import Target
from vecinos.errors import first_few, listing, option, row_name
from vecinos.language import _, ngettext
from vecinos.notices import Notice

Template = str | tuple[str, str]
Wording = dict[str, Template | Callable[[Notice], str]]


def plural(for_one: str, for_many: str) -> tuple[str, str]:
    """Mark a pair of templates for the catalogue. The notice's count chooses between them."""
    return for_one, for_many


def filled(template: Template, notice: Notice, **others: Any) -> str:
    """Translate a template, and fill in the notice's values and any `others`.

    Besides each of the details, there are `column` and `columns`, `cell` and `cells`, `rows`, the
    count as `n`, and the remedy as `option`.
    """
    values = {
        "column": next(iter(notice.columns), None),
        "columns": listing(notice.columns),
        "cell": next(iter(notice.cells), None),
        "cells": listing(notice.cells),
        "rows": first_few([_(row_name(row)) for row in notice.rows], total=notice.count),
        "option": " ".join(option(name, value) for name, value in notice.remedy.items()),
    }
    for name, value in notice.details.items():
        values[name] = listing(value) if isinstance(value, list | tuple) else value
    if "target" in values:
        values["target"] = Target(values["target"]).called
    if isinstance(template, str):
        return _(template, **values | {"n": notice.count} | others)
    return ngettext(*template, notice.count, **values | others)
