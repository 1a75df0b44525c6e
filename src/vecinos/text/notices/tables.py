"""The notices about the columns and cells of a training table."""

from functools import partial

from vecinos.engine.distances.registry import METRICS
from vecinos.errors import option, row_name, spelled
from vecinos.language import N_, _, pgettext
from vecinos.notices import Notice
from vecinos.text.notices.templates import Wording, filled, plural


def _with_typing_advice(template: str, notice: Notice) -> str:
    advice = spelled(_("give it a type in column_types"), _("pass --numeric or --nominal"))
    return filled(template, notice, advice=advice)


def _missing_code(notice: Notice) -> str:
    template = N_(
        "{code} in {place} is taken for a blank, now and in later rows, since it repeats and "
        "lies far below the rest; if it is a real value, pass {option}"
    )
    place = (
        filled(N_("column {column!r}"), notice) if notice.columns else filled("{target}", notice)
    )
    return filled(template, notice, place=place, code=f"{notice.details['code']:g}")


def _code_fills_nothing(notice: Notice) -> str:
    template = N_(
        "{code} in column {column!r} looks like a code for a blank, so it fills no other "
        "cell, and stays as it is; to fill it, {advice}, or if it is a real value, pass "
        "{option}"
    )
    code = f"{notice.details['code']:g}"
    advice = spelled(_("make it blank"), _("pass {option}", option=option("na", code)))
    return filled(template, notice, code=code, advice=advice)


def _outliers(notice: Notice) -> str:
    template = plural(
        "column {column!r} holds {cells}, far beyond its other values, so its scale is "
        "learned without that cell; check it, or pass {option} to let it count",
        "column {column!r} holds {cells}, far beyond its other values, so its scale is "
        "learned without those; check it, or pass {option} to let it count",
    )
    places = zip(notice.cells, map(row_name, notice.rows), strict=True)
    cells = ", ".join(_("{value} in {row}", value=cell, row=row) for cell, row in places)
    return filled(template, notice, cells=cells)


def _outlier_fills_nothing(notice: Notice) -> str:
    template = N_(
        "column {column!r} holds {cells}, far beyond its other values, which fills no other "
        "cell; check it, or pass {option} to let it count"
    )
    return filled(template, notice, cells=", ".join(notice.cells))


def _metric_not_scaled(notice: Notice) -> str:
    template = N_(
        "the columns are not scaled, since scaling would change the {measured} that the "
        "{metric} distance measures; to scale them, pass {option}"
    )
    name = notice.details["metric"]
    measured = METRICS[name].kind.spoilt_by_scaling
    return filled(template, notice, measured=measured, metric=pgettext("the ... distance", name))


WORDING: Wording = {
    "index_order": N_(
        "X and {role} have the same index labels in different orders, and are paired by "
        "position; to pair them by label, pass {role}.loc[X.index]"
    ),
    "unlabelled_rows": plural(
        "left out {n:,} row with no value for {target}",
        "left out {n:,} rows with no value for {target}",
    ),
    "blank_labels": plural(
        "left out {n:,} row with a blank label", "left out {n:,} rows with a blank label"
    ),
    "identifier": partial(
        _with_typing_advice,
        N_(
            "left out of the distance as an identifier, which only names the rows: {columns}; to "
            "use it, {advice}"
        ),
    ),
    "identifier_kept": N_(
        "column {column!r} seems only to name the rows, but is kept as the only predictor"
    ),
    "empty_column": N_("left out of the distance, since it is blank in every row: {columns}"),
    "blank_means_absent": N_(
        "taken as binary, since it holds one value or nothing, so a blank means absent: "
        "{columns}; if a blank means unknown, pass {option}"
    ),
    "word_among_numbers": N_(
        "column {column!r} is taken for categories, but holds only numbers besides {cells}; "
        "if that means missing, make it blank and the column numeric"
    ),
    "missing_code": _missing_code,
    "missing_code_in_target": _missing_code,
    "outliers": _outliers,
    "leak": N_(
        "a possible leak: {columns} alone all but settles {target}; if it is only known once "
        "the target is, leave it out, or the scores will flatter"
    ),
    "filled_for_one_class": N_(
        "a possible leak: column {column!r} is filled only where {target} is {label!r}; if it "
        "is only known once the target is, leave it out, or the scores will flatter"
    ),
    "metric_not_scaled": _metric_not_scaled,
    "unit_rows_not_scaled": N_(
        "the columns are not scaled, since every row has length 1; to scale them, pass {option}"
    ),
    # These come from an imputer.
    "identifier_unfilled": partial(
        _with_typing_advice,
        N_(
            "left blank as an identifier, which only names the rows: {columns}; to fill it, "
            "{advice}"
        ),
    ),
    "empty_column_unfilled": N_("left blank, since no row has a value to fill it from: {columns}"),
    "blank_filled_as_absent": N_(
        "a blank means absent in a column of one value or nothing, so it becomes 0 or false, "
        "or among text stays blank: {columns}; if a blank means unknown, pass {option}"
    ),
    "code_fills_nothing": _code_fills_nothing,
    "outlier_fills_nothing": _outlier_fills_nothing,
}
