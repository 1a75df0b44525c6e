"""Settling, once for a file, its decimal mark and the order of day and month."""

from collections.abc import Callable, Mapping

from vecinos.errors import VecinosError, option, type_option
from vecinos.io.readers.grid import Grid
from vecinos.io.readers.survey import NUMBERS, Example, Form, Survey
from vecinos.notices import Notice, record

Surveys = Mapping[str, Survey]
Every = Callable[[], Surveys]  # surveys the columns that nobody asked for, too
Witness = tuple[Example, str]


def cell_error(grid: Grid, name: str, example: Example, complaint: str) -> VecinosError:
    cell = example.cell if len(example.cell) <= 60 else example.cell[:60] + "..."
    return VecinosError(
        f"{grid.label}, {grid.place(example.row)}: column {name!r} holds {cell!r}, {complaint}"
    )


def witness(surveys: Surveys, *forms: Form) -> Witness | None:
    """The first cell with one of these forms, and its column."""
    found = ((survey.first(*forms), name) for name, survey in surveys.items())
    return min(((example, name) for example, name in found if example), default=None)


def decimal_mark(grid: Grid, used: Surveys, every: Every, habit: str | None) -> str:
    """The mark that the `used` columns of numbers prove; else `every` one; else the training
    file's `habit`; else the separator."""
    point, comma = witness(used, "."), witness(used, ",")
    if point and comma:
        (first, first_name), (later, name) = sorted([point, comma])
        complaint = (
            f"but column {first_name!r} holds {first.cell!r} on {grid.place(first.row)}, with the "
            f"other decimal mark; use one mark in the file, or pass {type_option(name, 'nominal')}"
        )
        raise cell_error(grid, name, later, complaint)
    # The mark of a file of whole numbers still matters to whoever writes in its dialect.
    matters = witness(used, "either .", "either ,") or grid.separator not in (",", None)
    if matters and not point and not comma:
        others = {name: s for name, s in every().items() if s.mostly(s.count(*NUMBERS))}
        point, comma = witness(others, "."), witness(others, ",")
    if bool(point) != bool(comma):
        return "." if point else ","
    if habit:
        return habit

    # A separator vouches for the mark that goes with it, never for the other.
    vouched = {",": ".", " ": ".", ";": ","}.get(grid.separator or "")
    forms: tuple[Form, ...] = ("either .", "either ,")
    if doubt := witness(used, *(form for form in forms if form[-1] != vouched)):
        complaint = (
            "which can be read two ways, with a decimal mark or a thousands mark, and nothing in "
            f"the file decides; pass {option('decimal', '.')} or {option('decimal', ',')}"
        )
        raise cell_error(grid, doubt[1], doubt[0], complaint)
    if doubt := witness(used, "either ,"):
        record(
            Notice(
                "decimal_comma",
                "read_as",
                cells=(doubt[0].cell,),
                details={"file": grid.label},
                remedy={"decimal": "."},
            )
        )
    return vouched or "."


def date_order(grid: Grid, name: str, survey: Survey, every: Every, habit: str | None) -> str:
    """The order that a column of dates proves, or else that `every` such column agrees on, or
    else the training file's `habit`."""
    day_first, month_first = survey.count("dmy"), survey.count("mdy")
    doubt = survey.first("either date")
    if day_first or month_first or not doubt:
        return "mdy" if month_first > day_first else "dmy"
    day_witness, month_witness = witness(every(), "dmy"), witness(every(), "mdy")
    if bool(day_witness) != bool(month_witness):
        return "dmy" if day_witness else "mdy"
    if habit:
        return habit
    complaint = (
        "which can be read two ways, day first or month first, and nothing in the file decides; "
        f"pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
    )
    raise cell_error(grid, name, doubt, complaint)
