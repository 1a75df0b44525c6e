"""What the verdict says of the model, and of the table that it was trained on."""

from collections.abc import Iterable, Iterator

from vecinos.language import ngettext
from vecinos.model.fitted import FittedKNN
from vecinos.notices import Notice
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


def notes(model: FittedKNN, notices: Iterable[Notice]) -> Iterator[str]:
    """Yield each notice as a sentence that quotes no cell, and then what the rows lack."""
    for sentence in dict.fromkeys(str(notice.without_cells()) for notice in notices):
        yield f"{sentence[0].upper()}{sentence[1:]}."
    totals = model.totals
    n_unlabelled = sum(one.count for one in model.notices if one.kind == "unlabelled_rows")
    if (left_out := totals.n_rows_given - totals.n_rows) > n_unlabelled:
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
