"""Saying what was done to a training table, and how to have it otherwise."""

import re
from collections.abc import Sequence

from vecinos.data.checks import LEAST_ROWS, Leak
from vecinos.data.dataset import Groups
from vecinos.data.encoding import original
from vecinos.data.schema import Column, Schema
from vecinos.errors import counted, listing, notice, on_command_line, row_name, spelled


def type_option(name: str, kind: str) -> str:
    return spelled(
        f"column_types={{{name!r}: {kind!r}}}",
        f"--{kind} {name if name.isidentifier() else repr(name)}",
    )


def report_columns(columns: Sequence[Column]) -> None:
    if found := [c.name for c in columns if c.kind == "identifier" and not c.declared]:
        option = spelled("give it a type in column_types", "pass --numeric or --nominal")
        notice(
            "left out of the distance as an identifier, which only names the rows: "
            f"{listing(found)}; to use it, {option}"
        )
    if empty := [column.name for column in columns if column.unit == "empty"]:
        notice(f"left out of the distance, since it is blank in every row: {listing(empty)}")
    if ticked := [c.name for c in columns if c.blank_is_absent and not c.declared]:
        notice(
            "taken as binary, since it holds one value or nothing, so a blank means absent: "
            f"{listing(ticked)}; if a blank means unknown, pass {type_option(ticked[0], 'nominal')}"
        )
    for column in columns:
        if column.missing_code is not None:
            report_code(f"column {column.name!r}", column.name, column.missing_code)


def report_unfilled(columns: Sequence[Column], has_blanks: Sequence[bool]) -> None:
    """What the checks of a table mean for an imputer, which changes no filled cell."""
    if empty := [column.name for column in columns if column.unit == "empty"]:
        notice(f"left blank, since no row has a value to fill it from: {listing(empty)}")
    blank = [c for c, has_blank in zip(columns, has_blanks, strict=True) if has_blank]
    if found := [c.name for c in blank if c.kind == "identifier" and not c.declared]:
        option = spelled("give it a type in column_types", "pass --numeric or --nominal")
        notice(
            f"left blank as an identifier, which only names the rows: {listing(found)}; to fill "
            f"it, {option}"
        )
    if ticked := [c.name for c in columns if c.blank_is_absent and not c.declared]:
        notice(
            "a blank means absent in a column of one value or nothing, so it becomes 0 or false, "
            f"or among text stays blank: {listing(ticked)}; if a blank means unknown, pass "
            + type_option(ticked[0], "nominal")
        )
    for column in columns:
        if column.wild:
            cells = ", ".join(str(original(column, value)) for value in column.wild)
            notice(
                f"column {column.name!r} holds {cells}, far beyond its other values, which fills "
                f"no other cell; check it, or pass {type_option(column.name, 'numeric')} to let it "
                "count"
            )
        if (code := column.missing_code) is not None:
            notice(
                f"{code:g} in column {column.name!r} looks like a code for a blank, so it fills no "
                "other cell, and stays as it is; to fill it, "
                f"{spelled('make it blank', f'pass --na {code:g}')}, or if it is a real value, "
                f"pass {type_option(column.name, 'numeric')}"
            )


def report_code(place: str, name: str, code: float) -> None:
    notice(
        f"{code:g} in {place} is taken for a blank, now and in later rows, since it repeats and "
        f"lies far below the rest; if it is a real value, pass "
        f"{type_option(name, 'numeric')}"
    )


def report_kept_identifier(name: str) -> None:
    notice(f"column {name!r} seems only to name the rows, but is kept as the only predictor")


def report_wild_cells(column: Column, rows: Sequence[int], cells: Sequence[float]) -> None:
    places = [
        f"{original(column, value)} in {row_name(row)}"
        for row, value in zip(rows, cells, strict=True)
    ]
    notice(
        f"column {column.name!r} holds {', '.join(places)}, far beyond its other values, so its "
        f"scale is learned without {'that cell' if len(places) == 1 else 'those'}; check it, or "
        f"pass {type_option(column.name, 'numeric')} to let it count"
    )


def report_leaks(leaks: Sequence[Leak], schema: Schema) -> None:
    columns, target = schema.columns, schema.y
    advice = "if it is only known once the target is, leave it out, or the scores will flatter"
    if whole := [columns[leak.column].name for leak in leaks if leak.only_class is None]:
        notice(f"a possible leak: {listing(whole)} alone all but settles {target.called}; {advice}")
    for column, only_class in leaks:
        if only_class is not None:
            notice(
                f"a possible leak: column {columns[column].name!r} is filled only where "
                f"{target.called} is {target.classes.tolist()[only_class]!r}; {advice}"
            )


def report_groups(groups: Groups, kept_together: bool) -> None:
    """Of what was found, not of what the user gave."""
    if groups.parted:
        held_by = "the groups that were given" if groups.are_given else repr(groups.column)
        notice(
            f"the rows of one value of {listing(groups.parted)} cannot be held out together as "
            f"well as those of {held_by}, so the scores may flatter for new values of it"
        )
    if groups.are_given:
        return
    count = int(groups.codes.max()) + 1
    if groups.source == "subject":
        found = f"column {groups.column!r} names {count:,} subjects with several rows each"
        together = "the rows of each are held out together"
    elif groups.source == "counts":
        found = f"the weighted rows count {count:,} combinations of the predictors"
        together = "the rows of each are held out together"
    else:
        found = (
            f"{counted(len(groups.codes) - count, 'row is a copy', 'rows are copies')} of others"
        )
        together = "each is held out together with its original"
    if kept_together:
        notice(f"{found}, so {together}")
    else:
        notice(f"{found}, but the folds that were given part them, so the scores may flatter")


def report_doubtful_categories(columns: Sequence[Column], rows: int) -> None:
    """Columns whose type follows the rules, and yet is likely not what the user means."""
    if rows < LEAST_ROWS or on_command_line.get():  # there, the reader has said so
        return
    for column in columns:
        if column.kind == "nominal" and len(column.levels) > 10 and not column.declared:
            words = [v for v in column.levels if not re.fullmatch(r"[-+]?[\d.,]*\d", str(v))]
            if 1 <= len(words) <= 2:
                notice(
                    f"column {column.name!r} is taken for categories, but holds only numbers "
                    f"besides {listing(words)}; if that means missing, make it blank and the "
                    "column numeric"
                )
