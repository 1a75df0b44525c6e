"""The page of predictions. Unlike the report of a model, it holds rows of data."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from markupsafe import Markup

from vecinos import language
from vecinos.atomic import write_file
from vecinos.data.tables.frames import as_frame
from vecinos.errors import VecinosError, option_name, suggestion
from vecinos.explain.voter_table import check_top
from vecinos.language import N_
from vecinos.model.fitted import fitted_model
from vecinos.report.predicted_rows import PredictedRows, check_size
from vecinos.report.row_notes import decision_sentence
from vecinos.report.script_columns import Json
from vecinos.report.templates import check_page, render
from vecinos.text.adjustments import REASONS
from vecinos.text.explanation import NEGATIVE_WEIGHTS
from vecinos.text.model import settings_table, who_may_be_a_neighbour

# The scripts run in this order.
_SCRIPTS = ("values", "finding", "result", "neighbours", "reasons", "map")
_SCRIPTS_OF_THE_TABLE = ("paper", "table")
_GIVEN = """const data = JSON.parse(document.getElementById("data").textContent);
const hooks = {};
"""
# The script fills in the values, and has no plurals: each sentence must suit any count.
_SCRIPT_WORDS = {
    "status": N_("Rows {first} to {last} of {count}"),
    "statusOfSearch": N_("Rows {first} to {last} of {count} found"),
    "noMatch": N_("No row matches the search."),
    "openAll": N_("Open these rows"),
    "closeAll": N_("Close these rows"),
    "row": N_("Row {label}"),
    "interval": N_("{coverage} interval: from {lower} to {upper}"),
    "set": N_("Not ruled out, at {coverage} coverage: {classes}"),
    "otherClasses": N_("Other classes"),
    "dots": N_("Each dot is one of the neighbours below."),
    "adjustedDots": N_("Each dot is one of the neighbours below, at its adjusted value."),
    "neighbours": N_("Its neighbours"),
    "allShown": N_("Every neighbour is shown, the heaviest first."),
    "someShown": N_(
        "Shown, the heaviest first: {shown} of its {count} neighbours, with {share} of the weight."
    ),
    "negative": NEGATIVE_WEIGHTS,
    "corrected": N_("The last column includes a correction that keeps the estimate from extremes."),
    "correction": N_("Correction"),
    "thisRow": N_("This row"),
    "others": N_("Others ({count})"),
    "mean": N_("mean"),
    "continued": N_("More columns of the same rows"),
    "vote": N_("Vote for {label}"),
    "adjustment": N_("Adjustment"),
    "adjusted": N_("Adjusted value"),
    "counted": N_("Counted as"),
    "weight": N_("Weight"),
    "contribution": N_("Contribution"),
    "distance": N_("Distance"),
    "differing": N_("Where they differ"),
    "shared": N_("What they share"),
    "blank": N_("Blank in this row"),
    "unused": N_("Not used by the model"),
    "differs": N_("Differs from this row"),
    "widest": N_("Adds most to the distance"),
    "kilometres": N_("Distance (km)"),
    "map": N_("The neighbours around this row, which is at the centre, to scale."),
    "unplaced": N_("Those without a location are left out."),
    "north": N_("North"),
    "reasons": N_("Each is adjusted for how this row differs from it"),
    **REASONS,
}


def write_predictions(
    model: Any,
    path: str | os.PathLike[str],
    X: Any,
    *,
    top: int | None = None,
    coverage: float | None = None,
    keep: Sequence[str] | None = None,
) -> None:
    """Write one self-contained HTML page of rows and their predictions, whole or not at all.

    A click on a row shows its interval or its probabilities, and its neighbours beside it. So the
    page holds the rows of `X`, and some training rows.

    Parameters
    ----------
    model : fitted classifier or regressor
    path : str or path
    X : table
        At most 20,000 rows.
    top : int, optional
        How many of each row's heaviest neighbours are shown; by default 10.
    coverage : float, optional
        Of the intervals, by default 0.9. For classes, it adds prediction sets.
    keep : list of str, optional
        The columns of `X` that the page's table lists; by default all.

    Examples
    --------
    >>> import vecinos
    >>> sales = vecinos.read_table("examples/sales.csv")
    >>> model = vecinos.KNNRegressor(same="city").fit(sales.drop("price", "date"), sales["price"])
    >>> houses = vecinos.read_table("examples/houses.csv")
    >>> vecinos.report.write_predictions(model, "prices.html", houses, top=5)
    """
    check_page(path)
    check_top(top)
    fitted, frame = fitted_model(model), as_frame(X)
    fitted.data.require_local(N_("a page of predictions"))
    check_size(len(frame))
    kept = frame.names if keep is None else [keep] if isinstance(keep, str) else list(keep)
    for name in kept:
        if name not in frame.names:
            raise VecinosError(
                "{keep} names {name!r}, which is not a column of the table; {advice}",
                keep=option_name("keep"),
                name=name,
                advice=suggestion(str(name), frame.names),
            )
    rows = PredictedRows(
        fitted,
        frame,
        fitted.reader.read(frame),
        numbers=np.arange(len(frame)),
        first_row=0,
        kept=kept,
        top=top,
        coverage=coverage,
    )
    write_file(path, predictions_page(rows))


def script_data(rows: PredictedRows) -> Json:
    """Return the script's `data`: the rows, and the words and marks of the current language."""
    spoken = language.current()
    return rows.script_data() | {
        "words": {key: spoken.translations.gettext(text) for key, text in _SCRIPT_WORDS.items()},
        "marks": {".": spoken.decimal, ",": spoken.thousands, "%": spoken.percent},
    }


def joined_script(with_table: bool = True) -> str:
    """Return the script, which expects `data` and `hooks`. Without the table it only defines."""
    folder = files("vecinos.report") / "script"
    names = _SCRIPTS + _SCRIPTS_OF_THE_TABLE * with_table
    return "\n".join((folder / f"{name}.js").read_text(encoding="utf-8") for name in names)


def predictions_page(rows: PredictedRows) -> bytes:
    data, script = script_data(rows), _GIVEN + joined_script()
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    page = render(
        "predictions.html",
        model=rows.model,
        n_rows=len(rows.frame),
        who_may_be_a_neighbour=who_may_be_a_neighbour(rows.model),
        decision=decision_sentence(rows.model),
        coverage=data.get("coverage"),
        settings=[settings_table(rows.model)],
        data=Markup(text.replace("<", "\\u003c")),  # No cell may end the script element.
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    ).encode()
    check_size(len(rows.frame), n_bytes=len(page))
    return page
