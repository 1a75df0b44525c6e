"""Settling, once for a file, its decimal mark and the order of day and month."""

from collections.abc import Callable, Mapping

from vecinos.errors import VecinosError, option, type_option
from vecinos.io.readers.grid import Grid
from vecinos.io.readers.survey import NUMBERS, Example, Form, Survey
from vecinos.notices import Notice, record

Surveys = Mapping[str, Survey]
SurveyAll = Callable[[], Surveys]  # It surveys every column of the file, which takes another pass.


def cell_error(grid: Grid, name: str, example: Example, complaint: str) -> VecinosError:
    cell = example.cell if len(example.cell) <= 60 else example.cell[:60] + "..."
    return VecinosError(
        f"{grid.label}, {grid.place(example.row)}: column {name!r} holds {cell!r}, {complaint}"
    )


def first_example(surveys: Surveys, *forms: Form) -> tuple[Example, str] | None:
    """Return the first cell that has one of these forms, with the name of its column."""
    found = ((survey.first(*forms), name) for name, survey in surveys.items())
    return min(((example, name) for example, name in found if example), default=None)


def decimal_mark(grid: Grid, used: Surveys, survey_all: SurveyAll, trained: str | None) -> str:
    """Decide a file's decimal mark.

    The first of these that settles it wins: the `used` columns of numbers, the file's other
    columns, the mark of the file that the model was `trained` on, and the separator.
    """
    point, comma = first_example(used, "."), first_example(used, ",")
    if point and comma:
        (first, first_name), (later, name) = sorted([point, comma])
        complaint = (
            f"but column {first_name!r} holds {first.cell!r} on {grid.place(first.row)}, with the "
            f"other decimal mark; use one mark in the file, or pass {type_option(name, 'nominal')}"
        )
        raise cell_error(grid, name, later, complaint)
    # Even if the used numbers are all whole, the mark matters for writing results beside them.
    matters = first_example(used, "either .", "either ,") or grid.separator not in (",", None)
    if matters and not point and not comma:
        others = {name: s for name, s in survey_all().items() if s.mostly(s.count(*NUMBERS))}
        point, comma = first_example(others, "."), first_example(others, ",")
    if bool(point) != bool(comma):
        return "." if point else ","
    if trained:
        return trained

    # A separator implies a decimal mark, but is too weak a sign that the other one marks thousands.
    implied = {",": ".", " ": ".", ";": ","}.get(grid.separator or "")
    forms: tuple[Form, ...] = ("either .", "either ,")
    if ambiguous := first_example(used, *(form for form in forms if form[-1] != implied)):
        complaint = (
            "which can be read two ways, with a decimal mark or a thousands mark, and nothing in "
            f"the file decides; pass {option('decimal', '.')} or {option('decimal', ',')}"
        )
        raise cell_error(grid, ambiguous[1], ambiguous[0], complaint)
    if ambiguous := first_example(used, "either ,"):
        record(
            Notice(
                "decimal_comma",
                "read_as",
                cells=(ambiguous[0].cell,),
                details={"file": grid.label},
                remedy={"decimal": "."},
            )
        )
    return implied or "."


def date_order(
    grid: Grid, name: str, survey: Survey, survey_all: SurveyAll, trained: str | None
) -> str:
    """Decide whether a column's dates have the day first ("dmy") or the month first ("mdy").

    The first of these that settles it wins: the column's own dates, the file's other dates if they
    agree, and the order of the file that the model was `trained` on.
    """
    day_first, month_first = survey.count("dmy"), survey.count("mdy")
    ambiguous = survey.first("either date")
    if day_first or month_first or not ambiguous:
        return "mdy" if month_first > day_first else "dmy"
    day_proof, month_proof = first_example(survey_all(), "dmy"), first_example(survey_all(), "mdy")
    if bool(day_proof) != bool(month_proof):
        return "dmy" if day_proof else "mdy"
    if trained:
        return trained
    complaint = (
        "which can be read two ways, day first or month first, and nothing in the file decides; "
        f"pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
    )
    raise cell_error(grid, name, ambiguous, complaint)
