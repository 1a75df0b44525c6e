"""The notices about rows that are predicted or scored."""

from vecinos.errors import listing
from vecinos.language import N_, _
from vecinos.notices import Notice
from vecinos.text.notices.templates import Wording, filled, plural


def _unseen_levels(notice: Notice) -> str:
    template = plural(
        "{n:,} cell holds a category never seen in training, which differs from every other: "
        "{places}",
        "{n:,} cells hold a category never seen in training, which differs from every other: "
        "{places}",
    )
    places = [
        _("{n:,} in {column!r}, such as {example}", n=count, column=name, example=listing([cell]))
        for name, count, cell in zip(
            notice.columns, notice.details["counts"], notice.cells, strict=True
        )
    ]
    return filled(template, notice, places="; ".join(places))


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
    return filled(template, notice)


def _missing_keys(notice: Notice) -> str:
    template = plural(
        "{n:,} row has no key for {columns}, which is read as a blank: {rows}",
        "{n:,} rows have no key for {columns}, which is read as a blank: {rows}",
    )
    near = notice.details["near"]
    return filled(template, notice) + ("; " + _("is it {key!r}?", key=near) if near else "")


WORDING: Wording = {
    "missing_keys": _missing_keys,
    "unseen_levels": _unseen_levels,
    "unseen_classes": N_(
        "{target} holds classes that the model never saw, and cannot predict: {labels}"
    ),
    "blank_rows": _blank_rows,
    "incomplete_rows": plural(
        "{n:,} row has a blank in {columns}, so trust its prediction less: {rows}",
        "{n:,} rows have a blank in {columns}, so trust their predictions less: {rows}",
    ),
    "no_neighbors": plural(
        "{n:,} row has no neighbour, and so a blank result, since no training row has "
        "{constraints}: {rows}",
        "{n:,} rows have no neighbour, and so a blank result, since no training row has "
        "{constraints}: {rows}",
    ),
    "far_rows": plural(
        "{n:,} row is far from every training row, so trust its prediction less: {rows}",
        "{n:,} rows are far from every training row, so trust their predictions less: {rows}",
    ),
    "dates_beyond_training": plural(
        "{n:,} date in {column!r} lies beyond the training range, and a date there counts as "
        "that range's end",
        "{n:,} dates in {column!r} lie beyond the training range, and a date there counts as "
        "that range's end",
    ),
    "mostly_blank": N_(
        "blank in all or nearly all of these rows, though filled in training: {columns}; the "
        "predictions do without it"
    ),
    "changed_unit": N_(
        "much larger or smaller in these rows than in training: {columns}; check that the "
        "unit is the same"
    ),
}
