"""The strings that are marked for translation, and the upkeep of the catalogues.

    python tests/language/catalogue.py

gives each catalogue an empty entry for every new string, and drops those that are gone.
"""

import ast
from pathlib import Path
from typing import get_args

import jinja2
from babel.messages import Catalog, pofile
from jinja2 import nodes

from vecinos.checks import findings
from vecinos.data.columns import KINDS
from vecinos.engine.distances.registry import METRICS
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.language import CATALOGUES
from vecinos.model.voting.weights import KRIGING, WEIGHTINGS

PACKAGE = CATALOGUES.parent
PATHS = sorted(CATALOGUES.glob("*.po"))
# Babel's own extraction misses a call that is among the values of another.
_MARKERS = ("_", "N_", "ngettext", "plural")
# `pgettext` is given these by variable, so no scan of the source could find them.
_NAMES = {
    "metric": METRICS,
    "the ... distance": METRICS,
    "scale": [name or "none" for name in SCALINGS],
    "weights": [*WEIGHTINGS, KRIGING],
    "parameter": ["metric", "scale", "weights"],
    "type": list(dict.fromkeys(kind.kind for kind in KINDS)),
    "finding": get_args(findings.Kind),
}


def marked() -> Catalog:
    found = Catalog()
    for path in sorted(PACKAGE.rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) in _MARKERS:
                _add(found, [getattr(given, "value", None) for given in call.args], call.func.id)
    for path in sorted(PACKAGE.rglob("*.html")):
        for call in jinja2.Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            if getattr(call.node, "name", None) in _MARKERS:
                _add(found, [getattr(given, "value", None) for given in call.args], call.node.name)
    for context, names in _NAMES.items():
        for name in names:
            found.add(name, context=context)
    return found


def _add(found: Catalog, arguments: list, marker: str) -> None:
    if isinstance(arguments[0], str):  # or else it was marked elsewhere
        found.add(tuple(arguments[:2]) if marker in ("ngettext", "plural") else arguments[0])


def read(path: Path) -> Catalog:
    with path.open("rb") as source:
        return pofile.read_po(source, abort_invalid=True)


def update(path: Path) -> None:
    """Sorted, and with no line numbers or dates, so that two people's changes merge."""
    old, new = read(path), Catalog()
    new.mime_headers = old.mime_headers  # for its plural forms
    for message in sorted(filter(lambda m: m.id, marked()), key=_order):
        known = old.get(message.id, message.context)
        string = known.string if known and known.id == message.id else None
        string = string or (("",) * new.num_plurals if message.pluralizable else "")
        new.add(message.id, string, context=message.context).flags.clear()
    header = path.read_text("utf-8").partition("\n\n")[0]
    entries = "".join(pofile.generate_po(new, omit_header=True, width=100))
    path.write_text(f"{header}\n\n{entries.rstrip()}\n", "utf-8")


def _order(message):
    return message.context or "", message.id[0] if message.pluralizable else message.id


if __name__ == "__main__":
    for one in PATHS:
        update(one)
