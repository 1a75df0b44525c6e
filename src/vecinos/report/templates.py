"""Filling in the template of a page."""

from collections.abc import Sequence
from typing import Any

import jinja2
from markupsafe import Markup

from vecinos import __version__, language
from vecinos.display import Block, Text, as_text


def render(template: str, /, **values: Any) -> str:
    """Render a page. A template calls `_` and `ngettext` as Python does, and both are escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vecinos.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"blocks": _as_html, "as_text": as_text}
    templates.globals |= {
        "_": language._,
        "ngettext": language.ngettext,
        "lang": language.current().tag,
        "version": __version__,
    }
    return templates.get_template(template).render(values)


def _as_html(blocks: Sequence[Block]) -> Markup:
    return Markup(Text(blocks)._repr_html_())  # `Text` has escaped every value.
