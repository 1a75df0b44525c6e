"""What a reader should know about each predicted row, with its cause."""

from collections.abc import Iterator

import numpy as np

from vecinos.data.constraints import Constraints, KeyEncoder
from vecinos.data.queries import Queries
from vecinos.data.tables.cells import Cells
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.errors import listing
from vecinos.language import _
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.report.script_columns import Json, script_column
from vecinos.text.model import decision_rule
from vecinos.uncertainty.far import far_columns, is_far

Note = tuple[int, str, str]  # a row's position, a word for the table, and a sentence for when open


def row_notes(model: FittedKNN, queries: Queries, predictions: Predictions) -> Json:
    """Return the column of notes. Each row's `sentences` are one text, with a line for each."""
    words: list[list[str]] = [[] for _row in range(len(queries))]
    sentences: list[list[str]] = [[] for _row in range(len(queries))]
    is_alone = ~model.has_neighbors(queries)
    is_measured = ~is_alone & ~queries.is_blank
    guess = _("Every column that the model measures is blank, so this is a guess.")
    for row, word, sentence in (
        *_without_neighbours(model, queries, np.flatnonzero(is_alone)),
        *((row, _("Blank"), guess) for row in np.flatnonzero(~is_alone & ~is_measured).tolist()),
        *_far(model, queries, np.flatnonzero(is_far(model, queries) & is_measured)),
        *_incomplete(model, queries, is_measured),
        *_less_likely(model, queries, predictions),
    ):
        words[row].append(word)
        sentences[row].append(sentence)
    return _column(words) | {"sentences": _column(sentences)}


def decision_sentence(model: FittedKNN) -> str:
    """Say that the predicted class need not be the likeliest, if that is so in any setting."""
    decisions = {setting.decision for _situation, setting in model.situations()}
    if len(decisions) > 1:
        return _(
            "A rare class may be predicted though it is not the likeliest. A note then says so."
        )
    rule = decision_rule(model.decision, model.schema.y) if not model.decision.is_plain else ""
    return rule and _("The model predicts {rule}.", rule=rule)


def _column(lines: list[list[str]]) -> Json:
    levels: dict[str, int] = {}
    codes = [levels.setdefault("\n".join(own), len(levels)) if own else -1 for own in lines]
    return script_column(Cells(_("Note"), "text", np.array(codes, int), [*levels]))


def _names(columns: list[str]) -> str:
    return listing(columns)


def _without_neighbours(model: FittedKNN, queries: Queries, rows: np.ndarray) -> Iterator[Note]:
    """Name a blank in a constraint, or else one that no row meets, or else all of them."""
    constraints, schema = model.parameters.constraints, model.schema
    reasons = dict.fromkeys(rows.tolist(), _("All its possible neighbours were rejected."))
    if len(rows) and queries.constraint_values is not None:
        values, columns = queries.constraint_values[rows], constraints.columns
        each = [Constraints(same=(at,)) for at in constraints.same]
        each += [Constraints(earlier=constraints.earlier)] * (constraints.earlier is not None)
        each += [Constraints(within=(limit,)) for limit in constraints.within]
        for some in [constraints, *reversed(each)]:  # A later reason replaces an earlier one.
            own = values[:, [*map(columns.index, some.columns)]]
            unmet = ~KeyEncoder(some, model.dataset).has_neighbors(own)
            none = _("No known row has {constraints}.", constraints=some.described(schema))
            for row, blanks in zip(rows[unmet].tolist(), np.isnan(own[unmet]), strict=True):
                names = [schema.names[at] for at in np.compress(blanks, some.columns).tolist()]
                blank = _(
                    "Its neighbours are chosen by {columns}, which it leaves blank.",
                    columns=_names(names),
                )
                reasons[row] = blank if names else none
    for row, reason in reasons.items():
        yield row, _("No neighbours"), f"{reason} {_('So it has no prediction.')}"


def _far(model: FittedKNN, queries: Queries, rows: np.ndarray) -> Iterator[Note]:
    causes = far_columns(model, queries.take(rows)) if len(rows) else []
    for row, names in zip(rows.tolist(), causes, strict=True):
        sentence = _(
            "This row is far even from its nearest neighbour, so trust the prediction less."
        )
        cause = _("It stands out most in {columns}.", columns=_names(names))
        yield row, _("Unusual"), f"{sentence} {cause}" if names else sentence


def _incomplete(model: FittedKNN, queries: Queries, is_measured: np.ndarray) -> Iterator[Note]:
    encoder = model.reader.encoder
    blanks = encoder.coordinates.summed(np.isnan(queries.values) + 0.0) > 0
    for row in np.flatnonzero(blanks.any(axis=1) & is_measured).tolist():
        names = _names([encoder.columns[at].name for at in np.flatnonzero(blanks[row]).tolist()])
        sentence = _(
            "This row has no value for {columns}, so trust the prediction less.", columns=names
        )
        yield row, _("Incomplete"), sentence


def _less_likely(model: FittedKNN, queries: Queries, predictions: Predictions) -> Iterator[Note]:
    """Explain each predicted class that is not the likeliest, by its own setting's decision."""
    if predictions.classes is None:
        return
    proba, labels = predictions.estimates, model.schema.y.written_labels
    own = proba[np.arange(len(proba)), predictions.classes]
    is_passed_over = (own < proba.max(axis=1) - ROUNDING) & (predictions.classes >= 0)
    for setting, rows in model.routes(queries):
        cutoff, boosts = setting.decision.cutoff, setting.decision.boosts
        for row in rows[is_passed_over[rows]].tolist():
            predicted = predictions.classes[row]
            if cutoff is not None:
                sentence = _(
                    "{predicted} is not the likeliest class. The model predicts {label} whenever "
                    "its probability is {cutoff:.1%} or more.",
                    predicted=labels[predicted],
                    label=labels[model.schema.y.positive],
                    cutoff=cutoff,
                )
                yield row, _("By cut-off"), sentence
            elif boosts is not None:
                sentence = _(
                    "{predicted} is not the likeliest class. It is rare, so the model multiplies "
                    "its probability by {boost:.3g} before it chooses.",
                    predicted=labels[predicted],
                    boost=boosts[predicted],
                )
                yield row, _("Rare class"), sentence
