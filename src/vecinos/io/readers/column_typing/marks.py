"""Settling how a cell with two readings is taken: decimal marks, and the order of dates."""

from collections.abc import Callable, Mapping

from vecinos.data.columns.base import Column
from vecinos.data.schema import FileFormat
from vecinos.errors import Answer, any_of
from vecinos.io.readers.column_typing.irregular import Shapes
from vecinos.io.readers.column_typing.survey import (
    EITHER_MARK,
    NUMBERS,
    Survey,
    Surveys,
    as_categories,
    cell_error,
    first_example,
)
from vecinos.io.readers.grid import Grid
from vecinos.notices import Notice, record
from vecinos.phrase import N_

SurveyAll = Callable[[], Surveys]  # It surveys every column of the file, which takes another pass.


def decimal_marks(
    grid: Grid,
    numeric: Surveys,
    shapes: Mapping[str, Shapes],
    survey_all: SurveyAll,
    given: str | None,
    trained: FileFormat | None,
    trained_columns: Mapping[str, Column | None],
) -> tuple[str, dict[str, str]]:
    """Return the file's decimal mark, and that of each `numeric` column in which a mark occurs.

    The first of these that settles a column wins: its own cells, the `given` option, its unit, the
    mark that it had of its own in training, and the file's. `trained` is the training file's format
    if that had the same separator.
    """
    marks, undecided, trained_mark = {}, {}, trained.decimal if trained else None
    with_units = {name for name, one in shapes.items() if one.text.symbol is not None}
    for name, survey in numeric.items():
        text, column = shapes[name].text if name in shapes else None, trained_columns[name]
        survey = shapes[name].survey() if text else survey
        if not survey.first(".", ",", *EITHER_MARK):
            continue
        has_both = survey.first(".") and survey.first(",")
        mark = given if given and has_both else _own_mark(grid, name, survey) or given
        mark = mark or (text.own_mark if text else None)
        if column and (name in with_units or (trained and column.notation != trained_mark)):
            mark = mark or column.notation
        if mark:
            marks[name] = mark
        else:
            undecided[name] = survey
    of_file = given or _file_mark(grid, numeric, undecided, survey_all, trained_mark)
    for name, survey in undecided.items():
        # Text with a unit often comes from elsewhere, and need not have the file's marks.
        has_unit = name in with_units and not numeric[name].holds_only(*NUMBERS)
        if has_unit and (example := survey.first(*EITHER_MARK)):
            details, remedy = {"mark": of_file}, {"decimal": "," if of_file == "." else "."}
            cells = (example.cell,)
            record(Notice("borrowed_mark", "read_as", (name,), (), 0, cells, details, remedy))
    return of_file, marks | dict.fromkeys(undecided, of_file)


def _own_mark(grid: Grid, name: str, survey: Survey) -> str | None:
    """Return the decimal mark that some cell of a column proves. Refuse a column that has both."""
    point, comma = survey.first("."), survey.first(",")
    if point and comma:
        first, later = sorted([point, comma])
        answer = as_categories(name)
        complaint = N_(
            "but it holds {cell!r} on {place}, with the other decimal mark; use one mark in the "
            "column, or pass {option}",
            cell=first.cell,
            place=grid.place(first.row),
            option=answer.spelled(),
        )
        question = N_("Does column {name!r} hold categories?", name=name)
        raise cell_error(grid, name, later, complaint, question, [answer])
    return "." if point else "," if comma else None


def _file_mark(
    grid: Grid, used: Surveys, undecided: Surveys, survey_all: SurveyAll, trained: str | None
) -> str:
    """Decide a file's decimal mark, which serves the `undecided` columns: those that show none.

    The first of these that settles it wins: the `used` columns of numbers if they agree, the file's
    other columns, the mark of the file that the model was `trained` on, and the separator.
    """
    point, comma = first_example(used, "."), first_example(used, ",")
    # Even if the used numbers are all whole, the mark matters for writing results beside them.
    matters = first_example(undecided, *EITHER_MARK) or grid.separator not in (",", None)
    if matters and not point and not comma:
        others = {name: s for name, s in survey_all().items() if s.mostly(s.count(*NUMBERS))}
        point, comma = first_example(others, "."), first_example(others, ",")
    if bool(point) != bool(comma):
        return "." if point else ","
    if trained:
        return trained

    # A separator implies a decimal mark, but is too weak a sign that the other one marks thousands.
    implied = {",": ".", " ": ".", ";": ","}.get(grid.separator or "")
    has_both = first_example(used, ".") and first_example(used, ",")
    doubtful = (form for form in EITHER_MARK if form[-1] != implied or has_both)
    if ambiguous := first_example(undecided, *doubtful):
        answers = [
            Answer(N_("The point, as in 1,234.5"), {"decimal": "."}),
            Answer(N_("The comma, as in 1.234,5"), {"decimal": ","}),
        ]
        complaint = N_(
            "which can be read two ways, with a decimal mark or a thousands mark, and nothing in "
            "the file decides; pass {options}",
            options=any_of(answers),
        )
        question = N_("Which is the file's decimal mark?")
        raise cell_error(grid, ambiguous[1], ambiguous[0], complaint, question, answers)
    if ambiguous := first_example(undecided, "either ,"):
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
    answers = [
        Answer(N_("The day, as in 31/12/2024"), {"date_order": "dmy"}),
        Answer(N_("The month, as in 12/31/2024"), {"date_order": "mdy"}),
    ]
    complaint = N_(
        "which can be read two ways, day first or month first, and nothing in the file decides; "
        "pass {options}",
        options=any_of(answers),
    )
    question = N_("Which comes first in the file's dates?")
    raise cell_error(grid, name, ambiguous, complaint, question, answers)
