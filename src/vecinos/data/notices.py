"""Saying what was done to a training table, and how to have it otherwise."""

import re
from collections.abc import Sequence

from vecinos.data.checks import LEAST_ROWS, Leak
from vecinos.data.dataset import Groups
from vecinos.data.encoding import original
from vecinos.data.schema import Column, Schema
from vecinos.errors import listing, notice, on_command_line, row_name, spelled
from vecinos.language import N_, _, ngettext


def type_option(name: str, kind: str) -> str:
    return spelled(
        f"column_types={{{name!r}: {kind!r}}}",
        f"--{kind} {name if name.isidentifier() else repr(name)}",
    )


def _typing_advice() -> str:
    return spelled(_("give it a type in column_types"), _("pass --numeric or --nominal"))


def report_columns(columns: Sequence[Column]) -> None:
    if found := [c.name for c in columns if c.kind == "identifier" and not c.declared]:
        notice(
            _(
                "left out of the distance as an identifier, which only names the rows: {columns}; "
                "to use it, {advice}",
                columns=listing(found),
                advice=_typing_advice(),
            )
        )
    if empty := [column.name for column in columns if column.unit == "empty"]:
        notice(
            _(
                "left out of the distance, since it is blank in every row: {columns}",
                columns=listing(empty),
            )
        )
    if ticked := [c.name for c in columns if c.blank_is_absent and not c.declared]:
        notice(
            _(
                "taken as binary, since it holds one value or nothing, so a blank means absent: "
                "{columns}; if a blank means unknown, pass {option}",
                columns=listing(ticked),
                option=type_option(ticked[0], "nominal"),
            )
        )
    for column in columns:
        if column.missing_code is not None:
            report_code(
                N_("column {column!r}", column=column.name), column.name, column.missing_code
            )


def report_unfilled(columns: Sequence[Column], has_blanks: Sequence[bool]) -> None:
    """What the checks of a table mean for an imputer, which changes no filled cell."""
    if empty := [column.name for column in columns if column.unit == "empty"]:
        notice(
            _(
                "left blank, since no row has a value to fill it from: {columns}",
                columns=listing(empty),
            )
        )
    blank = [c for c, has_blank in zip(columns, has_blanks, strict=True) if has_blank]
    if found := [c.name for c in blank if c.kind == "identifier" and not c.declared]:
        notice(
            _(
                "left blank as an identifier, which only names the rows: {columns}; to fill it, "
                "{advice}",
                columns=listing(found),
                advice=_typing_advice(),
            )
        )
    if ticked := [c.name for c in columns if c.blank_is_absent and not c.declared]:
        notice(
            _(
                "a blank means absent in a column of one value or nothing, so it becomes 0 or "
                "false, or among text stays blank: {columns}; if a blank means unknown, pass "
                "{option}",
                columns=listing(ticked),
                option=type_option(ticked[0], "nominal"),
            )
        )
    for column in columns:
        if column.wild:
            cells = ", ".join(str(original(column, value)) for value in column.wild)
            notice(
                _(
                    "column {column!r} holds {cells}, far beyond its other values, which fills no "
                    "other cell; check it, or pass {option} to let it count",
                    column=column.name,
                    cells=cells,
                    option=type_option(column.name, "numeric"),
                )
            )
        if (code := column.missing_code) is not None:
            notice(
                _(
                    "{code} in column {column!r} looks like a code for a blank, so it fills no "
                    "other cell, and stays as it is; to fill it, {advice}, or if it is a real "
                    "value, pass {option}",
                    code=f"{code:g}",
                    column=column.name,
                    advice=spelled(_("make it blank"), _("pass {option}", option=f"--na {code:g}")),
                    option=type_option(column.name, "numeric"),
                )
            )


def report_code(place: str, name: str, code: float) -> None:
    notice(
        _(
            "{code} in {place} is taken for a blank, now and in later rows, since it repeats and "
            "lies far below the rest; if it is a real value, pass {option}",
            code=f"{code:g}",
            place=place,
            option=type_option(name, "numeric"),
        )
    )


