"""The situations of a model, and their scores, in plain words."""

from typing import Any

from vecinos.display import Block, Table, figures
from vecinos.language import _
from vecinos.metrics.scores import SCORES, all_scores
from vecinos.model.fitted import FittedKNN, Situation
from vecinos.notices import Notice


def situation_name(situation: Situation, id_name: str | None, order_name: str | None) -> str:
    """Name the queries of a situation, in words that can follow "for"."""
    if situation.rows is None:
        rows = _("a row")
    elif id_name is None:
        rows = _("a copy of a training row") if situation.rows else _("a new row")
    elif situation.rows:
        rows = _("a known {column}", column=id_name)
    else:
        rows = _("a new {column}", column=id_name)
    if situation.time is None:
        return rows
    if situation.time:
        return _("{rows} within the training range of {column}", rows=rows, column=order_name)
    return _("{rows} with a later {column}", rows=rows, column=order_name)


def situation_blocks(model: FittedKNN) -> list[Block]:
    """Tabulate each situation's k and scores, if the model has more than one."""
    if not model.familiar:
        return []
    situations, models = zip(*model.situations(), strict=True)
    header = [_("For"), "k"]
    columns: list[list[Any]] = [
        [situation_name(situation, *model.doubts_named) for situation in situations],
        [one.parameters.n_neighbors for one in models],
    ]
    intro = _("Each row is predicted with the setting of its own situation.")
    if results := [one.cv_result for one in models if one.cv_result]:
        scoring = results[-1].scoring
        header.append(SCORES[scoring].label)
        columns.append(figures([result.score(scoring) for result in results]))
        plain = "accuracy" if model.schema.y.has_classes else "r2"
        if plain != scoring:
            header.append(SCORES[plain].label)
            columns.append(figures([float(all_scores(one.held_out)[plain]) for one in results]))
        intro += " " + _("The other scores shown are those of the last, the most cautious.")
    return ["", intro, "", Table(header, [list(row) for row in zip(*columns, strict=True)])]


def situation_data(model: FittedKNN) -> list[dict[str, Any]]:
    """Return each situation's choice and score as plain data, if the model has more than one."""
    scoring = model.cv_result.scoring if model.cv_result else ""
    return [
        {
            "known_rows": situation.rows,
            "known_time": situation.time,
            "best_params": one.best_params,
            "best_score": one.cv_result and one.cv_result.score(scoring),
        }
        for situation, one in (model.situations() if model.familiar else ())
    ]


def both_ways_notice(notice: Notice) -> str:
    details = notice.details
    names = [name and repr(name) for name in (details["id"], details["order"])]
    scores = [
        _("{value} for {rows}", value=value, rows=situation_name(Situation(*situation), *names))
        for situation, value in zip(details["situations"], figures(details["scores"]), strict=True)
    ]
    return _(
        "{score} is {scores}; each row is predicted as fits its own case, and the other scores "
        "shown are those of the last",
        score=SCORES[details["scoring"]].label,
        scores=", ".join(scores),
    )
