"""The strings that are marked for translation, and the upkeep of the catalogues.

    python tests/language/catalogue.py

gives each language an empty entry for every new string, and drops those that are gone. A string
goes in the catalogue named for the package that uses it, or in that of `--help`, and only changed
files are written.
"""

import ast
from pathlib import Path
from typing import get_args

import jinja2
from babel.messages import Catalog, pofile
from jinja2 import nodes
from typer.main import get_command

from vecinos.checks import findings
from vecinos.cli.app import app
from vecinos.cli.help import reword
from vecinos.data.columns import KINDS
from vecinos.engine.distances.registry import METRICS
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.language import using_language
from vecinos.locales import CATALOGUES, codes
from vecinos.model.voting.weights import KRIGING, WEIGHTINGS

PACKAGE = CATALOGUES.parent
FOLDERS = [CATALOGUES / code for code in codes()]
ERRORS = ("VecinosError", "UnusableCell", "MissingExtra", "Malformed")
# Babel's own extraction misses a call that is among the values of another.
PLURALS = ("ngettext", "Nn_", "plural")
_MARKERS = ("_", "N_", *PLURALS, *ERRORS)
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
    """Every marked string. Its locations are the packages that use it."""
    found = Catalog()
    for path in sorted(PACKAGE.rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) in _MARKERS:
                _add(found, path, call.func.id, call.args)
    for path in sorted(PACKAGE.rglob("*.html")):
        for call in jinja2.Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            if getattr(call.node, "name", None) in _MARKERS:
                _add(found, path, call.node.name, call.args)
    with using_language("en"):
        commands = get_command(app)
    for command in (commands, *commands.commands.values()):
        reword(command, lambda text: found.add(text, locations=[("help", 0)]).id)
    for context, names in _NAMES.items():
        for name in names:
            found.add(name, context=context, locations=[("names", 0)])
    return found


def _area(path: Path) -> str:
    package, *inside = path.relative_to(PACKAGE).parts
    return package if inside else "common"


def _add(found: Catalog, path: Path, marker: str, arguments: list) -> None:
    texts = [getattr(given, "value", None) for given in arguments]
    if texts and isinstance(texts[0], str):  # or else it was marked elsewhere
        key = tuple(texts[:2]) if marker in PLURALS else texts[0]
        found.add(key, locations=[(_area(path), 0)])


def read(folder: Path) -> Catalog:
    """A language's catalogues as one. Each entry's location is the file that holds it."""
    whole = Catalog()
    for path in sorted(folder.glob("*.po")):
        with path.open("rb") as source:
            part = pofile.read_po(source, abort_invalid=True)
        whole.mime_headers = part.mime_headers  # for its plural forms
        whole.obsolete.update(part.obsolete)
        for message in filter(lambda m: m.id, part):
            message.locations = [(path.stem, 0)]
            whole[message.id] = message
    return whole


def update(folder: Path) -> None:
    """Sorted, and with no line numbers or dates, so that two people's changes merge."""
    old, parts = read(folder), {}
    for message in sorted(filter(lambda m: m.id, marked()), key=_order):
        known = old.get(message.id, message.context)
        areas = [area for area, _ in message.locations]
        area = known.locations[0][0] if known and known.locations[0][0] in areas else areas[0]
        if area not in parts:
            parts[area] = Catalog()
            parts[area].mime_headers = old.mime_headers
        string = known.string if known and known.id == message.id else None
        string = string or (("",) * old.num_plurals if message.pluralizable else "")
        parts[area].add(message.id, string, context=message.context).flags.clear()
    header = (folder / "common.po").read_text("utf-8").partition("\n\n")[0]
    for path in folder.glob("*.po"):
        if path.stem not in parts:
            path.unlink()
    for area, part in parts.items():
        entries = "".join(pofile.generate_po(part, omit_header=True, width=100))
        path, text = folder / f"{area}.po", f"{header}\n\n{entries.rstrip()}\n"
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8", newline="\n")
            print("wrote", path.relative_to(PACKAGE))


def _order(message):
    return message.context or "", message.id[0] if message.pluralizable else message.id


if __name__ == "__main__":
    for one in FOLDERS:
        update(one)
