"""What the verdict says of the model, and of the table that it was trained on."""

from collections.abc import Iterator, Sequence

from vecinos.data.cleaning import leaks_in
from vecinos.data.notices import groups_found
from vecinos.data.schema import Column, Target
from vecinos.errors import listing
from vecinos.language import N_, _, ngettext
from vecinos.model.fitted import FittedKNN
from vecinos.text.phrases import distance_name, who_may_be_a_neighbour


def about_the_model(model: FittedKNN) -> str:
    nearest = ngettext(
        "Each prediction comes from the k = {n} nearest of {rows:,} training rows, by {metric} "
        "distance.",
        "Each prediction comes from the k = {n} nearest of {rows:,} training rows, by {metric} "
        "distance.",
        model.parameters.n_neighbors,
        rows=model.n_rows,
        metric=distance_name(model.parameters),
    )
    return f"{nearest} {who_may_be_a_neighbour(model)}".rstrip()


def about_the_table(model: FittedKNN) -> list[str]:
    """What the checks found. It names columns, and no cell of a row."""
    return [*_about_columns(model), *_about_rows(model)]


def _about_columns(model: FittedKNN) -> Iterator[str]:
    columns = model.schema.columns
    with_target: list[Column | Target] = [*columns, model.schema.y]
    found: dict[str, Sequence[Column | Target]] = {
        N_("A possible leak, which would flatter these scores: {columns}."): [
            columns[leak.column] for leak in leaks_in(model.data, model.n_rows)
        ],
        N_("Left out as an identifier: {columns}."): [c for c in columns if c.kind == "identifier"],
        N_("Left out, since every cell is blank: {columns}."): [
            c for c in columns if c.unit == "empty"
        ],
        N_("Values far beyond the others in {columns}."): [c for c in columns if c.wild],
        N_("A code that stands for a blank in {columns}."): [
            c for c in with_target if c.missing_code is not None
        ],
        N_("A blank is taken to mean absent in {columns}."): [
            c for c in columns if c.blank_is_absent
        ],
    }
    for message, concerned in found.items():
        if concerned:
            yield _(message, columns=listing(column.name or "y" for column in concerned))


def _about_rows(model: FittedKNN) -> Iterator[str]:
    totals, groups = model.totals, model.groups if model.data.is_local else None
    if groups and not groups.are_given:
        clause = groups_found(groups)
        yield f"{clause[0].upper()}{clause[1:]}."
    if left_out := totals.n_rows_given - totals.n_rows:
        yield ngettext(
            "{n:,} row was left out, having no target or no weight.",
            "{n:,} rows were left out, having no target or no weight.",
            left_out,
        )
    if blanks := int(totals.blanks[model.parameters.used].sum()):
        yield ngettext(
            "{n:,} cell of the predictors is blank.",
            "{n:,} cells of the predictors are blank.",
            blanks,
        )
