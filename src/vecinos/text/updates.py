"""What an update did, and when to train again, in words."""

from vecinos.display import Block, Text, figures
from vecinos.errors import on_command_line
from vecinos.language import _, ngettext
from vecinos.metrics.scores import SCORES
from vecinos.notices import Notice
from vecinos.text.scores import evaluation_blocks
from vecinos.update.updating import Update


def update_text(update: Update) -> Text:
    blocks: list[Block] = []
    if scores := update.evaluation:
        heading = ngettext(
            "Scores on {n:,} new row, predicted before it was added:",
            "Scores on {n:,} new rows, predicted before they were added:",
            scores.n_rows,
        )
        blocks += [heading, "", *evaluation_blocks(scores), ""]
    if update.comparison:
        blocks.append(f"{_compared(*update.comparison[:3])}.")
    if count := len(update.removed):
        blocks.append(ngettext("Removed {n:,} row.", "Removed {n:,} rows.", count))
    if count := len(update.added):
        first, last = (update.added[[0, -1]] + on_command_line.get()).tolist()
        blocks.append(
            _("Added {n:,} rows, as rows {first} to {last}.", n=count, first=first, last=last)
            if count > 1
            else _("Added 1 row, as row {first}.", first=first)
        )
    blocks.append(ngettext("The model has {n:,} row.", "The model has {n:,} rows.", update.n_rows))
    return Text(blocks)


def _compared(scoring: str, new: float, held_out: float) -> str:
    shown = figures([new, held_out])
    return _(
        "{score} is {new} on the new rows, against {held_out} on held-out training rows",
        score=_(SCORES[scoring].label),
        new=shown[0],
        held_out=shown[1],
    )


def training_advice(notice: Notice) -> str:
    """Word a notice that the rows have drifted, or that many of them have changed."""
    details = notice.details
    if notice.kind == "drifted":
        scores = _compared(details["scoring"], details["new"], details["held_out"])
        cause = _("{scores}, so the rows seem to have drifted", scores=scores)
    else:
        cause = _(
            "the rows added or removed since training come to {proportion:.0%} of those trained on",
            proportion=details["proportion"],
        )
    if details["command"] is None:
        return _("{cause}; call fit again, with a table of all the current rows", cause=cause)
    return _(
        "{cause}; train again, on a table of all the current rows: {command}",
        cause=cause,
        command=details["command"],
    )
