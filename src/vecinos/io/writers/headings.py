"""Our words in a workbook, which is read by eye and so follows the language of results."""

from collections.abc import Sequence

from vecinos.io.writers.columns import OutputColumn
from vecinos.language import ENGLISH, N_, current, recognised

_SHEETS = (N_("predictions"), N_("comparables"), N_("neighbors"), N_("findings"), N_("filled"))
_HEADINGS = (
    *(N_("prediction"), N_("prediction_set"), N_("probability"), N_("probability_{label}")),
    *(N_("lower"), N_("upper"), N_("far_from_training")),
    *(N_("query"), N_("query_{column}"), N_("rank"), N_("neighbor"), N_("neighbor_{column}")),
    *(N_("distance"), N_("weight"), N_("target"), N_("adjustment"), N_("contribution"), N_("note")),
    *(N_("kind"), N_("row"), N_("column"), N_("detail")),
    N_("{part}_{n}"),
)
# What a line of comparables with no voter stands for.
_NOTES = (
    *(N_("{part}; clipping"), N_("{part}; smoothing and clipping")),
    *(N_("clipping"), N_("smoothing and clipping")),
    *(N_("1 more row"), N_("{n} more rows"), N_("no eligible row")),
)


def sheet_name(name: str) -> str:
    return recognised(name, _SHEETS)


def translated(columns: Sequence[OutputColumn]) -> Sequence[OutputColumn]:
    """A heading of ours gains a number where the user's table has taken its translation."""
    if current() is ENGLISH:
        return columns
    taken = {column.header.casefold() for column in columns if not column.is_ours}
    return [_translated(column, taken) if column.is_ours else column for column in columns]


def _translated(column: OutputColumn, taken: set[str]) -> OutputColumn:
    if column.header == "note":
        notes = {note: recognised(note, _NOTES) for note in column.values.drop_nulls().unique()}
        column = column._replace(values=column.values.replace(notes))
    heading = recognised(column.header, _HEADINGS)
    return column._replace(header=f"{heading}_2" if heading.casefold() in taken else heading)
