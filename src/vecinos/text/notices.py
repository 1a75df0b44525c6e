"""A `Notice` as a sentence. Most kinds need only their line in `notice_templates.py`."""

from collections.abc import Callable
from typing import Any

from vecinos.data.constraints import described
from vecinos.data.schema import Target
from vecinos.data.tables.spelling import level_key
from vecinos.display import Text
from vecinos.engine.distances.registry import METRICS
from vecinos.errors import first_few, listing, option, row_name, spelled
from vecinos.language import N_, _, ngettext, number, pgettext
from vecinos.metrics.scores import SCORES
from vecinos.model.cv_result import TimeCheck
from vecinos.notices import Notice
from vecinos.text.notice_templates import TEMPLATES, Template, plural
from vecinos.text.situations import both_ways_notice
from vecinos.text.updates import training_advice

OPERATIONS = {
    "product": N_("the product"),
    "ratio": N_("the ratio"),
    "sum": N_("the sum"),
    "difference": N_("the difference"),
}


def notice_text(notice: Notice) -> Text:
    if notice.kind not in WORDING:  # A later release may have saved it in a model file.
        return Text([f"{notice.kind}: {listing(notice.columns)}".removesuffix(": ")])
    wording = WORDING[notice.kind]
    message = wording(notice) if callable(wording) else _filled(wording, notice)
    if place := notice.details.get("partition"):  # The notice comes from a task on a cluster.
        message = _("in {place}: {message}", place=place, message=message)
    if notice.details.get("in_test"):
        message = _("in the test rows: {message}", message=message)
    return Text([message])


def _filled(template: Template, notice: Notice, **others: Any) -> str:
    """Translate a template, and fill in the notice's values and any `others`."""
    values = _common_values(notice) | _own_values(notice) | others
    if isinstance(template, str):
        return _(template, n=notice.count, **values)
    return ngettext(*template, notice.count, **values)


def _common_values(notice: Notice) -> dict[str, Any]:
    """Return the values that any template can show."""
    values = {
        "column": next(iter(notice.columns), None),
        "columns": listing(notice.columns),
        "cell": next(iter(notice.cells), None),
        "cells": listing(notice.cells),
        "rows": first_few([_(row_name(row)) for row in notice.rows], total=notice.count),
        "option": " ".join(option(name, value) for name, value in notice.remedy.items()),
    }
    for name, value in notice.details.items():
        values[name] = listing(value) if isinstance(value, list | tuple) else value
    if "target" in values:
        values["target"] = Target(values["target"]).called
    return values


def _own_values(notice: Notice) -> dict[str, Any]:
    """Return the values that only this kind of notice shows, or that it shows in its own way."""
    details = notice.details
    match notice.kind:
        case "word_among_amounts" | "text_among_amounts":
            return {"amounts": _("dates") if details["are_dates"] else _("numbers")}
        case "subjects_saved":
            return {"option": spelled("column_weights", "--column-weight")}
        case "other_units" | "unknown_units" | "mixed_units":
            counted = zip(details["units"], details["counts"], strict=True)
            return {"units": first_few([f"{unit!r} ({number(n, ',')})" for unit, n in counted], 8)}
        case "level_without_place":
            in_python = _("give the column as an ordered categorical")
            return {"advice": spelled(in_python, _("list all its levels with --ordinal"))}
        case "lost_order":
            return {"option": spelled("column_types", "--ordinal")}
        case "identifier" | "identifier_unfilled":
            in_python = _("give it a type in column_types")
            return {"advice": spelled(in_python, _("pass --numeric, --nominal or --text"))}
        case "missing_code":
            place = _("column {column!r}", column=notice.columns[0])
            return {"code": f"{details['code']:g}", "place": place}
        case "missing_code_in_target":
            return {"code": f"{details['code']:g}", "place": Target(details["target"]).called}
        case "code_fills_nothing":
            code = f"{details['code']:g}"
            return {"code": code, "advice": _advice_to_blank(code)}
        case "low_value":
            value, place = (
                level_key(notice.cells[0]),
                _("column {column!r}", column=notice.columns[0]),
            )
            return {"value": value, "place": place, "advice": _advice_to_blank(value)}
        case "low_target":
            value, place = level_key(notice.cells[0]), Target(details["target"]).called
            return {"value": value, "place": place, "advice": _advice_to_blank(value)}
        case "outliers":
            places = zip(notice.cells, map(row_name, notice.rows), strict=True)
            cells = [_("{value} in {row}", value=cell, row=row) for cell, row in places]
            return {"cells": ", ".join(cells)}
        case "capped_targets" | "far_targets" | "far_targets_unchecked":
            places = zip(map(level_key, notice.cells), map(row_name, notice.rows), strict=True)
            cells = [_("{value} in {row}", value=cell, row=row) for cell, row in places]
            return {"cells": first_few(cells, total=notice.count)}
        case "outlier_fills_nothing":
            return {"cells": ", ".join(notice.cells)}
        case "leaking_pair":
            return {"operation": _(OPERATIONS[details["operation"]]), "other": notice.columns[1]}
        case "metric_not_scaled":
            return {
                "measured": METRICS[details["metric"]].kind.spoilt_by_scaling,
                "metric": pgettext("the ... distance", details["metric"]),
            }
        case "score_without" | "sample_score_without":
            return {"scoring": _(SCORES[details["scoring"]].label)}
        case "crossed_groups":
            held_by = details["held_by"]
            return {"groups": _("the groups that were given") if held_by is None else repr(held_by)}
        case "rows_not_scored":
            limits = details.get("within", ())
            return {"constraints": described(details["same"], details["earlier"], limits)}
        case "unseen_levels":
            found = zip(notice.columns, details["counts"], notice.cells, strict=True)
            template = N_("{n:,} in {column!r}, such as {example}")
            examples = [
                _(template, n=count, column=name, example=listing([cell]))
                for name, count, cell in found
            ]
            return {"places": "; ".join(examples)}
    return {}


