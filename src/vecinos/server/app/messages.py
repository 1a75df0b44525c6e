"""Errors and notices for people who type no options: advice about flags becomes a button."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from vecinos.checks.findings import Finding, Findings
from vecinos.data.columns.base import Column
from vecinos.display import as_text
from vecinos.errors import Answer, listing
from vecinos.language import N_, _
from vecinos.notices import Notice

KINDS = {
    "numeric": N_("Number"),
    "nominal": N_("Category"),
    "ordinal": N_("Ordered category"),
    "binary": N_("Yes or no"),
    "text": N_("Free text"),
    "vector": N_("List of numbers"),
    "identifier": N_("Name or ID"),
}
_UNITS = {"date": N_("Date"), "duration": N_("Duration"), "empty": N_("Empty")}
_FINDINGS = {
    "stray_cell": N_("Cells that do not fit their column"),
    "wild_cell": N_("Extreme values"),
    "leak": N_("Columns that give the answer away"),
    "contradicted_label": N_("Doubtful outcomes"),
    "far_row": N_("Unusual rows"),
    "missing_code": N_("Codes for a blank"),
    "empty_column": N_("Empty columns"),
    "identifier": N_("Subjects with several rows"),
    "copy": N_("Repeated rows"),
}
# These are the app's controls, for a message whose subject is their flag.
CONTROLS = {
    "--target": N_("Column to predict"),
    "--same": N_("Must match in"),
    "--earlier": N_("Must be earlier in"),
    "--within": N_("Must be within"),
    "--test": N_("Rows set aside for a final test"),
    "--time": N_("Predict later rows from earlier ones, by"),
    "--compare": N_("Compare with other kinds of model"),
    "--auto": N_("Automatic"),
    "-k": N_("Number of neighbours"),
    "--coverage": N_("Interval"),
    "--top": N_("Comparables shown"),
    "--exclude": N_("Rejected"),
    "--only": N_("Keep these comparables"),
    "--skip-rows": N_("Rows above the table"),
    "--sheet": N_("Sheet"),
    "--sep": N_("Separator"),
    "--decimal": N_("Decimal mark"),
    "--date-order": N_("Order of dates"),
    "--encoding": N_("Text encoding"),
    "--ordinal": KINDS["ordinal"],
    **{f"--{kind}": name for kind, name in KINDS.items() if kind != "ordinal"},
}
# The user's own text is quoted, and may look like a flag or hold a semicolon.
_QUOTED = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)*'(?!\w)|"(?:[^"\\]|\\.)*"|“[^”]*”|«[^»]*»""")
_FLAG = re.compile(r"(?<![\w-])(?:--[a-z][-a-z]+|-[ko])(?![\w.-]\w)\b")
_PLACE = re.compile(r"\0(\d+)\0")


class Message(NamedTuple):
    text: str
    remedies: list[Answer]


def kind_name(column: Column) -> str:
    return _(_UNITS.get(column.unit) or KINDS[column.kind])


def grouped(findings: Findings) -> list[tuple[str, list[Finding]]]:
    """Leave out the plain identifiers, which a notice and their type already point out."""
    shown = (one for one in findings if one.kind != "identifier" or one.value is not None)
    by_kind = groupby(shown, lambda finding: finding.kind)
    return [(_(_FINDINGS[kind]), list(group)) for kind, group in by_kind]


def place_of(finding: Finding) -> str:
    row = None if finding.row is None else _("Row {label}", label=finding.row)
    return as_text(", ".join(filter(None, [row, finding.column]))) + ":"


def plainly(message: object) -> str:
    """Make a sentence of a message for the command line, without the clauses that advise flags."""
    quoted: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        quoted.append(match[0])
        return f"\0{len(quoted) - 1}\0"

    text = _QUOTED.sub(set_aside, as_text(str(message)))
    text = re.sub(r" \([^()]*\)", lambda aside: "" if _FLAG.search(aside[0]) else aside[0], text)
    first, *others = map(_before_the_alternative, text.split("; "))
    first = _FLAG.sub(lambda flag: _("“{name}”", name=CONTROLS.get(flag[0], flag[0])), first)
    text = "; ".join([first, *(clause for clause in others if not _FLAG.search(clause))])
    text = _PLACE.sub(lambda place: quoted[int(place[1])], text)
    # The name of a file, or of k, keeps its letter case.
    is_a_name = re.match(r"k |[^:,;']*\w\.\w", text)
    text = text if is_a_name else text[:1].upper() + text[1:]
    return text if text.endswith((".", "?", "!")) else f"{text}."


def _before_the_alternative(clause: str) -> str:
    """Keep "correct it" of "correct it, or pass --flag"."""
    if flag := _FLAG.search(clause):
        conjunction = _("{first} or {last}", first=",", last="")
        return clause[: flag.start()].rpartition(conjunction)[0] or clause
    return clause


def worded(notices: Iterable[Notice], options: Iterable[str] = ()) -> list[Message]:
    """Word each notice once, with a button for its remedy if that needs only these `options`."""
    messages = {}
    for notice in notices:
        remedies = [dict(notice.remedy)] if notice.remedy else []
        if notice.kind == "other_sheets":
            remedies = [{"sheet": name} for name in notice.details["others"]]
        offered = (one for one in remedies if one.keys() <= set(options))
        answers = [Answer(label, one) for one in offered if (label := _label(one))]
        messages[plainly(notice)] = answers
    return [Message(*pair) for pair in messages.items()]


def _label(remedy: Mapping[str, Any]) -> str | None:
    match remedy:
        case {"sheet": name}:
            return _("Read the sheet {sheet!r}", sheet=name)
        case {"column_types": types} if isinstance(kind := next(iter(types.values())), str):
            return _("Read as: {type}", type=KINDS[kind])
        case {"na": cells}:
            return _("Read {cells} as blank", cells=listing(cells, 3))
        case {"decimal": mark}:
            return _("Use a decimal comma") if mark == "," else _("Use a decimal point")
        case {"header": True}:
            return _("The first row holds names")
        case {"header": False}:
            return _("The first row holds data")
        case {"skip_rows": _} | {"as_is": _}:
            return _("Keep those rows")
        case {"time": _}:
            return _("Train for later rows")
    return None
