"""Filling in the template of a page, and checking where it goes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from vecinos import __version__, language
from vecinos.atomic import check_writable
from vecinos.display import Block, Table, Text, as_text, in_words
from vecinos.errors import VecinosError
from vecinos.report.paper import parts_on_paper


def check_page(path: str | os.PathLike[str]) -> None:
    """Refuse a file that cannot be written, or whose name promises another format."""
    check_writable(path)
    check_page_name(path)


def check_page_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise VecinosError(
            "{file!r} would hold a web page, so end its name in .html; a browser can print the "
            "page as a PDF",
            file=os.fspath(path),
        )


def render(template: str, /, **values: Any) -> str:
    """Render a page. A template calls `_` and `ngettext` as Python does, and both are escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vecinos.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"blocks": _as_html, "as_text": as_text, "in_words": in_words}
    templates.globals |= {
        "_": language._,
        "ngettext": language.ngettext,
        "lang": language.current().tag,
        "version": __version__,
    }
    return templates.get_template(template).render(values)


def _as_html(blocks: Sequence[Block]) -> Markup:
    """A table that is too wide for paper comes twice: whole for a screen, and in parts to print."""
    pieces = []
    for block in blocks:
        whole = Text([block])._repr_html_()  # `Text` has escaped every value.
        if isinstance(block, Table) and len(parts := parts_on_paper(block)) > 1:
            printed = "".join(part.as_html() for part in parts)
            whole = f'<div class="on-screen">{whole}</div><div class="on-paper">{printed}</div>'
        pieces.append(whole)
    return Markup("\n".join(filter(None, pieces)))
