"""Settling, once for a file, its decimal mark and the order of day and month."""

from collections.abc import Mapping

from vecinos.errors import VecinosError, notice
from vecinos.io.readers.grid import Grid
from vecinos.io.readers.options import option, type_option
from vecinos.io.readers.survey import Example, Form, Survey

Surveys = Mapping[str, Survey]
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


def decimal_mark(grid: Grid, used: Surveys, others: Surveys, habit: str | None) -> str:
    """The mark that the `used` columns of numbers prove; else the `others`; else the training
    file's `habit`; else the separator."""
    point, comma = witness(used, "."), witness(used, ",")
    if point and comma:
        # The fault is put on the mark that fewer columns use.
        points, commas = (sum(mark in s.counts for s in used.values()) for mark in ".,")
        comma_is_odd = commas < points or (commas == points and grid.separator != ";")
        (odd, name), (usual_cell, usual_name) = (comma, point) if comma_is_odd else (point, comma)
        raise cell_error(
            grid,
            name,
            odd,
            f"but column {usual_name!r} holds {usual_cell.cell!r} on {grid.place(usual_cell.row)}, "
            "with the other decimal mark; use one mark in the file, or pass "
            + type_option(name, "nominal"),
        )
    if not point and not comma:
        point, comma = witness(others, "."), witness(others, ",")
    if bool(point) != bool(comma):
        return "." if point else ","
    if habit:
        return habit

    # A separator vouches for the mark that goes with it, never for the other.
    usual = "," if grid.separator == ";" else "."
    doubts: dict[str | None, tuple[Form, ...]] = {
        ",": ("either ,",),
        " ": ("either ,",),
        ";": ("either .",),
    }
    if doubt := witness(used, *doubts.get(grid.separator, ("either .", "either ,"))):
        raise cell_error(
            grid,
            doubt[1],
            doubt[0],
            "which can be read two ways, with a decimal mark or a thousands mark, and nothing in "
            f"the file decides; pass {option('decimal', '.')} or {option('decimal', ',')}",
        )
    if doubt := witness(used, "either ,"):
        notice(
            f"{grid.label}: {doubt[0].cell!r} is read with a decimal comma, as is usual with "
            f"semicolons; if that is a thousands mark, pass {option('decimal', '.')}"
        )
    return usual


def date_order(grid: Grid, name: str, survey: Survey, every: Surveys, habit: str | None) -> str:
    """The order that a column of dates proves, or else that `every` such column agrees on, or
    else the training file's `habit`."""
    day_first, month_first = survey.count("dmy"), survey.count("mdy")
    doubt = survey.first("either date")
    if day_first or month_first or not doubt:
        return "mdy" if month_first > day_first else "dmy"
    day_witness, month_witness = witness(every, "dmy"), witness(every, "mdy")
    if bool(day_witness) != bool(month_witness):
        return "dmy" if day_witness else "mdy"
    if habit:
        return habit
    raise cell_error(
        grid,
        name,
        doubt,
        "which can be read two ways, day first or month first, and nothing in the file decides; "
        f"pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')}",
    )