def report_kept_identifier(name: str) -> None:
    notice(
        _(
            "column {column!r} seems only to name the rows, but is kept as the only predictor",
            column=name,
        )
    )


def report_wild_cells(column: Column, rows: Sequence[int], cells: Sequence[float]) -> None:
    places = [
        _("{value} in {row}", value=original(column, value), row=row_name(row))
        for row, value in zip(rows, cells, strict=True)
    ]
    notice(
        ngettext(
            "column {column!r} holds {cells}, far beyond its other values, so its scale is learned "
            "without that cell; check it, or pass {option} to let it count",
            "column {column!r} holds {cells}, far beyond its other values, so its scale is learned "
            "without those; check it, or pass {option} to let it count",
            len(places),
            column=column.name,
            cells=", ".join(places),
            option=type_option(column.name, "numeric"),
        )
    )


def report_leaks(leaks: Sequence[Leak], schema: Schema) -> None:
    columns, target = schema.columns, schema.y
    if whole := [columns[leak.column].name for leak in leaks if leak.only_class is None]:
        notice(
            _(
                "a possible leak: {columns} alone all but settles {target}; if it is only known "
                "once the target is, leave it out, or the scores will flatter",
                columns=listing(whole),
                target=target.called,
            )
        )
    for column, only_class in leaks:
        if only_class is not None:
            notice(
                _(
                    "a possible leak: column {column!r} is filled only where {target} is "
                    "{label!r}; if it is only known once the target is, leave it out, or the "
                    "scores will flatter",
                    column=columns[column].name,
                    target=target.called,
                    label=target.classes.tolist()[only_class],
                )
            )


def report_groups(groups: Groups, kept_together: bool) -> None:
    """Of what was found, not of what the user gave."""
    if groups.parted:
        held_by = _("the groups that were given") if groups.are_given else repr(groups.column)
        notice(
            _(
                "the rows of one value of {columns} cannot be held out together as well as those "
                "of {groups}, so the scores may flatter for new values of it",
                columns=listing(groups.parted),
                groups=held_by,
            )
        )
    if groups.are_given:
        return
    found = groups_found(groups)
    if not kept_together:
        notice(
            _(
                "{found}, but the folds that were given part them, so the scores may flatter",
                found=found,
            )
        )
    elif groups.source == "copies":
        notice(_("{found}, so each is held out together with its original", found=found))
    else:
        notice(_("{found}, so the rows of each are held out together", found=found))


def groups_found(groups: Groups) -> str:
    """A clause of its own, about groups that the user did not give."""
    count = int(groups.codes.max()) + 1
    if groups.source == "subject":
        return _(
            "column {column!r} names {n:,} subjects with several rows each",
            column=groups.column,
            n=count,
        )
    if groups.source == "counts":
        return _("the weighted rows count {n:,} combinations of the predictors", n=count)
    copies = len(groups.codes) - count
    return ngettext("{n:,} row is a copy of others", "{n:,} rows are copies of others", copies)


def report_unlabelled(n_rows: int, target: str) -> None:
    notice(
        ngettext(
            "left out {n:,} row with no value for {target}",
            "left out {n:,} rows with no value for {target}",
            n_rows,
            target=target,
        )
    )


def report_doubtful_categories(columns: Sequence[Column], rows: int) -> None:
    """Columns whose type follows the rules, and yet is likely not what the user means."""
    if rows < LEAST_ROWS or on_command_line.get():  # there, the reader has said so
        return
    for column in columns:
        if column.kind == "nominal" and len(column.levels) > 10 and not column.declared:
            words = [v for v in column.levels if not re.fullmatch(r"[-+]?[\d.,]*\d", str(v))]
            if 1 <= len(words) <= 2:
                notice(
                    _(
                        "column {column!r} is taken for categories, but holds only numbers besides "
                        "{words}; if that means missing, make it blank and the column numeric",
                        column=column.name,
                        words=listing(words),
                    )
                )