def _advice_to_blank(value: str) -> str:
    return spelled(_("make it blank"), _("pass {option}", option=option("na", value)))


def _merged_spellings(notice: Notice) -> str:
    template = N_(
        "column {column!r}: merged spellings that differ only in letter case, reading {words} "
        "as {kept}"
    )
    if notice.details.get("accents"):
        template = N_(
            "column {column!r}: merged spellings that differ only in accents or letter case, "
            "reading {words} as {kept}"
        )
    # The first half of the cells are the spellings that were merged, and the rest what they became.
    half = len(notice.cells) // 2
    words, kept = listing(notice.cells[:half], 4), listing(notice.cells[half:], 4)
    sentence = _filled(template, notice, words=words, kept=kept)
    if notice.remedy:
        sentence += "; " + _filled(N_("to keep them apart, pass {option}"), notice)
    return sentence


def _other_units(notice: Notice) -> str:
    among_bare_numbers = plural(
        "column {column!r} holds bare numbers, so {n:,} cell with a unit is read as a blank: "
        "{units}, in {rows}; to use it, convert it",
        "column {column!r} holds bare numbers, so {n:,} cells with a unit are read as blanks: "
        "{units}, in {rows}; to use them, convert them",
    )
    return _filled(TEMPLATES[notice.kind] if notice.details["unit"] else among_bare_numbers, notice)


def _identifier_saved(notice: Notice) -> str:
    if not notice.details["others"]:
        return _filled(N_("the model file keeps {columns}, to name the neighbours"), notice)
    template = N_(
        "the model file keeps {columns}, to name the neighbours, and not {others}; to keep "
        "another, {advice}"
    )
    advice = spelled(_("declare it an identifier in column_types"), _("pass it to --identifier"))
    return _filled(template, notice, advice=advice)


def _groups(notice: Notice) -> str:
    found: dict[str, Template] = {
        "subject": N_("column {column!r} names {n:,} subjects, and some have several rows"),
        "counts": N_("the weighted rows count {n:,} combinations of the predictors"),
        "copies": plural("{n:,} row is a copy of others", "{n:,} rows are copies of others"),
    }
    source = notice.details["source"]
    if notice.kind == "groups_split_by_folds":
        template = N_("{found}, but the folds that were given part them, so the scores may flatter")
    elif source == "copies":
        template = N_("{found}, so each is held out together with its original")
    else:
        template = N_("{found}, so the rows of each are held out together")
    return _(template, found=_filled(found[source], notice))


def _fewer_folds(notice: Notice) -> str:
    labels = notice.details["labels"]
    if not labels:
        cause = N_("the table has only {n:d} rows")
    elif len(labels) == 1:
        cause = N_("class {labels} of {target} has only {n:,} rows")
    else:
        cause = N_("each of the classes {labels} of {target} has only {n:,} rows")
    template = N_("{cause}, so {folds:d} folds are used and not {asked:d}")
    return _filled(template, notice, cause=_filled(cause, notice))


def _later_rows(notice: Notice) -> str:
    column, details = notice.columns[0], notice.details
    is_headline = notice.kind == "validated_forward"
    check = TimeCheck(
        column, details["scoring"], details["random"], details["forward"], is_headline
    )
    if is_headline:
        template = N_("the scores shown are those on later rows (for the others, {advice})")
        in_python = N_("give a number of folds")
    else:
        template = N_("if the model is to predict later rows, {advice}")
        in_python = N_("fit with {option}")
    advice = _filled(spelled(in_python, N_("pass {option}")), notice)
    return f"{check.described(repr(column))}; {_(template, advice=advice)}"


def _blank_rows(notice: Notice) -> str:
    if notice.details["constraints"]:
        template = N_(
            "every predictor is blank in {rows}; a prediction there rests on no more than "
            "{constraints}"
        )
    else:
        template = N_(
            "every predictor is blank in {rows}; a prediction there is that of all training rows"
        )
    return _filled(template, notice)


WORDING: dict[str, Template | Callable[[Notice], str]] = {
    **TEMPLATES,
    "merged_spellings": _merged_spellings,
    "other_units": _other_units,
    "identifier_saved": _identifier_saved,
    "held_out_together": _groups,
    "groups_split_by_folds": _groups,
    "fewer_folds": _fewer_folds,
    "validated_both_ways": both_ways_notice,
    "validated_forward": _later_rows,
    "worse_on_later_rows": _later_rows,
    "blank_rows": _blank_rows,
    "drifted": training_advice,
    "much_changed": training_advice,
}
